"""The recipe for continuous speech, from top to bottom."""

from dataclasses import replace
from pathlib import Path

from avfuse.corpora.corpus import SETS, Corpus
from avfuse.corpora.external import read_external
from avfuse.data.source import read_sounds
from avfuse.errors import AvfuseError, some
from avfuse.fusion.system import System, alone
from avfuse.io.media import probe
from avfuse.io.text import read_json, read_lines, read_table
from avfuse.jobs.work import Work, say
from avfuse.lang.lang import Lang
from avfuse.models.importers import import_model, model_files, phones_of
from avfuse.models.neural import require_torch
from avfuse.models.streams import ARCHIVE, details_of, front_end_of
from avfuse.models.views import AUDIO, VIDEO
from avfuse.recipe.data import OUTSIDE, Data, load_corpus
from avfuse.recipe.evaluation import Entry, Evaluator
from avfuse.recipe.language import Language
from avfuse.recipe.settings import Settings
from avfuse.recipe.stages import SENTENCE_STAGES
from avfuse.recipe.training import Trainer, single_stream
from avfuse.recogniser.calibrate import calibrate
from avfuse.recogniser.confidence import calibrations_in
from avfuse.recogniser.folder import Model, Use, save_model
from avfuse.report.results import Outcome

EXTERNAL = "external"


def _check_model(model: Path, corpus: Corpus) -> None:
    """Stop where the corpus cannot give what the external model needs."""
    utterances = [each for name in SETS for each in corpus.sets[name]]
    if details_of(model)["kind"] == ARCHIVE:
        if not (model / "likes.clean.scp").exists():
            raise AvfuseError("the log-likelihoods of clean speech must be in likes.ark or likes.scp")
        for table in model.glob("likes.*.scp"):
            keys, clean = read_table(table), table.name == "likes.clean.scp"
            if absent := [
                each.key for name in (SETS if clean else SETS[1:]) for each in corpus.sets[name] if each.key not in keys
            ]:
                raise AvfuseError(f"the log-likelihoods for {table.stem.removeprefix('likes.')} lack {some(absent)}")
        return
    needed, sounds = front_end_of(model).rate, [each.sound for each in utterances if each.sound]
    rates = [probe(sound).sample_rate for sound in sounds[:: 1 + len(sounds) // 20]]
    if 0 < max(rates, default=0) < needed:
        raise AvfuseError(
            f"the audio model needs a sample rate of {needed} Hz, and the corpus has only {max(rates)} Hz"
        )


def _export(
    work: Work, settings: Settings, data: Data, evaluator: Evaluator, entry: Entry, slots: int, synthetic: bool
) -> None:
    source, search = data.source("train", front=entry.front), evaluator.tuned_search(entry)
    assert source.sound
    frames = max(len(sound.features) for shard in source.shards for _, sound in read_sounds(source.sound, shard))
    visual_rate = settings.visual_rate if settings.visual_features else 0.0
    use = Use(entry.name, entry.overall_weight, frames * data.fronts[entry.front].shift, slots, visual_rate, synthetic)
    looped = evaluator.graph(entry.system, looped=True) if slots else search.graph
    tune = data.evaluation("tune", entry.front)
    fitted = work.step(f"exp/{entry.name}/calibration", calibrate, entry.system, search, entry.overall_weight, tune)
    calibrations = calibrations_in(read_json(fitted / "calibration.json"))
    work.step("model", save_model, Model(entry.system, search, looped, data.finder, use, calibrations), source.sound)


def run_sentences(work: Work, corpus_name: str, settings: Settings) -> Outcome:
    def stage(number: int) -> None:
        work.stage(number, SENTENCE_STAGES[number])

    stage(0)
    if settings.neural_epochs or settings.neural_audio_epochs:
        require_torch()
    data, corpus = Data(work, settings), load_corpus(work, corpus_name, settings)
    outside = read_external(settings.external_data) if settings.external_data else []
    language = Language(work, settings, corpus, outside)
    lang, external = language.own(), None
    if source := settings.audio_model:
        model = work.step("exp/external_model", import_model, source, model_files(source))
        _check_model(model, corpus)
        data.fronts[EXTERNAL] = front_end_of(model)
        external = Entry("external_audio", System(model, language.for_model(phones_of(model)), alone(model)), EXTERNAL)
    external_lang = language.for_external_data() if outside else None
    for name, utterances in (corpus.sets | ({OUTSIDE: outside} if outside else {})).items():
        data.add(name, utterances)
    evaluator = Evaluator(work, settings, data, language)
    trainer, wanted = Trainer(work, settings, data, evaluator), set(settings.systems)
    internal = bool(wanted - {"external_audio", "cross_fused"})
    if not internal and not external and not outside:
        raise AvfuseError("external_audio and cross_fused need --audio-model or --external-data")

    stage(1)
    for front in data.fronts:
        data.training(front)
        for name in SETS[1:]:
            data.evaluation(name, front)

    stage(2)
    data.see(SETS)

    stage(3)
    audio = trainer.audio(lang) if internal else None

    stage(4)
    unadapted = trainer.from_external_data(external_lang) if external_lang else external
    external = trainer.adapted(unadapted) if unadapted else None

    stage(5)
    entries: dict[str, Entry] = {}
    if audio:
        fused = trainer.with_networks(trainer.with_perceptron(trainer.fused("fused", audio), audio), audio)
        entries |= {
            "audio": single_stream(fused, "audio", AUDIO),
            "video": single_stream(fused, "video", VIDEO),
            "fused": fused,
        }
        separate = ["video"] * settings.separate_video + ["joint", "early"]
        entries |= {name: trainer.baseline(name, audio) for name in separate if name in wanted}
    if external:
        entries["external_audio"] = external
    if external and "cross_fused" in wanted:
        crossed = trainer.reestimated(trainer.fused("cross_fused", external))
        entries["cross_fused"] = trainer.with_networks(trainer.with_perceptron(crossed, external), external)
        if settings.neural_audio_epochs:
            entries["external_audio"] = single_stream(entries["cross_fused"], "external_audio", AUDIO)

    stage(6)
    blind = {name for name in ("fused", "cross_fused") if settings.blind}
    tuned = [evaluator.tune(entry, name in blind) for name, entry in entries.items() if name in wanted]
    beside = [
        evaluator.tune(replace(entries[e.name], name=f"{e.name}_per_condition"))
        for e in tuned
        if e.system.gate and settings.compare
    ]
    if unadapted and external is not unadapted and settings.compare:
        beside.append(evaluator.tune(replace(unadapted, name="external_unadapted")))
    for entry in tuned if settings.phone_bigram else []:
        phones, grammar = language.of_phones(
            EXTERNAL if entry.system.lang != lang else "own", Lang(entry.system.lang).phones
        )
        system = replace(entry.system, lang=phones)
        beside.append(
            evaluator.tune(replace(entry, name=f"{entry.name}_phone_bigram", system=system, phone_grammar=grammar))
        )

    stage(7)
    results, others = (
        [r for entry in group for name in SETS[1:] for r in evaluator.results(entry, name)] for group in (tuned, beside)
    )
    for entry in tuned if settings.test_sweep else []:
        if entry.system.audio and entry.system.video:
            evaluator.sweep_test(entry)

    stage(8)
    portable = [
        entry
        for entry in tuned
        if entry.system.audio and entry.system.video and details_of(entry.system.hmm)["kind"] != ARCHIVE
    ]
    if best := max(portable, key=lambda entry: ("joint", "fused", "cross_fused").index(entry.name), default=None):
        _export(work, settings, data, evaluator, best, len(language.grammar.slots), corpus_name == "demo")
    else:
        say("  no model/ is written: it needs a fused system whose audio model can score new recordings")
    missing = data.missing()
    for entry in filter(None, (audio, external)):
        missing += [
            ("train", key, f"not aligned by {entry.name}")
            for _, key in read_lines(trainer.alignments(entry) / "missing.txt")
        ]
    return Outcome(results, others, evaluator.sweeps, missing)

"""Hugging Face models: fetching one, making it a stream, and recognising in its own vocabulary."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from avfuse import inputs
from avfuse.audio.noise import Condition
from avfuse.data import conditions
from avfuse.data.source import Source
from avfuse.decoding.tuned import write_tuned
from avfuse.errors import AvfuseError
from avfuse.fusion.system import System
from avfuse.io.text import read_json, write_json
from avfuse.jobs.cache import reads, reads_in
from avfuse.jobs.runner import run_tasks
from avfuse.jobs.staging import output
from avfuse.lang.spoken import Vocabulary
from avfuse.models.mdl import transition_bytes
from avfuse.models.streams import save_front_end
from avfuse.pretrained import ENCODER, FEATURES, FILES, SETTINGS, require_transformers, rescoring
from avfuse.pretrained.weights import WEIGHTS_FILE, WordWeights, word_weights_in
from avfuse.scoring.written import score_written

if TYPE_CHECKING:
    from avfuse.pretrained.evaluation import Lists, Setup

_PASSES, _FEWEST_CLIPS, _MOST_CLIPS = 6, 600, 6000
_SNRS_FOR_WORDS = (0.0, 20.0)  # in more noise than this, a model would learn to guess


def fetch_model(exp_dir: Path, *, audio_model: Path | None) -> None:
    """Copy the Hugging Face model that --audio-model names, from its folder or the hub, and check that it loads."""
    require_transformers()
    from avfuse.pretrained import hub

    if not audio_model:
        raise AvfuseError("give --audio-model")
    out, source = output(exp_dir), audio_model
    if source.is_absolute():
        reads_in(source, *FILES)
    else:
        source = hub.fetch(str(source))
    hub.load_network(source)
    for path in (path for pattern in FILES for path in source.glob(pattern)):
        shutil.copyfile(path, out / path.name)


def train_pretrained(
    data_dir: Path,
    lang_dir: Path,
    ali_dir: Path,
    model_dir: Path,
    exp_dir: Path,
    *,
    own_words: bool,
    pretrained_clips: int,
    noise_dir: Path | None,
    seed: int,
) -> None:
    """Adapt a Hugging Face model's encoder to a corpus and its noise, with a head for the states of <ali-dir>.

    <exp-dir> is then a model folder, whose features steps/make_features.sh makes. <data-dir> has our own PLP.
    """
    require_transformers()
    from avfuse.pretrained.training import train_stream

    out, lang, hmm = output(exp_dir), inputs.lang(lang_dir), inputs.model(ali_dir, lang_dir)
    source = inputs.sources(data_dir, hmm)[0]
    if not source.is_ours:
        raise AvfuseError(f"the features in {data_dir} must come from steps/make_plp.sh")
    utterances = inputs.utterances(source.data)
    inputs.media(utterances, video=False)
    reads_in(model_dir, *FILES)
    noisy = list(conditions.noisy_copies(inputs.noises(noise_dir), 4, seed).values())
    noisy += noisy[:1]
    if own_words:
        noisy = [replace(each, snr=_SNRS_FOR_WORDS) for each in noisy]
    clips = pretrained_clips or min(max(_PASSES * len(utterances), _FEWEST_CLIPS), _MOST_CLIPS)
    corpus = (hmm, lang, inputs.alignments(ali_dir, source, out), source, utterances, [Condition(), *noisy])
    seen = clips + own_words * (clips // 4 + min(clips, len(utterances)))  # heard first, and the head refitted after
    run_tasks(out, "train", [partial(train_stream, out, model_dir, *corpus, clips, own_words, seed)], seen)
    (out / "final.mdl").write_bytes(transition_bytes(hmm / "final.mdl"))
    for name in ("tree", "phones.txt"):
        shutil.copyfile(hmm / name, out / name)
    save_front_end(out, replace(source.front, encoder=str(exp_dir / ENCODER), unnormalised=FEATURES))


def _encoder_of(source: Source) -> Path:
    if not source.front.encoder or not (source.data / "memory.scp").exists():
        raise AvfuseError(f"the features in {source.data} are not those of a model trained with --own-words true")
    reads_in(Path(source.front.encoder), "*")
    return Path(source.front.encoder)


def _setup(system: System, sources: Sequence[Source], skill: float, lexicon: Path | None) -> Setup:
    from avfuse.pretrained.evaluation import Setup
    from avfuse.pretrained.listener import load_for_jobs

    encoder = _encoder_of(sources[0])
    load_for_jobs(encoder)
    return Setup(system, encoder, skill, Vocabulary.read(lexicon, None))


def _score(
    folder: Path,
    sources: Sequence[Source],
    texts: Sequence[Mapping[str, str]],
    streams: str,
    weight: float,
    lexicon: Path | None,
) -> None:
    """As steps/score.sh leaves its folder."""
    rows = []
    for source, written in zip(sources, texts, strict=True):
        name, (noise, snr) = source.condition, conditions.condition_of(source.data).label
        score_written(folder / name, source.text, written, source.talkers, lexicon)
        rows.append({"noise": noise, "snr": snr, "name": name, "folder": name, "weight": weight})
    write_json(folder / "conditions.json", {"streams": streams, "conditions": rows})


def _score_lists(
    folder: Path,
    system: System,
    sources: Sequence[Source],
    lists: Lists,
    weights: Sequence[float],
    lexicon: Path | None,
) -> None:
    from avfuse.pretrained.evaluation import best_text

    texts = [{key: best_text(listed, weights) for key, listed in lists[source.condition].items()} for source in sources]
    streams = f"the model's own words; {system.description.removesuffix('; a weight per condition')}"
    _score(folder, sources, texts, streams, rescoring.audio_share(weights) if system.video else 1.0, lexicon)


def _word_weights(system_dir: Path) -> WordWeights:
    reads(system_dir / WEIGHTS_FILE)
    if not (weights := word_weights_in(system_dir)):
        raise AvfuseError(f"{system_dir} has no {WEIGHTS_FILE}; steps/tune_words.sh writes it")
    return weights


def tune_words(
    data_dir: Path, lang_dir: Path, model_dir: Path, exp_dir: Path, *, like: Path | None, lexicon: Path | None
) -> None:
    """Weigh the streams against a Hugging Face model's own scores for its sentences, and write score_tune.

    With --like, a system tuned without lips, only the lips' weights are chosen. Unseen lips then change nothing.
    """
    require_transformers()
    from avfuse.pretrained import evaluation

    out, tuned = output(exp_dir), inputs.tuned(model_dir, inputs.lang(lang_dir))
    sources = inputs.sources(data_dir, tuned.system.hmm, tuned.system.sees)
    setup = _setup(tuned.system, sources, 1.0, lexicon)
    start, free = (_word_weights(like).terms, []) if like else (rescoring.USUAL, rescoring.OF_AUDIO)
    if tuned.system.video:
        setup, free = replace(setup, skill=evaluation.measure_skill(out, setup, sources)), free + rescoring.OF_VIDEO
    lists = evaluation.list_sentences(out, setup, sources)
    terms = evaluation.tuned_weights(lists, sources[0].text, start, free)
    WordWeights(terms, setup.skill).save(out)
    write_tuned(out, tuned)
    _score_lists(out / "score_tune", tuned.system, sources, lists, terms, lexicon)


def decode_words(data_dir: Path, lang_dir: Path, system_dir: Path, score_dir: Path, *, lexicon: Path | None) -> None:
    """Recognise and score with a system from steps/tune_words.sh. written.txt keeps the model's own spelling."""
    require_transformers()
    from avfuse.pretrained import evaluation

    out, system = output(score_dir), inputs.tuned(system_dir, inputs.lang(lang_dir)).system
    sources, weights = inputs.sources(data_dir, system.hmm, system.sees), _word_weights(system_dir)
    lists = evaluation.list_sentences(out, _setup(system, sources, weights.skill, lexicon), sources)
    _score_lists(out, system, sources, lists, weights.terms, lexicon)


def decode_unadapted(data_dir: Path, model_dir: Path, score_dir: Path, *, lexicon: Path | None) -> None:
    """Recognise and score with a Hugging Face model as it came. <data-dir> has the features of its adapted form."""
    require_transformers()
    from avfuse.pretrained import evaluation

    out, sources = output(score_dir), inputs.sources(data_dir)
    utterances, language = inputs.utterances(sources[0].data), read_json(_encoder_of(sources[0]) / SETTINGS)["language"]
    inputs.media(utterances, video=False)
    reads_in(model_dir, *FILES)
    heard = [conditions.condition_of(source.data) for source in sources]
    texts = evaluation.transcribe_unadapted(out, model_dir, language, utterances, heard)
    _score(out, sources, texts, "the model as it came", 1.0, lexicon)

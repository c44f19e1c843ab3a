"""Labelling recordings that have no transcripts, by the audio model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from avfuse import inputs
from avfuse.audio.frontend import FrontEnd
from avfuse.audio.pauses import utterance_spans
from avfuse.corpora.corpus import Corpus, shuffled
from avfuse.corpora.cues import segment_of
from avfuse.corpora.folder import to_label
from avfuse.data.source import Source
from avfuse.data.subset import copy_subset
from avfuse.decoding.search import Search, search_for
from avfuse.errors import AvfuseError, describe
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.system import System
from avfuse.io.media import read_sound, wav_bytes
from avfuse.io.text import write_table
from avfuse.jobs.cache import TREE, reads_in
from avfuse.jobs.messages import say
from avfuse.jobs.runner import run_tasks
from avfuse.jobs.staging import output
from avfuse.kaldi.datadir import Utterance, split, write_data
from avfuse.kaldi.programs import log
from avfuse.lang.dictionary import write_dictionary
from avfuse.lang.lang import Lang
from avfuse.lang.lexicon import is_arpabet, read_user_lexicon
from avfuse.lang.spoken import Vocabulary
from avfuse.models.streams import ARCHIVE, details_of
from avfuse.pretrained import FILES, require_transformers
from avfuse.recogniser.reader import Reader

Labels = Mapping[str, tuple[Sequence[str], float]]  # each utterance's words, and the share that is likely to be right
_SURE = 0.8, 0.95  # the limit lies between these, as near to the median as it can
_MOST_KNOWN = 1000  # utterances: ample to adapt a model


def _cut(folder: Path, recordings: Sequence[tuple[int, Utterance]]) -> list[Utterance]:
    segments, rate = [], FrontEnd().rate
    for number, each in recordings:
        assert each.sound
        try:
            samples = read_sound(each.sound, rate)
        except (AvfuseError, OSError) as error:
            log.info("%s", describe(error))
            continue
        if spans := utterance_spans(samples, rate):
            wav = folder / f"{number}.wav"
            wav.write_bytes(wav_bytes(samples / np.abs(samples).max(), rate))
            segments += [segment_of(replace(each, sound=wav, video=None), *span) for span in spans]
    return segments


def cut_recordings(corpus_dir: Path, local_dir: Path, *, folds: int, lexicon: Path | None, arpa: Path | None) -> None:
    """Cut a folder's recordings without transcripts at their pauses, into the data directory <local-dir>/train.

    With --arpa, there is also <local-dir>/dict, and in <local-dir>/tune some transcribed utterances that will not be
    tested on. Where every recording has a transcript, nothing is written.
    """
    reads_in(corpus_dir, TREE)
    out, (recordings, known) = output(local_dir), to_label(corpus_dir, folds > 0, Vocabulary.read(lexicon, arpa))
    if not recordings:
        return
    (out / "wav").mkdir()
    tasks = [partial(_cut, out / "wav", part) for part in split(list(enumerate(recordings, 1)))]
    if segments := [each for part in run_tasks(out, "cut", tasks) for each in part]:
        write_data(out / "train", segments)
        if arpa:
            known = shuffled(known)[:_MOST_KNOWN]
            write_data(out / "tune", known)
            write_dictionary(out / "dict", {"train": segments, "tune": known}, Corpus({}), lexicon, arpa)


def _write_labels(folder: Path, data_dir: Path, labels: Labels) -> None:
    """The data directory's utterances that the model is sure of."""
    least = np.clip(np.median([sureness for _, sureness in labels.values()] or [0]), *_SURE)
    sure = {key: " ".join(words) for key, (words, sureness) in labels.items() if words and sureness >= least}
    if not sure:
        raise AvfuseError(
            f"the audio model is sure of none of the {len(labels)} utterances without a transcript; "
            "use a stronger one, such as openai/whisper-small, or an --arpa that fits what is said"
        )
    copy_subset(folder, data_dir, sure)
    write_table(folder / "text", sure)
    write_table(folder / "sureness", {key: f"{own:.2f} {' '.join(words)}" for key, (words, own) in labels.items()})
    say(f"  model-labelled {len(sure)} of {len(labels)} utterances, and was unsure of the rest")


def _read_shard(system: System, search: Search, source: Source, shard: int) -> Labels:
    reader = Reader(Fuser(system, search.graph), Lang(system.lang), 1.0, source.front.shift * source.front.subsampling)
    observations, labels = source.read(shard), {}
    for each, reading in zip(observations, reader.read(reader.score_all(observations), search), strict=True):
        confidences = [word.confidence for word in reading.words] + [0.0] * len(reading.unknown)
        labels[each.key] = [word.text for word in reading.words], float(np.mean(confidences or [0]))
    return labels


def label(lang_dir: Path, graph_dir: Path, data_dir: Path, model_dir: Path, label_dir: Path) -> None:
    """Recognise a data directory, and copy the utterances that the model is sure of, with its words as their text."""
    out, system = output(label_dir), inputs.tuned(model_dir, inputs.lang(lang_dir)).system
    if details_of(system.hmm)["kind"] == ARCHIVE:
        raise AvfuseError("ready log-likelihoods cannot label recordings that have no transcript")
    (source,), search = inputs.sources(data_dir, system.hmm), search_for(inputs.graph(graph_dir))
    tasks = [partial(_read_shard, system, search, source, shard) for shard in source.shards]
    parts = run_tasks(out, "label", tasks, source.size)
    _write_labels(out, data_dir, {key: own for part in parts for key, own in part.items()})


def label_words(data_dir: Path, model_dir: Path, label_dir: Path, *, lexicon: Path | None, arpa: Path | None) -> None:
    """As steps/label.sh, by a Hugging Face model as it came. With --arpa, it may say only what that allows."""
    require_transformers()
    from avfuse.pretrained.labels import read_aloud, spoken_language

    out, utterances = output(label_dir), inputs.utterances(data_dir, transcribed=False)
    inputs.media(utterances, video=False)
    reads_in(model_dir, *FILES)
    language = "en"
    if lexicon and not is_arpabet(read_user_lexicon(lexicon)):
        (language,) = run_tasks(out, "language", [partial(spoken_language, model_dir, utterances)])
    read = partial(read_aloud, model_dir, language, arpa, Vocabulary.read(lexicon, None))
    parts = run_tasks(out, "label", [partial(read, part) for part in split(utterances)], len(utterances))
    _write_labels(out, data_dir, {key: own for part in parts for key, own in part.items()})

"""From a corpus to Kaldi data directories."""

import shutil
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from avfuse import inputs
from avfuse.audio.frontend import FrontEnd
from avfuse.corpora import avdbae, avletters, demo, folder, grid
from avfuse.corpora.corpus import check_apart, shuffled
from avfuse.corpora.external import read_external
from avfuse.corpora.folds import fold_of
from avfuse.corpora.splits import joined
from avfuse.data import extract
from avfuse.data.subset import copy_subset
from avfuse.errors import some
from avfuse.io.text import write_lines, write_table, write_tsv
from avfuse.jobs.cache import TREE, reads, reads_in
from avfuse.jobs.messages import say
from avfuse.jobs.runner import run_tasks
from avfuse.jobs.staging import output
from avfuse.kaldi.datadir import MODEL_LABELLED, Utterance, read_words, write_data
from avfuse.lang.dictionary import EXTERNAL, Dictionary, write_dictionary
from avfuse.lang.spoken import Vocabulary
from avfuse.models.importers import check_corpus
from avfuse.models.streams import front_end_of

_MANY_UNSAYABLE = 0.2  # of the tune set's words


def draw_demo(corpus_dir: Path) -> None:
    """Draw the demo's synthetic talkers, as video files with transcripts."""
    out = output(corpus_dir)
    run_tasks(out, "draw", [partial(demo.write_talker, out, talker) for talker in range(demo.TALKERS)])


def _labelled(label_dir: Path) -> list[Utterance]:
    reads(label_dir / "text")
    return inputs.utterances(label_dir) if (label_dir / "text").exists() else []


def prepare_data(
    corpus_dir: Path,
    local_dir: Path,
    *,
    corpus: str,
    split: str,
    folds: int,
    fold: int,
    train_sentences: int,
    paper_config: int,
    test_sentences: str,
    lexicon: Path | None,
    grammar: str,
    arpa: Path | None,
    external_data: Path | None,
    labels: Path | None,
) -> None:
    """List a corpus as data directories that point to its own files, and its pronunciations in <local-dir>/dict.

    With --folds and no --fold, the one set `all` holds everything.
    """
    reads_in(corpus_dir, TREE)
    out, unseen, vocabulary = output(local_dir), split == "unseen", Vocabulary.read(lexicon, arpa)
    if corpus == "avdbae":
        found = avdbae.prepare(corpus_dir, paper_config, test_sentences == "other", vocabulary)
    elif corpus == "avletters":
        found = avletters.prepare(corpus_dir, unseen and not folds)
    elif corpus == "folder":
        found = folder.prepare(corpus_dir, unseen, vocabulary, folds > 0, _labelled(labels) if labels else None)
    else:
        found = {"demo": demo, "grid": grid}[corpus].prepare(corpus_dir, unseen, whole=folds > 0)
    if folds:
        found = fold_of(found, corpus_dir, folds, fold, corpus != "avletters") if fold else found
    sets = joined(found.sets) if folds and not fold else dict(found.sets)
    if train_sentences and "train" in sets:
        sets["train"] = shuffled(sets["train"])[:train_sentences]
    if external_data and "train" in sets:
        reads_in(external_data, TREE)
        sets[EXTERNAL] = read_external(external_data, vocabulary)
        check_apart(
            {"external": [replace(each, key=f"{EXTERNAL}/{each.key}") for each in sets[EXTERNAL]], "test": sets["test"]}
        )
    for name, utterances in sets.items():
        inputs.media(utterances)
        write_data(out / name, utterances)
        if marked := [each.key for each in utterances if each.key in found.model_labelled]:
            write_lines(out / name / MODEL_LABELLED, marked)
    write_tsv(out / "irregular.tsv", ("set", "utterance", "reason"), found.irregular)
    if "train" in sets:
        slots = found.slots if grammar == "corpus" and not arpa else ()
        write_dictionary(out / "dict", sets, replace(found, slots=slots), lexicon, arpa)


def extract_sound(data_dir: Path, wav_dir: Path, out_dir: Path, *, like: Path | None, pool: Path | None) -> None:
    """Copy a data directory, with each recording's sound as a WAV file that Kaldi reads. Bad clips are left out."""
    utterances, out = inputs.utterances(data_dir), output(out_dir)
    rate = FrontEnd().rate
    reads(data_dir / MODEL_LABELLED)
    if (data_dir / MODEL_LABELLED).exists():
        shutil.copyfile(data_dir / MODEL_LABELLED, out / MODEL_LABELLED)
    if like:
        rate = max(rate, front_end_of(inputs.model(like)).rate)
        check_corpus(like, utterances, trains=data_dir.name == "train")
    if pool and data_dir.name != EXTERNAL:
        copy_subset(out, pool / "data/all", [each.key for each in utterances], name=out_dir.name)
        return
    inputs.media(utterances)
    wavs = output(wav_dir)
    extract.extract_sound(wavs, utterances, rate)
    extract.make_data(out, utterances, wavs)


def check_vocabulary(local_dir: Path, out_dir: Path) -> None:
    """Print how much of the tune and test sets the grammar cannot say, and list those words in <out-dir>/SET.txt."""
    sayable, out = Dictionary(local_dir).sayable, output(out_dir)
    for name in ("tune", "test"):
        said = Counter(word for words in read_words(local_dir / name).values() for word in words)
        unknown = Counter({word: count for word, count in said.items() if word not in sayable})
        write_table(out / f"{name}.txt", unknown)
        rate = unknown.total() / said.total()
        if name == "test":
            say(f"  out-of-vocabulary rate of the test set: {rate:.1%} ({unknown.total()} of {said.total()} words)")
        elif rate > _MANY_UNSAYABLE:
            examples = some((word for word, _ in unknown.most_common()), 5)
            say(
                f"  WARNING: the grammar cannot say {rate:.0%} of the tune set's words ({examples}), "
                "so the word error rate will be higher than that; give a language model with --arpa"
            )

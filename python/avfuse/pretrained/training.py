"""From a pretrained model, a corpus and its alignments to a stream."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mode

import numpy as np
import torch

from avfuse.arrays import generator
from avfuse.audio.noise import Condition
from avfuse.data.sound import samples_of
from avfuse.data.source import Source
from avfuse.errors import AvfuseError
from avfuse.io.tables import Keyed, write_ark
from avfuse.jobs.progress import counted
from avfuse.jobs.runner import launcher
from avfuse.kaldi.alignments import read_alignments
from avfuse.kaldi.datadir import Utterance
from avfuse.lang.lang import Lang
from avfuse.lang.lexicon import is_arpabet
from avfuse.lang.spoken import Vocabulary, spoken_words
from avfuse.models.hybrid import state_tables
from avfuse.models.mdl import state_classes
from avfuse.models.streams import PERCEPTRON, save_stream
from avfuse.models.views import View
from avfuse.pretrained import ENCODER, FEATURES, LONGEST, RATE
from avfuse.pretrained.adaptation import adapt
from avfuse.pretrained.examples import draw_examples
from avfuse.pretrained.hub import load_network
from avfuse.pretrained.listener import save_listener
from avfuse.pretrained.network import Network, levelled
from avfuse.pretrained.writing import in_style_of
from avfuse.threads import threaded_map

_LANGUAGE_CLIPS = 9
_SHORTEST, _ROOM = 10, 0.9  # frames; and the part of the longest input that leaves room to slow a clip down


def _texts(network: Network, utterances: Sequence[Utterance], english: bool) -> dict[str, str]:
    """Each transcript as the model would write it. This also settles the model's language."""

    def heard(each: Utterance) -> np.ndarray:
        return levelled(samples_of(each, RATE, Condition()))

    if not english:
        network.language = mode(network.language_of(heard(each)) for each in utterances[:_LANGUAGE_CLIPS])
    vocabulary, firsts = Vocabulary(english=english), {each.words: each for each in reversed(utterances)}
    guesses = threaded_map(partial(network.transcribe, quickly=True), map(heard, firsts.values()), launcher.nj)
    written = {
        words: in_style_of(guess, words, partial(spoken_words, vocabulary=vocabulary))
        for words, guess in zip(counted(firsts), guesses, strict=True)
    }
    return {each.key: written[each.words] for each in utterances}


def train_stream(
    folder: Path,
    model: Path,
    hmm: Path,
    lang: Path,
    alignments: Path,
    source: Source,
    utterances: Sequence[Utterance],
    conditions: Sequence[Condition],
    clips: int,
    for_words: bool,
    seed: int,
) -> None:
    """The stream's own files, and in `encoder/` the adapted model with its head. It is trained on `clips` examples."""
    torch.manual_seed(seed)
    random, network, (pdf_of, quiet) = generator("pretrained", seed), load_network(model), state_classes(hmm, lang)

    def every_alignment() -> Iterator[Keyed]:
        return (item for shard in source.shards for item in read_alignments(alignments, shard).items())

    frames = {key: len(ids) for key, ids in every_alignment()}
    usable = [each for each in utterances if _SHORTEST < frames.get(each.key, 0) < _ROOM * LONGEST]
    if not usable:
        raise AvfuseError(f"no aligned training utterance is shorter than {_ROOM * LONGEST / 100:.0f} s; split them")
    chosen = [usable[number] for number in random.permutation(len(usable))[:clips]]
    keys = {each.key for each in chosen}
    aligned = {key: ids for key, ids in every_alignment() if key in keys}
    counts = np.bincount(np.concatenate([pdf_of[aligned[each.key]] for each in chosen]), minlength=pdf_of.max() + 1)
    tables = state_tables(counts, np.arange(len(counts)))
    states = {each.key: tables["state_of_pdf"][pdf_of[aligned[each.key]]] for each in chosen}
    silence = tables["state_of_pdf"][max(pdf_of[quiet], key=counts.__getitem__)]
    texts = _texts(network, chosen, is_arpabet(Lang(lang).lexicon)) if for_words else {}
    examples = draw_examples(chosen, states, texts, silence, conditions, random)
    head, classifier = adapt(network, counted(examples), clips, len(tables["log_prior"]), random)
    save_listener(folder / ENCODER, network, head, for_words)

    perceptron, cepstra = classifier.as_perceptron(), source.observe([chosen[0].key])[0].sound
    assert cepstra and perceptron.hidden.shape[0] == FEATURES + 1
    unread = ((cepstra.features.shape[1], 0), (0, 0))  # the PLP coefficients that come before the head's features
    write_ark(
        folder / "final.net", (vars(replace(perceptron, hidden=np.pad(perceptron.hidden, unread))) | tables).items()
    )
    save_stream(folder, [View()], PERCEPTRON)

"""The recipe's words: pronunciations, the grammar, and a `lang/` folder for each phone set."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from avfuse.corpora.corpus import Corpus
from avfuse.errors import AvfuseError, some
from avfuse.io.text import read_table, write_table
from avfuse.jobs.work import Work, say
from avfuse.kaldi.datadir import Utterance
from avfuse.lang.g2p import guess
from avfuse.lang.grammar import Grammar
from avfuse.lang.lang import PhoneSet, bare, make_lang, new_phone_set
from avfuse.lang.lexicon import (
    UNKNOWN,
    Lexicon,
    fit_to_phones,
    is_arpabet,
    look_up,
    phones_in,
    read_user_lexicon,
    without_stress,
    write_lexicon,
)
from avfuse.recipe.settings import Settings
from avfuse.scoring.scores import spell


def _counts(utterances: Iterable[Utterance]) -> Counter[str]:
    return Counter(word for utterance in utterances for word in utterance.words)


def _make_lang(folder: Path, lexicon: Lexicon, phones: PhoneSet, unknown: dict[str, int], guessed: Lexicon) -> None:
    make_lang(folder, lexicon, phones)
    write_table(folder / "oov.txt", unknown)
    write_lexicon(folder / "guessed.txt", guessed)


class Language:
    def __init__(self, work: Work, settings: Settings, corpus: Corpus, external: Sequence[Utterance]) -> None:
        self._work, self._settings = work, settings
        self._sentences = [utterance.words for utterance in corpus.sets["train"]]
        fixed = corpus.slots if settings.grammar == "corpus" and not settings.arpa else ()
        self.grammar = Grammar(fixed, settings.arpa, () if fixed or settings.arpa else self._sentences)
        self._said = _counts(utterance for utterances in corpus.sets.values() for utterance in utterances)
        self._external = _counts(external)
        self._vocabulary = self.grammar.vocabulary() | self._said.keys()
        own = read_user_lexicon(settings.lexicon) if settings.lexicon else corpus.lexicon
        if settings.lexicon and is_arpabet(own):
            own = corpus.lexicon | own
        wanted = self._vocabulary | self._external.keys()
        listed = look_up(wanted, own)
        unknown = sum(count for word, count in self._said.items() if word not in listed)
        if 2 * unknown >= max(self._said.total(), 1):
            examples = some(sorted(self._said.keys() - listed.keys()))
            raise AvfuseError(f"most words have no pronunciation ({examples}); give a --lexicon")
        self._guessed = guess(wanted - listed.keys(), own)
        if self._guessed:
            say(f"  guessed the pronunciation of {some(self._guessed, 5)}: see guessed.txt in data/lang")
        self._stressed = dict(sorted((listed | self._guessed).items()))
        self._corpus = {word: variants for word, variants in self._stressed.items() if word in self._vocabulary}
        self.lexicon = without_stress(self._corpus)  # for our own models, and for scoring phones
        if unspelled := sorted({word for slot in fixed for word in slot} - self.lexicon.keys()):
            raise AvfuseError(f"the lexicon lacks these words of the grammar: {some(unspelled, 60)}")

    def _lang(self, name: str, lexicon: Lexicon, phones: PhoneSet, said: Counter[str]) -> Path:
        unknown = {word: said[word] for word in sorted((self._vocabulary | said.keys()) - lexicon.keys() - {UNKNOWN})}
        folder = self._work.step(f"data/{name}", _make_lang, lexicon, phones, unknown, self._guessed)
        if unknown:
            say(
                f"  {len(unknown)} words ({sum(unknown.values())} tokens) have no pronunciation, "
                f"such as {some(unknown, 5)}: see {folder / 'oov.txt'}"
            )
        return folder

    def own(self) -> Path:
        return self._lang("lang", self.lexicon, new_phone_set(self.lexicon, positional=True), self._said)

    def for_external_data(self) -> Path:
        lexicon = without_stress(self._stressed)
        return self._lang(
            "lang_external", lexicon, new_phone_set(lexicon, positional=True), self._said + self._external
        )

    def for_model(self, phones: PhoneSet) -> Path:
        phone_map = read_table(self._settings.phone_map) if self._settings.phone_map else {}
        return self._lang(
            "lang_external", fit_to_phones(self._corpus, map(bare, phones.ids), phone_map), phones, self._said
        )

    def of_phones(self, name: str, phones: PhoneSet) -> tuple[Path, Grammar]:
        """A lang whose words are the scoring phones, in any position that the model has, and their bigram."""
        phone_map = read_table(self._settings.phone_map) if self._settings.phone_map and name == "external" else {}
        singles: Lexicon = {phone: [(phone,)] for phone in sorted(phones_in(self.lexicon))}
        fitted = fit_to_phones(singles, map(bare, phones.ids), phone_map)
        marks = ("_B", "_I", "_E", "_S") if phones.positional else ("",)
        lexicon = {
            word: [tuple(phone + mark for phone in variants[0]) for mark in marks] for word, variants in fitted.items()
        }
        folder = self._work.step(f"data/lang_{name}_phones", make_lang, lexicon, phones)
        return folder, Grammar(sentences=[spell(words, self.lexicon) for words in self._sentences])

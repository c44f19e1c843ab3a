"""A corpus's pronunciations and grammar, as `data/local/dict` holds them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from avfuse.corpora.corpus import Corpus
from avfuse.errors import AvfuseError, some
from avfuse.io.text import read_lines, write_lines
from avfuse.jobs.cache import reads_in
from avfuse.jobs.messages import say
from avfuse.kaldi.datadir import Utterance, read_words
from avfuse.lang.g2p import guess
from avfuse.lang.grammar import Grammar
from avfuse.lang.lexicon import Lexicon, is_arpabet, look_up, read_lexicon, read_user_lexicon, write_lexicon

EXTERNAL = "external_data"  # the name of the audio-only set


def write_dictionary(
    folder: Path, sets: Mapping[str, Sequence[Utterance]], corpus: Corpus, lexicon: Path | None, arpa: Path | None
) -> None:
    """`lexicon.txt` for every word that is said or that the grammar has, `guessed.txt` and the grammar's own files."""
    vocabulary = Grammar(corpus.slots, arpa, [each.words for each in sets["train"]]).vocabulary()
    said = Counter(word for name in sets if name != EXTERNAL for each in sets[name] for word in each.words)
    own = read_user_lexicon(lexicon) if lexicon else corpus.lexicon
    if lexicon and is_arpabet(own):
        own = corpus.lexicon | own
    wanted = vocabulary | said.keys() | {word for each in sets.get(EXTERNAL, ()) for word in each.words}
    listed = look_up(wanted, own)
    if 2 * sum(count for word, count in said.items() if word not in listed) >= max(said.total(), 1):
        examples = some(sorted(said.keys() - listed.keys()))
        raise AvfuseError(f"most words have no pronunciation ({examples}); give a --lexicon")
    if guessed := guess(wanted - listed.keys(), own):
        say(f"  guessed the pronunciation of {some(sorted(guessed), 5)}: see data/local/dict/guessed.txt")
    if unspelled := sorted({word for slot in corpus.slots for word in slot} - listed.keys() - guessed.keys()):
        raise AvfuseError(f"the lexicon lacks these words of the grammar: {some(unspelled, 60)}")
    write_lexicon(folder / "lexicon.txt", listed | guessed)
    write_lexicon(folder / "guessed.txt", guessed)
    write_lines(folder / "vocabulary.txt", sorted(vocabulary))
    write_lines(folder / "slots.txt", map(" ".join, corpus.slots))


class Dictionary:
    """What `prepare_data` left in a folder such as `data/local`."""

    def __init__(self, local_dir: Path) -> None:
        if not (local_dir / "dict" / "lexicon.txt").exists():
            raise AvfuseError(f"{local_dir} has no dict/lexicon.txt; the data preparation scripts in local/ write it")
        reads_in(local_dir / "dict", "lexicon.txt", "vocabulary.txt", "slots.txt")
        self._local = local_dir
        self.lexicon = read_lexicon(local_dir / "dict" / "lexicon.txt")
        self.vocabulary = {word for _, word in read_lines(local_dir / "dict" / "vocabulary.txt")}
        self.slots = [line.split() for _, line in read_lines(local_dir / "dict" / "slots.txt")]

    @cached_property
    def sayable(self) -> set[str]:
        return self.vocabulary & self.lexicon.keys()

    def sentences(self, name: str) -> list[tuple[str, ...]]:
        reads_in(self._local / name, "text")
        return list(read_words(self._local / name).values()) if (self._local / name).exists() else []

    def words_of(self, names: Iterable[str]) -> Counter[str]:
        """The grammar's words and those of these sets, with how often the sets say each."""
        counts = Counter(dict.fromkeys(self.vocabulary, 0))
        counts.update(word for name in names for sentence in self.sentences(name) for word in sentence)
        return counts

    def spellings(self, words: Iterable[str]) -> Lexicon:
        return {word: self.lexicon[word] for word in sorted(words) if word in self.lexicon}

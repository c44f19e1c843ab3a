"""ARPA language models, with Kaldi's programs as the oracle."""

import gzip
import math

import pytest
from avfuse import AvfuseError
from avfuse.lang.arpa import ArpaFile
from avfuse.lang.grammar import Grammar, bigram_arpa, grammar_fst, is_pruned, write_const_arpa
from avfuse.lang.lang import Lang, PhoneSet
from avfuse.lang.prepare import make_lang
from avfuse.lang.prune import pruned_bigram
from conftest import kaldi, run_folder

ARPA = """\\data\\
ngram 1=6
ngram 2=3

\\1-grams:
-99 <s> -0.3
-0.6 </s>
-0.6 red -0.2
-0.7 door -0.1
-0.8 café
-0.9 <unk>

\\2-grams:
-0.2 <s> red
-0.1 red door
-0.3 door </s>

\\end\\
"""


def lang_of(folder, words, garbage="spn"):
    make_lang(folder, {word: [("a",)] for word in words}, PhoneSet({"sil": 1, "spn": 2, "a": 3}, {"sil": 0.5}, garbage))
    return Lang(folder)


@pytest.mark.parametrize(
    "form",
    [
        lambda text: "It starts with \\data\\ and goes on:\n\\1-grams:\nscore token\n\\end\\\n\n" + text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("-0.7 door", "-2 Red\n-0.7 door").replace("-0.1 red", "-3 Red door\n-0.1 red"),
        lambda text: text.upper().replace("É", "E\u0301"),
        lambda text: text.replace("=", " =  ").replace(" ", "\t").rstrip(),
    ],
)
def test_any_form_gives_the_grammar_that_kaldi_makes_of_the_clean_one(tmp_path, form):
    (tmp_path / "lm.gz").write_bytes(gzip.compress(form(ARPA).encode()))
    grammar = Grammar(arpa=tmp_path / "lm.gz")
    assert grammar.vocabulary() == {"red", "door", "café", "<unk>"}
    ours = grammar_fst(grammar, lang_of(tmp_path, ["red", "door", "café"]))
    options = ["--disambig-symbol=#0", f"--read-symbol-table={tmp_path}/words.txt"]
    theirs = kaldi("arpa2fst", *options, "-", "-", data=ARPA.encode())
    assert kaldi("fstprint", data=ours) == kaldi("fstprint", data=theirs)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("lm.gz", gzip.compress(ARPA.encode())[:60], "truncated"),
        ("lm.gz", gzip.compress(ARPA.encode())[:-4], "truncated"),
        ("lm.gz", ARPA.encode(), "damaged"),
        ("lm", ARPA.encode()[:-8], "truncated"),
        ("lm", ARPA.encode("latin-1"), "UTF-8"),
        ("lm", ARPA.replace("-0.1 red", "red").encode(), "lm:15: expected"),
        ("lm", b"red door\n", "not an ARPA"),
    ],
)
def test_a_damaged_model_is_named(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(AvfuseError, match=message):
        grammar_fst(Grammar(arpa=tmp_path / name), lang_of(tmp_path, ["red"]))


def test_the_vocabulary_is_read_from_the_unigrams_alone(tmp_path):
    (tmp_path / "lm").write_text(ARPA.replace("-0.3 door </s>", "unreadable"))
    assert "café" in Grammar(arpa=tmp_path / "lm").vocabulary()


@pytest.mark.parametrize("garbage", ["spn", "sil"])
def test_an_unknown_word_is_never_silence(tmp_path, garbage):
    (tmp_path / "lm").write_text(ARPA)
    lang = lang_of(tmp_path, ["red"], garbage)
    for grammar in (Grammar(arpa=tmp_path / "lm"), Grammar(sentences=[["red", "<unk>"]])):
        arcs = kaldi("fstprint", f"--isymbols={tmp_path}/words.txt", data=grammar_fst(grammar, lang))
        assert (b"<unk>" in arcs) == (garbage == "spn")


def test_a_pruned_model_keeps_what_matters_and_sums_to_one(tmp_path):
    sentences = [["red", "door"]] * 30 + [["door", "red", "red"], ["café", "door"], ["café"]]
    (tmp_path / "lm").write_text(bigram_arpa(sentences))
    unigrams, bigrams = pruned_bigram(ArpaFile(tmp_path / "lm").ngrams(), 3)
    kept = {ngram.words: ngram.score for ngram in bigrams}
    assert kept.keys() == {("<s>", "red"), ("red", "door"), ("door", "</s>")}
    for (before,), _, backoff in unigrams:
        total = sum(10 ** kept.get((before, word), backoff + score) for (word,), score, _ in unigrams)
        assert total == pytest.approx(1, abs=1e-4)


def test_rescoring_replaces_the_pruned_score_by_the_whole_models(tmp_path):
    trigram = ARPA.replace("2=3", "2=3\nngram 3=1").replace("\\end", "\\3-grams:\n-0.05 <s> red door\n\n\\end")
    (tmp_path / "lm").write_text(trigram.upper())
    lang, grammar = lang_of(tmp_path, ["red", "door"]), Grammar(arpa=tmp_path / "lm", most_ngrams=1)
    assert is_pruned(grammar)
    assert not is_pruned(Grammar(arpa=tmp_path / "lm"))
    assert len(grammar_fst(grammar, lang)) < len(grammar_fst(Grammar(arpa=tmp_path / "lm"), lang))
    write_const_arpa(tmp_path / "G.carpa", tmp_path / "lm", lang)
    lattice = f"u\n0 1 {lang.words['red']} 0,0,1\n1 2 {lang.words['door']} 0,0,1\n2 0,0,\n\n"
    rescored = kaldi("lattice-lmrescore-const-arpa", "ark:-", tmp_path / "G.carpa", "ark:-", data=lattice.encode())
    costs = kaldi("nbest-to-linear", "ark:-", "ark:/dev/null", "ark:/dev/null", "ark,t:-", data=rescored)
    assert float(costs.split()[1]) == pytest.approx((0.2 + 0.05 + 0.3) * math.log(10), abs=1e-4)


def test_words_without_a_pronunciation_are_guessed_or_listed(corpus, tmp_path):
    (tmp_path / "lm").write_text(ARPA.replace("red", "zorblax").replace("café", "дом"))
    run_folder(corpus, tmp_path / "work", "--arpa", tmp_path / "lm", "--stop-stage", "0")
    assert (tmp_path / "work/data/lang/unspelled.txt").read_text() == "дом 0\n"
    assert (tmp_path / "work/data/local/dict/guessed.txt").read_text().startswith("zorblax Z AO1 R B")

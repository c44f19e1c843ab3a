"""ARPA language models, with Kaldi's programs as the oracle."""

import gzip

import pytest
from avfuse import AvfuseError
from avfuse.lang.grammar import Grammar, grammar_fst
from avfuse.lang.lang import Lang, PhoneSet, make_lang
from conftest import kaldi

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
    assert ours == kaldi("arpa2fst", *options, "-", "-", data=ARPA.encode())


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

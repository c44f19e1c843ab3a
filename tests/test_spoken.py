"""Transcripts and dictionaries as people type them."""

import pytest
from avfuse.lang.lexicon import read_lexicon, read_user_lexicon, write_lexicon
from avfuse.lang.spoken import Vocabulary, spoken_words
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("Text:  OPEN {LG} IT\r\nConf:  3\n\nWORD \tSTART \tEND \tASDSCORE\nOPEN \t0.10 \t0.40 \t7.1", "open it"),
        ("Text:  OPEN IT\n", "open it"),
        ("Text:  \nConf:  4\n", ""),
        ("Don’t open 'the' ‘red’ `door´ „now“.", "don't open the red door now"),
        ("«¿Qué?» 「はい」。 नमस्ते। مرحبا، ♪ *so*", "qué はい नमस्ते مرحبا so"),
        ("well-known—and/or re‑run -- fine – - ye\u00ads...no", "well known and or re run fine yes no"),
        ("[door slams] go [noise], <sil> ++UH++ <i>on</i> <UNK>", "go on <unk>"),
        ("<s> show two(2) fees. </s> (lamp-on)", "show two fees"),
        ("it&#39;s&nbsp;on", "it's on"),
        ("show fees (an4_001)", "show fees"),
        ("show fees (please)", "show fees please"),
        ("7 0 007 101 -5", "seven zero zero zero seven one hundred one minus five"),
        ("1,234", "one thousand two hundred thirty four"),
        ("the 21st, 2nd and (3rd)", "the twenty first second and third"),
        ("3.14 or .5, 50% and 2.5 %", "three point one four or point five fifty percent and two point five percent"),
        ("1984, 1905, 2005, 1990s", "nineteen eighty four nineteen oh five two thousand five nineteen nineties"),
        ("$1 £2.50 $0.01 3€", "one dollar two pounds fifty pence one cent three euros"),
        ("$1.5 million.", "one point five million dollars"),
        ("at 9:05 or 10:00, R2-D2 & co", "at nine oh five or ten o'clock r two d two and co"),
    ],
)  # fmt: skip
def test_typed_text_gives_the_words_said(typed, said):
    assert " ".join(spoken_words(typed)) == said


def test_the_users_own_words_still_match():
    vocabulary = Vocabulary.of(
        ["t-shirt", "'em", "u.s.", "[noise]", "c++", "l’eau", "7", "i", "i.", "cough", "<s>", ","]
    )
    typed = "<s> “T‑shirt,” ’em U.S., [NOISE] [cough] C++ l'eau 7! $7 , so do I."
    assert " ".join(spoken_words(typed, vocabulary)) == "t-shirt 'em u.s. [noise] c++ l’eau 7 seven dollars so do i"


def test_numbers_are_english_only_where_the_lexicon_can_say_them():
    assert spoken_words("hat 2 Türen", Vocabulary.of(["hat", "zwei"], english=False)) == ("hat", "2", "türen")
    assert spoken_words("has 2", Vocabulary.of(["has", "two"], english=False)) == ("has", "two")


@given(st.text("ab1290$%.,:'-[]<>() é٣²stx", max_size=30) | st.text())
def test_any_text_gives_plain_words(typed):
    for word in spoken_words(typed):
        assert word.split() == [word]
        assert not any(map(str.isdecimal, word))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("DOOR [DOOR] 0.5 d ao r sp\nDOOR [] d ao r sil\n\\'EM ah m sp", {"door": "D AO R", "'em": "AH M"}),
        ("SENT-END [] sil\nRED r eh d", {"red": "R EH D"}),
        ('"\'EM" [them all] AH M\n# a comment\n[noise] [noise]', {"'em": "AH M", "[noise]": "[noise]"}),
        ("a 1e-05 EY\nb 1 B IY\nc 1.0 2.5E-3 1 0.9 S IY", {"a": "EY", "b": "B IY", "c": "S IY"}),
        ("a 1 2\nb 1 1 30\nc 1", {"a": "1 2", "b": "1 1 30", "c": "1"}),
        ("a 0.5 1 2\nb 1 1 30", {"a": "1 2", "b": "1 30"}),
    ],
)  # fmt: skip
def test_dictionary_forms(tmp_path, text, expected):
    (tmp_path / "theirs").write_text(text)
    lexicon = read_user_lexicon(tmp_path / "theirs")
    assert lexicon == {word: [tuple(phones.split())] for word, phones in expected.items()}
    write_lexicon(tmp_path / "ours", lexicon)
    assert read_lexicon(tmp_path / "ours") == lexicon

"""Text tables, lexicons, data directories and settings, as users save them."""

import os

import numpy as np
import pytest
from avfuse import AvfuseError
from avfuse.configuration import load_settings
from avfuse.io.media import wav_bytes
from avfuse.io.text import as_key, read_table
from avfuse.kaldi.datadir import read_data
from avfuse.lang.lexicon import fit_to_phones, look_up, read_user_lexicon
from avfuse.lang.spoken import spoken_words
from conftest import avfuse
from hypothesis import given
from hypothesis import strategies as st

FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "spaces": lambda text: text.replace(" ", "   ").replace("\n", " \n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "no final newline": str.rstrip,
    "unsorted": lambda text: "".join(reversed(text.splitlines(keepends=True))),
}
TABLES = {
    "text": "13_1 café NOIR\n1_2\n",
    "utt2spk": "13_1 13\n1_2 1\n",
    "segments": "13_1 r 0 0.5\n1_2 r 0.5 -1\n",
    "wav.scp": "r r.wav\n",
}


def data_dir(folder, tables=TABLES, form=str):
    folder.mkdir(exist_ok=True)
    (folder / "r.wav").write_bytes(wav_bytes(np.sin(np.arange(16000.0)), 16000))
    for name, text in tables.items():
        (folder / name).write_bytes(form(text).encode())
    return folder


@pytest.mark.parametrize("form", FORMS)
def test_data_directory_forms(tmp_path, form):
    found = read_data(data_dir(tmp_path, form=FORMS[form]))
    assert [(u.key, u.speaker, u.words, u.start, u.end, u.sound) for u in found] == [
        ("13_1", "13", ("café", "NOIR"), 0, 0.5, tmp_path / "r.wav"),
        ("1_2", "1", (), 0.5, None, tmp_path / "r.wav"),
    ]


@pytest.mark.parametrize("form", FORMS)
def test_lexicon_forms(tmp_path, form):
    text = ";;; notes\nCAFE\u0301 K AE0 F EY1\nnoir 0.9 0.1 N W AA1 R\nTHE(2) DH IY0 # before vowels\n"
    (tmp_path / "lexicon").write_bytes(FORMS[form](text).encode())
    expected = {"café": [("K", "AE0", "F", "EY1")], "noir": [("N", "W", "AA1", "R")], "the": [("DH", "IY0")]}
    assert read_user_lexicon(tmp_path / "lexicon") == expected


tokens = st.text(st.characters(categories=["L", "N", "P"]), min_size=1, max_size=5)


@given(
    st.dictionaries(tokens, st.lists(tokens, max_size=3), min_size=1),
    st.lists(st.sampled_from(list(FORMS)[:-1]), unique=True),
)
def test_any_table_in_any_form(tmp_path, table, forms):
    text = "".join(f"{key} {' '.join(words)}\n" for key, words in table.items())
    for form in forms:
        text = FORMS[form](text)
    (tmp_path / "table").write_bytes(text.encode())
    assert {key: value.split() for key, value in read_table(tmp_path / "table").items()} == table


@pytest.mark.parametrize(
    ("data", "message"), [(b"a 1\nb 2\na 3\n", ":3: duplicate key a"), (b"a 1\nb caf\xe9\n", ":2: not UTF-8")]
)
def test_bad_tables_name_the_line(tmp_path, data, message):
    (tmp_path / "table").write_bytes(data)
    with pytest.raises(AvfuseError, match=message):
        read_table(tmp_path / "table")


def test_non_ascii_words_in_the_c_locale(tmp_path):
    (tmp_path / "ref").write_text("é café noir\nü süß\n", encoding="utf-8")
    (tmp_path / "hyp").write_text("é CAFÉ NOIR\n", encoding="utf-8")
    plain = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    result = avfuse("score", tmp_path / "ref", tmp_path / "hyp", env=plain)
    assert "H=2, D=1, S=0" in result.stdout
    assert "ü" in result.stderr


def test_typed_sentences_and_file_names():
    assert spoken_words("“Don’t stop,” she said - twice.\r\n") == ("don't", "stop", "she", "said", "twice")
    assert len({as_key(name) for name in ("x 2", "x_2", "x%202", "x\t2")}) == 4


def test_validate_reports_everything_and_fix_keeps_a_backup(tmp_path):
    tables = {
        "wav.scp": "good r.wav\ngone gone.wav\npipe false |\ntwice r.wav\ncut cut.wav\nuntold r.wav\n",
        "text": "twice a\ngood a\ngone a\npipe a\ntwice b\ncut a\n",
    }
    folder = data_dir(tmp_path, tables)
    (folder / "cut.wav").write_bytes((folder / "r.wav").read_bytes()[:9000])
    report = avfuse("validate", folder, fails=True).stderr
    for problem in (
        "duplicate key twice",
        "no file",
        "pipe 'false' failed",
        "cut.wav: truncated",
        "untold is missing from text",
    ):
        assert problem in report
    avfuse("validate", folder, "--fix")
    avfuse("validate", folder, "--fix")
    assert (folder / "text").read_text() == "good a\n"
    assert (folder / ".backup" / "text").read_text() == tables["text"]
    assert "no problems" in avfuse("validate", folder).stdout


def test_phones_are_fitted_to_a_model():
    lexicon = look_up({"judge"}, {})
    assert fit_to_phones(lexicon, ["jh", "ah"], {}) == {"judge": [("jh", "ah", "jh")]}
    assert fit_to_phones(lexicon, ["JH", "AH0", "AH1"], {}) == {"judge": [("JH", "AH1", "JH")]}
    assert fit_to_phones(lexicon, ["dʒ", "ɐ", "ɪ", "ʃ", "ŋ"], {}) == {"judge": [("dʒ", "ɐ", "dʒ")]}
    assert fit_to_phones(lexicon, ["d", "zh", "ah"], {"JH": "d zh"}) == {"judge": [("d", "zh", "ah", "d", "zh")]}
    with pytest.raises(AvfuseError, match="lacks the phones JH"):
        fit_to_phones(lexicon, ["ah"], {})


def test_settings_layer_and_complain(tmp_path):
    (tmp_path / "mine.toml").write_text("snrs = [5]\nleaves = 7\nblind = false\n")
    settings = load_settings("demo", str(tmp_path / "mine.toml"), {"leaves": "9"})
    assert (settings.snrs, settings.leaves, settings.blind, settings.visual_lda) == ((5,), 9, False, 20)
    (tmp_path / "mine.toml").write_text("leafs = 7\n")
    with pytest.raises(AvfuseError, match="did you mean leaves"):
        load_settings("demo", str(tmp_path / "mine.toml"), {})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--stag", "3"], "unrecognized"),
        (["--weights", "2"], "from 0 to 1"),
        (["--config", "papr"], "paper"),
        (["--corpus", "grid"], "needs --data"),
    ],
)
def test_bad_options(tmp_path, options, message):
    assert message in avfuse("run", *options, fails=True, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())

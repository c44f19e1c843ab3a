"""Kaldi archives, against Kaldi's own programs and kaldi-io."""

import io
import struct
from contextlib import suppress

import kaldi_io
import numpy as np
import pytest
from avfuse import AvfuseError
from avfuse.io.tables import (
    ark_bytes,
    index_table,
    read_location,
    read_matrices,
    read_stream,
    read_together,
    write_matrices,
)
from conftest import kaldi
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

MATRICES = {key: np.random.default_rng(n).normal(0, 9, (20 + n, 5)).astype("f4") for n, key in enumerate(["a", "é"])}


@pytest.fixture
def ark(tmp_path):
    write_matrices(f"ark,scp:{tmp_path}/a b.ark,{tmp_path}/a.scp", MATRICES.items())
    return tmp_path / "a b.ark"


def assert_same(rspecifier, expected, tolerance=0.0):
    found = dict(read_matrices(rspecifier))
    assert list(found) == list(expected)
    for key, matrix in expected.items():
        np.testing.assert_allclose(found[key], matrix, atol=tolerance, rtol=0)


@pytest.mark.parametrize(("method", "form"), [(2, b"CM "), (3, b"CM2"), (5, b"CM3")])
def test_compressed_forms_decode_as_kaldi_decodes_them(ark, tmp_path, method, form):
    kaldi("copy-feats", "--compress", f"--compression-method={method}", f"ark:{ark}", f"ark:{tmp_path}/c.ark")
    assert form in (tmp_path / "c.ark").read_bytes()
    kaldi("copy-feats", f"ark:{tmp_path}/c.ark", f"ark:{tmp_path}/plain.ark")
    assert_same(f"ark:{tmp_path}/c.ark", dict(read_matrices(f"ark:{tmp_path}/plain.ark")), 1e-5)


def test_text_and_double_forms(ark, tmp_path):
    kaldi("copy-feats", f"ark:{ark}", f"ark,t:{tmp_path}/t.ark")
    assert_same(f"ark:{tmp_path}/t.ark", MATRICES, 1e-4)
    (tmp_path / "crlf.ark").write_bytes(b"\xef\xbb\xbf" + (tmp_path / "t.ark").read_bytes().replace(b"\n", b"\r\n"))
    assert_same(f"ark:{tmp_path}/crlf.ark", MATRICES, 1e-4)
    with (tmp_path / "d.ark").open("wb") as file:
        kaldi_io.write_mat(file, MATRICES["a"].astype("f8"), "a")
    assert_same(f"ark:{tmp_path}/d.ark", {"a": MATRICES["a"]})


def test_what_we_write_opens_elsewhere(ark, tmp_path):
    write_matrices(f"ark,t:{tmp_path}/t.ark", MATRICES.items())
    for table in (f"scp:{tmp_path}/a.scp", f"ark:{tmp_path}/t.ark"):
        assert kaldi("feat-to-len", table, "ark,t:-").decode().split() == ["a", "20", "é", "21"]
    np.testing.assert_array_equal(next(kaldi_io.read_mat_ark(str(ark)))[1], MATRICES["a"])


def test_ranges_are_inclusive(ark, tmp_path):
    (tmp_path / "r.scp").write_text(f"rows {ark}:2[3:5]\nboth {ark}:2[3:5,1:2]\ncolumns {ark}:2[:,4:4]\n")
    expected = {"rows": MATRICES["a"][3:6], "both": MATRICES["a"][3:6, 1:3], "columns": MATRICES["a"][:, 4:]}
    assert_same(f"scp:{tmp_path}/r.scp", expected)
    with pytest.raises(AvfuseError, match="range 3:50"):
        read_location(f"{ark}:2[3:50]")


def test_gzip_pipes(tmp_path):
    write_matrices(f"ark:| gzip -c > {tmp_path}/a.gz", MATRICES.items())
    assert_same(f"ark,s,cs:gunzip -c {tmp_path}/a.gz |", MATRICES)


@pytest.mark.parametrize("command", ["false |", "gunzip -c /nowhere.gz | cat |", "printf 'a [ 1'; exit 3 |"])
def test_a_failed_pipe_is_an_error(command):
    with pytest.raises(AvfuseError, match="failed with status"):
        list(read_matrices(f"ark:{command}"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a [ 1 2 ]\na [ 1 2 ]\n", "duplicate key a"),
        (b"a [ 1 nan ]\n", "entry a holds NaN"),
        (b"a [ 1 2\n 3 ]\n", "one length"),
        (b"a \0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1), "limit"),
        (b"a \0BFM " + struct.pack("<bibi", 4, 20000, 4, 20000), "truncated"),
    ],
)
def test_bad_archives_say_why(tmp_path, data, message):
    (tmp_path / "bad.ark").write_bytes(data)
    with pytest.raises(AvfuseError, match=message):
        list(read_matrices(f"ark:{tmp_path}/bad.ark"))


def test_a_failed_write_leaves_the_old_file(ark):
    def entries():
        yield "a", MATRICES["a"]
        raise AvfuseError("stop")

    with pytest.raises(AvfuseError):
        write_matrices(f"ark:{ark}", entries())
    assert_same(f"ark:{ark}", MATRICES)


def test_tables_pair_by_key_in_any_order(ark, tmp_path):
    write_matrices(f"ark:{tmp_path}/back.ark", reversed(MATRICES.items()))
    assert [np.array_equal(*pair) for _, pair in read_together([f"ark:{ark}", f"ark:{tmp_path}/back.ark"])] == [
        True
    ] * 2
    write_matrices(f"ark:{tmp_path}/one.ark", [("a", MATRICES["a"])])
    for pair in ([ark, tmp_path / "one.ark"], [tmp_path / "one.ark", ark]):
        with pytest.raises(AvfuseError, match="has no entry é"):
            list(read_together([f"ark:{path}" for path in pair]))
    np.testing.assert_array_equal(read_location(index_table(ark)["é"]), MATRICES["é"])


values = st.one_of(
    arrays("f4", array_shapes(min_dims=1, max_dims=2), elements=st.floats(-1e6, 1e6, width=32)),
    arrays("i4", array_shapes(max_dims=1)),
    arrays("u1", array_shapes(min_dims=2, max_dims=2)),
)


@given(values, st.data())
def test_any_entry_survives_and_any_cut_is_noticed(value, data):
    whole = b"".join(ark_bytes([("key", value)]))
    np.testing.assert_array_equal(dict(read_stream(io.BytesIO(whole), ""))["key"], value)
    with pytest.raises(AvfuseError):
        list(read_stream(io.BytesIO(whole[: data.draw(st.integers(1, len(whole) - 1))]), ""))


@given(values, st.integers(0, 30), st.binary(min_size=1, max_size=4))
def test_damage_gives_our_error_or_arrays(value, place, junk):
    whole = b"".join(ark_bytes([("key", value)]))
    with suppress(AvfuseError), np.errstate(all="ignore"):
        entries = read_stream(io.BytesIO(whole[:place] + junk + whole[place + len(junk) :]), "")
        assert all(isinstance(array, np.ndarray) for _, array in entries)

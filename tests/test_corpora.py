"""Corpus layouts, splits and the GRID download."""

import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from avfuse import AvfuseError
from avfuse.corpora import avdbae, demo, folder, grid
from avfuse.corpora.external import read_external
from avfuse.corpora.zenodo import download
from conftest import QUICK, avfuse, error_rates


def make_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def test_grid_names_and_default_splits(tmp_path):
    assert grid.words_in("sgizzn") == ("set", "green", "in", "z", "zero", "now")
    make_files(tmp_path, {f"s{talker}/video/bbaf{digit}n.mpg": "" for talker in (1, 2, 13) for digit in "z123456789"})
    make_files(tmp_path, {"s1/video/bbaf2n 2.mpg": "a copy that macOS made"})
    seen, unseen = grid.prepare(tmp_path).sets, grid.prepare(tmp_path, unseen=True).sets
    assert [(len(own), len({u.speaker for u in own})) for own in seen.values()] == [(21, 3), (3, 3), (6, 3)]
    assert sorted(speaker for own in unseen.values() for speaker in {u.speaker for u in own}) == ["s1", "s13", "s2"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"t/a.mp4": ""}, "no .txt transcript for t/a"),
        ({"t/a.mp4": "", "t/a.txt": "", "t/b.txt": ""}, "no video or sound for the transcripts t/b"),
        ({"t/a.mp4": "", "t/a.MOV": "", "t/a.txt": ""}, "have one name"),
    ],
)
def test_no_clip_vanishes_from_a_folder_corpus(tmp_path, files, message):
    with pytest.raises(AvfuseError, match=message):
        folder.prepare(make_files(tmp_path, files))


def test_librispeech_and_timit(tmp_path):
    (utterance,) = read_external(make_files(tmp_path / "libri", {"19/198/19-198.trans.txt": "19-198-0 CHAPTER ONE\n"}))
    assert (utterance.speaker, utterance.words, utterance.sound.name) == ("19", ("chapter", "one"), "19-198-0.flac")
    names = ("TRAIN/DR1/FCJF0/SI648", "TRAIN/DR1/FCJF0/SA1", "TEST/DR1/FAKS0/SX43")
    files = {name + suffix: "0 46797 A sailboat, maybe.\n" for name in names for suffix in (".TXT", ".WAV")}
    (utterance,) = read_external(make_files(tmp_path / "timit", files))
    assert (utterance.key, utterance.words) == ("fcjf0-si648", ("a", "sailboat", "maybe"))


def test_avdbae_follows_table_1_and_runs(demo_work, tmp_path):
    clips = iter(sorted((demo_work / "data/synthetic").glob("talker*/*.mp4")))
    speakers = [f"F{number:02}" for number in range(2, 12)] + [f"M{number:02}" for number in range(1, 5)]
    rows = [(next(clips), speaker, kind) for speaker in speakers for kind in ("CID", "TIMIT") * 3]
    lines = [f"{clip}\t{speaker}\t{kind}\t{clip.with_suffix('.txt').read_text()}" for clip, speaker, kind in rows]
    make_files(tmp_path, {"corpus/manifest.tsv": "file\tspeaker\tset\ttext\n" + "".join(lines)})
    for config, other, kinds in ((1, False, "CID CID CID"), (1, True, "CID CID TIMIT"), (2, True, "TIMIT TIMIT CID")):
        sets = avdbae.prepare(tmp_path / "corpus", config, other).sets
        assert [kind for own in sets.values() for kind in {u.key.split("-")[1] for u in own}] == kinds.split()
        assert [sorted({u.speaker for u in sets[name]}) for name in ("tune", "test")] == [
            ["F03", "F07", "M02"],
            ["F05", "F09", "M04"],
        ]
    avfuse(
        "run",
        "--corpus",
        "avdbae",
        "--data",
        tmp_path / "corpus",
        "--work",
        tmp_path / "work",
        *QUICK,
        "--blind",
        "false",
    )
    assert error_rates(tmp_path / "work")["fused", "inf"] < 50


@pytest.fixture
def zenodo():
    """A record on loopback whose first answer for the archive breaks off halfway."""
    buffer, ranges = io.BytesIO(), []
    with zipfile.ZipFile(buffer, "w") as file:
        file.writestr("s1/bbaf2n.mpg", "video" * 999)
        file.writestr("__MACOSX/s1/._bbaf2n.mpg", "litter")
    archive = buffer.getvalue()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sums = {"s1": hashlib.md5(archive).hexdigest(), "s2": "wrong"}
            files = [
                {"key": f"{k}.zip", "size": len(archive), "checksum": f"md5:{v}", "links": {"self": f"{url}/{k}"}}
                for k, v in sums.items()
            ]
            body, wanted = json.dumps({"files": files}).encode(), self.headers["Range"]
            if self.path != "/":
                ranges.append(wanted)
                body = archive[int(wanted[6:-1]) if wanted else 0 :]
            self.send_response(206 if wanted else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:2000] if self.path != "/" and len(ranges) == 1 else body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield url, ranges
        server.shutdown()


def test_download_resumes_and_checks(zenodo, tmp_path):
    url, ranges = zenodo
    download(tmp_path, ["1"], url)
    download(tmp_path, ["s1"], url)
    assert ranges == [None, "bytes=2000-"]
    for talker, message in (("s2", "checksum"), ("s21", "no video for s21")):
        with pytest.raises(AvfuseError, match=message):
            download(tmp_path, [talker], url)
    assert [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")] == ["s1/bbaf2n.mpg"]
    assert (tmp_path / "s1/bbaf2n.mpg").read_text() == "video" * 999


def test_the_demo_corpus_is_the_same_at_every_run(demo_work, tmp_path):
    demo.write_talker(tmp_path, 0, 10)
    clips = sorted(tmp_path.glob("talker1/*.mp4"))
    assert len(clips) == 10
    for clip in clips:
        assert clip.read_bytes() == (demo_work / "data/synthetic/talker1" / clip.name).read_bytes()

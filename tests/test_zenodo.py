"""The download, from a local server that is busy, fails and drops connections."""

import hashlib
import io
import json
import threading
import time
import zipfile
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from avfuse import AvfuseError
from avfuse.corpora import zenodo

CLIP = b"video" * 2000


class Troubled(BaseHTTPRequestHandler):
    """Gives the server's `refusals` for a path first, and never more than 1000 bytes of the archive at once."""

    def do_GET(self):
        server = self.server
        server.agents.add(self.headers["User-Agent"].partition("/")[0])
        if server.refusals.get(self.path):
            status, headers = server.refusals[self.path].pop(0)
            self.answer(status, headers, b"")
        elif self.path == "/":
            checksum = f"md5:{hashlib.md5(server.archive).hexdigest()}"
            entry = {"key": "s1.zip", "size": len(server.archive), "checksum": checksum}
            self.answer(200, {}, json.dumps({"files": [entry | {"links": {"self": f"{server.url}/s1"}}]}).encode())
        else:
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            self.answer(206 if start else 200, {}, server.archive[start:])

    def answer(self, status, headers, body):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:1000])


@pytest.fixture
def server(monkeypatch):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("s1/bbaf2n.mpg", CLIP)
    with HTTPServer(("127.0.0.1", 0), Troubled) as own:
        own.url, own.archive = f"http://127.0.0.1:{own.server_port}", archive.getvalue()
        own.agents, own.pauses = set(), []
        monkeypatch.setattr(time, "sleep", own.pauses.append)
        threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
        yield own
        own.shutdown()


def test_a_download_waits_as_asked_and_goes_on_while_it_progresses(server, tmp_path):
    in_a_minute = formatdate(time.time() + 60, usegmt=True)
    server.refusals = {
        "/": [(504, {}), (504, {})],
        "/s1": [(429, {"Retry-After": "30"}), (503, {"Retry-After": in_a_minute})],
    }
    zenodo.download(tmp_path, ["1"], server.url)
    assert (tmp_path / "s1/bbaf2n.mpg").read_bytes() == CLIP
    assert server.pauses == [1, 2, 30, pytest.approx(60, abs=10)]
    assert server.agents == {"avfuse"}


@pytest.mark.parametrize(("status", "pauses"), [(404, []), (500, [1, 2, 4, 8, 16])])
def test_a_download_gives_up(server, tmp_path, status, pauses):
    server.refusals = {"/s1": [(status, {})] * 9}
    with pytest.raises(AvfuseError, match=f"could not download .*{status}"):
        zenodo.download(tmp_path, ["1"], server.url)
    assert server.pauses == pauses

"""Finding Kaldi."""

import platform
import shutil

import pytest
from avfuse import AvfuseError
from avfuse.kaldi import install


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """A machine with no Kaldi on PATH and an empty cache; gives a folder that does hold Kaldi."""
    folder = shutil.which("gmm-est").removesuffix("/gmm-est")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("AVFUSE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("KALDI_ROOT", raising=False)
    return folder


def test_the_users_kaldi_is_reused(bare, tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/gmmbin").symlink_to(bare)
    monkeypatch.setenv("KALDI_ROOT", str(tmp_path))
    monkeypatch.setitem(install._PROOF, "sox", ())
    monkeypatch.setitem(install._PROOF, "kaldi", ("gmm-est",))
    assert install.program_folders.__wrapped__() == (str(tmp_path / "src/gmmbin"),)
    assert not (tmp_path / "cache").exists()


def test_an_unsupported_platform_says_what_to_do(bare, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    with pytest.raises(AvfuseError, match="compile Kaldi and set KALDI_ROOT"):
        install.program_folders.__wrapped__()

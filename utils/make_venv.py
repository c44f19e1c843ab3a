"""Install the checkout into `.venv` with the pinned dependencies. The arguments name extras. Standard library only."""

import fcntl
import hashlib
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).absolute().parents[1].resolve()
VENV = ROOT / ".venv"


def _run(command: list[str], advice: str) -> None:
    if subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False).returncode:
        sys.exit(f"avfuse: {advice}")


def main(extras: list[str]) -> None:
    state = hashlib.sha256(
        bytes(ROOT) + b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    )
    stamps = [VENV / f".installed-{extra}" for extra in ("base", *extras)]
    python = VENV / "bin" / "python"
    if python.exists() and all(stamp.exists() and stamp.read_text() == state.hexdigest() for stamp in stamps):
        return
    VENV.mkdir(exist_ok=True)
    with (VENV / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        print(f"Setting up {VENV}", file=sys.stderr)
        if python.resolve() != Path(sys.executable).resolve():  # venv would leave the links to another Python
            for link in VENV.glob("bin/python*"):
                link.unlink()
        if not (python.exists() and stamps[0].exists()):
            _run(
                [sys.executable, "-m", "venv", ".venv"],
                "could not make a virtual environment; on Debian, install python3-venv",
            )
        target = f".[{','.join(extras)}]" if extras else "."
        _run(
            [str(python), "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", "--editable", target],
            "pip could not install the dependencies. Check the network; if your Python or platform has no build of a "
            "pinned version, delete its line from constraints.txt",
        )
        for stamp in stamps:
            stamp.write_text(state.hexdigest())


if __name__ == "__main__":
    main(sys.argv[1:])

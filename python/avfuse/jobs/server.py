"""Running a recipe's avfuse commands in forks of the run's own process, which has the libraries loaded.

A new interpreter needs most of a second to load them, and a recipe calls about a hundred steps.
"""

import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence

Command = Callable[[Sequence[str]], int]
_PATIENCE = 0.25  # seconds between looks at whether the other end is still there


def _stop_if_abandoned(client: socket.socket) -> None:
    """Bash passes no signal to a foreground child, so a command watches for the end of its caller or its run."""
    server = os.getppid()

    def check(*_: object) -> None:
        if os.getppid() != server or select.select([client], [], [], 0)[0]:
            signal.setitimer(signal.ITIMER_REAL, 0)
            sys.exit(143)

    signal.signal(signal.SIGALRM, check)
    signal.setitimer(signal.ITIMER_REAL, _PATIENCE, _PATIENCE)


def _answer(command: Command, files: Sequence[int]) -> None:
    """In a fork: take over the client's standard files, folder and environment, and send back the exit status."""
    status, client = 1, socket.socket(fileno=files[3])
    for number, file in enumerate(files[:3]):
        os.dup2(file, number)
        os.close(file)
    try:
        words, folder, environment = marshal.load(client.makefile("rb"))
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        _stop_if_abandoned(client)
        status = command(words)
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 1
    except Exception:
        traceback.print_exc()
    sys.stdout.flush()
    client.send(bytes([status]))


def serve(requests: socket.socket, shell: subprocess.Popen[bytes], command: Command) -> None:
    """Until the shell ends. If this is interrupted, the running commands and the shell are stopped first."""
    forks: set[int] = set()
    try:
        while shell.poll() is None:
            forks -= {fork for fork in forks if os.waitpid(fork, os.WNOHANG)[0]}
            if not select.select([requests], [], [], _PATIENCE)[0]:
                continue
            message, files, _, _ = socket.recv_fds(requests, 1, 4)
            if not message:
                shell.wait()
                return
            if not (fork := os.fork()):
                try:
                    requests.close()
                    _answer(command, files)
                finally:
                    os._exit(0)  # whatever happens, a fork must not go on to do what its parent does next
            forks.add(fork)
            for file in files:
                os.close(file)
    finally:
        shell.terminate()
        for fork in forks:
            os.kill(fork, signal.SIGTERM)
            os.waitpid(fork, 0)

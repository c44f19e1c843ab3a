"""Within a run, `utils/avfuse.sh` starts this in place of avfuse. It has `server.py` run the command.

It is run as a script, without site-packages, so it starts in a few milliseconds.
"""

import marshal
import os
import signal
import socket
import sys


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    ours, theirs = socket.socketpair()
    try:
        with socket.socket(fileno=int(os.environ["AVFUSE_SERVER"])) as server, theirs:
            socket.send_fds(server, [b"!"], [0, 1, 2, theirs.fileno()])
        ours.sendall(marshal.dumps((sys.argv[1:], os.getcwd(), dict(os.environ))))
        status = ours.recv(1)
    except OSError:  # the run was killed
        return 143
    return status[0] if status else 143


if __name__ == "__main__":
    sys.exit(main())

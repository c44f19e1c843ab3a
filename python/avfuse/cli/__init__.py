"""The `avfuse` command. Each subcommand loads the library only when it runs, as a recipe starts many processes."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from avfuse import __version__
from avfuse.cli import compare, recipe, recognise, score, streams, tools
from avfuse.errors import AvfuseError, describe
from avfuse.threads import ONE_THREAD, keep_freed_memory


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="avfuse", description="Speech recognition from voice and lips, on Kaldi.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"avfuse {__version__}")
    parser.set_defaults(main=main)  # for a run, whose script calls avfuse again
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (recipe, recognise, streams, score, compare, tools):
        module.register(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words[:1] == ["step"] and words[1:] and words[1][0] != "-":  # a step parses its own options, --help too
        options = argparse.Namespace(handler=recipe.step, name=words[1], words=words[2:])
    else:
        options = _parser().parse_args(words)
    os.environ.update(ONE_THREAD)  # before NumPy loads: jobs and our own threads are the parallelism
    keep_freed_memory()
    try:
        return int(options.handler(options) or 0)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (AvfuseError, OSError) as error:
        print(f"avfuse: {describe(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("avfuse: interrupted", file=sys.stderr)
        return 130

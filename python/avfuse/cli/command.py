"""What the subcommands share."""

import argparse
import math
import os
from collections.abc import Callable
from typing import Any

from avfuse.settings import cores

Commands = Any  # argparse does not name the type that `add_subparsers` returns
Handler = Callable[[argparse.Namespace], int | None]


def add_command(commands: Commands, name: str, handler: Handler, epilog: str | None = None) -> argparse.ArgumentParser:
    """A subcommand described by its handler's docstring."""
    text = "\n".join(line.strip() for line in (handler.__doc__ or "").splitlines())
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        help=text.partition("\n")[0],
        description=text,
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(handler=handler)
    return parser


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def add_threads(parser: argparse.ArgumentParser) -> None:
    """Launchers and users limit threads through OMP_NUM_THREADS, so that is the default where it is set."""
    default = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or min(cores(), 4)
    parser.add_argument(
        "--threads", type=positive, default=default, metavar="N", help="default: OMP_NUM_THREADS, or the cores, up to 4"
    )


def numbers(text: str) -> list[float]:
    values = [float(part) for part in text.split(",")]
    if not all(math.isfinite(value) and value >= 0 for value in values):
        raise ValueError(text)
    return values

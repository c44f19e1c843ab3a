"""The one exception that avfuse raises for problems that its user can fix."""

from collections.abc import Iterable


class AvfuseError(Exception):
    """Bad input, or a failed program. The message names the place and the cause."""


def some(names: Iterable[str], most: int = 8) -> str:
    """A short, comma-separated sample of names for a message."""
    items = list(names)
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def describe(error: BaseException) -> str:
    """One line for an error that needs no traceback."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)

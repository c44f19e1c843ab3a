"""Neural streams, which need PyTorch."""

from importlib.util import find_spec

from avfuse.errors import AvfuseError


def require_torch() -> None:
    if find_spec("torch") is None:
        raise AvfuseError(
            "neural streams need PyTorch: install avfuse with its `neural` extra, or run `pip install torch`"
        )

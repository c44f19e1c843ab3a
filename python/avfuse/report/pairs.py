"""Which systems of a run, or of two, are compared with each other."""

from collections.abc import Collection, Mapping
from pathlib import Path

from avfuse.errors import AvfuseError, some
from avfuse.report.results import PHONE_BIGRAM, read_utterances
from avfuse.scoring.paired import WORDS, Comparison, outputs_of_rows, unit_for
from avfuse.scoring.scores import Rows

Conditions = Mapping[str, Rows]


def compare_rows(names: tuple[str, str], first: Conditions, second: Conditions, unit: str | None = None) -> Comparison:
    """In words by default, or in phones if either system has no words."""
    finest = unit_for(*first.values(), *second.values())
    if unit == WORDS and finest != WORDS:
        raise AvfuseError(f"{names[0]} or {names[1]} decodes phones, and has no words; give --unit phones")
    unit = unit or finest
    a, b = ({name: outputs_of_rows(rows, unit) for name, rows in side.items()} for side in (first, second))
    return Comparison(names, unit, a, b)


def compare_systems(work: Path, names: tuple[str, str], part: str = "test", unit: str | None = None) -> Comparison:
    systems = read_utterances(work, part)
    for name in names:
        if name not in systems:
            raise AvfuseError(f"{work} has no {part} results for a system {name}. It has: {some(systems, 40)}")
    return compare_rows(names, systems[names[0]], systems[names[1]], unit)


def compare_runs(first: Path, second: Path, part: str = "test", unit: str | None = None) -> list[Comparison]:
    """Each system that two work folders share, against itself."""
    a, b = read_utterances(first, part), read_utterances(second, part)
    shared = [name for name in a if name in b and not (unit == WORDS and name.endswith(PHONE_BIGRAM))]
    if not shared:
        raise AvfuseError(f"no system to compare: {first} has {some(a, 40)}, and {second} has {some(b, 40)}")
    return [compare_rows((f"{name} in {first}", f"{name} in {second}"), a[name], b[name], unit) for name in shared]


def baselines(system: str, systems: Collection[str]) -> list[str]:
    """Those of `systems`, with the same grammar, that a fused system has to beat. Other systems have none."""
    name = system.removesuffix(PHONE_BIGRAM)
    if name.startswith("cross_fused"):
        wanted = ["external_audio", "video", "joint", "audio"]
    elif name.startswith("fused") or name in ("joint", "early", "hybrid"):
        wanted = ["audio", "video"]
    else:
        return []
    grammar = system.removeprefix(name)
    return [each + grammar for each in wanted if each + grammar in systems]

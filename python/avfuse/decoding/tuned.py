"""A system with all that tuning chose for it, and its form on disk: `system.json`, as in a model's `model.json`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from avfuse.data.source import Source
from avfuse.decoding.search import WIDE_LATTICE_BEAM, Search
from avfuse.fusion.system import Side, System, alone
from avfuse.io.text import read_json, write_json
from avfuse.models.streams import ARCHIVE, details_of
from avfuse.scoring.lattices import Scales

SYSTEM_FILE = "system.json"
UNTUNED_WEIGHT = 0.7  # of the audio


@dataclass(frozen=True)
class Tuned:
    system: System
    search: Search
    audio_weight: float = UNTUNED_WEIGHT
    condition_weights: Mapping[str, float] = field(default_factory=dict)  # where the system is told the condition
    scales: Scales = field(default_factory=Scales)

    def weight_in(self, condition: str) -> float:
        return self.condition_weights.get(condition, self.audio_weight)

    def search_at_scales(self, graph: Path) -> Search:
        """A search whose best path is the tuned one, with no rescaling afterwards. `graph` must have the penalty."""
        scale = 1 / self.scales.grammar
        beam = self.search.beam * max(1, scale / self.search.acoustic_scale)
        return replace(self.search, graph=graph, acoustic_scale=scale, beam=beam)


def untuned(system: System) -> Tuned:
    return Tuned(system, Search(system.lang, lattice_beam=WIDE_LATTICE_BEAM))


def as_fields(tuned: Tuned, folder: Path) -> dict[str, Any]:
    """For a JSON file in `folder`. Paths inside it are relative, so that it can be moved."""

    def name(path: Path) -> str:
        return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()

    system = tuned.system
    return {
        "hmm": name(system.hmm),
        "streams": {
            "audio": {name(stream): share for stream, share in system.audio},
            "video": {name(stream): share for stream, share in system.video},
        },
        "gate": system.gate and name(system.gate),
        "guard": system.guard,
        "search": {name: value for name, value in asdict(tuned.search).items() if name not in ("graph", "decoders")},
        "audio_weight": tuned.audio_weight,
        "condition_weights": dict(tuned.condition_weights),
        "scales": asdict(tuned.scales),
    }


def from_fields(fields: Mapping[str, Any], folder: Path, lang: Path, graph: Path) -> Tuned:
    def side(name: str) -> Side:
        return tuple((folder / stream, share) for stream, share in fields["streams"][name].items())

    gate = folder / fields["gate"] if fields["gate"] else None
    return Tuned(
        System(folder / fields["hmm"], lang, side("audio"), side("video"), gate, fields["guard"]),
        Search(graph, **fields["search"]),
        fields["audio_weight"],
        fields["condition_weights"],
        Scales(**fields["scales"]),
    )


def write_tuned(folder: Path, tuned: Tuned) -> None:
    write_json(folder / SYSTEM_FILE, as_fields(tuned, folder))


def read_tuned(folder: Path, lang: Path) -> Tuned:
    """A model folder without `system.json` is a system of one stream. A graph folder as `lang` is also the search's."""
    if not (folder / SYSTEM_FILE).exists():
        return untuned(System(folder, lang, alone(folder)))
    return from_fields(read_json(folder / SYSTEM_FILE), folder, lang, lang)


def scorable(system: System, sources: Sequence[Source]) -> list[Source]:
    """One condition serves a system that never hears the sound. Ready log-likelihoods may cover only some."""
    if system.is_visual:
        return list(sources[:1])
    if details_of(system.hmm)["kind"] == ARCHIVE:
        return [source for source in sources if (system.hmm / f"likes.{source.condition}.scp").exists()]
    return list(sources)

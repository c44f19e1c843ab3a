"""The `model/` folder: everything that recognition needs, with no path that leads out of it."""

import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from avfuse.decoding.search import Search
from avfuse.errors import AvfuseError
from avfuse.fusion.system import Side, System
from avfuse.io.objects import read_matrix, write_matrix
from avfuse.io.text import read_json, read_text, write_json
from avfuse.models.streams import copy_stream, front_end_of, save_front_end
from avfuse.recogniser.confidence import Calibration, calibrations_in
from avfuse.vision.regions import MouthFinder

FORMAT = 2
_MANIFEST = "model.json"


@dataclass(frozen=True)
class Use:
    """How the model is to be used, as tuning and the training data decided."""

    name: str
    audio_weight: float
    longest: float  # seconds: the longest training utterance
    slots: int  # words per sentence of a fixed grammar; 0 with an n-gram
    visual_rate: float  # frames per second of visual features from elsewhere; 0 with our own
    synthetic: bool


@dataclass(frozen=True)
class Model:
    system: System
    search: Search
    loose: Path | None  # a graph for silence, several sentences and parts of them; an n-gram's own will do
    finder: MouthFinder
    use: Use
    calibrations: Mapping[str, Calibration] = field(default_factory=dict)  # by the streams used


def _content(path: Path) -> bytes:
    """A file's bytes; but a text file is the same whatever line ends a copy has given it."""
    return read_text(path).encode() if path.suffix in (".txt", ".json", ".int") else path.read_bytes()


def _copy(source: Path, target: Path) -> None:
    shutil.copytree(source, target, ignore=shutil.ignore_patterns(".*", "log"))


def save_model(folder: Path, model: Model, sound: Path) -> None:
    """`sound` is any feature folder of the model's front end."""
    system = model.system
    streams: dict[str, dict[str, float]] = {"audio": {}, "video": {}}
    for side, members in (("audio", system.audio), ("video", system.video)):
        for number, (stream, share) in enumerate(members, 1):
            copy_stream(folder / f"{side}{number}", stream)
            streams[side][f"{side}{number}"] = share
    (folder / "hmm").mkdir()
    copy_stream(folder / "hmm", system.hmm)
    save_front_end(folder, front_end_of(sound))
    for source, name in (
        (system.lang, "lang"),
        (system.gate, "gate"),
        (model.search.graph, "graph"),
        (model.loose, "graph_loose"),
    ):
        if source and (name != "graph_loose" or source != model.search.graph):
            _copy(source, folder / name)
    if model.finder.template is not None:
        write_matrix(folder / "face.mat", model.finder.template)
    search = {name: value for name, value in asdict(model.search).items() if name not in ("graph", "decoders")}
    files = sorted(
        path.relative_to(folder).as_posix()
        for path in folder.rglob("[!.]*")
        if path.is_file() and path.parent.name != "log"
    )
    manifest = {
        "format": FORMAT,
        "streams": streams,
        "search": search,
        "mouths": model.finder.mode,
        "use": asdict(model.use),
        "calibration": {streams: asdict(each) for streams, each in model.calibrations.items()},
        "files": {name: len(_content(folder / name)) for name in files},
        "crc32": {name: zlib.crc32(_content(folder / name)) for name in files},
    }
    write_json(folder / _MANIFEST, manifest)


@contextmanager
def damage_reported(folder: Path) -> Iterator[None]:
    """For damage that no checksum covers: in `model.json` itself, and in format 1, which has only sizes."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise AvfuseError(f"{folder} is damaged ({error!r}); copy the whole model folder again") from None


def _check_files(folder: Path, manifest: Mapping[str, Any]) -> None:
    for name in [*manifest["files"], *manifest["streams"]["audio"], *manifest["streams"]["video"]]:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise AvfuseError(f"{folder}: the path {name} in {_MANIFEST} leaves the folder")
    for name, size in manifest["files"].items():
        if not (folder / name).is_file() or len(content := _content(folder / name)) != size:
            raise AvfuseError(f"{folder / name} is missing or truncated; copy the whole model folder again")
        if manifest["format"] > 1 and zlib.crc32(content) != manifest["crc32"][name]:
            raise AvfuseError(f"{folder / name} is damaged or was changed; copy the whole model folder again")


def load_model(folder: Path) -> Model:
    folder = folder.absolute()
    if not (folder / _MANIFEST).is_file():
        raise AvfuseError(
            f"{folder} is not an avfuse model: it has no {_MANIFEST}. The recipe writes one to WORK/model"
        )
    manifest = read_json(folder / _MANIFEST)
    if manifest.get("format") not in (1, FORMAT):
        raise AvfuseError(
            f"{folder} has model format {manifest.get('format')}, and this avfuse reads up to {FORMAT}; upgrade avfuse"
        )
    _check_files(folder, manifest)

    def side(name: str) -> Side:
        return tuple((folder / stream, share) for stream, share in manifest["streams"][name].items())

    def present(name: str) -> Path | None:
        return folder / name if (folder / name).exists() else None

    face, use = present("face.mat"), Use(**manifest["use"])
    return Model(
        System(folder / "hmm", folder / "lang", side("audio"), side("video"), present("gate")),
        Search(folder / "graph", **manifest["search"]),
        present("graph_loose") if use.slots else folder / "graph",
        MouthFinder(manifest["mouths"], read_matrix(face) if face else None),
        use,
        calibrations_in(manifest.get("calibration", {})),
    )

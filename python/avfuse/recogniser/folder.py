"""The `model/` folder: everything that recognition needs, with no path that leads out of it."""

import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from avfuse.audio.frontend import FrontEnd
from avfuse.decoding.search import Search
from avfuse.decoding.tuned import Tuned, as_fields, from_fields
from avfuse.errors import AvfuseError
from avfuse.fusion.sync import USUAL_STRENGTH
from avfuse.fusion.system import Side, System
from avfuse.io.objects import read_matrix, write_matrix
from avfuse.io.text import read_json, read_text, write_json
from avfuse.models.streams import copy_stream, save_front_end
from avfuse.pretrained import ENCODER
from avfuse.pretrained.weights import WordWeights, word_weights_in
from avfuse.recogniser.confidence import Calibration, calibrations_in
from avfuse.vision.regions import MouthFinder

FORMAT = 2
_MANIFEST = "model.json"
_LANG_FILES = ("words.txt", "phones.txt", "topo", "oov.*", "L.fst", "L_disambig.fst", "phones/*")
_GRAPH_FILES = ("*.fst", "G.carpa", "words.txt", "transitions.int")


@dataclass(frozen=True)
class Use:
    """How the model is to be used, as tuning and the training data decided."""

    name: str
    audio_weight: float
    longest: float  # seconds: the longest training utterance
    slots: int  # words per sentence of a fixed grammar; 0 with an n-gram
    visual_rate: float  # frames per second of visual features from elsewhere; 0 with our own
    synthetic: bool
    sync: float = USUAL_STRENGTH  # how well the tune set's lips go with its sound: see `Sync.strength`


@dataclass(frozen=True)
class Model:
    system: System
    search: Search
    loose: Path | None  # a graph for silence, several sentences and parts of them; an n-gram's own will do
    finder: MouthFinder
    use: Use
    calibrations: Mapping[str, Calibration] = field(default_factory=dict)  # by the streams used
    word_weights: WordWeights | None = None  # where a pretrained model's own vocabulary is used


def _content(path: Path) -> bytes:
    """A file's bytes; but a text file is the same whatever line ends a copy has given it."""
    return read_text(path).encode() if path.suffix in (".txt", ".json", ".int") else path.read_bytes()


def _copy(source: Path, target: Path, *patterns: str) -> None:
    for path in (path for pattern in patterns for path in source.glob(pattern)):
        (target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target / path.relative_to(source))


def save_model(folder: Path, model: Model, front: FrontEnd) -> None:
    def copied(side: Side, name: str) -> Side:
        for number, (stream, _) in enumerate(side, 1):
            copy_stream(folder / f"{name}{number}", stream)
        return tuple((folder / f"{name}{number}", share) for number, (_, share) in enumerate(side, 1))

    source = model.system
    system = replace(
        source, hmm=folder / "hmm", audio=copied(source.audio, "audio"), video=copied(source.video, "video")
    )
    copy_stream(system.hmm, source.hmm)
    _copy(source.lang, folder / "lang", *_LANG_FILES)
    _copy(model.search.graph, folder / "graph", *_GRAPH_FILES)
    if model.loose:
        _copy(model.loose, folder / "graph_loose", *_GRAPH_FILES)
    if source.gate:
        system = replace(system, gate=folder / "gate")
        _copy(source.gate, folder / "gate", "*.ark")
    if front.encoder:
        _copy(Path(front.encoder), folder / ENCODER, "*")
        front = replace(front, encoder=ENCODER)
        for path in folder.glob("*/frontend.json"):  # these name the work folder
            path.unlink()
    if model.word_weights:
        model.word_weights.save(folder)
    save_front_end(folder, front)
    if model.finder.template is not None:
        write_matrix(folder / "face.mat", model.finder.template)
    files = sorted(
        path.relative_to(folder).as_posix()
        for path in folder.rglob("[!.]*")
        if path.is_file() and path.parent.name != "log"
    )
    manifest = {
        "format": FORMAT,
        **as_fields(Tuned(system, model.search, model.use.audio_weight), folder),
        "mouths": model.finder.mode,
        "use": {name: value for name, value in asdict(model.use).items() if name != "audio_weight"},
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
    for name in [
        *manifest["files"],
        *manifest["streams"]["audio"],
        *manifest["streams"]["video"],
        manifest["hmm"],
        manifest["gate"] or "",
    ]:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise AvfuseError(f"{folder}: the path {name} in {_MANIFEST} leaves the folder")
    for name, size in manifest["files"].items():
        if not (folder / name).is_file() or len(content := _content(folder / name)) != size:
            raise AvfuseError(f"{folder / name} is missing or truncated; copy the whole model folder again")
        if manifest["format"] > 1 and zlib.crc32(content) != manifest["crc32"][name]:
            raise AvfuseError(f"{folder / name} is damaged or was changed; copy the whole model folder again")


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """Its folders had fixed names, its weight stood under `use`, and it tracked without landmarks."""
    gate = "gate" if "gate/gate.ark" in manifest["files"] else None
    added: dict[str, Any] = {
        "hmm": "hmm",
        "gate": gate,
        "guard": False,
        "condition_weights": {},
        "scales": {},
        "calibration": {},
        "mouths": "flk" if manifest["mouths"] == "track" else manifest["mouths"],
    }
    return manifest | added | {"audio_weight": manifest["use"].pop("audio_weight")}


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
    if manifest["format"] == 1:
        manifest = _from_format_1(manifest)
    _check_files(folder, manifest)

    def present(name: str) -> Path | None:
        return folder / name if (folder / name).exists() else None

    tuned = from_fields(manifest, folder, folder / "lang", folder / "graph")
    face, use = present("face.mat"), Use(**manifest["use"], audio_weight=tuned.audio_weight)
    return Model(
        tuned.system,
        tuned.search,
        present("graph_loose") if use.slots else folder / "graph",
        MouthFinder(manifest["mouths"], read_matrix(face) if face else None),
        use,
        calibrations_in(manifest["calibration"]),
        word_weights_in(folder),
    )

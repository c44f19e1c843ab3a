"""How a Kaldi model's features are made, from the option files in and near its folder."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from avfuse.audio.frontend import FrontEnd
from avfuse.errors import AvfuseError, some
from avfuse.io.objects import read_matrix
from avfuse.io.text import read_lines
from avfuse.models.importers.model import check_dimension, fits, static_dimension
from avfuse.models.streams import front_end_of
from avfuse.models.views import View

_KINDS = ("mfcc", "plp", "fbank")
_RESAMPLING = ("allow-downsample", "allow-upsample", "sample-frequency")


def nearby_folders(source: Path) -> list[Path]:
    """Beside the model, and where a recipe that has the model under `exp/` keeps its configuration."""
    above = [parent.parent / "conf" for parent in source.absolute().parents if parent.name == "exp"][:1]
    return [source, source / "conf", source / "graph", source / "lang", *above]


def nearest(source: Path, *patterns: str) -> list[Path]:
    """The matching files of the first nearby folder that has any."""
    for folder in nearby_folders(source):
        if found := sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file()):
            return found
    return []


def _options(path: Path) -> dict[str, str]:
    """A Kaldi configuration or `*_opts` file."""
    options = {}
    for number, line in read_lines(path) if path.is_file() else ():
        for word in line.partition("#")[0].split():
            if not word.startswith("--"):
                raise AvfuseError(f"{path}:{number}: expected --option=value, not {word}")
            name, _, value = word[2:].partition("=")
            options[name.replace("_", "-")] = value or "true"
    return options


def _true(options: dict[str, str], name: str, default: bool = False) -> bool:
    return options.get(name, str(default)).lower() in ("true", "t", "1")


def kaldi_front_end(kind: str, options: dict[str, str], normalise: str) -> FrontEnd:
    return FrontEnd(
        kind,
        {name: value for name, value in options.items() if name not in _RESAMPLING},
        round(float(options.get("sample-frequency", 16000))),
        float(options.get("frame-shift", 10)) / 1000,
        float(options.get("frame-length", 25)) / 1000,
        normalise,
        per_speaker=normalise != "none",
    )


def _cmvn_options(source: Path) -> dict[str, str]:
    options = _options(source / "cmvn_opts")
    if name := options.pop("config", None):
        if not (files := nearest(source, Path(name).name)):
            raise AvfuseError(f"cmvn_opts names {name}; copy that file beside the model")
        options = _options(files[0]) | options
    return options


def _normalisation(source: Path, neural: bool) -> str:
    """Without `cmvn_opts`, Kaldi's `steps/decode.sh` subtracts the mean and `steps/nnet3/decode.sh` does not."""
    if neural and (not (source / "cmvn_opts").exists() or (source / "online_cmvn").exists()):
        return "none"
    options = _cmvn_options(source)
    if _true(options, "norm-vars"):
        return "variance"
    return "mean" if _true(options, "norm-means", True) else "none"


def _with_online_cmvn(source: Path, front: FrontEnd) -> FrontEnd:
    if not (source / "global_cmvn.stats").is_file():
        raise AvfuseError("the model has online_cmvn, so it needs its global_cmvn.stats beside it")
    totals = read_matrix(source / "global_cmvn.stats").tolist()
    return replace(front, online_cmvn=_cmvn_options(source), global_cmvn=totals)


def _front_ends(source: Path, neural: bool) -> Iterator[tuple[str, FrontEnd]]:
    """Each configuration that the model may have been trained with, and the files that make it."""
    if (source / "frontend.json").exists():
        yield "frontend.json", front_end_of(source)
        return
    pitches = nearest(source, "pitch.conf", "online_pitch.conf") if neural else nearest(source, "pitch.conf")
    for conf in nearest(source, *(f"{kind}*.conf" for kind in _KINDS)):
        kind = next(kind for kind in _KINDS if conf.name.startswith(kind))
        front = kaldi_front_end(kind, _options(conf), _normalisation(source, neural))
        yield conf.name, front
        for pitch in pitches:
            yield f"{conf.name} with {pitch.name}", replace(front, pitch=_options(pitch))


def _gmm_view(source: Path) -> View:
    if (source / "final.mat").exists():
        context = _options(source / "splice_opts")
        left, right = (int(context.get(f"{side}-context", 4)) for side in ("left", "right"))
        return View(left=left, right=right, transform=read_matrix(source / "final.mat"))
    deltas = _options(source / "delta_opts")
    return View(deltas=int(deltas.get("delta-order", 2)), delta_window=int(deltas.get("delta-window", 2)))


def find_pipeline(source: Path, dimension: int, neural: bool) -> tuple[FrontEnd, View]:
    """The one configuration that gives features of the model's dimension. Between two, nothing is guessed."""
    fronts = dict(_front_ends(source, neural))
    if not fronts:
        raise AvfuseError(
            f"{source} does not say how its features are made; copy its mfcc.conf, plp.conf or fbank.conf there"
        )
    views = [_gmm_view(source)]
    if neural:  # a network takes the features as they are, unless its folder says otherwise
        views = [View(), *views] if (source / "final.mat").exists() or (source / "delta_opts").exists() else [View()]
    fitting: dict[str, tuple[FrontEnd, View]] = {}
    for name, front in fronts.items():
        statics = static_dimension(front)
        view = next((view for view in views if fits(statics, view, dimension)), None)
        if view and all(front != other for other, _ in fitting.values()):
            fitting[name] = front, view
    if len(fitting) > 1:
        raise AvfuseError(
            f"more than one configuration gives the model's {dimension} dimensions ({some(fitting)}); "
            "copy the one that it was trained with, and no other, beside the model"
        )
    if not fitting:
        check_dimension(next(iter(fronts.values())), views[-1], dimension)
    ((front, view),) = fitting.values()
    if neural and (source / "online_cmvn").exists():
        front = _with_online_cmvn(source, front)
        check_dimension(front, view, dimension)
    return front, view

"""How a Kaldi model's features are made, from the option files in and near its folder."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from avfuse.audio.frontend import FrontEnd
from avfuse.errors import AvfuseError, some
from avfuse.io.objects import read_matrix
from avfuse.kaldi.options import is_true, read_options
from avfuse.models.importers.layout import is_vosk, nearest
from avfuse.models.importers.model import check_dimension, fits, static_dimension
from avfuse.models.mdl import read_gmms
from avfuse.models.streams import front_end_of, kaldi_view
from avfuse.models.views import View

_KINDS = ("mfcc", "plp", "fbank")
_RESAMPLING = ("allow-downsample", "allow-upsample", "sample-frequency")


def kaldi_front_end(kind: str, options: dict[str, str], normalise: str) -> FrontEnd:
    return FrontEnd(
        kind,
        {name: value for name, value in options.items() if name not in _RESAMPLING},
        round(float(options.get("sample-frequency", 16000))),
        float(options.get("frame-shift", 10)) / 1000,
        float(options.get("frame-length", 25)) / 1000,
        normalise,
    )


def _cmvn_options(source: Path) -> dict[str, str]:
    options = read_options(source / "cmvn_opts")
    if name := options.pop("config", None):
        if not (files := nearest(source, Path(name).name)):
            raise AvfuseError(f"cmvn_opts names {name}; copy that file beside the model")
        options = read_options(files[0]) | options
    return options


def _has_cmvn_opts(source: Path) -> bool:
    """Vosk does not read that file."""
    return (source / "cmvn_opts").exists() and not is_vosk(source)


def _has_online_cmvn(source: Path) -> bool:
    """Vosk applies it wherever it finds the statistics."""
    if is_vosk(source):
        return (source / "global_cmvn.stats").exists()
    return (source / "online_cmvn").exists() or "global-cmvn-stats" in read_options(source / "conf/online.conf")


def _normalisation(source: Path, neural: bool) -> str:
    """Without `cmvn_opts`, Kaldi's `steps/decode.sh` subtracts the mean and `steps/nnet3/decode.sh` does not."""
    if neural and (not _has_cmvn_opts(source) or _has_online_cmvn(source)):
        return "none"
    options = _cmvn_options(source)
    if is_true(options, "norm-vars"):
        return "variance"
    return "mean" if is_true(options, "norm-means", True) else "none"


def _with_online_cmvn(source: Path, front: FrontEnd) -> FrontEnd:
    if not (source / "global_cmvn.stats").is_file():
        raise AvfuseError("the model has online_cmvn, so it needs its global_cmvn.stats beside it")
    totals = read_matrix(source / "global_cmvn.stats").tolist()
    options = _cmvn_options(source) if _has_cmvn_opts(source) else {}
    if "cmvn-config" in read_options(source / "conf/online.conf"):
        options = read_options(source / "conf/online_cmvn.conf")
    return replace(front, online_cmvn=options, global_cmvn=totals)


def _front_ends(source: Path, neural: bool) -> Iterator[tuple[str, FrontEnd]]:
    """Each configuration that the model may have been trained with, and the files that make it."""
    if (source / "frontend.json").exists():
        yield "frontend.json", front_end_of(source)
        return
    pitches = nearest(source, "pitch.conf", "online_pitch.conf") if neural else nearest(source, "pitch.conf")
    for conf in nearest(source, *(f"{kind}*.conf" for kind in _KINDS)):
        kind = next(kind for kind in _KINDS if conf.name.startswith(kind))
        front = kaldi_front_end(kind, read_options(conf), _normalisation(source, neural))
        yield conf.name, front
        for pitch in pitches:
            yield f"{conf.name} with {pitch.name}", replace(front, pitch=read_options(pitch))


def find_pipeline(source: Path, dimension: int, neural: bool) -> tuple[FrontEnd, View]:
    """The one configuration that gives features of the model's dimension. Between two, nothing is guessed."""
    fronts = dict(_front_ends(source, neural))
    if not fronts:
        raise AvfuseError(
            f"{source} does not say how its features are made; copy its mfcc.conf, plp.conf or fbank.conf there. "
            "For a network, that is usually conf/mfcc_hires.conf of the recipe that trained it"
        )
    views = [kaldi_view(source)]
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
    if neural and _has_online_cmvn(source):
        front = _with_online_cmvn(source, front)
        check_dimension(front, view, dimension)
    return front, view


def recorded_front_end(hmm: Path) -> FrontEnd:
    """How to make, from new recordings, the features of a GMM that Kaldi's scripts trained."""
    return find_pipeline(hmm, read_gmms(hmm / "final.mdl")[0].inv_vars.shape[1], neural=False)[0]

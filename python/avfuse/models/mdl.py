"""Kaldi's `.mdl` files: a transition model, then one diagonal GMM per pdf."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.io import objects
from avfuse.kaldi import programs
from avfuse.lang.lang import Lang

_END = b"</TransitionModel> "


@dataclass(frozen=True)
class Gmm:
    """Kaldi's own parameters: a Gaussian's log-likelihood is `gconst + x·means_invvars - x²·inv_vars / 2`."""

    gconsts: Array
    weights: Array
    means_invvars: Array
    inv_vars: Array

    @classmethod
    def from_moments(cls, weights: Array, means: Array, variances: Array) -> Gmm:
        gconsts = np.log(weights) - 0.5 * (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=1)
        return cls(gconsts, weights, means / variances, 1 / variances)


_FIELDS = (b"<GCONSTS>", b"<WEIGHTS>", b"<MEANS_INVVARS>", b"<INV_VARS>")


def _expect(stream: io.BytesIO, token: bytes) -> None:
    if stream.read(len(token) + 1) != token + b" ":
        raise AvfuseError(f"truncated, or not a diagonal-covariance GMM model: {token.decode()} was expected")


def _read_gmm(stream: io.BytesIO) -> Gmm:
    _expect(stream, b"<DiagGMM>")
    parts = []
    for token in _FIELDS:
        _expect(stream, token)
        parts.append(objects.read_binary(stream))
    _expect(stream, b"</DiagGMM>")
    count = len(parts[0])
    if not count or [part.shape for part in parts] != [(count,)] * 2 + [(count, parts[2].shape[-1])] * 2:
        raise AvfuseError("a GMM's parameters differ in size")
    return Gmm(*parts)


def read_gmm(data: bytes) -> Gmm:
    """One GMM, as the `gmm-global-*` programs write it."""
    return _read_gmm(io.BytesIO(data[len(objects.BINARY) :]))


def read_gmms(path: Path) -> list[Gmm]:
    data = path.read_bytes()
    try:
        if data.lstrip().startswith(b"<TransitionModel>"):
            data = programs.run("gmm-copy", "-", "-", feed=[data])
        if not data.startswith(objects.BINARY + b"<TransitionModel>") or _END not in data:
            raise AvfuseError("truncated, or not a Kaldi model")
        stream = io.BytesIO(data)
        stream.seek(data.index(_END) + len(_END))
        _expect(stream, b"<DIMENSION>")
        dimension = objects.read_int(stream)
        _expect(stream, b"<NUMPDFS>")
        gmms = [_read_gmm(stream) for _ in range(objects.read_int(stream))]
        if not gmms or any(gmm.inv_vars.shape[1] != dimension for gmm in gmms):
            raise AvfuseError("its GMMs do not have the dimension that it states")
    except AvfuseError as error:
        raise AvfuseError(f"{path}: {error}") from None
    return gmms


def transition_bytes(path: Path) -> bytes:
    """A model's transition model alone, in binary."""
    return programs.run("copy-transition-model", "--binary=true", path, "-")


def replace_transitions(path: Path, model: bytes) -> None:
    """Give the binary model at `path`, of any kind, the transition model of another."""
    path.write_bytes(model.partition(_END)[0] + _END + path.read_bytes().partition(_END)[2])


def write_model(path: Path, transitions: bytes, gmms: Sequence[Gmm]) -> None:
    dimension = gmms[0].inv_vars.shape[1]
    with path.open("wb") as file:
        file.write(
            transitions + b"<DIMENSION> " + objects.pack_int(dimension) + b"<NUMPDFS> " + objects.pack_int(len(gmms))
        )
        for gmm in gmms:
            file.write(b"<DiagGMM> ")
            for token, part in zip(_FIELDS, (gmm.gconsts, gmm.weights, gmm.means_invvars, gmm.inv_vars), strict=True):
                file.writelines([token + b" ", *objects.pack_binary(part)])
            file.write(b"</DiagGMM> ")


@dataclass(frozen=True)
class Routing:
    """Which column of a matrix of log-likelihoods each transition id reads."""

    columns: Array
    model: bytes  # a transition model that says the same to Kaldi


@dataclass(frozen=True)
class Transitions:
    """What each transition id stands for; index 0 is unused."""

    phone: Array
    state: Array
    pdf: Array
    is_loop: Array
    is_final: Array

    @property
    def pdfs(self) -> int:
        return int(self.pdf.max()) + 1

    def pdfs_in(self, used: Sequence[int], graph: Path) -> Array:
        """The sorted pdfs of the transition ids that `graph` uses; all of them, if none are listed."""
        if max(used, default=0) >= len(self.pdf):
            raise AvfuseError(f"{graph} was made for another model")
        return np.unique(self.pdf[list(used)] if used else self.pdf[1:])

    def phone_spans(self, alignment: Array) -> list[tuple[int, int, int]]:
        """Each phone of an alignment, with its first frame and the frame after its last.

        Kaldi's graphs put a state's self-loops after its forward transition, so a phone starts at the first
        forward transition after a final one.
        """
        forward = np.flatnonzero(~self.is_loop[alignment])
        starts = [0, *forward[1:][self.is_final[alignment[forward[:-1]]]].tolist()]
        ends = [*starts[1:], len(alignment)]
        return [(int(self.phone[alignment[start]]), start, end) for start, end in zip(starts, ends, strict=True)]

    def routing(self, pdfs: Array) -> Routing:
        """For matrices that hold only the sorted `pdfs`.

        A decoder asks its transition model for nothing but each id's column, so every id is a phone of its own.
        """
        ids = range(1, len(self.pdf))
        columns = np.searchsorted(pdfs, self.pdf[1:]).clip(max=len(pdfs) - 1)
        text = (
            f"<TransitionModel> <Topology> <TopologyEntry> <ForPhones> {' '.join(map(str, ids))} </ForPhones> "
            "<State> 0 <PdfClass> 0 <Transition> 1 1 </State> <State> 1 </State> </TopologyEntry> </Topology> "
            f"<Triples> {len(ids)} {' '.join(map('{} 0 {}'.format, ids, columns.tolist(), strict=True))} </Triples> "
            f"<LogProbs> [ {'0 ' * len(self.pdf)}] </LogProbs> </TransitionModel> "
        )
        model = programs.run("copy-transition-model", "--binary=true", "-", "-", feed=[text.encode()])
        return Routing(np.r_[0, columns], model)


def read_topology(path: Path) -> str:
    """A model's topology, as a lang folder's `topo`."""
    text = programs.run("copy-transition-model", "--binary=false", path, "-").decode()
    return text[text.index("<Topology>") : text.index("</Topology>")] + "</Topology>\n"


def read_transitions(path: Path) -> Transitions:
    return _transitions(path.absolute(), path.stat().st_ctime_ns)


@lru_cache(maxsize=4)
def _transitions(path: Path, _changed: int) -> Transitions:
    text = programs.run("copy-transition-model", "--binary=false", path, "-").decode()
    targets: dict[int, list[list[int]]] = {}
    for phones, states in re.findall(r"<ForPhones>(.*?)</ForPhones>(.*?)</TopologyEntry>", text, re.DOTALL):
        arcs = [[int(to) for to in re.findall(r"<Transition> (\d+)", state)] for state in states.split("</State>")[:-1]]
        targets |= dict.fromkeys(map(int, phones.split()), arcs)
    table = re.split(r"</?(?:Triples|Tuples)>", text)[1].strip().split("\n")[1:]
    rows = [(0, 0, 0, False, False)]
    for line in table:
        phone, state, *pdfs = map(int, line.split())
        final = len(targets[phone]) - 1
        rows += [
            (phone, state, pdfs[-1 if to == state else 0], to == state, to == final) for to in targets[phone][state]
        ]
    phone_ids, state_ids, pdf_ids, loops, finals = np.array(rows).T
    return Transitions(phone_ids, state_ids, pdf_ids, loops > 0, finals > 0)


def state_classes(hmm: Path, lang: Path) -> tuple[Array, Array]:
    """Each transition id's pdf, and whether it is silence."""
    transitions = read_transitions(hmm / "final.mdl")
    return transitions.pdf, np.isin(transitions.phone, Lang(lang).quiet)

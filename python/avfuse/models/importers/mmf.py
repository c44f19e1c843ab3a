"""A parser for HTK's text model definitions (The HTK Book, 7.10)."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.models.mdl import Gmm

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|<[^<>\s]*>|~[a-z]|[^\s<>"]+')
_KIND = re.compile(r"<((?:MFCC|PLP|FBANK|MELSPEC|LPC\w*?|LPREFC|LPDELCEP|USER|WAVEFORM)(?:_\w)*)>")
_REFUSED = {
    "<FULLC>": "full covariances", "<INVCOVAR>": "full covariances", "<LLTC>": "Cholesky covariances",
    "<LLTCOVAR>": "Cholesky covariances", "<XFORMC>": "transformed covariances", "<XFORM>": "transformed covariances",
    "<TMIX>": "tied mixtures", "<DPROB>": "discrete outputs", "<DISCRETE>": "discrete outputs",
    "<SWEIGHTS>": "several streams", "<INPUTXFORM>": "input transforms", "<PARENTXFORM>": "adaptation transforms",
    "<DURATION>": "duration models", "<POISSOND>": "duration models", "<GAMMAD>": "duration models",
    "<GEND>": "duration models", "~i": "full covariances", "~c": "Cholesky covariances", "~w": "several streams",
    "~x": "transformed covariances", "~j": "input transforms", "~a": "adaptation transforms",
    "~b": "regression classes", "~r": "regression trees", "~d": "duration models",
}  # fmt: skip


@dataclass(frozen=True)
class Hmm:
    states: list[int]  # indices into the set's GMMs; shared states repeat
    transitions: Array  # with HTK's entry and exit states


@dataclass
class ModelSet:
    kind: str = ""  # such as MFCC_D_A_0
    gmms: list[Gmm] = field(default_factory=list)
    hmms: dict[str, Hmm] = field(default_factory=dict)
    shared: dict[str, int] = field(default_factory=dict)  # the GMM of each state macro


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = [token.upper() if token[0] == "<" else token for token in _TOKEN.findall(text)]
        self._at = 0
        self._macros: dict[tuple[str, str], Any] = {}
        self.models = ModelSet()
        for token in self._tokens:
            if token in _REFUSED:
                raise AvfuseError(f"HTK models with {_REFUSED[token]} ({token}) are not supported")

    def _peek(self) -> str:
        return self._tokens[self._at] if self._at < len(self._tokens) else ""

    def _next(self, expected: str | None = None) -> str:
        token = self._peek()
        if not token or expected not in (None, token):
            raise AvfuseError(f"the HTK definitions have {token or 'their end'} where {expected or 'more'} is expected")
        self._at += 1
        return token

    def _take(self, token: str) -> bool:
        found = self._peek() == token
        self._at += found
        return found

    def _numbers(self, count: int) -> Array:
        if not 0 < count <= len(self._tokens) - self._at:
            raise AvfuseError("the HTK definitions are truncated")
        values = np.array([self._next() for _ in range(count)], float)
        if not np.isfinite(values).all():
            raise AvfuseError("the HTK definitions hold NaN or infinite values")
        return values

    def _name(self) -> str:
        return re.sub(r"\\(.)", r"\1", self._next().strip('"'))

    def _part(self, macro: str) -> Any:
        """A use of a macro of this type, or the thing itself."""
        if not self._take(macro):
            return self._body(macro)
        if (macro, name := self._name()) not in self._macros:
            raise AvfuseError(f'the HTK macro {macro} "{name}" is used but not defined')
        return self._macros[macro, name]

    def _body(self, macro: str) -> Any:
        if macro in ("~u", "~v"):
            self._next("<MEAN>" if macro == "~u" else "<VARIANCE>")
            return self._numbers(int(self._next()))
        if macro == "~t":
            self._next("<TRANSP>")
            size = int(self._next())
            return self._numbers(size * size).reshape(size, size)
        if macro == "~m":
            if self._take("<RCLASS>"):
                self._next()
            moments = self._part("~u"), self._part("~v")
            if self._take("<GCONST>"):
                self._next()
            return moments
        if macro == "~s":
            return self._state()
        raise AvfuseError(f"the HTK definitions have {macro} where a macro is expected")

    def _state(self) -> int:
        for token in ("<NUMMIXES>", "<STREAM>"):
            if self._take(token):
                self._next()
        components = [] if self._peek() == "<MIXTURE>" else [(1.0, *self._part("~m"))]
        while self._take("<MIXTURE>"):
            components.append((self._numbers(2)[1], *self._part("~m")))
        weights, means, variances = map(np.array, zip(*(each for each in components if each[0] > 0), strict=True))
        if means.shape != variances.shape or (variances <= 0).any():
            raise AvfuseError("an HTK state's variances are not positive, or do not match its means")
        self.models.gmms.append(Gmm.from_moments(weights / weights.sum(), means, variances))
        return len(self.models.gmms) - 1

    def _options(self) -> None:
        while self._peek().startswith("<") and self._peek() not in ("<NUMSTATES>", "<BEGINHMM>"):
            token = self._next()
            if token == "<STREAMINFO>" and self._next() != "1":
                raise AvfuseError("HTK models with several streams (<STREAMINFO>) are not supported")
            if token in ("<STREAMINFO>", "<VECSIZE>", "<HMMSETID>", "<PROJSIZE>"):
                self._next()
            elif kind := _KIND.fullmatch(token):
                self.models.kind = kind[1]

    def _hmm(self) -> Hmm:
        self._next("<BEGINHMM>")
        self._options()
        self._next("<NUMSTATES>")
        size, states = int(self._next()), {}
        while self._take("<STATE>"):
            number = int(self._next())
            states[number] = self._part("~s")
        transitions = self._part("~t")
        self._next("<ENDHMM>")
        if size != len(transitions) or sorted(states) != list(range(2, size)) or not states:
            raise AvfuseError("an HTK model's states do not match its <NUMSTATES> and <TRANSP>")
        return Hmm([states[number] for number in sorted(states)], transitions)

    def parse(self) -> ModelSet:
        while self._peek():
            macro = self._next()
            if macro == "~o":
                self._options()
            elif macro == "~h":
                name = self._name()
                self.models.hmms[name] = self._hmm()
            else:
                name = self._name()
                self._macros[macro, name] = self._body(macro)
        self.models.shared = {name: state for (macro, name), state in self._macros.items() if macro == "~s"}
        return self.models


def parse_mmf(text: str) -> ModelSet:
    try:
        models = _Parser(text).parse()
    except ValueError as error:
        raise AvfuseError(f"the HTK definitions are malformed ({error})") from None
    if not models.hmms:
        raise AvfuseError("the HTK definitions hold no model (~h)")
    if len({gmm.inv_vars.shape[1] for gmm in models.gmms}) > 1:
        raise AvfuseError("the HTK states differ in dimension")
    return models

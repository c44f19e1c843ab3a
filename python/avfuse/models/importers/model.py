"""What every importer returns, and what the Kaldi-based ones share."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from avfuse.audio.frontend import FrontEnd, Sound, analyse
from avfuse.errors import AvfuseError
from avfuse.lang.lang import PhoneSet, bare
from avfuse.lang.lexicon import Lexicon, write_lexicon
from avfuse.lang.model_lexicon import OWN_LEXICON
from avfuse.models.streams import GMM
from avfuse.models.views import Observation, View


@dataclass(frozen=True)
class Imported:
    """All that is known of a model whose `final.mdl` and `tree` an importer has written."""

    phones: PhoneSet
    front: FrontEnd
    view: View
    kind: str = GMM
    details: dict[str, object] = field(default_factory=dict)


def copy_file(source: Path, target: Path) -> None:
    if not source.is_file():
        raise AvfuseError(f"{source} is missing")
    shutil.copyfile(source, target)


def phone_set(symbols: dict[str, int], silence: str | None = None, garbage: str | None = None) -> PhoneSet:
    """From a `phones.txt`. Silence and garbage are found by their usual names unless they are given."""
    ids = {name: number for name, number in symbols.items() if number and not name.startswith("#")}
    names = {bare(name).lower(): bare(name) for name in ids}
    silence = silence or next((names[name] for name in ("sil", "<sil>", "sp", "pau", "h#") if name in names), None)
    if silence not in ids:
        raise AvfuseError(
            "the model's silence phone is unknown; name it in phones/optional_silence.txt beside phones.txt"
        )
    assert silence
    return PhoneSet(ids, {silence: 0.5}, names.get((garbage or "spn").lower(), silence))


def save_lexicon(folder: Path, lexicon: Lexicon, phones: PhoneSet) -> None:
    """The model's own dictionary, without what is not speech in the model's phones. Nothing, if that leaves none."""
    speech = set(map(bare, phones.ids)) - {phones.garbage, *phones.silences}
    said = {word: list(filter(speech.issuperset, variants)) for word, variants in lexicon.items()}
    if any(said.values()):
        write_lexicon(folder / OWN_LEXICON, said)


def static_dimension(front: FrontEnd) -> int:
    """Found by running the front end on a second of noise, which also shows up a bad option."""
    (sound,) = analyse(front, [np.random.default_rng(0).standard_normal(front.rate, np.float32)])
    return int(sound.features.shape[1])


def _viewed(statics: int, view: View) -> int:
    return int(view(Observation("", np.zeros(1), Sound(np.zeros((1, statics)), np.zeros(1)))).shape[1])


def fits(statics: int, view: View, expected: int) -> bool:
    """Whether `view` makes features of the `expected` dimension from this many static ones."""
    try:
        return _viewed(statics, view) == expected
    except AvfuseError:  # its transform takes another number
        return False


def check_dimension(front: FrontEnd, view: View, expected: int) -> None:
    if (found := _viewed(static_dimension(front), view)) != expected:
        raise AvfuseError(
            f"the model takes features of dimension {expected}, but its {front.kind} pipeline gives {found}; "
            "put the feature configuration that it was trained with beside it"
        )

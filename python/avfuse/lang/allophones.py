"""The allophones that the Montreal Forced Aligner's English dictionaries write, and its models were trained on."""

from collections.abc import Collection, Sequence

_FRONT = ("i", "iː", "ɪ", "j")
_BEFORE_FRONT = {"b": "bʲ", "d": "dʲ", "f": "fʲ", "m": "mʲ", "p": "pʲ", "t": "tʲ", "v": "vʲ", "l": "ʎ", "n": "ɲ"}
_AFTER_VELAR = (*_FRONT, "ej", "ɛ", "æ", "aj")  # a wider class, which draws these forward
_FORWARD = {"k": "c", "ɡ": "ɟ"}
_VOWELS = "aeiouæɐɑɒɔəɚɛɜɝɪʉʊʌ"


def _allophone(before: str, phone: str, after: str, is_stressed: bool) -> str:
    if after in _FRONT and phone in _BEFORE_FRONT:
        return _BEFORE_FRONT[phone]
    if phone == "h" and after in (*_FRONT, "ej"):
        return "ç"
    if phone in ("k", "t") and after == "w":
        return phone + "ʷ"
    if after in _AFTER_VELAR:
        phone = _FORWARD.get(phone, phone)
    before_vowel = after.startswith(tuple(_VOWELS))
    if phone in ("p", "t", "k", "c") and before_vowel and before != "s" and (is_stressed or not before):
        return phone + "ʰ"
    return "ɫ" if phone == "l" and not before_vowel else phone


def with_allophones(phones: Sequence[str], stressed: Sequence[bool], known: Collection[str]) -> tuple[str, ...]:
    """A word's IPA phones, each in the form that its neighbours give it if the model has that form."""
    result: list[str] = []
    for phone, after, is_stressed in zip(phones, [*phones[1:], ""], [*stressed[1:], False], strict=True):
        before = result[-1] if result else ""
        if phone == "w" and before.endswith("ʷ"):
            continue
        form = _allophone(before, phone, after, is_stressed)
        result.append(form if form in known else phone)
    return tuple(result)

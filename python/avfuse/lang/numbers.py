"""Numbers as English speakers read them. Unicode's CLDR rules spell each one; this decides how it is read."""

import re
from functools import cache

from unicode_rbnf import RbnfEngine

# One and several, of each currency and of its hundredth.
_MONEY = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"),
}
_WHOLE = r"\d{1,3}(?:,\d{3})+(?!\d)|\d+"
_YEARS = range(1100, 2100)
_LONGEST = 9  # digits. A longer run without commas is a code, such as a telephone number.


@cache
def _english() -> RbnfEngine:
    return RbnfEngine.for_language("en")


def _spelled(number: int, rules: str = "cardinal") -> str:
    return _english().format_number(number, ruleset_names=[f"spellout-{rules}"]).text.replace("-", " ")


def _one_by_one(digits: str) -> str:
    return " ".join(_spelled(int(digit)) for digit in digits)


def _amount(whole: str, fraction: str | None = None) -> str:
    digits = whole.replace(",", "")
    is_code = digits.startswith("0") or len(digits) > (_LONGEST if digits == whole else 2 * _LONGEST)
    said = _one_by_one(digits) if is_code or not digits else _spelled(int(digits))
    return f"{said} point {_one_by_one(fraction)}" if fraction else said


def _money(match: re.Match[str]) -> str:
    sign, whole, fraction, scale = match.groups()
    one, several, small, smalls = _MONEY[sign]
    if scale or (fraction and len(fraction) != 2):
        return f" {_amount(whole, fraction)} {scale or ''} {several} "
    cents, parts = int(fraction or 0), []
    if whole != "0" or not cents:
        parts += [_amount(whole), one if whole == "1" else several]
    if cents:
        parts += [_spelled(cents), small if cents == 1 else smalls]
    return f" {' '.join(parts)} "


def _time(match: re.Match[str]) -> str:
    hour, minute = int(match[1]), int(match[2])
    if not minute:
        return f" {_spelled(hour)} o'clock "
    return f" {_spelled(hour)} {'oh' if minute < 10 else ''} {_spelled(minute)} "


def _plural(said: str) -> str:
    if said.endswith("y"):
        return said[:-1] + "ies"
    return said + ("es" if said.endswith("x") else "s")


def _number(match: re.Match[str]) -> str:
    whole, fraction, ending = match.groups("")
    if ending in ("st", "nd", "rd", "th") and not fraction and len(whole) <= _LONGEST:
        return f" {_spelled(int(whole.replace(',', '')), 'ordinal')} "
    if len(whole) == 4 and not fraction and ending != "%" and int(whole) in _YEARS:
        said = _spelled(int(whole), "numbering-year")
    else:
        said = _amount(whole, fraction)
    if ending == "%":
        return f" {said} percent "
    return f" {_plural(said)} " if ending.endswith("s") else f" {said} "


def spell_numbers(text: str) -> str:
    """Lower-case text with its amounts of money, times, ordinals, years, decimals and percentages in words."""
    text = re.sub(r"(?<!\S)[-−](?=[$£€.]?\d)", "minus ", text)
    text = re.sub(r"([\d,.]*\d)([$£€])", r"\2\1", text)
    text = re.sub(rf"([$£€])({_WHOLE})(?:\.(\d+))?(?: (thousand|million|billion|trillion)\b)?", _money, text)
    text = re.sub(r"(?<![\d:])([012]?\d):([0-5]\d)(?![\d:])", _time, text)
    text = re.sub(r"(?<!\S)\.(\d+)", lambda match: f"point {_one_by_one(match[1])}", text)
    return re.sub(rf"({_WHOLE})(?:\.(\d+))?(%|(?:st|nd|rd|th|'?s)\b)?", _number, text)

"""Transcripts as text, JSON, CTM, SRT and Praat TextGrid."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict

from avfuse.io.text import as_key
from avfuse.recogniser.transcript import Phone, Transcript, Word

_CAPTION_WORDS = 12


def as_text(transcript: Transcript) -> str:
    return f"{transcript.name} {transcript.text}".rstrip() + "\n"


def as_json(transcript: Transcript) -> str:
    """One line, so that several files give JSON Lines."""
    fields = {name: getattr(transcript, name) for name in ("name", "duration", "text", "missing")}
    words = [asdict(word) for word in transcript.words]
    segments = [[segment.start, segment.end] for segment in transcript.segments]
    return (
        json.dumps(
            fields | {"words": words, "segments": segments, "audio_weight": transcript.audio_weight}, ensure_ascii=False
        )
        + "\n"
    )


def _ctm(name: str, items: Sequence[Word | Phone]) -> str:
    return "".join(f"{as_key(name)} 1 {x.start:.2f} {x.end - x.start:.2f} {x.text} {x.confidence:.2f}\n" for x in items)


def _clock(seconds: float) -> str:
    whole, thousandths = divmod(round(1000 * seconds), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02},{thousandths:03}"


def as_srt(transcript: Transcript) -> str:
    captions = [
        s.words[n : n + _CAPTION_WORDS] for s in transcript.segments for n in range(0, len(s.words), _CAPTION_WORDS)
    ]
    return "".join(
        f"{number}\n{_clock(words[0].start)} --> {_clock(words[-1].end)}\n{' '.join(word.text for word in words)}\n\n"
        for number, words in enumerate(captions, 1)
    )


def _intervals(items: Sequence[Word | Phone], duration: float) -> Iterator[tuple[float, float, str]]:
    """Praat wants a tier without gaps."""
    time = 0.0
    for item in items:
        if item.start > time:
            yield time, item.start, ""
        yield max(time, item.start), item.end, item.text.replace('"', '""')
        time = item.end
    if duration > time:
        yield time, duration, ""


def as_textgrid(transcript: Transcript) -> str:
    duration = max([transcript.duration, *(word.end for word in transcript.words)])
    extent = ["xmin = 0", f"xmax = {duration}"]
    lines = [
        'File type = "ooTextFile"',
        'Object class = "TextGrid"',
        "",
        *extent,
        "tiers? <exists>",
        "size = 2",
        "item []:",
    ]
    tiers: dict[str, Sequence[Word | Phone]] = {"words": transcript.words, "phones": transcript.phones}
    for tier, (name, items) in enumerate(tiers.items(), 1):
        intervals = list(_intervals(items, duration))
        header = ['class = "IntervalTier"', f'name = "{name}"', *extent, f"intervals: size = {len(intervals)}"]
        lines += [f"    item [{tier}]:", *(f"        {line}" for line in header)]
        for number, (start, end, text) in enumerate(intervals, 1):
            lines.append(f"        intervals [{number}]:")
            lines += [f"            {line}" for line in (f"xmin = {start}", f"xmax = {end}", f'text = "{text}"')]
    return "\n".join(lines) + "\n"


def keyed_lattices(transcripts: Sequence[Transcript]) -> dict[str, bytes]:
    """By file stem; the segments of a split recording add their start and end in hundredths of a second."""
    return {
        as_key(each.name) + f"-{round(100 * s.start):07}-{round(100 * s.end):07}" * (len(each.segments) > 1): s.lattice
        for each in transcripts
        for s in each.segments
    }


# Each format's file suffix and its writer.
FORMATS: dict[str, tuple[str, Callable[[Transcript], str]]] = {
    "text": (".txt", as_text),
    "json": (".json", as_json),
    "ctm": (".ctm", lambda transcript: _ctm(transcript.name, transcript.words)),
    "phone-ctm": (".phones.ctm", lambda transcript: _ctm(transcript.name, transcript.phones)),
    "srt": (".srt", as_srt),
    "textgrid": (".TextGrid", as_textgrid),
}

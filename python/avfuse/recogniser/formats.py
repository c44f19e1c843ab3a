"""Transcripts as text, JSON, CTM, SRT and Praat TextGrid."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict

from avfuse.io.text import as_key, read_text
from avfuse.kaldi import programs
from avfuse.recogniser.transcript import Phone, Transcript, Word

_CAPTION_WORDS = 12


def as_text(transcript: Transcript) -> str:
    return f"{as_key(transcript.name)} {transcript.text}".rstrip() + "\n"


def as_json(transcript: Transcript) -> str:
    """One line, so that several files give JSON Lines."""
    fields = {name: getattr(transcript, name) for name in ("name", "duration", "text", "missing")}
    fields["words"] = [asdict(word) for word in transcript.words]
    fields["segments"] = [[segment.start, segment.end] for segment in transcript.segments]
    fields["unrecognised"] = [asdict(each) for each in transcript.unrecognised]
    fields["audio_weight"] = transcript.audio_weight
    return json.dumps(fields, ensure_ascii=False) + "\n"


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


def as_textgrid(transcript: Transcript) -> str:
    from praatio import textgrid

    duration = max([transcript.duration, *(word.end for word in transcript.words)])
    tiers: dict[str, Sequence[Word | Phone]] = {"words": transcript.words, "phones": transcript.phones}
    grid = textgrid.Textgrid(0, duration)
    for name, items in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, [(x.start, x.end, x.text) for x in items], 0, duration))
    with programs.scratch() as folder:
        grid.save(str(folder / "grid"), "long_textgrid", includeBlankSpaces=True)
        return read_text(folder / "grid")


def keyed_lattices(transcripts: Sequence[Transcript]) -> dict[str, bytes]:
    """By file stem; the segments of a split recording add their start and end in hundredths of a second."""
    found = {}
    for transcript in transcripts:
        for segment in transcript.segments:
            key = as_key(transcript.name)
            if len(transcript.segments) > 1:
                key += f"-{round(100 * segment.start):07}-{round(100 * segment.end):07}"
            if segment.lattice:
                found[key] = segment.lattice
    return found


# Each format's file suffix and its writer.
FORMATS: dict[str, tuple[str, Callable[[Transcript], str]]] = {
    "text": (".txt", as_text),
    "json": (".json", as_json),
    "ctm": (".ctm", lambda transcript: _ctm(transcript.name, transcript.words)),
    "phone-ctm": (".phones.ctm", lambda transcript: _ctm(transcript.name, transcript.phones)),
    "srt": (".srt", as_srt),
    "textgrid": (".TextGrid", as_textgrid),
}

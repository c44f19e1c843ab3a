"""Transcripts as text, JSON, CTM, RTTM, subtitles and Praat TextGrid."""

import html
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from itertools import groupby

from avfuse.io.text import as_key, read_text
from avfuse.kaldi import programs
from avfuse.recogniser.transcript import Phone, Transcript, Word

_CAPTION_WORDS = 12


def as_text(transcript: Transcript) -> str:
    return f"{as_key(transcript.name)} {transcript.text}".rstrip() + "\n"


def as_json(transcript: Transcript) -> str:
    """One line, so that several files give JSON Lines."""
    fields = {name: getattr(transcript, name) for name in ("name", "duration", "text", "missing", "offset")}
    fields["words"] = [asdict(word) for word in transcript.words]
    fields["segments"] = [[segment.start, segment.end] for segment in transcript.segments]
    fields["unrecognised"] = [asdict(each) for each in transcript.unrecognised]
    fields["audio_weight"] = transcript.audio_weight
    fields["faces"] = [{"id": face.id, "x": face.x, "y": face.y} for face in transcript.faces]
    return json.dumps(fields, ensure_ascii=False) + "\n"


def _ctm(name: str, items: Sequence[Word | Phone]) -> str:
    return "".join(f"{as_key(name)} 1 {x.start:.2f} {x.end - x.start:.2f} {x.text} {x.confidence:.2f}\n" for x in items)


def _turns(transcript: Transcript) -> Iterator[list[Word]]:
    """Each segment's words, cut where the speaker changes."""
    for segment in transcript.segments:
        yield from (list(words) for _, words in groupby(segment.words, lambda word: word.face))


def as_rttm(transcript: Transcript) -> str:
    """NIST's table of who speaks when."""
    return "".join(
        f"SPEAKER {as_key(transcript.name)} 1 {words[0].start:.2f} {words[-1].end - words[0].start:.2f} <NA> <NA> "
        f"{f'face{words[0].face}' if words[0].face else 'unseen'} <NA> <NA>\n"
        for words in _turns(transcript)
    )


def _clock(seconds: float, point: str) -> str:
    whole, thousandths = divmod(round(1000 * seconds), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{thousandths:03}"


def _captions(transcript: Transcript, point: str) -> Iterator[tuple[str, str, str]]:
    """Each one's times, its speaker's label and its text. Only a recording with several faces has labels."""
    labelled = len(transcript.faces) > 1
    for turn in _turns(transcript) if labelled else (segment.words for segment in transcript.segments):
        for words in (turn[n : n + _CAPTION_WORDS] for n in range(0, len(turn), _CAPTION_WORDS)):
            times = f"{_clock(words[0].start, point)} --> {_clock(words[-1].end, point)}"
            label = f"Face {words[0].face}" if labelled and words[0].face else ""
            yield times, label, " ".join(word.text for word in words)


def as_srt(transcript: Transcript) -> str:
    return "".join(
        f"{number}\n{times}\n{label and f'[{label}] '}{text}\n\n"
        for number, (times, label, text) in enumerate(_captions(transcript, ","), 1)
    )


def as_vtt(transcript: Transcript) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{times}\n{label and f'<v {label}>'}{html.escape(text, quote=False)}\n\n"
        for times, label, text in _captions(transcript, ".")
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
    "vtt": (".vtt", as_vtt),
    "rttm": (".rttm", as_rttm),
    "textgrid": (".TextGrid", as_textgrid),
}

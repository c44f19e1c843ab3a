"""`avfuse transcribe` and `avfuse align`."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avfuse import load
from avfuse.cli.command import Commands, add_command
from avfuse.errors import AvfuseError, describe, some

if TYPE_CHECKING:
    from avfuse.recogniser.transcript import Transcript

_FORMATS = ("text", "json", "ctm", "phone-ctm", "srt", "textgrid")


def _check(options: argparse.Namespace) -> None:
    """Refuse what would overwrite one result with another, or an input with a result."""
    files: Sequence[Path] = options.files
    if len(files) > 1 and options.format in ("srt", "textgrid") and not options.output_dir:
        raise AvfuseError(f"--format {options.format} with several files needs --output-dir")
    if options.render and (len(files) > 1 or options.render.resolve() == files[0].resolve()):
        raise AvfuseError("--render takes one input file, and needs another name than the input's")
    repeated = [stem for stem, count in Counter(file.stem for file in files).items() if count > 1]
    if repeated and (options.output_dir or getattr(options, "lattices", None) or options.visual_features):
        raise AvfuseError(
            f"several files are called {some(repeated)}, so their results would collide; run them separately"
        )
    if (
        options.output_dir
        and options.format == "text"
        and options.output_dir.resolve() in {file.parent.resolve() for file in files}
    ):
        raise AvfuseError(
            "--output-dir is the clips' own folder, where CLIP.txt is the reference transcript; choose another"
        )


def _each(
    options: argparse.Namespace, recognise: "Callable[[Any, Path, Any], Transcript]"
) -> "tuple[list[Transcript], int]":
    """A file that fails is reported, and the others go on."""
    from avfuse.io.tables import index_table, read_location
    from avfuse.io.text import as_key, write_text
    from avfuse.recogniser.formats import FORMATS

    _check(options)
    recogniser, (suffix, write) = load(options.model), FORMATS[options.format]
    if recogniser.model.use.synthetic:
        print("avfuse: this model was trained on the synthetic demo, and does not recognise people", file=sys.stderr)
    features = index_table(options.visual_features) if options.visual_features else {}
    kept, failures = [], 0
    for file in options.files:
        try:
            place = features.get(as_key(file.stem))
            transcript = recognise(recogniser, file, read_location(place) if place else None)
        except (AvfuseError, OSError) as error:
            print(f"avfuse: {describe(error)}", file=sys.stderr)
            failures += 1
            continue
        for name in transcript.missing:
            print(f"avfuse: {file}: found no {name}, so the other stream was used alone", file=sys.stderr)
        if options.output_dir:
            write_text(options.output_dir / (file.stem + suffix), write(transcript))
        else:
            print(write(transcript), end="", flush=True)
        if options.render:
            from avfuse.recogniser.render import render

            render(file, transcript, options.render)
        kept += [transcript] * bool(getattr(options, "lattices", None))
    return kept, failures


def transcribe(options: argparse.Namespace) -> int:
    """Recognise videos with a trained model: prints "<file stem> <words>" for each."""
    transcripts, failures = _each(
        options, lambda model, file, features: model.transcribe(file, options.streams, features)
    )
    if options.lattices:
        from avfuse.decoding.search import write_lattices
        from avfuse.recogniser.formats import keyed_lattices

        write_lattices(options.lattices, keyed_lattices(transcripts))
    return int(failures > 0)


def align(options: argparse.Namespace) -> int:
    """Time the words and phones of videos whose transcripts are known (CLIP.txt beside each, or --text)."""
    from avfuse.io.text import read_text

    def timed(model: Any, file: Path, features: Any) -> Any:
        return model.align(
            file,
            read_text(file.with_suffix(".txt")) if options.text is None else options.text,
            options.streams,
            features,
        )

    return int(_each(options, timed)[1] > 0)


def _shared(parser: argparse.ArgumentParser, default: str) -> argparse.ArgumentParser:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model/ folder")
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    parser.add_argument("--streams", choices=("both", "audio", "video"), default="both")
    parser.add_argument("--format", choices=_FORMATS, type=str.lower, default=default, help=f"default: {default}")
    parser.add_argument(
        "--output-dir", type=Path, metavar="DIR", help="write one file per input there, instead of printing"
    )
    parser.add_argument("--render", type=Path, metavar="OUT.mp4", help="draw the mouth box, words and weight on a copy")
    parser.add_argument(
        "--visual-features", type=Path, metavar="ARK", help="by file stem, for a model trained on such features"
    )
    return parser


def register(commands: Commands) -> None:
    parser = _shared(add_command(commands, "transcribe", transcribe), "text")
    parser.add_argument(
        "--lattices", metavar="WSPEC", help="write the word lattices; their words are in MODEL/lang/words.txt"
    )
    parser = _shared(add_command(commands, "align", align), "ctm")
    parser.add_argument("--text", help="the transcript")

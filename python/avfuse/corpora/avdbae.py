"""The Audiovisual Database of Spoken American English (Richie, Warburton and Carter 2009), from a manifest.

`manifest.tsv` has a header and the tab-separated columns `file`, `speaker`, `set` (CID or TIMIT) and `text`.
"""

import csv
import io
from pathlib import Path

from avfuse.corpora.corpus import Corpus, Sets, as_spoken
from avfuse.errors import AvfuseError, some
from avfuse.io.files import locate
from avfuse.io.text import as_key, read_text, words_of
from avfuse.kaldi.datadir import Utterance
from avfuse.lang.spoken import Vocabulary

# Kalantari et al., Table 1
SPEAKERS = {
    "train": ("F02", "F04", "F06", "F08", "F10", "F11", "M01", "M03"),
    "tune": ("F03", "F07", "M02"),
    "test": ("F05", "F09", "M04"),
}
_KINDS = ("CID", "TIMIT")
_COLUMNS = ("file", "speaker", "set", "text")


def prepare(folder: Path, config: int, other_sentences: bool, vocabulary: Vocabulary | None = None) -> Corpus:
    """Configuration 1 trains and tunes on CID sentences, and 2 on TIMIT's. Either kind can be tested."""
    manifest = folder / "manifest.tsv"
    trained = _KINDS[config - 1]
    kinds = {"train": trained, "tune": trained, "test": _KINDS[2 - config] if other_sentences else trained}
    reader = csv.reader(io.StringIO(read_text(manifest)), delimiter="\t", quoting=csv.QUOTE_NONE)
    # A quote never joins rows. Those that a spreadsheet puts around a field are dropped.
    rows = ([field.strip().strip('"') for field in row] for row in reader if "".join(row).strip())
    header = [name.lower() for name in next(rows, [])]
    if missing := [name for name in _COLUMNS if name not in header]:
        raise AvfuseError(f"{manifest}: its first line must name the tab-separated columns {some(missing)}")
    sets: Sets = {name: [] for name in SPEAKERS}
    for row in rows:
        where = f"{manifest}:{reader.line_num}"
        if any(header.index(name) >= len(row) for name in _COLUMNS) or any(row[len(header) :]):
            raise AvfuseError(f"{where}: expected {len(header)} tab-separated columns")
        file, speaker, kind, text = (row[header.index(name)] for name in _COLUMNS)
        name = next((name for name, speakers in SPEAKERS.items() if speaker.upper() in speakers), None)
        if name is None or kind.upper() not in _KINDS:
            raise AvfuseError(f"{where}: expected a speaker F02 to F11 or M01 to M04, and the set CID or TIMIT")
        if not (path := locate(folder, file)).is_file():
            raise AvfuseError(f"{where}: there is no file {path}")
        if kind.upper() == kinds[name]:
            key = f"{speaker.upper()}-{kind.upper()}-{as_key(path.stem)}"
            sets[name].append(Utterance(key, speaker.upper(), words_of(text), path, path))
    sets, irregular = as_spoken(sets, vocabulary)
    return Corpus(sets, irregular=irregular)

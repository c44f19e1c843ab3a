"""Scoring a recogniser that writes as people do, and has no lattices."""

from collections.abc import Mapping
from pathlib import Path

from avfuse.io.text import write_json, write_table
from avfuse.lang.g2p import guess
from avfuse.lang.lexicon import look_up, read_user_lexicon, without_stress
from avfuse.lang.spoken import Vocabulary, spoken_words
from avfuse.scoring.alignments import write_alignments
from avfuse.scoring.scores import confusion_rows, score_hypotheses, spelled
from avfuse.scoring.words import Text, ordered


def score_written(
    folder: Path, text: Text, written: Mapping[str, str], talkers: Mapping[str, str], user_lexicon: Path | None
) -> None:
    """Write hypotheses, alignments and `scores.json`. The hypotheses are normalised just as the transcripts were."""
    vocabulary, own = Vocabulary.read(user_lexicon, None), read_user_lexicon(user_lexicon) if user_lexicon else {}
    found = {key: spoken_words(written[key], vocabulary) for key in text}
    words = {word for side in (text, found) for sentence in side.values() for word in sentence}
    listed = look_up(words, own)
    lexicon = without_stress(listed | guess(words - listed.keys(), own))
    write_table(folder / "written.txt", {key: " ".join(written[key].split()) for key in text})
    write_table(folder / "hyp.txt", {key: " ".join(found[key]) for key in text})
    write_alignments(folder / "words.ali", text, *ordered(text, found))
    pairs = write_alignments(folder / "phones.ali", text, *ordered(spelled(text, lexicon), spelled(found, lexicon)))
    scores = score_hypotheses(text, found, lexicon, talkers)
    write_json(folder / "scores.json", scores | {"undecoded": [], "confusions": confusion_rows(pairs)})

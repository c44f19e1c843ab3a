"""A user's own corpus: `talker/clip.mp4` beside its transcript, or ready data directories."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from avfuse.corpora.clips import Clip, find_clips
from avfuse.corpora.corpus import UNDEALT, Corpus, Sets, as_spoken
from avfuse.corpora.released import released_sets
from avfuse.corpora.splits import complete_sets, joined, listed_sets, named_in
from avfuse.errors import AvfuseError, some
from avfuse.kaldi.datadir import Utterance, read_data
from avfuse.lang.spoken import Vocabulary

_ENOUGH = 30  # transcribed utterances, from which tune and test sets are dealt without the model-labelled ones


def _is_data_directory(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("text", "wav.scp", "video.scp"))


def _data_directory(folder: Path, unseen: bool) -> list[Utterance]:
    utterances = read_data(folder)
    if unseen and (unknown := [each.key for each in utterances if each.speaker == each.key]):
        raise AvfuseError(
            f"--split unseen cannot tell who is talking: {folder / 'utt2spk'} must name the talker of {unknown[0]}"
        )
    return utterances


def _given_sets(folder: Path, unseen: bool, whole: bool) -> tuple[Sets, list[Clip]]:
    """The utterances as typed, in the sets that the user has put them in; and the clips without a transcript."""
    places = {name: place for name, place in named_in(folder).items() if place.is_dir()}
    if "train" in places and _is_data_directory(places["train"]):
        return {name: _data_directory(place, unseen) for name, place in places.items()}, []
    if _is_data_directory(folder):
        utterances = _data_directory(folder, unseen)
        listed = {} if whole else listed_sets(folder / "splits", {each.key: each for each in utterances})
        return listed or {UNDEALT: utterances}, []
    if sets := released_sets(folder):
        return sets, []
    clips, sets = find_clips(folder, unseen, whole), Sets()
    for clip in clips:
        if clip.transcript:
            sets.setdefault(clip.place, []).extend(clip.utterances())
    return sets, [clip for clip in clips if not clip.transcript]


def to_label(folder: Path, whole: bool, vocabulary: Vocabulary) -> tuple[list[Utterance], list[Utterance]]:
    """The recordings without a transcript, and the transcribed utterances that may teach the model to label them.

    Neither has any part of the test set. So there are no teachers unless the user has said what that is.
    """
    typed, bare = _given_sets(folder, False, whole)
    known = {name: own for name, own in typed.items() if name != "test" and "test" in typed and not whole and bare}
    return [clip.recording for clip in bare if clip.place != "test"], joined(as_spoken(known, vocabulary)[0])["all"]


def _labelled_sets(bare: Sequence[Clip], labels: Sequence[Utterance]) -> tuple[Sets, list[tuple[str, str, str]]]:
    """The model's labels in their clips' sets and with their media, and the clips that have got none."""
    clips, sets = {clip.recording.key: clip for clip in bare}, Sets()
    for each in labels:
        clip = clips[str(each.recording)]
        sets.setdefault(clip.place, []).append(replace(each, sound=clip.recording.sound, video=clip.recording.video))
    unused = sorted(clips.keys() - {each.recording for each in labels})
    return sets, [(clips[key].place, key, "no transcript, and no part that the model labelled") for key in unused]


def _completed(typed: Sets, labelled: Sets, unseen: bool) -> Sets:
    """Model-labelled utterances train. They tune or test only for want of transcribed ones."""
    training = [*labelled.get(UNDEALT, ()), *labelled.get("train", ())]
    if "tune" not in typed and "tune" in labelled:
        typed = typed | {"tune": labelled["tune"]}
    pool = "train" if "train" in typed or UNDEALT not in typed else UNDEALT
    if len(typed.get(pool, ())) < _ENOUGH:
        return complete_sets(typed | {pool: [*typed.get(pool, ()), *training]}, unseen)
    sets = complete_sets(typed, unseen)
    held_out = {each.speaker for name in ("tune", "test") for each in sets[name] if unseen}
    return sets | {"train": sets["train"] + [each for each in training if each.speaker not in held_out]}


def prepare(
    folder: Path,
    unseen: bool = False,
    vocabulary: Vocabulary | None = None,
    whole: bool = False,
    labels: Sequence[Utterance] | None = None,
) -> Corpus:
    """If `whole`, every clip is in one set, for folds to be made from. `labels` are a model's, of `untranscribed`."""
    typed, bare = _given_sets(folder, unseen or whole, whole)
    if bare and labels is None:
        names = some(str(Path(str(clip.recording.sound)).relative_to(folder.absolute())) for clip in bare)
        raise AvfuseError(f"{folder}: there is no .txt transcript for {names}; with --audio-model, none is needed")
    sets, irregular = as_spoken(typed, vocabulary)
    labelled, unused = _labelled_sets(bare, labels or ())
    sets = joined(sets | {"labelled": joined(labelled)["all"]}) if whole else _completed(sets, labelled, unseen)
    return Corpus(sets, irregular=irregular + unused, model_labelled={each.key for each in labels or ()})

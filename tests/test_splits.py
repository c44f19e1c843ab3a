"""The user's split is kept, and nothing of the test set leaks into training."""

import pytest
from avfuse import AvfuseError
from avfuse.corpora import avdbae, avletters, folder, grid
from avfuse.corpora.external import read_external
from avfuse.lang.spoken import Vocabulary
from test_corpora import make_files

TALKERS = ("anna", "ben", "cat", "dev")


def clips(root, folders, count=5):
    """Each clip holds its own name, so no two are copies."""
    names = [f"{place}/{number}".lstrip("/") for place in folders for number in range(count)]
    return make_files(root, {f"{name}.mp4": name for name in names} | {f"{name}.txt": "Go!" for name in names})


def data_directory(root, texts, **tables):
    files = {f"{key}.wav": f"{root.name} {key}" for key in texts}
    files["text"] = "".join(f"{key} {text}\n" for key, text in texts.items())
    files["wav.scp"] = "".join(f"{key} {key}.wav\n" for key in texts)
    return make_files(root, files | tables)


def folders_of(corpus, root):
    return [sorted({u.video.relative_to(root).parts[0] for u in own}) for own in corpus.sets.values()]


def sets_by_key(corpus):
    return {u.key: name for name, own in corpus.sets.items() for u in own}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("train tune test", [["train"], ["tune"], ["test"]]),
        ("TRAIN Dev Test", [["TRAIN"], ["Dev"], ["Test"]]),
        ("train test", [["train"], ["train"], ["test"]]),
        ("train val", [["train"], ["val"], ["train"]]),
        ("pretrain trainval val test", [["pretrain", "trainval"], ["val"], ["test"]]),
    ],
)
def test_split_folders_are_the_split(tmp_path, names, expected):
    corpus = folder.prepare(clips(tmp_path, [f"{name}/{talker}" for name in names.split() for talker in TALKERS]))
    assert folders_of(corpus, tmp_path) == expected
    assert len(sets_by_key(corpus)) == 20 * len(names.split())
    assert {u.speaker for own in corpus.sets.values() for u in own} == set(TALKERS)


def test_split_folders_inside_each_talkers(tmp_path):
    sets = folder.prepare(clips(tmp_path, ["anna/train", "anna/test", "ben/train", "ben/test"])).sets
    assert {(u.speaker, u.video.parent.name) for u in sets["test"]} == {("anna", "test"), ("ben", "test")}
    assert {u.video.parent.name for u in sets["train"] + sets["tune"]} == {"train"}


def test_a_talker_may_be_called_dev(tmp_path):
    assert folders_of(folder.prepare(clips(tmp_path, TALKERS)), tmp_path) == [list(TALKERS)] * 3


def test_clips_beside_a_train_folder_are_not_guessed_at(tmp_path):
    with pytest.raises(AvfuseError, match="outside the train, tune and test folders: more-0"):
        folder.prepare(clips(tmp_path, ["train/anna", "test/anna", "more"]))


def test_grid_split_folders(tmp_path):
    places = ("Train/s1", "Train/s2/video", "test/s3")
    make_files(tmp_path, {f"{place}/bbaf{digit}n.mpg": place + digit for place in places for digit in "12345"})
    sets = grid.prepare(tmp_path, unseen=True).sets
    assert {u.speaker for u in sets["test"]} == {"s3"}
    assert sorted([u.speaker for u in sets[name]] for name in ("train", "tune")) == [["s1"] * 5, ["s2"] * 5]


def test_the_training_set_does_not_depend_on_the_test_folder(tmp_path):
    before = folder.prepare(clips(clips(tmp_path, ["train/anna"], 20), ["test/ben"])).sets
    after = folder.prepare(clips(tmp_path, ["test/anna"])).sets
    assert (before["train"], before["tune"]) == (after["train"], after["tune"])


@pytest.mark.parametrize("utt2spk", [{}, {"utt2spk": "".join(f"u{n} u{n}\n" for n in range(9))}])
def test_unseen_needs_utt2spk_to_name_talkers(tmp_path, utt2spk):
    with pytest.raises(AvfuseError, match="utt2spk"):
        folder.prepare(data_directory(tmp_path, {f"u{n}": "go" for n in range(9)}, **utt2spk), unseen=True)


@pytest.mark.parametrize(
    ("folders", "lists", "message"),
    [
        ([""], {}, "cannot tell who is talking"),
        (["train", "tune", "test"], {}, "cannot tell who is talking"),
        (["train/anna", "tune/ben", "test/anna"], {}, "anna in both the train and the test"),
        (["anna", "ben"], {"train": "anna/0", "dev.txt": "ben/0", "test": "anna/1"}, "anna in both"),
    ],
)
def test_unseen_is_never_ignored(tmp_path, folders, lists, message):
    make_files(clips(tmp_path, folders) / "splits", lists)
    folder.prepare(tmp_path)
    with pytest.raises(AvfuseError, match=message):
        folder.prepare(tmp_path, unseen=True)


@pytest.mark.parametrize("unseen", [False, True])
def test_copies_and_links_stay_on_one_side(tmp_path, unseen):
    clips(tmp_path, [*TALKERS, "eve", "fay"], 10)
    for number in range(10):
        (tmp_path / f"ben/{number}.mp4").write_text(f"anna/{number}")
        (tmp_path / f"cat/{number}.mp4").unlink()
        (tmp_path / f"cat/{number}.mp4").symlink_to(tmp_path / f"anna/{number}.mp4")
    sides = sets_by_key(folder.prepare(tmp_path, unseen))
    assert len(sides) == 60
    assert all(sides[f"anna-{n}"] == sides[f"ben-{n}"] == sides[f"cat-{n}"] for n in range(10))


def test_a_copy_across_the_users_split_is_refused(tmp_path):
    (clips(tmp_path, ["train/anna", "tune/ben", "test/cat"]) / "test/cat/3.mp4").write_text("train/anna/1")
    with pytest.raises(AvfuseError, match=r"train and the test set, as anna-1 .* and cat-3"):
        folder.prepare(tmp_path)


def test_overlapping_segments_stay_on_one_side(tmp_path):
    """Each pair shares a second. Neighbouring pairs share only their padding."""
    spans = {
        f"{side}{n}": (3 * n + start, 3 * n + start + 2.1) for n in range(20) for side, start in (("a", 0), ("b", 1))
    }
    tables = {"segments": "".join(f"{key} a0 {start} {end}\n" for key, (start, end) in spans.items())}
    sides = sets_by_key(folder.prepare(data_directory(tmp_path, dict.fromkeys(spans, "go"), **tables)))
    assert all(sides[f"a{n}"] == sides[f"b{n}"] for n in range(20))
    assert list(sides.values()).count("test") == 8


def test_data_directories_are_normalised_and_empty_transcripts_listed(tmp_path):
    texts = {"one": "<s> A T-shirt, 2 hats. </s>", "two": "Well-known (Two)", "none": "[noise]"}
    for name in ("train", "dev", "test"):
        data_directory(tmp_path / name, {f"{name}-{key}": text for key, text in texts.items()})
    vocabulary, said = Vocabulary.of(["t-shirt"]), [("a", "t-shirt", "two", "hats"), ("well", "known")]
    corpus = folder.prepare(tmp_path, vocabulary=vocabulary)
    assert [[u.words for u in own] for own in corpus.sets.values()] == [said] * 3
    assert ("tune", "dev-none", "empty transcript") in corpus.irregular
    assert [u.words for u in read_external(tmp_path / "train", vocabulary)] == said


def test_digits_in_another_language_are_not_read_in_english(tmp_path):
    corpus = folder.prepare(data_directory(tmp_path, {f"u{n}": "Öffne 2 Türen" for n in range(5)}))
    assert corpus.sets["test"][0].words == ("öffne", "2", "türen")


def test_a_stray_quote_in_the_avdbae_manifest_swallows_nothing(tmp_path):
    rows = {"F02": '"Go on', "F04": "then stop", "F03": '"He said ""no"""', "F05": 'now"'}
    lines = "".join(f"{talker}.mov\t{talker}\tCID\t{text}\n" for talker, text in rows.items())
    make_files(tmp_path, {"manifest.tsv": "file\tspeaker\tset\ttext\n" + lines} | {f"{t}.mov": t for t in rows})
    said = [" ".join(u.words) for own in avdbae.prepare(tmp_path, 1, False).sets.values() for u in own]
    assert said == ["go on", "then stop", "he said no", "now"]


def test_avletters_can_test_on_unseen_talkers(tmp_path):
    names = [f"A{repetition}_{talker}" for repetition in "123" for talker in TALKERS]
    make_files(tmp_path, {name + end: name + end for name in names for end in ("-lips.mat", ".mfcc")})
    train, test = ({u.speaker for u in own} for own in avletters.prepare(tmp_path, unseen=True).sets.values())
    assert (len(train), len(test), train & test) == (3, 1, set())

"""The parts of recognition with a Hugging Face model, each against an oracle."""

import copy
import itertools
import json
import shutil

import numpy as np
import pytest
from avfuse.errors import AvfuseError
from avfuse.io.media import read_sound
from avfuse.lang.spoken import spoken_words
from clips import sentence

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from avfuse.devices import fastest_type  # noqa: E402
from avfuse.pretrained import hub, is_hub_name, rescoring  # noqa: E402
from avfuse.pretrained.prefixes import Prefixes  # noqa: E402
from avfuse.pretrained.search import search  # noqa: E402
from avfuse.pretrained.whisper import layers  # noqa: E402
from avfuse.pretrained.writing import in_style_of, written_words  # noqa: E402


@pytest.fixture(scope="module")
def whisper():
    network = hub.load_network(hub.fetch("openai/whisper-tiny"))
    network.model.float()
    return network


@pytest.fixture(scope="module")
def ctc_folder(tmp_path_factory):
    """A wav2vec 2.0 model with random weights, which knows the letters A and B."""
    folder = tmp_path_factory.mktemp("ctc")
    (folder / "vocab.json").write_text(json.dumps({"<pad>": 0, "<unk>": 1, "|": 2, "A": 3, "B": 4}))
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(vocab_size=5, conv_dim=(8,) * 7, **sizes)
    transformers.Wav2Vec2ForCTC(config).save_pretrained(folder)
    transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json")).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return folder


def stepped(network, memory, tokens):
    """The log probability of the tokens and the end, with a rival in the beam that changes places at every step."""
    step = network.stepper(memory)
    logs, row, total = step([0], []), 0, 0.0
    for token in tokens:
        total += float(logs[row, token])
        logs = step([row, row], [token, tokens[0]] if row else [tokens[0], token])
        row = 1 - row
    return total + float(logs[row, network.end])


def test_whisper_gives_the_probabilities_of_transformers(whisper):
    samples = np.resize(sentence()[1], 29 * 16000).astype(np.float32)
    folder = hub.fetch("openai/whisper-tiny")
    theirs = transformers.WhisperForConditionalGeneration.from_pretrained(folder, dtype=fastest_type()).float()
    processor = transformers.WhisperProcessor.from_pretrained(folder)
    tokens = processor.tokenizer.encode(" Bin blue, now.", add_special_tokens=False)
    prompt = processor.tokenizer.convert_tokens_to_ids(
        ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    )
    mel = processor.feature_extractor(samples, sampling_rate=16000, return_tensors="pt").input_features
    logits = theirs(mel, decoder_input_ids=torch.tensor([prompt + tokens])).logits[0, 3:].detach()
    wanted = torch.tensor([*tokens, whisper.end])
    memory = whisper.encode(samples, for_words=True)[1]
    expected = torch.nn.functional.cross_entropy(logits, wanted, reduction="sum")
    assert float(whisper.loss(memory, "Bin blue, now.")) == pytest.approx(float(expected), rel=1e-3)
    logits[:, [*theirs.generation_config.suppress_tokens, *range(whisper.end + 1, logits.shape[1])]] = -np.inf
    expected = torch.nn.functional.cross_entropy(logits, wanted, reduction="sum")
    assert stepped(whisper, memory, tokens) == pytest.approx(-float(expected), rel=1e-3)


def test_whisper_hears_a_real_sentence_with_and_without_its_padding(whisper, real):
    samples = read_sound(real / "talkers/fadg0/sx379.mp4", 16000)
    assert whisper.transcribe(samples) == "Pam gives driving lessons on Thursdays."
    assert whisper.transcribe(samples, quickly=True).startswith("Pam gives driving lessons on Thursdays")


def test_speeding_a_whisper_up_leaves_its_probabilities(whisper):
    fast, samples = copy.deepcopy(whisper), sentence()[1].astype(np.float32)
    fast.speed_up()
    scores = [stepped(each, each.encode(samples, for_words=True)[1], [5171, 3344]) for each in (whisper, fast)]
    assert scores[1] == pytest.approx(scores[0], rel=1e-3)


def test_bfloat16_attention_agrees_with_pytorchs_kernel():
    queries, keys, values = torch.randn(3, 1, 2, 500, 8)
    bias = torch.randn(1, 500)
    expected = torch.nn.functional.scaled_dot_product_attention(queries, keys, values, bias)
    assert torch.allclose(layers._attend(queries, keys, values, bias), expected, atol=1e-4)


def test_a_whisper_without_tokenizer_json_is_read_and_saved_as_transformers_reads_it(whisper, tmp_path):
    older = shutil.copytree(
        hub.fetch("openai/whisper-tiny"), tmp_path / "older", ignore=shutil.ignore_patterns("tokenizer.json")
    )
    hub.load_network(older).save(tmp_path / "saved")
    assert hub.load_network(tmp_path / "saved").spellings("nine") == whisper.spellings("nine")
    _, report = transformers.WhisperForConditionalGeneration.from_pretrained(
        tmp_path / "saved", output_loading_info=True
    )
    assert not any(report.values())


@pytest.mark.parametrize("text", ["", "A", "AA B", "ABBA"])
def test_ctc_prefix_probabilities_multiply_to_the_ctc_loss(ctc_folder, text):
    network = hub.load_network(ctc_folder)
    encoded, logs = network.encode(sentence()[1][:6400].astype(np.float32), for_words=True)
    assert encoded.shape == (20, 32)
    logs[:, 1] = -40  # no <unk>
    logs = logs.log_softmax(1)
    tokens = [{" ": 2, "A": 3, "B": 4}[letter] for letter in text]
    assert stepped(network, logs, tokens) == pytest.approx(-float(network.loss(logs, text.lower())), abs=1e-3)


CHAINS = {"a": [np.array([1, 2])], "b": [np.array([3]), np.array([3, 1])]}


def prefixes_of(likes):
    phones = [np.array([0]), np.array([1, 2]), np.array([3])]
    return Prefixes(likes, phones, np.array([0]), lambda word: CHAINS.get(word, [np.array([1, 2, 3] * len(word))]))


@pytest.mark.parametrize("seed", range(5))
def test_the_alignment_is_the_best_of_all_paths(seed):
    likes = np.random.default_rng(seed).normal(size=(7, 4)).astype(np.float32)
    allowed = {
        (*first, 1, 2, *middle, *b, *last)
        for first, middle, last in itertools.product([(), (0,)], repeat=3)
        for b in ((3,), (3, 1))
    }
    paths = [p for p in itertools.product(range(4), repeat=7) if tuple(s for s, _ in itertools.groupby(p)) in allowed]
    best = max(paths, key=lambda path: likes[range(7), path].sum())
    states, starts, places = prefixes_of(likes).alignment(("a", "b"))
    assert tuple(np.repeat(states, np.diff(starts, append=7))) == best
    assert list(places < 0) == list(states == 0)


def test_the_hmm_brings_a_sentence_into_a_beam_that_would_have_lost_it(ctc_folder):
    network = hub.load_network(ctc_folder)
    network.spells = False  # each letter is a word here
    frames = [[0, 0, 0, 0.7, 0.3], [0, 0, 1, 0, 0], [0, 0, 0, 1, 0]]  # "A A" or, less likely, "B A"
    logs = (torch.tensor(frames) + 1e-9).log()
    lips = 3 * np.eye(4, dtype=np.float32)[[3, 3, 3, 1, 2]]

    def best(likes):
        prefixes = prefixes_of(likes)
        found = search(network, logs, prefixes, spoken_words, beam=1, longest=6)
        return max(found, key=lambda each: each.score + prefixes.whole(each.words)).text

    assert (best(0 * lips), best(lips)) == ("A A", "B A")


def test_tuning_raises_the_weight_of_lips_that_know_and_drops_that_of_lips_that_mislead():
    def fitted(sign):
        terms = np.zeros((2, 6))
        terms[0, rescoring.MODEL], terms[1, rescoring.VIDEO] = 1, 2 * sign
        return rescoring.fit_weights([(terms, np.array([1, 0]))] * 50, rescoring.USUAL, rescoring.OF_VIDEO)

    assert fitted(-1)[rescoring.VIDEO] == 0 < rescoring.USUAL[rescoring.VIDEO] < fitted(1)[rescoring.VIDEO]
    assert fitted(1)[: rescoring.VIDEO] == rescoring.USUAL[: rescoring.VIDEO]


@pytest.mark.parametrize(
    ("guess", "said", "expected"),
    [
        ("Well, Sam ran 25 files.", "well sam ran twenty five miles", "Well, Sam ran 25 miles."),
        ("He ran 25 miles", "she ran twenty nine miles", "She ran twenty nine miles"),
        ("", "no guess", "no guess"),
    ],
)
def test_training_texts_keep_the_models_way_of_writing(guess, said, expected):
    assert in_style_of(guess, tuple(said.split()), spoken_words) == expected


def test_written_words_know_their_spoken_ones():
    assert written_words("- It's $25 ... well-spent!", spoken_words) == [
        ("- It's", range(1)),
        ("$25 ...", range(1, 4)),
        ("well-spent!", range(4, 6)),
    ]


def test_a_name_is_not_taken_for_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "exp").mkdir()
    names = ["openai/whisper-tiny.en", "exp/tri3", "./a/b", "../a", "/a/b", "a/b/c", "model"]
    assert [name for name in names if is_hub_name(name)] == names[:1]


def test_a_name_that_cannot_be_had_is_reported(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(AvfuseError, match="nobody/nothing is no file or folder here, and Hugging Face did not give it"):
        hub.fetch("nobody/nothing")


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "no model.safetensors"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"\1" * 99), "could not be loaded"),
        (lambda folder: (folder / "vocab.json").unlink(), "could not be loaded|tokenizer"),
        (lambda folder: edit_config(folder, model_type="bert", conv_stride=[]), "of the type bert"),
        (lambda folder: edit_config(folder, num_hidden_layers=3), "lacks the weights"),
    ],
)
def test_an_unusable_model_is_refused(ctc_folder, tmp_path, spoil, message):
    spoil(folder := shutil.copytree(ctc_folder, tmp_path / "model"))
    with pytest.raises(AvfuseError, match=message):
        hub.load_network(folder)


def test_code_that_comes_with_a_model_is_not_run(ctc_folder, tmp_path):
    folder = shutil.copytree(ctc_folder, tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_config(folder, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModelForCTC": "own.Model"})
    with pytest.raises(AvfuseError, match="could not be loaded"):
        hub.load_network(folder)
    assert not (tmp_path / "ran").exists()

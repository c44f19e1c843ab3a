"""Networks train and run in forked jobs, on a GPU where there is one, and agree with `transformers`."""

import json
import string
import subprocess
import sys
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from avfuse.jobs.runner import launcher, run_tasks

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from avfuse.devices import device  # noqa: E402
from avfuse.models.neural import training  # noqa: E402
from avfuse.models.neural.network import Network  # noqa: E402
from avfuse.pretrained import adaptation  # noqa: E402
from avfuse.pretrained.adaptation import Example, adapt  # noqa: E402
from avfuse.pretrained.hub import load_network  # noqa: E402
from avfuse.pretrained.listener import listener_in, load_for_jobs, save_listener  # noqa: E402

SECOND = np.arange(16000) / 16000
TONES = np.concatenate([0.07 * np.sin(2 * np.pi * hertz * SECOND) for hertz in (300, 2000)]).astype(np.float32)
STATES = np.repeat([0, 1], 100)


def make_whisper(folder):
    from tokenizers import Tokenizer, models

    tokens = [*string.ascii_lowercase, " ", "<|endoftext|>", "<|startoftranscript|>", "<|notimestamps|>"]
    sizes = {"d_model": 64, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64, "encoder_layers": 2, "decoder_layers": 2}
    marks = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 27)
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    config = transformers.WhisperConfig(vocab_size=len(tokens), begin_suppress_tokens=[], **sizes, **heads, **marks)
    model = transformers.WhisperForConditionalGeneration(config).eval()
    model.save_pretrained(folder)
    Tokenizer(models.BPE({token: n for n, token in enumerate(tokens)}, [])).save(str(folder / "tokenizer.json"))
    mel = transformers.WhisperFeatureExtractor()(np.tile(TONES, 15), sampling_rate=16000, return_tensors="pt")
    return model.model.encoder(mel.input_features).last_hidden_state[0]


def make_ctc(folder):
    (folder / "vocab.json").write_text(json.dumps({"<pad>": 0, "<unk>": 1, "|": 2, "A": 3, "B": 4}))
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(vocab_size=5, conv_dim=(32,) * 7, **sizes)).eval()
    extractor = transformers.Wav2Vec2FeatureExtractor()
    for part in (model, extractor, transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json"))):
        part.save_pretrained(folder)
    values = extractor(np.pad(np.tile(TONES, 15), 40), sampling_rate=16000, return_tensors="pt").input_values
    return model(values).logits[0].log_softmax(1)


def train(make, folder):
    torch.manual_seed(0)
    expected, network = make(folder).detach(), load_network(folder)
    memory = network.encode(np.tile(TONES, 15), for_words=True)[1]
    assert memory.device.type == device().type
    assert (memory.float().cpu() - expected).abs().mean() < 0.02
    head, classifier = adapt(network, cycle([Example(TONES, STATES, "ab")]), 60, 2, np.random.default_rng(0))
    save_listener(folder / "adapted", network, head, True)
    classifier.as_perceptron()
    return classifier.cpu()


def hear(folder, classifier):
    listener = listener_in(folder)
    _, (features, memory) = listener.hear([(TONES[:9600], 60), (TONES, len(STATES))])
    with torch.inference_mode():
        assert listener.network.stepper(torch.from_numpy(memory))([0], []).exp().sum() == pytest.approx(1, abs=1e-3)
        assert isinstance(listener.network.transcribe(TONES), str)
        return classifier(torch.from_numpy(features)).argmax(-1).numpy()


def adapt_and_hear(folder, make):
    (classifier,) = run_tasks(folder, "train", [partial(train, globals()[make], folder)])
    load_for_jobs(folder / "adapted")
    for heard in run_tasks(folder, "hear", [partial(hear, folder / "adapted", classifier)] * 2):
        assert np.mean(heard == STATES) > 0.95


def fit():
    torch.manual_seed(0)
    rows, times, network = np.eye(2, dtype=np.float32)[STATES], np.arange(len(STATES)) / 100, Network(8, 2, 4, 16)
    examples = [training.Example(rows, times, times, STATES, (0, len(STATES)))] * 40
    excerpts = training.Excerpts("audio", 24, mirrored=False)
    training.fit(network, lambda _: iter([examples]), 10, len(examples), excerpts, np.random.default_rng(0))
    assert network.output.weight.device.type == device().type
    return network.cpu().eval()(torch.from_numpy(rows).reshape(1, -1, 8))[0].argmax(-1).numpy()


def fit_side_by_side(folder):
    for heard in run_tasks(folder, "fit", [fit, fit]):
        assert np.mean(heard == STATES) > 0.95


def in_a_new_process(*words):
    """As in a step. Jobs cannot use a GPU once their parent has, and pytest may have."""
    result = subprocess.run([sys.executable, __file__, *words], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("make", ["make_whisper", "make_ctc"])
def test_an_encoder_is_adapted_in_one_job_and_heard_in_others(make, tmp_path):
    in_a_new_process("adapt_and_hear", tmp_path, make)


def encode_in_a_batch(folder):
    make_whisper(folder)
    network, clips = load_network(folder), [(TONES, True), (TONES[:6400], False), (np.tile(TONES, 15), True)]
    for clip, together in zip(clips, network.encode_together(clips), strict=True):
        for ours, alone in zip(together, network.encode(*clip), strict=True):
            assert ours.shape == alone.shape
            assert (ours - alone).abs().max() < (1e-4 if ours.dtype == torch.float32 else 0.1)


def test_a_batch_is_encoded_as_its_clips_are_alone(tmp_path):
    in_a_new_process("encode_in_a_batch", tmp_path)


def adapt_in_batches(folder):
    make_whisper(folder)
    examples, heads = [Example(TONES, STATES, "ab"), Example(TONES[:16000], STATES[:100], "a")], []
    for count in (1, 32):
        adaptation.clips_at_once = partial(int, count)
        torch.manual_seed(0)
        network = load_network(folder)
        head = adapt(network, cycle(examples), 12, 2, np.random.default_rng(0))[0]
        heads.append(head(network.encode(TONES, True)[0].float()[None]).flatten())
    assert torch.cosine_similarity(*heads, dim=0) > 0.98


def test_adaptation_in_batches_learns_the_same(tmp_path):
    in_a_new_process("adapt_in_batches", tmp_path)


def adapt_with_any_threads(folder, make):
    globals()[make](folder)
    examples, heads = [Example(TONES, STATES, "ab"), Example(TONES[:16000], STATES[:100], "a")], []
    for launcher.nj in (1, 3):
        torch.manual_seed(0)
        heads.append(adapt(load_network(folder), cycle(examples), 12, 2, np.random.default_rng(0))[0].entry.weight)
    assert torch.equal(*heads)


@pytest.mark.parametrize("make", ["make_whisper", "make_ctc"])
def test_adaptation_does_not_depend_on_the_number_of_threads(make, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    in_a_new_process("adapt_with_any_threads", tmp_path, make)


def test_networks_train_side_by_side(tmp_path):
    in_a_new_process("fit_side_by_side", tmp_path)


if __name__ == "__main__":
    launcher.nj = 2
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])

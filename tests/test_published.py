"""Chain models as Kaldi's and Vosk's releases hold them. One is trained here, and Kaldi's programs are the oracle."""

import shutil
import struct
import subprocess
from itertools import product

import numpy as np
import pytest
from avfuse import AvfuseError
from avfuse.arrays import generator
from avfuse.audio.frontend import analyse, normalised
from avfuse.corpora import demo
from avfuse.decoding.align import force_align, training_graphs
from avfuse.io.media import wav_bytes
from avfuse.io.tables import read_ark, write_matrices
from avfuse.lang.grammar import Grammar, grammar_fst
from avfuse.lang.graph import make_graph
from avfuse.lang.lang import POSITIONS, Lang, PhoneSet, bare
from avfuse.lang.lexicon import fit_to_phones, look_up, phones_in, read_lexicon
from avfuse.lang.model_lexicon import fit_to_model
from avfuse.lang.prepare import make_lang
from avfuse.models.importers import phones_of
from avfuse.models.mdl import read_topology, read_transitions
from avfuse.models.scorers import load_stream
from avfuse.models.streams import copy_stream, front_end_of
from avfuse.models.views import Observation
from conftest import ROOT, kaldi, once
from test_corpora import make_files
from test_importers import imported

LEXICON = {word: [tuple(phones.split())] for slot in demo.WORDS for word, phones in slot.items()}
SENTENCES = list(product(*demo.WORDS))
HELD_OUT = SENTENCES[::21]
NET, EXTRACTOR = "exp/chain/tdnn", "exp/nnet3/extractor"
IVECTORS = "ivector-extract-online2 --config=ivector.conf {} ark:spk2utt ark:feats ark:ivectors; "
ONLINE = "--online-ivectors=ark:ivectors --online-ivector-period=10"
ONLINE_CMVN = f"apply-cmvn-online {EXTRACTOR}/global_cmvn.stats ark:feats ark:-"


def shell(folder, script):
    result = subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert not result.returncode, result.stderr[-2000:]
    return result.stdout


def speak(words, talker):
    """The demo's voice, and each phone's length in frames of 30 ms."""
    random = generator("chain", talker, *words)
    phones = ["", *(phone for word in words for phone in LEXICON[word][0]), ""]
    lengths = [int(random.integers(3, 6) if phone else random.integers(8, 15)) for phone in phones]
    track = np.repeat([demo._PHONES[phone] for phone in phones], 3 * np.array(lengths), axis=0)
    samples = demo._voice(np.vstack([track, track[-1:]]), talker, random)
    return samples * np.float32(1500 / 32768 / samples.std()), lengths


def train(folder):
    quiet = [name + mark for name in ("sil", "spn") for mark in ("", *POSITIONS)]
    speech = [name + mark for name in sorted(phones_in(LEXICON)) for mark in POSITIONS]
    phones = PhoneSet({name: number for number, name in enumerate(quiet + speech, 1)}, {"sil": 0.5}, "spn")
    lang = folder / "data/lang_chain"
    state = "<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5 </State>"
    entry = f"<ForPhones> {' '.join(map(str, phones.ids.values()))} </ForPhones> {state} <State> 1 </State>"
    make_lang(lang, LEXICON, phones, f"<Topology> <TopologyEntry> {entry} </TopologyEntry> </Topology>\n")
    names, sounds, alignments = {number: name for name, number in phones.ids.items()}, "", ""
    for number, words in enumerate(words for words in SENTENCES if words not in HELD_OUT):
        samples, lengths = speak(words, number % 4)
        (folder / f"{number}.wav").write_bytes(wav_bytes(samples, 16000))
        spoken = ["sil", *(names[n] for word in words for n in phones.spell(LEXICON[word][0])), "sil"]
        sounds += f"{number:02} {number}.wav\n"
        alignments += f"{number:02} {' '.join(map('{} {}'.format, spoken, lengths, strict=True))}\n"
    make_files(folder, {"wav.scp": sounds, "phones": alignments})
    make_files(folder / "conf", {"mfcc_hires.conf": "--use-energy=false\n", "mfcc.conf": "--num-ceps=12\n"})
    shell(folder, str(ROOT / "tests/train_chain.sh"))
    loop = [f"0 0 {number} {number} 2.5" for word, number in Lang(lang).words.items() if word in LEXICON]
    make_graph(folder / "graph", folder / NET, lang, kaldi("fstcompile", data="\n".join([*loop, "0\n"]).encode()), 1.0)


@pytest.fixture
def release(tmp_path_factory, tmp_path):
    """A copy to change. The word-loop graph is in `graph/`."""
    trained = once(tmp_path_factory, "chain", train)
    return shutil.copytree(trained, tmp_path / "release", ignore=shutil.ignore_patterns("*.wav", "egs"))


@pytest.fixture
def vosk(release, tmp_path):
    """With no tree and no phones.txt."""
    folder = tmp_path / "vosk-model"
    make_files(folder / "conf", {"mfcc.conf": "--use-energy=false\n", "model.conf": "--frame-subsampling-factor=3\n"})
    shell(
        release,
        f"mkdir -p {folder}/am {folder}/graph/phones; cp {NET}/final.mdl {folder}/am; "
        f"cp -r {EXTRACTOR} {folder}/ivector; rm {folder}/ivector/splice_opts; cp splice.conf {folder}/ivector; "
        f"cp graph/HCLG.fst graph/words.txt {folder}/graph; cp graph/phones/word_boundary.int {folder}/graph/phones",
    )
    return folder


def scores(model, release):
    """Our log-likelihoods of the held-out sentences. Their features go to `feats`."""
    front, recordings = front_end_of(model), [speak(words, 1)[0] for words in HELD_OUT]
    sounds = [normalised(front, sound) for sound in analyse(front, recordings)]
    write_matrices(f"ark:{release}/feats", ((f"u{n}", sound.features) for n, sound in enumerate(sounds)))
    (release / "spk2utt").write_text("".join(f"u{n} u{n}\n" for n in range(len(sounds))))
    score = load_stream(model, np.arange(read_transitions(model / "final.mdl").pdfs))
    observations = [Observation(f"u{n}", front.times(len(sound.features)), sound) for n, sound in enumerate(sounds)]
    return {each.key: likes for each, likes in zip(observations, score(observations), strict=True)}


def assert_scores_as_kaldi(model, release, before, options=ONLINE, feats="cat feats"):
    """Along the best paths of `nnet3-latgen-faster`, our scores add up to its acoustic costs."""
    ours = scores(model, release)
    shell(
        release,
        f"{before} {feats} | nnet3-latgen-faster {options} --frame-subsampling-factor=3 --acoustic-scale=1 "
        f"{NET}/final.mdl graph/HCLG.fst ark:- ark:- | lattice-1best ark:- ark:- | "
        "nbest-to-linear ark:- ark:ali ark:words ark:/dev/null ark,t:costs",
    )
    pdfs = read_transitions(release / NET / "final.mdl").pdf
    costs = dict(map(str.split, (release / "costs").read_text().splitlines()))
    assert costs.keys() == ours.keys()
    for key, alignment in read_ark(release / "ali"):
        total = ours[key][np.arange(len(alignment)), pdfs[alignment]].sum() / 10
        assert total == pytest.approx(-float(costs[key]), abs=1e-4 * len(alignment))


def test_a_release_is_found_and_its_copy_scores_as_kaldi_decodes(release, tmp_path):
    copy_stream(tmp_path / "copy", imported(release, tmp_path))
    shutil.rmtree(tmp_path / "out")
    assert_scores_as_kaldi(tmp_path / "copy", release, IVECTORS.format(""))
    names = Lang(release / "graph").word_names
    found = {tuple(names[n] for n in words) for _, words in read_ark(release / "words")}
    assert len(found.intersection(HELD_OUT)) >= 3


def test_online_cmvn_comes_after_the_extractor(release, tmp_path):
    make_files(release / NET, {"online_cmvn": "", "cmvn_opts": ""})
    make_files(release / "exp/nnet3", {"ivectors_dev/conf/ivector_extractor.conf": "--posterior-scale=0.3\n"})
    (release / EXTRACTOR / "online_cmvn_iextractor").touch()
    shutil.copy(release / EXTRACTOR / "global_cmvn.stats", release / NET)
    before = IVECTORS.format("--online-cmvn-iextractor=true --posterior-scale=0.3")
    assert_scores_as_kaldi(imported(release, tmp_path), release, before, feats=ONLINE_CMVN)


def test_a_folder_for_online_decoding_needs_nothing_else(release, tmp_path):
    online = shutil.copytree(release / NET, tmp_path / "online", ignore=shutil.ignore_patterns("cmvn_opts"))
    shutil.copytree(release / EXTRACTOR, online / "ivector_extractor")
    for path in (release / EXTRACTOR / "global_cmvn.stats", release / "graph/phones.txt"):
        shutil.copy(path, online)
    confs = {
        "online.conf": "--cmvn-config=/gone/online_cmvn.conf\n--global-cmvn-stats=/gone/global_cmvn.stats\n",
        "ivector_extractor.conf": "--lda-matrix=/gone/final.mat\n--max-count=5\n",
        "online_cmvn.conf": "--global-frames=20\n",
        "mfcc.conf": "--use-energy=false\n",
    }
    make_files(online / "conf", confs)
    feats = ONLINE_CMVN.replace(" ", " --global-frames=20 ", 1)
    assert_scores_as_kaldi(imported(online, tmp_path), release, IVECTORS.format("--max-count=5"), feats=feats)


def test_a_recording_is_its_own_speaker(release, tmp_path):
    make_files(release / "exp/nnet3", {"ivectors_dev/ivectors_spk.1.ark": ""})
    project = f"splice-feats --config=splice.conf ark:- ark:- | transform-feats {EXTRACTOR}/final.mat ark:- ark:-"
    before = (
        f"apply-cmvn-online --global-frames=100 {EXTRACTOR}/global_cmvn.stats ark:feats ark:- | {project} | "
        f"gmm-global-get-post --n=5 --min-post=0.025 {EXTRACTOR}/final.dubm ark:- ark:post; "
        f"cat feats | {project} | ivector-extract --acoustic-weight=0.1 --max-count=100 "
        f"{EXTRACTOR}/final.ie ark:- ark:post ark:ivectors; "
    )
    assert_scores_as_kaldi(imported(release, tmp_path), release, before, "--ivectors=ark:ivectors")


@pytest.mark.parametrize("logged", ["", "--frames-per-chunk=21 --extra-left-context=6"])
def test_a_recurrent_network_gets_its_context(release, tmp_path, logged):
    (release / "loop").write_text(
        "component name=memory type=NoOpComponent dim=64\n"
        "component-node name=memory component=memory input=Sum(relu, IfDefined(Offset(Scale(0.9, memory), -3)))\n"
        "component-node name=last component=last input=memory\n"
    )
    shell(release, f"nnet3-am-copy --nnet-config=loop {NET}/final.mdl {NET}/final.mdl")
    options = "--frames-per-chunk=140 --extra-left-context=50 --extra-left-context-initial=0"
    if logged:
        options = f"{logged} --extra-left-context-initial=-1"
        make_files(release / NET, {"decode_dev/log/decode.1.log": f"# nnet3-latgen-faster {options} --beam=15 a b\n"})
    assert_scores_as_kaldi(imported(release, tmp_path), release, IVECTORS.format(""), f"{ONLINE} {options}")


def test_between_extractors_or_networks_nothing_is_guessed(release, tmp_path):
    other = shutil.copytree(release / EXTRACTOR, release / "exp/nnet3_a/extractor")
    shutil.copy(release / "0.ie", other / "final.ie")
    with pytest.raises(AvfuseError, match="several i-vector extractors"):
        imported(release, tmp_path)
    make_files(release, {f"{NET}/final.ie.id": "abc\n", f"{EXTRACTOR}/final.ie.id": "abc\n"})
    assert (imported(release, tmp_path) / "ivector.ie").read_bytes() == (release / EXTRACTOR / "final.ie").read_bytes()
    shutil.rmtree(release / "exp/nnet3")
    shutil.rmtree(other)
    with pytest.raises(AvfuseError, match=r"extractor \(final.ie\) is missing"):
        imported(release, tmp_path)
    shell(release, f"nnet3-am-init {NET}/final.mdl 0.raw exp/chain/tree/final.mdl")
    with pytest.raises(AvfuseError, match="several models; name one"):
        imported(release, tmp_path)


def as_lookahead(release, graph):
    """HCLr.fst as OpenFst wraps it, and a Gr.fst that holds the words and gives back their own numbers."""
    numbers = [number for word, number in Lang(release / "graph").words.items() if word in LEXICON]
    make_files(release, {"pairs": "".join(f"{n} {50 - n}\n" for n in numbers)})
    make_files(release, {"G.txt": "".join(f"0 0 {50 - n} {n}\n" for n in numbers) + "0\n"})
    shell(release, f"fstcompile G.txt | fstsymbols --osymbols=graph/words.txt - {graph}/Gr.fst")
    shell(release, "fstrelabel --relabel_opairs=pairs graph/HCLG.fst | fstconvert --fst_type=const - inner")
    header = struct.pack("<ii16si8siiQqqqi", 2125659606, 16, b"olabel_lookahead", 8, b"standard", 1, 0, 0, -1, 0, 0, 0)
    (graph / "HCLr.fst").write_bytes(header + (release / "inner").read_bytes())
    (graph / "HCLG.fst").unlink()
    (graph / "words.txt").unlink()


@pytest.mark.parametrize("lookahead", [False, True])
def test_vosks_tree_phones_and_words_are_read_from_its_graph(release, vosk, tmp_path, lookahead):
    if lookahead:
        as_lookahead(release, vosk / "graph")
        (vosk / "graph/phones.txt").write_text("<eps> 0\nanother 1\nmodel 2\n")
    shutil.make_archive(tmp_path / "vosk", "zip", tmp_path, vosk.name)
    model = imported(tmp_path / "vosk.zip", tmp_path)
    assert read_lexicon(model / "lexicon.txt") == LEXICON
    assert phones_of(model).ids == Lang(release / "data/lang_chain").phones.ids
    make_lang(tmp_path / "lang", LEXICON, phones_of(model), read_topology(model / "final.mdl"))
    text = {f"u{n}": words for n, words in enumerate(product(LEXICON, repeat=2))}
    ours, theirs = (training_graphs(hmm, Lang(tmp_path / "lang"), text) for hmm in (model, release / NET))
    assert ours == theirs


def test_a_vosk_model_scores_as_kaldi_and_aligns_a_new_word(release, vosk, tmp_path):
    shutil.copy(vosk / "ivector/global_cmvn.stats", vosk / "am")
    before = IVECTORS.format("--max-count=100")
    assert_scores_as_kaldi(imported(vosk, tmp_path), release, before, feats=ONLINE_CMVN)
    (vosk / "am/global_cmvn.stats").unlink()
    model = imported(vosk, tmp_path)
    phones, said = phones_of(model), {"u0": ["moo", "of", "my", "maps"]}
    lexicon = fit_to_phones(look_up(["moo", "my", "maps"], {}), map(bare, phones.ids), {}) | {"of": [("V",)]}
    make_lang(tmp_path / "lang", lexicon, phones, read_topology(model / "final.mdl"))
    (tmp_path / "graphs").write_bytes(training_graphs(model, Lang(tmp_path / "lang"), said))
    (alignment,) = force_align(model, tmp_path / "graphs", [("u0", scores(model, release)["u0"])], 1.0).values()
    ends = [end for _, _, end in read_transitions(model / "final.mdl").phone_spans(alignment)]
    assert ends == pytest.approx(np.cumsum(speak(HELD_OUT[0], 1)[1]), abs=2)


def test_a_graph_of_triphones_needs_its_tree(release, vosk, tmp_path):
    context = "--context-width=3 --central-position=1"
    shell(
        release,
        f"acc-tree-stats {context} mono.mdl ark:slow ark:mono.ali acc; lang=data/lang_chain; "
        f"compile-questions {context} $lang/topo $lang/phones/sets.int questions; "
        f"build-tree {context} --thresh=5 --cluster-thresh=0 acc $lang/phones/roots.int questions $lang/topo tree; "
        "gmm-init-model tree acc $lang/topo final.mdl",
    )
    lang = release / "data/lang_chain"
    make_graph(vosk / "graph", release, lang, grammar_fst(Grammar(demo.WORDS), Lang(lang)), 1.0)
    shutil.copy(release / "final.mdl", vosk / "am")
    with pytest.raises(AvfuseError, match="Put the file `tree` beside"):
        imported(vosk, tmp_path)
    shutil.copy(release / "tree", vosk / "am")
    (vosk / "am/delta_opts").write_text("--delta-order=0\n")
    assert (imported(vosk, tmp_path) / "tree").read_bytes() == (release / "tree").read_bytes()


def test_a_models_dictionary_spells_words_in_its_own_phones(tmp_path):
    """Its phones are named as in X-SAMPA, where D and S are not CMUdict's D and S."""
    own = "these D i z\nshow S oU\ndeed d i d\nso s oU\nthe D i\nsee s i\na @\n"
    make_files(tmp_path, {"lexicon.txt": own})
    lexicon = look_up(["the", "she", "seeds"], {}) | {"a": [("OW1",)]}
    fitted = fit_to_model(lexicon, tmp_path, ["D", "S", "d", "s", "z", "i", "oU", "@"], {})
    assert fitted == {"the": [("D", "i")], "she": [("S", "i")], "seeds": [("s", "i", "d", "z")], "a": [("oU",)]}

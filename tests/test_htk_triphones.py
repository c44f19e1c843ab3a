"""HTK's tied-state triphones. Each state's mean is its number, so a Kaldi graph shows which states it was given."""

import numpy as np
import pytest
from avfuse import AvfuseError
from avfuse.audio.frontend import Sound
from avfuse.decoding.align import force_align, training_graphs
from avfuse.lang.lang import Lang
from avfuse.lang.prepare import make_lang
from avfuse.models.importers import phones_of
from avfuse.models.mdl import read_gmms, read_topology, read_transitions
from avfuse.models.streams import views_of
from avfuse.models.views import Observation, add_deltas
from test_corpora import make_files
from test_importers import imported

CONFIG = "TARGETRATE = 100000\nNUMCEPS = 1\n"
TREES = """QS 'L_sil' { "sil-*" }
QS 'R_b' { "*+b","*+z?" }

a[2]
{
   0                  'L_sil'      -1     "s7"
  -1                    'R_b'     "s8"    "s9"
}

a[3]
   "s10"

"""


def htk_folder(folder, hmms, files, kind="MFCC_0", size=2):
    text = f"~o <VECSIZE> {size} <{kind}>\n"
    for state in range(1, 20):
        text += f'~s "s{state}" <MEAN> {size} {f"{state} " * size} <VARIANCE> {size} {"1 " * size}\n'
    text += '~t "two" <TRANSP> 4 0 1 0 0  0 0.6 0.4 0  0 0 0.7 0.3  0 0 0 0\n'
    text += '~h "sp" <BEGINHMM> <NUMSTATES> 3 <STATE> 2 ~s "s19" <TRANSP> 3 0 0.5 0.5 0 0.5 0.5 0 0 0 <ENDHMM>\n'
    for name, (first, second) in (hmms | {"sil": (17, 18)}).items():
        states = f'<STATE> 2 ~s "s{first}" <STATE> 3 ~s "s{second}"'
        text += f'~h "{name}" <BEGINHMM> <NUMSTATES> 4 {states} ~t "two" <ENDHMM>\n'
    make_files(folder / "htk", {"hmmdefs": text, "config": CONFIG} | files)
    return folder / "htk"


def states_of(source, tmp_path, text):
    """The states through which Kaldi's graph leads for words spelled as they are written, without any pause."""
    model, words = imported(source, tmp_path), text.split()
    lexicon = {word: [tuple(word)] for word in words}
    make_lang(tmp_path / "lang", lexicon, phones_of(model), read_topology(model / "final.mdl"))
    (tmp_path / "graph").write_bytes(training_graphs(model, Lang(tmp_path / "lang"), {"u": words}))
    numbers = np.array([round(gmm.means_invvars[0, 0]) for gmm in read_gmms(model / "final.mdl")])
    likes = np.zeros((2 * len("".join(words)), len(numbers)), np.float32)
    alignment = force_align(model, tmp_path / "graph", [("u", likes)])["u"]
    return numbers[read_transitions(model / "final.mdl").pdf[alignment]].tolist()


def test_word_internal_contexts_end_with_the_word(tmp_path):
    hmms = {"a+b": (1, 2), "a-b+a": (3, 4), "b-a": (5, 2), "a": (6, 7), "b-a+b": (8, 9)}
    tied = "a+b\na-b+a\nb-a\na\nb-a+b\na-b a-b+a\nsil\nsp\n"
    source = htk_folder(tmp_path, hmms, {"tiedlist": tied, "dict": "AB a b\nA a\n"})
    assert states_of(source, tmp_path, "aba ab a") == [1, 2, 3, 4, 5, 2, 1, 2, 3, 4, 6, 7]


def test_cross_word_contexts_go_past_a_skipped_pause(tmp_path):
    hmms = {"sil-a+b": (1, 2), "a-b+a": (3, 4), "b-a+b": (5, 6), "a-b+sil": (3, 7), "b-a+sil": (8, 9)}
    source = htk_folder(tmp_path, hmms, {"models.list": "\r\n".join([*hmms, "sil-b+a a-b+a", ""])})
    assert states_of(source, tmp_path, "ab ab") == [1, 2, 3, 4, 5, 6, 3, 7]
    assert states_of(source, tmp_path, "b a") == [3, 4, 8, 9]


def test_trees_give_the_triphones_that_the_list_lacks(tmp_path):
    hmms = {"sil-a+b": (1, 2), "a-b+a": (3, 4), "b-a+sil": (5, 6)}
    script = "QS 'L_sil' { sil-* }\nTB 350.0 \"ST_a_2_\" {(a).state[2]}\n"
    source = htk_folder(tmp_path, hmms, {"trees": TREES, "tree.hed": script})
    assert states_of(source, tmp_path, "aa aba") == [7, 10, 8, 10, 9, 10, 3, 4, 5, 6]
    (source / "trees").write_text(TREES.replace("s9", "s99"))
    with pytest.raises(AvfuseError, match="trees names 's99'"):
        imported(source, tmp_path)


def test_the_list_must_be_that_of_the_models(tmp_path):
    with pytest.raises(AvfuseError, match="tiedlist lists b-a a-a, which"):
        imported(htk_folder(tmp_path, {"a+b": (1, 2)}, {"tiedlist": "a+b\nb-a a-a\n"}), tmp_path)


def test_absolute_energy_is_dropped_after_its_deltas_are_made(tmp_path):
    (view,) = views_of(imported(htk_folder(tmp_path, {"a": (1, 2)}, {}, "MFCC_E_N_D_A", 5), tmp_path))
    statics = np.random.default_rng(0).standard_normal((9, 2))
    ours = view(Observation("u", np.arange(9), Sound(statics, statics[:, 0])))
    np.testing.assert_allclose(ours, add_deltas(statics, 2, htk=True)[:, [0, 2, 3, 4, 5]], atol=1e-6)

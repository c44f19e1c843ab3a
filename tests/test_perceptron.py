"""The discriminative visual stream of the base install."""

import numpy as np
from avfuse.data.source import Source
from avfuse.models.hybrid import scaled_likelihoods, state_tables
from avfuse.models.mdl import state_classes
from avfuse.models.perceptron import averaged, fit_perceptron
from avfuse.models.scorers import load_stream
from conftest import alignments_in, step
from scipy.special import log_softmax


def test_it_learns_what_no_linear_classifier_can_and_members_average():
    random = np.random.default_rng(0)
    corners = random.integers(2, size=(2000, 2))
    rows, truth = (6 * corners + random.normal(size=corners.shape)).astype(np.float32), corners.sum(axis=1) % 2
    members = [fit_perceptron([(rows[:1000], truth[:1000])], 1, (rows.shape[1], 32, 2), random) for _ in range(2)]
    together = averaged(members)(rows[1000:])
    assert (together.argmax(axis=1) == truth[1000:]).mean() > 0.97
    np.testing.assert_allclose(together, log_softmax(sum(each(rows[1000:]) for each in members) / 2, axis=1), atol=1e-4)


def test_posteriors_are_divided_by_priors_and_an_unseen_pdf_is_neutral():
    tables = state_tables(np.array([30, 0, 10]), np.arange(3))
    likes = scaled_likelihoods(np.log([[0.75, 0.25], [0.5, 0.5]]), tables, np.array([2, 1, 0]))
    np.testing.assert_allclose(likes, 2.5 * np.log([[1, 1, 1], [2, 1, 2 / 3]]), atol=1e-6)


def test_the_recipes_perceptron_knows_the_aligned_states(demo_work, tmp_path):
    pdf_of, quiet = state_classes(demo_work / "exp/tri_audio", demo_work / "data/lang")
    observations = Source(demo_work, demo_work / "data/plp/tune/clean", demo_work / "data/video/tune").read(1)
    step("steps/align.sh", "data/plp/tune/clean", "data/lang", "exp/tri_audio", tmp_path, cwd=demo_work)
    aligned = np.concatenate([alignments_in(tmp_path)[each.key] for each in observations])
    likes = np.vstack(
        list(load_stream(demo_work / "exp/visual_fused/perceptron", np.arange(pdf_of.max() + 1))(observations))
    )
    ranks = (likes > likes[np.arange(len(aligned)), pdf_of[aligned]][:, None]).sum(axis=1)
    assert (ranks[~quiet[aligned]] < 10).mean() > 0.6

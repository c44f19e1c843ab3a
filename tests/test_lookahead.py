"""Scores that are pruned with hindsight give what Kaldi finds in the whole scores with no beam."""

import numpy as np
import pytest
from avfuse.decoding import lookahead
from avfuse.decoding.search import Search, best_paths, lattices
from avfuse.io.tables import ark_bytes
from avfuse.models.mdl import Transitions
from conftest import kaldi

PDFS, STATES, IDS = 12, 40, 30


@pytest.fixture(scope="module")
def routing():
    pdfs = np.r_[0, np.arange(IDS) % PDFS]
    return Transitions(pdfs, pdfs, pdfs, pdfs, pdfs).routing(np.arange(PDFS))


def compiled(path, lines):
    path.write_bytes(kaldi("fstcompile", "--keep_state_numbering", data="\n".join(lines).encode()))
    return path


def random_graph(path, random):
    """With cycles, shared pdfs, negative costs, and chains of epsilons that do not follow the states' numbers."""
    order, lines = random.permutation(STATES), []
    for place, state in enumerate(order):
        lines.append(f"{state} {state} {random.integers(1, IDS + 1)} 0 {random.random():.3f}")
        for target in (order[(place + 1) % STATES], random.integers(STATES)):
            lines.append(
                f"{state} {target} {random.integers(1, IDS + 1)} {random.integers(9)} {4 * random.random():.3f}"
            )
        if place + 2 < STATES and random.random() < 0.5:
            lines.append(f"{state} {order[place + 2]} 0 {random.integers(3)} {random.uniform(-0.1, 2):.3f}")
    return compiled(path, [*lines, f"{order[-1]} 1.5", f"{order[STATES // 2]}"])


def sentences(lattice, width):
    """Each sentence within `width` of the best, with its cost."""
    paths = kaldi("lattice-to-nbest", "--acoustic-scale=0.1", "--n=300", "ark:-", "ark:-", data=lattice)
    words, graph, sound = (
        kaldi("nbest-to-linear", "ark:-", *["ark:/dev/null"] * n, "ark,t:-", data=paths).decode().splitlines()
        for n in (1, 2, 3)
    )
    costs = [float(a.split()[1]) + 0.1 * float(b.split()[1]) for a, b in zip(graph, sound, strict=True)]
    pairs = zip(words, costs, strict=True)
    return {tuple(line.split()[1:]): cost for line, cost in pairs if cost < min(costs) + width}


@pytest.mark.parametrize(("seed", "held"), [(0, 10**6), (1, 10**6), (2, 7 * STATES), (3, STATES + 1)])
def test_lattices_and_paths_are_those_of_a_full_search(seed, held, routing, tmp_path, monkeypatch):
    monkeypatch.setattr(lookahead, "_MOST_HELD", held)
    random = np.random.default_rng(seed)
    search = Search(random_graph(tmp_path / "graph.fst", random), lattice_beam=2.0)
    likes = random.normal(-60, 40, (50, PDFS)).astype(np.float32)
    assert (search.lookahead.pruned(likes, routing.columns, 0.1, 2.0) == likes).mean() < 0.3
    (tmp_path / "mdl").write_bytes(routing.model)
    full = ["latgen-faster-mapped", "--beam=1000", "--lattice-beam=2", tmp_path / "mdl", search.fst, "ark:-", "ark:-"]
    theirs = sentences(kaldi(*full, data=b"".join(ark_bytes([("u", likes)]))), 1.99)
    assert len(theirs) > 2
    ours = sentences(b"u " + lattices(routing, search, lambda _: [("u", likes)])["u"], 1.99)
    assert ours == pytest.approx(theirs, abs=0.01)
    path = best_paths(routing, search, lambda _: [("u", likes)])["u"]
    assert tuple(map(str, path)) == min(theirs, key=theirs.get)


def test_a_path_that_starts_badly_is_found_unless_the_beam_is_narrowed(routing, tmp_path):
    """Word 1 falls 40 behind 300 rivals, and then wins."""
    lines = [
        f"0 {n} 1 {1 + (n > 1)} {40 if n == 1 else n / 100}\n{n} {n} 1 0\n{n} {50 * (n > 1)}" for n in range(1, 302)
    ]
    graph, likes = compiled(tmp_path / "graph.fst", lines), np.zeros((10, PDFS), np.float32)
    for search, word in ((Search(graph), 1), (Search(graph, beam=10), 2), (Search(graph, max_active=100), 2)):
        assert best_paths(routing, search, lambda _: [("u", likes)])["u"].tolist() == [word]


def test_an_utterance_that_is_too_short_keeps_its_partial_path(routing, tmp_path):
    graph = compiled(tmp_path / "graph.fst", ["0 1 1 1", "0 1 2 2", "1 2 1 3", "2 3 1 4", "3"])
    likes = np.tile(np.eye(PDFS, dtype=np.float32)[1], (2, 1))
    assert best_paths(routing, Search(graph), lambda _: [("u", likes)])["u"].tolist() == [2, 3]


def test_a_cycle_of_epsilons_is_left_to_kaldi(tmp_path):
    assert Search(compiled(tmp_path / "graph.fst", ["0 1 0 0 1", "1 0 0 0 1", "1 2 1 1", "2"])).lookahead is None

"""Scoring lattices at a system's tuned scales."""

from functools import partial
from pathlib import Path

from avfuse import inputs
from avfuse.data.conditions import condition_of
from avfuse.io.text import read_json, write_json
from avfuse.jobs.cache import reads
from avfuse.jobs.runner import run_tasks
from avfuse.jobs.staging import output
from avfuse.lang.lang import Lang
from avfuse.scoring.decoded import score_decode


def score(data_dir: Path, graph_dir: Path, decode_dir: Path, score_dir: Path, *, pronunciations: Path | None) -> None:
    """Score the lattices of the system in the parent of <decode-dir>: words and phones, best path and oracle.

    conditions.json lists each condition's folder, audio weight and streams, for the report.
    """
    out, tuned = output(score_dir), inputs.tuned(decode_dir.parent, inputs.graph(graph_dir))
    system, lang, lexicon = tuned.system, Lang(graph_dir), inputs.phone_lexicon(pronunciations, graph_dir)
    sources = inputs.sources(data_dir, system.hmm)
    reads(decode_dir / "weights.json")
    shares = read_json(decode_dir / "weights.json")
    decodes = inputs.decodes(decode_dir, data_dir, [source for source in sources if source.condition in shares])
    tasks = [
        partial(score_decode, inputs.home_of(out, data_dir, source), decoded, source, lang, lexicon, tuned.scales)
        for source, decoded in decodes
    ]
    run_tasks(out, "score", tasks, sum(source.size for source, _ in decodes))
    rows = []
    for source in sources:
        scored = sources[0].condition if system.is_visual else source.condition
        if scored in shares:
            weight = tuned.condition_weights.get(scored, shares[scored] if system.video else 1.0)
            noise, snr = condition_of(source.data).label
            rows.append(
                {
                    "noise": noise,
                    "snr": snr,
                    "name": source.condition,
                    "folder": scored,
                    "weight": 0.0 if system.is_visual else weight,
                }
            )
    write_json(out / "conditions.json", {"streams": system.description, "conditions": rows})

"""The report's plots, each as a data URI."""

import base64
import io
from collections import Counter
from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from avfuse.report.results import PHONE_BIGRAM, Result, SweepPoint
from avfuse.scoring.alignments import GAP

mpl.rcParams.update({
    "text.parse_math": False, "svg.hashsalt": "avfuse", "svg.fonttype": "none", "font.size": 9,
    "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False,
})  # fmt: skip
Table = Mapping[str, Mapping[str, Result]]


def _panels(titles: Sequence[str], width: float = 4.6, height: float = 3.4) -> tuple[Figure, list[Axes]]:
    columns = min(len(titles), 2)
    rows = -(-len(titles) // columns)
    figure = Figure((columns * width + 1.6, rows * height))
    axes = [figure.add_subplot(rows, columns, number, title=title) for number, title in enumerate(titles, 1)]
    return figure, axes


def _uri(figure: Figure, legend: Axes | None = None) -> str:
    if legend:
        figure.legend(*legend.get_legend_handles_labels(), loc="outside right upper")
    ConstrainedLayoutEngine().execute(figure)  # a figure that owns its layout engine is drawn twice
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def system_bars(table: Table) -> str:
    """Kalantari et al., Figure 1: each system's phone accuracy in clean speech, with its interval."""
    figure, (axes,) = _panels(["Clean speech"], 6, 3)
    clean = [own["clean"] for own in table.values() if "clean" in own]
    values = np.array([each.value("phone_acc") for each in clean], float)
    spans = np.abs(np.array([each.scores["phone_acc_interval"] or [np.nan, np.nan] for each in clean]).T - values)
    labels = [each.system.replace(PHONE_BIGRAM, "\n(phone bigram)") for each in clean]
    bars = axes.bar(labels, values, 0.6, yerr=spans, capsize=3, color=[f"C{n}" for n in range(len(clean))])
    axes.bar_label(bars, fmt="%.1f", label_type="center", color="white")
    axes.set_ylabel("phone accuracy (%)")
    return _uri(figure)


def against_snr(table: Table, boundary: bool) -> str | None:
    """Accuracy by SNR, in words where any system has them.

    Below the `boundary`, the better single stream, fusion is catastrophic.
    """
    of_words = {system: own for system, own in table.items() if all("wer" in each.scores for each in own.values())}
    table = of_words or table
    noises = list(dict.fromkeys(each.noise for own in table.values() for each in own.values() if each.noise != "clean"))
    if not noises:
        return None
    figure, panels = _panels(noises, 7 if len(noises) == 1 else 4.6, 4)
    for noise, axes in zip(noises, panels, strict=True):
        curves = {
            system: {
                each.snr.replace("inf", "clean"): 100 - each.scores["wer"]
                if of_words
                else each.scores["phones"]["accuracy"]
                for each in own.values()
                if each.noise in ("clean", noise)
            }
            for system, own in table.items()
        }
        for system, curve in curves.items():
            axes.plot(
                list(curve), list(curve.values()), marker="o", ms=3, lw=2.4 if "fused" in system else 1.2, label=system
            )
        if boundary:
            best = np.maximum(list(curves["audio"].values()), list(curves["video"].values()))
            axes.fill_between(list(curves["audio"]), 0, best, color="0.9", zorder=0, label="catastrophic fusion")
            axes.set_ylim(0, 100)
        axes.set(xlabel="SNR (dB)", ylabel="word accuracy (%)" if of_words else "phone accuracy (%)")
    return _uri(figure, panels[0])


def against_weight(points: Sequence[SweepPoint]) -> str:
    """Kalantari et al., Figure 3: phone accuracy by audio weight, one curve per SNR."""
    groups = list(dict.fromkeys((p.system, p.noise) for p in points if p.noise != "clean")) or list(
        dict.fromkeys((p.system, "clean") for p in points)
    )
    figure, panels = _panels([f"{system}, {noise}" for system, noise in groups])
    for (system, noise), axes in zip(groups, panels, strict=True):
        own = [p for p in points if p.system == system and p.noise in ("clean", noise)]
        for snr in dict.fromkeys(p.snr for p in own):
            curve = sorted((p.weight, p.phone_acc) for p in own if p.snr == snr)
            axes.plot(*zip(*curve, strict=True), marker="o", ms=3, label="clean" if snr == "inf" else f"{snr} dB")
        axes.set(xlabel="audio weight", ylabel="phone accuracy (%)")
    return _uri(figure, panels[0])


def confusions(table: Table, most: int = 45) -> str:
    """For each system, the share of each spoken unit (rows) that became each other (columns), over all conditions."""
    figure, panels = _panels(list(table), 4.8, 5.2)
    for own, axes in zip(table.values(), panels, strict=True):
        pairs: Counter[tuple[str, str]] = Counter()
        spoken: Counter[str] = Counter()
        for said, found, count in (row for each in own.values() for row in each.scores["confusions"]):
            pairs[said, found] += count
            spoken[said] += count
        units = sorted(unit for unit, _ in spoken.most_common(most) if unit != GAP)
        columns = [*units, GAP] if any(found == GAP for _, found in pairs) else units
        shares = np.array([[pairs[said, found] / spoken[said] for found in columns] for said in units]).reshape(
            len(units), -1
        )
        axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, interpolation="none")
        # Plain text is many times faster to draw than this many ticks.
        axes.set(
            xticks=[],
            yticks=[],
            xlim=(-3, len(columns)),
            ylim=(len(units) + 2, -1),
            xlabel="recognised",
            ylabel="spoken",
            frame_on=False,
        )
        for place, unit in enumerate(columns):
            axes.text(
                place,
                len(units) - 0.3,
                "deleted" if unit == GAP else unit,
                size=6.5,
                ha="center",
                va="top",
                rotation=90 * (len(unit) > 1),
                in_layout=False,
            )
        for place, unit in enumerate(units):
            axes.text(-0.8, place, unit, size=6.5, ha="right", va="center", in_layout=False)
    return _uri(figure)

"""Whose turn it is: the best path through the faces, by how well each one's lips go with the sound."""

from collections.abc import Mapping

import numpy as np

from avfuse.arrays import Array

NOBODY = 0
CHANCE, SURE = 0.45, 0.9  # of a speaker's usual score. Other lips reach 0.3 of it, at the lag that suits them best.
_IN_PAUSE, _IN_SPEECH = 4.0, 35.0  # what a change of speaker costs
_OFF_SCREEN = 3.0  # what it costs to begin with a voice that has no face


def _best_path(gains: Array, costs: Array) -> Array:
    """The column of (cells, columns) at each cell. To change it there has that cell's cost."""
    totals, leaders, changed = gains[0].copy(), np.zeros(len(gains), int), np.zeros(gains.shape, bool)
    for cell in range(1, len(gains)):
        leaders[cell] = totals.argmax()
        entering = totals[leaders[cell]] - costs[cell]
        changed[cell] = totals < entering
        totals = np.maximum(totals, entering) + gains[cell]
    path = np.full(len(gains), totals.argmax())
    for cell in range(len(gains) - 1, 0, -1):
        path[cell - 1] = leaders[cell] if changed[cell, path[cell]] else path[cell]
    return path


def _costs(speech: Array) -> Array:
    return np.asarray(np.interp(speech, np.quantile(speech, [0.15, 0.5]), [_IN_PAUSE, _IN_SPEECH]))


def likeliest(gains: Mapping[int, Array], speech: Array) -> Array:
    """The face at each cell, from how far each beats chance there, and from how much the sound is like speech."""
    return np.asarray(np.array(list(gains))[_best_path(np.column_stack(list(gains.values())), _costs(speech))])


def speakers(gains: Mapping[int, Array], speech: Array, wanted: int | None, margin: Array) -> Array:
    """As `likeliest`, or NOBODY. The `wanted` face may also speak at once with another, at the cost of `margin`."""
    nobody = np.zeros(len(speech))
    nobody[0] = -_OFF_SCREEN
    faces, columns = [*gains, NOBODY], [*gains.values(), nobody]
    for face, gain in gains.items():
        if wanted and wanted in gains and face != wanted:
            faces.append(wanted)
            columns.append(gains[wanted] + gain - margin)
    return np.asarray(np.array(faces)[_best_path(np.column_stack(columns), _costs(speech))])

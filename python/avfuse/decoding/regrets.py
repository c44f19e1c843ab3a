"""The inner loops of `Lookahead`, for `machine_code` to compile. Importing this takes seconds."""

from typing import Any

import numba
import numpy as np
from numba.np.numpy_support import carray


@numba.cfunc(f"void({'voidptr, ' * 7} i8, i8, i8, i8, f4)", error_model="numpy")
def mark_useful(
    arcs_at: Any,
    costs_at: Any,
    firsts_at: Any,
    scores_at: Any,
    ahead_at: Any,
    regrets_at: Any,
    useful_at: Any,
    count: int,
    states: int,
    frames: int,
    columns: int,
    width: float,
) -> None:
    """Mark each (frame, column) that a path uses whose regret, its cost above the best path's, is within `width`.

    An arc is a source, a target and a column. State n's emitting arcs start at `firsts[n]`. The epsilon arcs come last,
    each after those that leave its target. `ahead` gets each state's least cost to the end from each frame, and comes
    with its last row. `regrets[0]` holds the states' regrets before the first frame, and then after the last.
    """
    arcs, costs = carray(arcs_at, (count, 3), np.uint32), carray(costs_at, count, np.float32)
    firsts, ahead = carray(firsts_at, states + 1, np.uint32), carray(ahead_at, (frames + 1, states), np.float32)
    scores, useful = carray(scores_at, (frames, columns), np.float32), carray(useful_at, (frames, columns), np.bool_)
    regrets, emitting = carray(regrets_at, (2, states), np.float32), np.int64(firsts[states])
    for t in range(frames, -1, -1):
        row = ahead[t]
        if t < frames:
            later, own = ahead[t + 1], scores[t]
            row[:] = np.inf
            for arc in range(emitting):
                source, cost = arcs[arc, 0], costs[arc] - own[arcs[arc, 2]] + later[arcs[arc, 1]]
                row[source] = cost if cost < row[source] else row[source]
        for arc in range(emitting, count):
            source, cost = arcs[arc, 0], costs[arc] + row[arcs[arc, 1]]
            row[source] = cost if cost < row[source] else row[source]
    # The sums below repeat those above to the bit, so the best path's regret stays exactly 0.
    now, then = regrets[0], regrets[1]
    for t in range(frames):
        row, later = ahead[t], ahead[t + 1]
        for arc in range(count - 1, emitting - 1, -1):
            source, target = arcs[arc, 0], arcs[arc, 1]
            if now[source] <= width:
                now[target] = min(now[target], now[source] + (costs[arc] + row[target] - row[source]))
        then[:] = np.inf
        for state in range(states):
            if now[state] <= width:
                for arc in range(firsts[state], firsts[state + 1]):
                    target, column = arcs[arc, 1], arcs[arc, 2]
                    regret = now[state] + (costs[arc] - scores[t, column] + later[target] - row[state])
                    if regret <= width:
                        then[target], useful[t, column] = min(then[target], regret), True
        for state in range(states):
            now[state] = then[state]

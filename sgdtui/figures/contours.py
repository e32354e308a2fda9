"""Where a function on a grid is zero, by marching squares."""

from collections import defaultdict

import numpy as np

from sgdtui.arrays import Array

_Edge = tuple[int, int, int, int]  # the row and column of one node, and of its neighbour


def zero_lines(field: Array) -> Array:
    """Fractional (row, column) points along each line, with NaN between lines."""
    above, known = field > 0, np.isfinite(field)
    corners = [(0, 0), (0, 1), (1, 1), (1, 0)]
    rows, columns = field.shape[0] - 1, field.shape[1] - 1
    count = sum(above[i : i + rows, j : j + columns].astype(int) for i, j in corners)
    whole = np.all([known[i : i + rows, j : j + columns] for i, j in corners], axis=0)
    links: dict[_Edge, list[_Edge]] = defaultdict(list)
    for row, column in np.argwhere(whole & (count % 4 > 0)).tolist():
        nodes = [(row + i, column + j) for i, j in corners]
        sides = zip(nodes, nodes[1:] + nodes[:1], strict=True)
        crossed = [(*min(a, b), *max(a, b)) for a, b in sides if above[a] != above[b]]
        for one, other in zip(crossed[::2], crossed[1::2], strict=True):
            links[one].append(other)
            links[other].append(one)
    points = []
    for edge in sorted(links, key=lambda each: len(links[each])):  # open lines from an end
        if not links[edge]:
            continue
        points.append(_crossing(field, edge))
        while links[edge]:
            last, edge = edge, links[edge].pop()
            links[edge].remove(last)
            points.append(_crossing(field, edge))
        points.append((np.nan, np.nan))
    return np.array(points).reshape(-1, 2)


def _crossing(field: Array, edge: _Edge) -> tuple[float, float]:
    row, column, next_row, next_column = edge
    share = float(field[row, column] / (field[row, column] - field[next_row, next_column]))
    return row + share * (next_row - row), column + share * (next_column - column)

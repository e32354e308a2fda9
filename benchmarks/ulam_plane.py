"""Ulam's method on three least-squares losses in two weights, beside the best SciPy solver.

Both sides work out the exact overlaps of the same cells, and solve to the same accuracy. sgdtui's
time is that of `sgdtui.run`, with its theory, error estimate and checks.

    python benchmarks/ulam_plane.py [CELLS_EACH_WAY ...]
"""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse import linalg
from timing import print_table, race

import sgdtui
from sgdtui.pipeline import default_threads

FEATURES, TARGETS = np.array([[1.0, 2], [1, 0], [2, -3]]), np.array([1.0, 0, 1])
LOSSES = ["(1 - x - 2*y)^2", "x^2", "(1 - 2*x + 3*y)^2"]
WINDOWS = {0.01: [[0.3, 0.72], [-0.09, 0.28]], 0.05: [[0.0, 0.76], [-0.32, 0.5]]}
CELLS = (256, 512, 1024)
AGREEMENT = 1e-5  # in total mass


def area(xs, ys):
    """Of the part of each polygon that is below and left of the origin, by Green's theorem."""
    total = 0.0
    for x0, y0, x1, y1 in zip(xs, ys, np.roll(xs, -1, 0), np.roll(ys, -1, 0), strict=True):
        if y0[0] != y1[0]:
            low, high = np.minimum(y0, 0), np.minimum(y1, 0)
            slope = (x1[0] - x0[0]) / (y1[0] - y0[0])
            a, b = x0 + slope * (low - y0), x0 + slope * (high - y0)
            if abs(slope) < 1e-12:
                total = total + np.minimum(a, 0) * (high - low)
            else:
                total = total + (np.minimum(b, 0) ** 2 - np.minimum(a, 0) ** 2) / (2 * slope)
    return total


def transitions(linear, shift, cells, sources):
    """For one map, in units of cells: the targets, sources and shares of a run of cells."""
    shape = linear @ [[0, 1, 1, 0], [0, 0, 1, 1]]
    corner = linear @ np.divmod(sources, cells) + shift[:, None]
    first = np.floor(corner + shape.min(axis=1)[:, None])
    xs, ys = shape[:, :, None] + (corner - first)[:, None]
    spans = np.ceil(np.ptp(shape, axis=1)).astype(int) + 1
    below = np.zeros((*(spans + 1), len(sources)))
    for i, j in np.ndindex(*spans):
        below[i + 1, j + 1] = area(xs - (i + 1), ys - (j + 1)) / np.linalg.det(linear)
    shares = np.diff(np.diff(below, axis=0), axis=1)
    i, j, source = np.nonzero(shares > 1e-10)
    column, row = first[0, source] + i, first[1, source] + j
    inside = (np.minimum(column, row) >= 0) & (np.maximum(column, row) < cells)
    targets = (column * cells + row)[inside].astype(np.int32)
    return targets, sources[source[inside]], shares[i, j, source][inside] / len(TARGETS)


def assemble(eta, cells):
    low, width = np.array(WINDOWS[eta])[:, 0], np.diff(WINDOWS[eta])[:, 0] / cells
    jobs = []
    for features, target in zip(FEATURES, TARGETS, strict=True):
        linear = np.eye(2) - 2 * eta * np.outer(features, features)
        shift = (linear @ low + 2 * eta * target * features - low) / width
        runs = np.split(np.arange(cells**2, dtype=np.int32), cells**2 // 8192)
        jobs += [(linear * width / width[:, None], shift, cells, run) for run in runs]
    with ThreadPoolExecutor(default_threads()) as pool:
        parts = pool.map(lambda job: transitions(*job), jobs)
        targets, sources, shares = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_array((shares, (targets, sources)), (cells**2, cells**2))


def power(matrix, eta):
    law = np.full(matrix.shape[0], 1 / matrix.shape[0])
    while True:
        for _ in range(10):
            before, law = law, matrix @ law
        if np.abs(law / law.sum() - before / before.sum()).sum() < 1e-7 * eta:
            return law


def arpack(matrix, eta):
    return linalg.eigs(matrix, 1, v0=np.ones(matrix.shape[0]), tol=1e-7 * eta)[1][:, 0].real


def measure(eta, cells):
    """Sparse LU is left out: its factors fill in, and it is the slowest at every size."""
    session = sgdtui.load(
        {
            "problem": {"losses": LOSSES, "variables": ["x", "y"]},
            "parameters": {"eta": eta},
            "solvers": {"ulam": {"cells": cells, "domain": WINDOWS[eta]}},
        }
    )
    ours, built = race(partial(sgdtui.run, session), partial(assemble, eta, cells), repeats=2)
    answer, times = ours.result.solvers["ulam"].laws[0].planar.mass.ravel(), {}
    for solver in (power, arpack):
        began = time.perf_counter()
        law = solver(built.result, eta)
        times[solver.__name__] = built.seconds + time.perf_counter() - began
        assert np.abs(law / law.sum() - answer).sum() < AGREEMENT
    return min(times, key=times.get), min(times.values()), ours.seconds


def main():
    rows, ratios = [], []
    for cells in map(int, sys.argv[1:] or CELLS):
        for eta in WINDOWS:
            name, theirs, ours = measure(eta, cells)
            ratios.append(theirs / ours)
            times = f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}×"
            rows.append([f"{cells}²", f"{eta:g}", name, *times])
    print_table(["cells", "eta", "SciPy solver", "its s", "sgdtui s", "ratio"], rows)
    print(f"geometric mean {statistics.geometric_mean(ratios):.1f}×, least {min(ratios):.1f}×")


if __name__ == "__main__":
    main()

"""Ulam's method on an even grid, beside the best of three SciPy solvers that is right.

Both sides assemble the matrix on the same cells and solve it to the same accuracy. sgdtui's time
includes the coarser grids that give it a first guess. "whole run" is `sgdtui.run`, which adds the
theory, the choice of window, the error estimate, the expectations and the checks.

    python benchmarks/ulam.py [CELLS ...]
"""

import statistics
import subprocess
import sys
import time
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse import linalg
from threadpoolctl import threadpool_limits
from timing import print_table, race

import sgdtui
from sgdtui.pipeline import default_threads
from sgdtui.solvers.ulam.fixed import near
from sgdtui.solvers.ulam.grid import whole
from sgdtui.solvers.ulam.level import Region, solve_on
from sgdtui.solvers.ulam.work import finished
from sgdtui.theory.survey import survey

B = 0.3
ETAS = (0.001, 0.01, 0.1, 0.5, 1.0)
CELLS = (4096, 65536, 1048576)
AGREEMENT = 1e-7  # in total mass
PATIENCE = 15.0  # seconds, after which a SciPy solver has lost
PEAK = """
import sgdtui
for eta in {ETAS}:
    sgdtui.run(sgdtui.load("quadratic", eta=eta, b={B}, solvers={{"ulam": {{"cells": {cells}}}}}))
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


class TooSlow(Exception):
    pass


def assemble(eta, low, high, cells):
    """Each map contracts, so it takes a cell onto two cells at most."""
    width, sources = (high - low) / cells, np.arange(cells)
    targets, entries = np.empty((cells, 4), np.int32), np.empty((cells, 4))
    for k, (slope, shift) in enumerate([(1 - eta * (1 + B), -eta), (1 - eta * (1 - B), eta)]):
        start = slope * sources + ((slope * low + shift - low) / width + min(slope, 0))
        first = np.floor(start)
        entries[:, 2 * k] = np.minimum((first + 1 - start) / abs(slope), 1) / 2
        entries[:, 2 * k + 1] = 0.5 - entries[:, 2 * k]
        targets[:, 2 * k], targets[:, 2 * k + 1] = first, first + 1
    starts = np.arange(0, 4 * cells + 1, 4, dtype=np.int32)
    matrix = sparse.csc_array((entries.ravel(), targets.clip(0, cells - 1).ravel(), starts))
    matrix.resize((cells, cells))
    matrix.eliminate_zeros()
    return matrix.tocsr()


def power(matrix, eta, deadline):
    law = np.full(matrix.shape[0], 1 / matrix.shape[0])
    while time.perf_counter() < deadline:
        for _ in range(max(1, int(0.5 / eta))):
            before, law = law, matrix @ law
        if np.abs(law - before).sum() < 1e-9 * eta:
            return law
    raise TooSlow


def arpack(matrix, eta, deadline):
    def step(law):
        if time.perf_counter() > deadline:
            raise TooSlow
        return matrix @ law

    operator = linalg.LinearOperator(matrix.shape, step, dtype=float)
    start = np.ones(matrix.shape[0])
    return linalg.eigs(operator, 1, v0=start, tol=1e-9 * eta, maxiter=10**6)[1][:, 0].real


def lu(matrix, eta, deadline):
    cells = matrix.shape[0]
    band = np.abs(matrix.indices - np.repeat(np.arange(cells), np.diff(matrix.indptr))).max()
    if cells * float(band) ** 2 > 3e9:  # it cannot be interrupted, and would lose by far
        raise TooSlow
    pin = sparse.csc_array(([1.0], ([cells // 2], [cells // 2])), matrix.shape)
    system = (sparse.eye_array(cells) - matrix + pin).tocsc()
    return linalg.splu(system, permc_spec="NATURAL").solve(pin.diagonal())


def peer(solver, eta, window, cells, patience=PATIENCE):
    law = solver(assemble(eta, *window, cells), eta, time.perf_counter() + patience)
    return law / law.sum()


def best_peer(eta, window, cells, answer):
    """The quickest solver that agrees with `answer`, and its time."""
    best, seconds = None, PATIENCE
    for solver in (lu, power, arpack) if eta >= 0.1 else (lu, arpack, power):
        began = time.perf_counter()
        try:
            law = peer(solver, eta, window, cells, seconds)
        except TooSlow, RuntimeError:
            continue
        if np.abs(law - answer).sum() < AGREEMENT and time.perf_counter() - began < seconds:
            best, seconds = solver, time.perf_counter() - began
    return best, seconds


def ulam(region, window, cells):
    parent = None if cells <= 4096 else ulam(region, window, cells // 16)
    edges = np.linspace(*window, cells + 1)
    grid = near(parent, edges) if parent else whole(edges)
    return finished(solve_on(region, grid, parent, 1e-9))[0]


def measure(eta, cells):
    changes = {"solvers": {"ulam": {"cells": cells}}}
    session = sgdtui.load("quadratic", eta=eta, b=B, **changes)
    law = sgdtui.run(session).solvers["ulam"].laws[0].marginals[0]
    window, surveyed = (law.edges[0], law.edges[-1]), survey(session.problem)
    region = Region(surveyed, surveyed.traps[0], threads=default_threads())
    solver, seconds = best_peer(eta, window, cells, law.mass)
    runners = [partial(ulam, region, window, cells), partial(sgdtui.run, session)]
    if seconds < 2:
        runners.append(partial(peer, solver, eta, window, cells))
    ours, entire, *theirs = race(*runners, repeats=2 if cells > 10**5 else 7)
    assert np.abs(ours.result.marginal.mass - law.mass).sum() < AGREEMENT
    return solver, theirs[0].seconds if theirs else seconds, ours.seconds, entire.seconds


def peak_memory(cells):
    """In MB, of a process that runs every step size."""
    done = subprocess.run(
        [sys.executable, "-c", PEAK.format(**globals(), cells=cells)],
        check=True,
        capture_output=True,
    )
    return int(done.stdout) / 1e3


def main():
    rows, ratios = [], []
    for cells in map(int, sys.argv[1:] or CELLS):
        for eta in ETAS:
            solver, theirs, ours, entire = measure(eta, cells)
            ratios.append((theirs / ours, theirs / entire))
            over, name = ("", solver.__name__) if solver else ("> ", "none")
            times = f"{over}{1e3 * theirs:,.1f}", f"{1e3 * ours:,.1f}"
            ratio = f"{over}{theirs / ours:.1f}×"
            rows.append([f"{cells:,}", f"{eta:g}", name, *times, ratio, f"{1e3 * entire:,.1f}"])
    print_table(
        ["cells", "eta", "SciPy solver", "its ms", "sgdtui ms", "ratio", "whole run ms"], rows
    )
    for name, column in zip(("solve", "whole run"), zip(*ratios, strict=True), strict=True):
        mean = statistics.geometric_mean(column)
        print(f"{name}: geometric mean {mean:.1f}×, least {min(column):.1f}×")
    print(f"peak memory at {CELLS[-1]:,} cells: {peak_memory(CELLS[-1]):.0f} MB (at most 1,000)")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

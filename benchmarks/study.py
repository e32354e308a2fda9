"""A phase diagram of the quadratic family with `ulam`, beside a SciPy loop; and a study's memory.

Both sides solve the same points on the same cells and cores, start their own processes, and write
a table. The loop knows this family's traps and spread in closed form, and starts its iteration from
the normal law. It gives the mean, variance, support, gap, and an error from half the cells. sgdtui
also runs its checks, keeps the laws and writes a checkpoint. "law only" has no gap and no error.

    python benchmarks/study.py [SIDE]        a SIDE × SIDE diagram; 100 by default
    python benchmarks/study.py --memory      peak memory at 1,000 and at 100,000 points
"""

import csv
import itertools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse import linalg
from threadpoolctl import threadpool_limits
from timing import print_table

CELLS = 2048
ETAS, SPLITS = (0.01, 1.0), (0.0, 0.9)
SESSION = """
problem.losses = ["(1+b)/2*x^2 + x", "(1-b)/2*x^2 - x"]
solvers.{solver}
study.vary.eta = {{ from = {ETAS[0]}, to = {ETAS[1]}, count = {rows} }}
study.vary.b = {{ from = {SPLITS[0]}, to = {SPLITS[1]}, count = {columns} }}
"""
MEASURED = """
import resource, sys
from sgdtui.cli import main
status = main(sys.argv[1:])
for who in resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN:
    print(resource.getrusage(who).ru_maxrss)
sys.exit(status)
"""


def true_variance(eta, b):
    return eta / (2 - eta * (1 + b * b))


def chain(eta, b, cells):
    """The cells' centres, and the matrix that takes a law on them one step on."""
    slopes, shifts = 1 - eta * np.array([1 + b, 1 - b]), np.array([-eta, eta])
    reach = 12 * np.sqrt(true_variance(eta, b))
    low = max(-1 / (1 + b) if slopes[0] >= 0 else (1 - 2 * eta) / (1 - b), -reach)
    width = (min(1 / (1 - b), reach) - low) / cells
    offsets = (slopes * low + shifts - low) / width + np.minimum(slopes, 0)
    starts = np.outer(np.arange(cells), slopes) + offsets
    firsts = np.floor(starts)
    shares = np.minimum((firsts + 1 - starts) / np.maximum(np.abs(slopes), 1e-300), 1) / 2
    targets = np.hstack([firsts, firsts + 1]).clip(0, cells - 1).astype(np.int32)
    parts = np.hstack([shares, 0.5 - shares]).ravel(), targets.ravel(), 4 * np.arange(cells + 1)
    return low + width * (np.arange(cells) + 0.5), sparse.csc_array(parts, (cells, cells)).tocsr()


def iterated(matrix, eta, law):
    while True:
        for _ in range(max(2, int(1 / eta))):
            before, law = law, matrix @ law
        if np.abs(law - before).sum() < 1e-9 * eta:
            return law


def spectral_gap(matrix, x):
    """Left to run for longer, ARPACK takes more time and is right no more often."""
    options = {"v0": x + 0.1 * x**2, "tol": 1e-3, "maxiter": 30, "return_eigenvectors": False}
    try:
        return 1 - np.abs(linalg.eigs(matrix, 2, **options)).min()
    except linalg.ArpackError:
        return np.nan


def peer_point(eta, b, whole):
    x, matrix = chain(eta, b, CELLS)
    law = np.exp(-(x**2) / (2 * true_variance(eta, b)))
    law, gap, error = iterated(matrix, eta, law / law.sum()), np.nan, np.nan
    if whole:
        joined = law.reshape(-1, 2).sum(axis=1)
        coarse = iterated(chain(eta, b, CELLS // 2)[1], eta, joined)
        error = np.abs(np.cumsum(coarse - joined)).sum() * 2 * (x[1] - x[0])
        gap = spectral_gap(matrix, x)
    mean = law @ x
    return eta, b, mean, law @ (x - mean) ** 2, *x[np.flatnonzero(law)[[0, -1]]], error, gap


def peer(side, whole, file):
    points = itertools.product(np.linspace(*ETAS, side), np.linspace(*SPLITS, side), [whole])
    forking = multiprocessing.get_context("fork")  # the quickest start
    with forking.Pool(os.process_cpu_count(), threadpool_limits, (1,)) as pool:
        rows = pool.starmap(peer_point, points, chunksize=8)
    np.savetxt(
        file, rows, delimiter=",", comments="", header="eta,b,mean,variance,low,high,error,gap"
    )


def timed(*arguments):
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - began, done.stdout


def ours(folder, rows, columns, solver=f"ulam.cells = {CELLS}", options=()):
    """The seconds, and the peak memory in MB of the command and of its largest worker."""
    file = folder / "diagram.toml"
    file.write_text(SESSION.format(**globals(), solver=solver, rows=rows, columns=columns))
    seconds, text = timed(
        "-P", "-c", MEASURED, file, "--export", folder / "out", "--force", *options
    )
    return seconds, [int(word) / 1024 for word in text.split()[-2:]]


def accuracy(file):
    """The shares of points whose variance, and whose gap, is within 1% of its closed form."""
    with file.open(newline="") as stream:
        rows = list(csv.DictReader(stream))
    names = ("eta", "b", "variance", "gap")
    table = {name: np.array([float(row[name] or "nan") for row in rows]) for name in names}
    eta, b = table["eta"], table["b"]
    moments = [((1 - eta * (1 + b)) ** k + (1 - eta * (1 - b)) ** k) / 2 for k in (1, 2)]
    truth = {"variance": true_variance(eta, b), "gap": 1 - np.abs(moments).max(axis=0)}
    return [f"{np.mean(np.abs(table[name] / truth[name] - 1) < 0.01):.1%}" for name in truth]


def speed(folder, side):
    ours(folder, 3, 3)  # compiles the kernels, if need be
    seconds, _ = ours(folder, side, side)
    rows = [["sgdtui", f"{seconds:.1f}", "", *accuracy(folder / "out" / "study.csv")]]
    for name, mode in (("SciPy loop", "whole"), ("SciPy loop, law only", "law")):
        theirs, _ = timed(__file__, "--peer", str(side), mode, folder / "peer.csv")
        rows.append(
            [name, f"{theirs:.1f}", f"{seconds / theirs:.2f}", *accuracy(folder / "peer.csv")]
        )
    print_table([f"{side} × {side}", "seconds", "sgdtui ÷ it", "variance right", "gap right"], rows)
    assert rows[0][3:] == ["100.0%"] * 2
    one, _ = ours(folder, side, side, options=("--threads", "1"))
    print(f"\nOne thread takes {one / seconds:.2f} times as long.")
    dearer = folder, side // 2, side // 2, f"ulam.cells = {32 * CELLS}"
    two, one = (ours(*dearer, options=("--threads", n))[0] for n in "21")
    print(f"On a quarter of the points with 32 times the cells, {one / two:.2f} ({one:.0f} s).")


def memory(folder):
    rows = []
    for columns in (10, 1000):
        seconds, peaks = ours(folder, 100, columns, "gaussian.cells = 256")
        rows.append([f"{100 * columns:,}", f"{seconds:.0f}", *(f"{peak:.0f}" for peak in peaks)])
    print_table(["points", "seconds", "command, MB", "worker, MB"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        match sys.argv[1:]:
            case ["--peer", side, mode, file]:
                peer(int(side), mode == "whole", file)
            case ["--memory"]:
                memory(Path(scratch))
            case rest:
                speed(Path(scratch), int(rest[0]) if rest else 100)

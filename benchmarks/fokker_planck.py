"""The Fokker–Planck equation in time on 512 cells, beside SciPy.

The losses are F ± x, so the noise is constant. The peer is `expm_multiply` on the exponentially
fitted matrix, with a window chosen by hand. "stepper" is the same matrix under extrapolated
implicit steps in LAPACK, with the number of steps chosen by hand. sgdtui's time is that of
`sgdtui.run`, which finds its own window and steps, solves on two more grids for its error, and runs
the checks. Errors are in L¹, from the stepper on 32 times the cells with 16 times the steps.

    python benchmarks/fokker_planck.py
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.linalg import lapack
from scipy.sparse.linalg import expm_multiply
from threadpoolctl import threadpool_limits
from timing import print_table, race

import sgdtui
from sgdtui.law import Marginal

CELLS, STEPS = 512, 32
START = (0.25, 0.75)


class Case(NamedTuple):
    loss: str
    gradient: tuple[float, ...]  # its coefficients, highest power first
    eta: float
    time: float
    window: tuple[float, float]  # the start's ends fall on edges


CASES = [
    Case("x^2/2", (1, 0), 0.1, 1.0, (-1.25, 1.75 - 1 / 3)),
    Case("x^2/2", (1, 0), 0.1, 5.0, (-1.25, 1.75 - 1 / 3)),
    Case("x^4/4 - x^2/2", (1, 0, -1, 0), 0.2, 5.0, (-2.0, 2.0)),
]


def discretised(case, cells):
    """The edges, the start, and the generator's three diagonals."""
    edges, width = np.linspace(*case.window, cells + 1, retstep=True)
    climbs = 2 / case.eta * np.diff(np.polyval(np.polyint(case.gradient), edges[1:] - width / 2))
    right, left = (case.eta / 2 / width**2 / special.exprel(sign * climbs) for sign in (1, -1))
    start = np.diff(edges.clip(*START)) / np.ptp(START)
    return edges, start, (right, -np.append(right, 0) - np.append(0, left), left)


def exponential(case):
    edges, start, diagonals = discretised(case, CELLS)
    generator = sparse.diags_array(diagonals, offsets=(-1, 0, 1), format="csr")
    return Marginal(edges, expm_multiply(case.time * generator, start))


def stepper(case, cells=CELLS, steps=STEPS):
    edges, start, (below, middle, above) = discretised(case, cells)
    ends = []
    for count in (steps // 2, steps, 2 * steps):
        stride, mass = case.time / count, start
        *factors, _ = lapack.dgttrf(-stride * below, 1 - stride * middle, -stride * above)
        for _ in range(count):
            mass, _ = lapack.dgttrs(*factors, mass)
        ends.append(mass)
    return Marginal(edges, (ends[0] - 6 * ends[1] + 8 * ends[2]) / 3)


def measure(case):
    session = sgdtui.load(
        {
            "problem": {
                "losses": [f"{case.loss} + x", f"{case.loss} - x"],
                "start": {"uniform": START},
            },
            "parameters": {"eta": case.eta},
            "solvers": {"diffusion-model": {"cells": CELLS, "time": case.time}},
        }
    )
    ours, *theirs = race(*(partial(*each) for each in (
        (sgdtui.run, session), (exponential, case), (stepper, case)
    )))  # fmt: skip
    truth = stepper(case, 32 * CELLS, 16 * STEPS)
    law = ours.result.solvers["diffusion-model"].laws[0].marginals[0]
    laws = [law, *(each.result for each in theirs)]
    errors = [np.abs(each.mass - truth.mass_between(each.edges)).sum() for each in laws]
    assert errors[0] <= max(1e-4, errors[1]), errors
    return [
        f"F = {case.loss}, t = {case.time:g}",
        *(f"{1e3 * each.seconds:,.1f}" for each in (ours, *theirs)),
        *(f"{each.seconds / ours.seconds:.1f}×" for each in theirs),
        " / ".join(f"{error:.0e}" for error in errors),
    ]


if __name__ == "__main__":
    headings = ["", "sgdtui ms", "expm_multiply ms", "stepper ms", "ratio", "to the stepper"]
    with threadpool_limits(1):
        print_table([*headings, "their errors"], map(measure, CASES))

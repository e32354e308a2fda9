"""Laws of several variables that are given by equally likely points."""

import math

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Estimate, Law, Marginal, Planar, Statistic
from sgdtui.solvers.task import Task
from sgdtui.theory.space.survey import Space

SAMPLE = 8192  # the draws that a law carries
_PLANE_CELLS = 128


def sampled_expectations(
    task: Task[Space], x: Array, is_sample: bool, missed: float = 0.0
) -> dict[str | Statistic, Estimate]:
    """The points are draws from the law or else the whole of it, and may be off by `missed`."""
    found = {}
    for key, function in task.functions.items():
        with np.errstate(all="ignore"):
            values = function(x)
            error = 5 * is_sample * values.std() / math.sqrt(len(values))
            error += 8 * math.ulp(1.0) * np.abs(values).mean()
            for shift in missed * np.eye(len(x))[:, :, None] if missed else ():
                error += np.abs(function(x + shift) - function(x - shift)).mean()
            value = float(values.mean())
        found[key] = (
            Estimate(value, float(error)) if math.isfinite(value) else Estimate(*[math.nan] * 2)
        )
    return found


def points_law(task: Task[Space], x: Array, is_sample: bool, missed: float) -> Law:
    """Atoms at the columns of x. If they are a sample, the error bars allow for that."""
    d, count = x.shape
    mean = x.mean(axis=1)
    about = x - mean[:, None]
    covariance = about @ about.T / count
    variances = np.diag(covariance)
    fourth = np.maximum(about**2 @ about.T**2 / count - covariance**2, 0.0)
    noise = is_sample / math.sqrt(count)
    return Law(
        marginals=tuple(Marginal.of_atoms(row) for row in x),
        mean=mean,
        covariance=covariance,
        support=np.stack([x.min(axis=1), x.max(axis=1)], axis=1),
        error=missed + 5 * noise * math.sqrt(variances.max()),
        cdf_error=min(1.0, 3.2 * noise),  # the Dvoretzky–Kiefer–Wolfowitz bound, at 3e-9
        expectations=sampled_expectations(task, x, is_sample, missed),
        planar=_planar(x) if d == 2 else None,
        sample=x[:, :SAMPLE],
        mean_error=noise * np.sqrt(variances) if is_sample else None,
        covariance_error=noise * np.sqrt(fourth) if is_sample else None,
    )


def _planar(x: Array) -> Planar:
    """A variable with few values has a cell of no width for each."""
    edges, cells = [], []
    for row in x:
        values, which = np.unique(row, return_inverse=True)
        if len(values) <= _PLANE_CELLS // 2:
            edges.append(np.repeat(values, 2))
            cells.append(2 * which)
        else:
            edges.append(np.linspace(values[0], values[-1], _PLANE_CELLS + 1))
            cells.append(np.searchsorted(edges[-1][1:-1], row))
    mass = np.zeros([len(each) - 1 for each in edges])
    np.add.at(mass, (cells[0], cells[1]), 1 / x.shape[1])
    return Planar((edges[0], edges[1]), mass)

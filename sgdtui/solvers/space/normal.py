"""Normal laws of several variables, singular ones too."""

import math

import numpy as np
from scipy.special import ndtr

from sgdtui.arrays import Array
from sgdtui.law import Law, Marginal, Planar
from sgdtui.solvers.gaussian import standard_normal
from sgdtui.solvers.space.points import SAMPLE, sampled_expectations
from sgdtui.solvers.task import Task
from sgdtui.theory.space.survey import Space

_PLANE_CELLS = 256
_PLANE_SIGMAS = 6.0
_SLICES = 4  # in each column of cells, so that a thin ellipse stays in one piece


def normal_law(task: Task[Space], mean: Array, covariance: Array) -> Law:
    d, deviations = len(mean), np.sqrt(np.maximum(np.diag(covariance), 0.0))
    real = deviations > np.maximum(1e-15 * np.abs(mean), 1e-10 * deviations.max())
    spread = real & (deviations > 1e-12 * np.abs(mean))  # wide enough to be cut into cells
    exact, unshown = covariance * np.outer(real, real), float(deviations @ (real & ~spread))
    covariance, deviations = covariance * np.outer(spread, spread), deviations * spread
    cells = task.settings.cells_by_variable(d)
    marginals, error, cdf_error = [], 0.0, 0.0
    for place, (middle, deviation) in enumerate(zip(mean, deviations, strict=True)):
        unit, slack = standard_normal(cells[place] if cells else 2048 if d == 2 else 512)
        if deviation:
            marginals.append(Marginal(middle + deviation * unit.edges, unit.mass))
            error += deviation * float(slack @ unit.widths)
            cdf_error = max(cdf_error, float(slack.max()))
        else:
            marginals.append(Marginal.of_atoms(np.array([middle]), np.ones(1)))
    count = max(SAMPLE, min(1 << 18, (1 << 22) // d)) if task.functions else SAMPLE
    sample = _draws(mean, covariance, count) if spread.any() else mean[:, None]
    return Law(
        marginals=tuple(marginals),
        mean=mean,
        covariance=exact,
        support=np.where(real[:, None], [-math.inf, math.inf], mean[:, None]),
        error=error + unshown + 8 * math.ulp(float(np.abs(mean).max())),
        cdf_error=cdf_error,
        expectations=sampled_expectations(task, sample, is_sample=bool(spread.any())),
        planar=_planar(mean, covariance, cells or (_PLANE_CELLS,) * 2) if d == 2 else None,
        sample=sample[:, :SAMPLE].copy(),
    )


def _draws(mean: Array, covariance: Array, count: int) -> Array:
    """Seeded, and adjusted to have exactly this mean and covariance."""
    z = np.random.default_rng(0).normal(size=(len(mean), count))
    z -= z.mean(axis=1, keepdims=True)
    z = np.linalg.solve(np.linalg.cholesky(z @ z.T / count), z)
    deviations = np.sqrt(np.diag(covariance))
    scale = np.where(deviations > 0, deviations, 1.0)
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    factor = deviations[:, None] * vectors * np.sqrt(values * (values > 1e-14))
    return np.asarray(mean[:, None] + factor @ z)


def _planar(mean: Array, covariance: Array, cells: tuple[int, ...]) -> Planar:
    """Each thin slice in x has a normal law in y."""
    deviations = np.sqrt(np.diag(covariance))
    u, v = (
        np.linspace(-_PLANE_SIGMAS, _PLANE_SIGMAS, (count if deviation else 1) + 1)
        for count, deviation in zip(cells, deviations, strict=True)
    )
    slices = np.linspace(u[0], u[-1], _SLICES * (len(u) - 1) + 1)
    correlation = covariance[0, 1] / deviations.prod() if deviations.all() else 0.0
    across = math.sqrt(max(1 - correlation**2, 1e-30))
    middles = correlation * (slices[1:] + slices[:-1]) / 2
    mass = np.diff(ndtr(slices))[:, None] * np.diff(ndtr((v - middles[:, None]) / across))
    mass = mass.reshape(len(u) - 1, _SLICES, -1).sum(axis=1)
    return Planar((mean[0] + deviations[0] * u, mean[1] + deviations[1] * v), mass / mass.sum())

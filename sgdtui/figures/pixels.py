"""A law of any number of cells, reduced to what a screen can show. No mass is skipped."""

import math
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.figures.figure import Heat, Span
from sgdtui.law import Marginal

_QUIET_COUNT = 500  # draws in a typical bin, for a histogram that looks like its density
_FEWEST_BINS = 16
_FAINTEST = 2e-3  # of the peak, on a plain scale


def bin_edges(marginal: Marginal, span: Span, pixels: int, samples: float = math.inf) -> Array:
    """A bin for each pixel or, for a sample, bins wide enough to quieten its noise."""
    edges = np.linspace(*span, pixels + 1)
    if math.isinf(samples):
        return edges
    mass = np.diff(marginal.cdf(edges))
    typical = samples * float(mass @ mass) / max(float(mass.sum()), 1e-300)
    bins = pixels * min(1.0, typical / _QUIET_COUNT)
    return np.linspace(*span, max(round(bins), min(_FEWEST_BINS, pixels)) + 1)


def bin_density(marginal: Marginal, edges: Array, small: bool = False) -> Array:
    """The mean density in each bin. With `small`, right however tiny it is, which takes longer."""
    mass = marginal.mass_between(edges) if small else np.diff(marginal.cdf(edges))
    return np.asarray(np.maximum(mass, 0.0) * (len(mass) / (edges[-1] - edges[0])))


def rebinned(mass: Array, cells: tuple[Array, Array], bins: tuple[Array, Array]) -> Array:
    """Masses on a planar grid, moved to another. Both give their edges for each axis in turn."""
    for old, new in zip(cells[::-1], bins[::-1], strict=True):
        cell = (np.searchsorted(old, new, "right") - 1).clip(0, len(old) - 2)
        left, widths = old[cell + 1] - new, old[cell + 1] - old[cell]
        with np.errstate(over="ignore"):  # the share of each edge's cell that lies beyond it
            beyond = np.divide(left, widths, out=(left > 0) * 1.0, where=widths > 0).clip(0, 1)
        below = np.cumsum(mass, axis=1)[:, cell] - beyond * mass[:, cell]
        mass = np.maximum(np.diff(below), 0.0).T
    return mass


def coarsened(heat: Heat, x: Array, y: Array) -> Heat:
    """A heat map of masses on other even cells, blank where there is next to nothing."""
    mass = rebinned(heat.values, (heat.y, heat.x), (y, x))
    values = mass / max(mass.max(), 1e-300)
    faintest = heat.scale.low or _FAINTEST
    return replace(heat, x=x, y=y, values=np.where(values < faintest, np.nan, values))


def centres(edges: Array) -> Array:
    return np.asarray(edges[:-1] + np.diff(edges) / 2)


def stems(x: Array, mass: Array, span: Span, pixels: int) -> tuple[Array, Array]:
    """Point masses in the span. Those that share a pixel become one, at their centre of mass."""
    seen = (x >= span[0]) & (x <= span[1]) & (mass > 0)
    offsets, mass = x[seen] - span[0], mass[seen]
    pixel = (offsets / (span[1] - span[0]) * pixels).astype(np.intp)
    total, moment = np.bincount(pixel, mass), np.bincount(pixel, mass * offsets)
    return span[0] + moment[total > 0] / total[total > 0], total[total > 0].astype(float)

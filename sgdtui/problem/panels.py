"""A smooth but dear function on many points, from Chebyshev interpolants that match to rounding."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from sgdtui.arrays import Array, Curve

_ORDER = 20
_NODES = np.cos(np.pi * np.arange(_ORDER + 1) / _ORDER)
_RANGE = 1e-2  # a value this far below the panel's largest would lose digits, so it goes deeper
_ROUNDING = 1e-13  # of the last terms. What they leave out is smaller still


def by_panels(exact: Curve) -> Curve:
    """Panels are dyadic, so that later calls meet them again. Values never depend on that."""

    @lru_cache(maxsize=1 << 14)
    def fitted(low: float, width: float) -> tuple[Array, float] | None:
        values = exact(low + width * (_NODES + 1) / 2)
        if not np.isfinite(values).all():
            return None
        series, size = _to_series() @ values, float(np.abs(values).max())
        return (series, size) if np.abs(series[-3:]).max() <= _ROUNDING * size else None

    def function(x: Array) -> Array:
        values = _interpolated(fitted, x)
        rest = np.isnan(values)
        values[rest] = exact(x[rest])
        return values

    return function


@lru_cache(maxsize=1)
def _to_series() -> Array:
    return np.asarray(np.linalg.inv(chebyshev.chebvander(_NODES, _ORDER)), float)


def _interpolated(fitted: Callable[[float, float], tuple[Array, float] | None], x: Array) -> Array:
    """NaN at the points that are too few, or too bunched, to be worth a panel."""
    values = np.full(len(x), np.nan)
    usable = np.flatnonzero(np.abs(x) < 1e300)
    waiting = [(usable[x[usable] < 0], math.inf), (usable[x[usable] >= 0], math.inf)]
    while waiting:
        own, widest = waiting.pop()
        if len(own) <= _ORDER or (span := np.ptp(x[own])) <= 1e-9 * np.abs(x[own]).max():
            continue
        width = min(2.0 ** math.ceil(math.log2(span)), widest)
        places = np.floor(x[own] / width)
        for place in np.unique(places).tolist():
            inside = own[places == place]
            upper = np.count_nonzero(x[inside] / width - place > 0.5)
            is_worth = min(upper, len(inside) - upper) > max(_ORDER // 2, len(inside) // 8)
            if is_worth and (found := fitted(place * width, width)):
                near = chebyshev.chebval(2 * (x[inside] / width - place) - 1, found[0])
                good = np.abs(near) >= _RANGE * found[1]
                values[inside[good]], inside = near[good], inside[~good]
            waiting.append((inside, width / 2))
    return values

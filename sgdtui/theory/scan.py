"""Finding points that resolve a problem's features, however far off or small they are."""

from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array, Indices, blocks
from sgdtui.problem.expr import Expr
from sgdtui.problem.model import Problem
from sgdtui.theory.roots import Rows, boundaries, touch_points

_DEAR = 8192  # rows
_EVEN_POINTS = 2048
_MOST_POINTS = 1 << 16
_MOST_KINKED = 4096
_RIPPLES = 4  # that count on each side of the wells

# The rows of `signs`. Each is ≥ 0 where its name holds.
ALL_LEFT, ALL_RIGHT, RISING, FALLING = range(4)


def signs(problem: Problem, x: Array) -> Array:
    """min g, −max g, F′ and −F′, stacked, for x of any shape."""
    flat, result = np.ravel(x), np.empty((4, np.size(x)))
    with np.errstate(all="ignore"):
        for part in [slice(None)] if problem.crowd else problem.point_blocks(len(flat)):
            if problem.crowd:
                low, high, mean = problem.crowd.extremes(flat)
            else:
                g = problem.gradients(flat[part])
                low, high, mean = g.min(axis=0), g.max(axis=0), problem.probabilities @ g
            mean[np.abs(mean) < 4e-16 * np.minimum(high, -low)] = 0.0
            result[:, part] = low, -high, mean, -mean
    return result.reshape(4, *np.shape(x))


def sign_rows(problem: Problem, x: Array, rows: Indices) -> Array:
    return signs(problem, x)[rows, np.arange(len(rows))]


class Scan(NamedTuple):
    x: Array
    centre: float  # a point amid the features
    scale: float  # their extent
    kinks: Array
    endless: bool  # the features never stop, so x covers only some of them


def scan(problem: Problem) -> Scan:
    """Look at every scale, centre on what turns up, and repeat until nothing new does."""
    start, domain = problem.spec.start, problem.spec.domain
    starts = [*(start.uniform or ()), *(point[0] for point in start.points)] if start else []
    hints = np.array([*(domain or ()), *starts])
    x = np.union1d(_either_way(), np.add.outer(hints[:4], _either_way()))
    sides = np.sign(signs(problem, x)[:3])
    turns = [np.sort(np.abs(x[1:][row[1:] * row[:-1] < 0])) for row in sides]
    far = 1e9 * (1 + np.abs(hints).max(initial=0))
    unending = [np.count_nonzero(row > far) > 5 for row in turns]
    if unending[RISING]:
        return _of_endless_wells(problem, turns[RISING][5], hints)
    features, kinks = _features(problem, x, ripples := any(unending))
    if _go_on_for_ever(kinks, far):
        # Beside each pole lies a well, which far out is too narrow for any scan to meet.
        if len(poles := _poles(problem, kinks)) > 5:
            return _of_endless_wells(problem, np.sort(np.abs(poles))[5], hints)
        if not ripples:
            features, kinks = _features(problem, x, ripples := True)
    # Where each point costs a pass over very many rows, their mean is also the smoother.
    stride = min(1 + problem.crowd.work // _DEAR, 6) if problem.crowd else 1
    for _ in range(5):
        centre, scale = _extent(features, hints)
        low, high = (features.min(), features.max()) if len(features) else (centre, centre)
        count = min(max(_EVEN_POINTS // stride, 16 * (len(features) - len(kinks))), _MOST_POINTS)
        spread = np.union1d(
            centre + scale * _either_way(stride), np.linspace(low - scale, high + scale, count)
        )
        # Very near the centre, rounding decides the signs. And no feature may be lost again.
        spread = spread[(np.abs(spread - centre) > 1e-7 * scale) | (spread == centre)]
        brackets = np.add.outer(np.searchsorted(x, features), [-2, -1, 0, 1]).clip(0, len(x) - 1)
        x, known = np.union1d(spread, x[brackets]), len(features)
        features, kinks = _features(problem, x, ripples)
        if len(features) <= known:
            break
    return Scan(x, *_extent(features, hints), kinks, endless=False)


def _of_endless_wells(problem: Problem, reach: float, hints: Array) -> Scan:
    x = np.linspace(*problem.spec.domain or (-reach, reach), 4 * _EVEN_POINTS + 1)
    features, kinks = _features(problem, x, False)
    return Scan(x, *_extent(features, hints), kinks, endless=True)


def _poles(problem: Problem, kinks: Array) -> Array:
    """The kinks at which F′ grows without bound, as for tan x or √|cos x|."""
    away = np.multiply.outer(np.outer([16, 1e6], [-1, 1]), np.spacing(np.abs(kinks)))
    near, far = np.fmax.reduce(np.abs(signs(problem, kinks + away)[RISING]), axis=1)
    return np.asarray(kinks[near > 3 * far])


def _go_on_for_ever(kinks: Array, far: float) -> bool:
    """As those of |sin x| do. Kinks that merely lie far off do not turn up at every scale."""
    sizes = np.abs(kinks[kinks != 0])
    return len(sizes[sizes > far]) > 5 and len(np.unique(np.floor(np.log10(sizes)))) > 6


def without_underflow(x: Array, values: Array, kinks: Array) -> slice:
    """The scan without any outer stretch where a gradient has dwindled into rounding.

    One that really is zero from some point on has a kink there, or meets zero at a slope.
    """
    first, stop = 0, len(x)
    for sizes in np.abs(values[:2]):
        seen = np.flatnonzero((sizes > 1e-140) & (sizes < np.inf))
        if len(seen) <= 2 or seen[-1] - seen[0] == len(x) - 1:
            continue
        # A gradient that grows without bound has no largest size to be small beside.
        peaks = seen[0] < seen[sizes[seen].argmax()] < seen[-1]
        usual = sizes[seen].max() if peaks else np.quantile(sizes[seen], 0.75)
        for inner, outer in ((seen[0], seen[0] - 1), (seen[-1], seen[-1] + 1)):
            if 0 <= outer < len(x) and sizes[inner] < 1e-14 * usual:
                low, high = np.sort(
                    x[np.clip([2 * inner - outer, 2 * outer - inner], 0, len(x) - 1)]
                )
                if sizes[outer] <= 1e-140 and not ((low <= kinks) & (kinks <= high)).any():
                    first, stop = (
                        (max(first, inner), stop) if outer < inner else (first, min(stop, outer))
                    )
    return slice(first, stop) if stop - first > 2 else slice(None)


@cache
def _either_way(stride: int = 1) -> Array:
    decades = np.logspace(-12, 12, 24 * 12 // stride + 1)
    return np.concatenate([-decades[::-1], [0.0], decades])


def _extent(features: Array, hints: Array) -> tuple[float, float]:
    if not len(features):
        features = hints if len(hints) else np.zeros(1)
    centre, width = float(np.median(features)), float(np.ptp(features))
    if width > max(1e-12 * abs(centre), 1e-18):
        return centre, width
    away = float(np.abs(hints - centre).max(initial=0.0))
    return centre, away if away > 1e-9 * abs(centre) else max(1.0, 1e-6 * abs(centre))


def _features(problem: Problem, x: Array, ripples: bool) -> tuple[Array, Array]:
    """The kinks with the changes of sign of min g, max g and F′; and the kinks alone.

    Where one loss `ripples` for ever, only its changes of sign around the wells count.
    """
    values, kinks = signs(problem, x)[:3], _kinks(problem, x)
    usable = without_underflow(x, values, kinks)
    rows, _, changes = boundaries(partial(sign_rows, problem), x[usable], values[:, usable])
    features = np.unique(np.concatenate([changes, kinks]))
    if 0 < (width := np.ptp(features) if len(features) else 0.0) < 1e-9:
        # Features that only rounding sets apart are one: the gradients do not change across them.
        sides = signs(problem, features[0] + 1e3 * width * np.array([-1.0, 1.0]))[:2]
        features = (
            features[[len(features) // 2]]
            if np.allclose(sides[:, 0], sides[:, 1], 1e-6, 0)
            else features
        )
    if ripples:
        core = changes[rows == RISING] if RISING in rows else np.zeros(1)
        core = core if _go_on_for_ever(changes, 1e9) else np.append(core, changes)
        first, last = np.searchsorted(features, [core.min(), core.max()])
        features = features[max(first - _RIPPLES, 0) : last + 1 + _RIPPLES]
    return features[np.diff(features, prepend=-np.inf) > 1e-14 * np.abs(features)], kinks


def _kinks(problem: Problem, x: Array) -> Array:
    found = [np.empty(0)]
    for index, shape in enumerate(problem.shapes):
        members = _kinked(problem, index, x) if shape.kinks else np.empty(0, np.intp)
        for kink, part in product(shape.kinks, blocks(len(members), len(x) // 16)):
            f = partial(_on_rows, problem, index, kink, members[part])
            values = f(x, np.arange(len(members[part])))
            found.append(boundaries(f, x, values)[2])
            for row in np.flatnonzero(values.min(axis=1) >= 0)[:8]:  # as under sqrt(x^2)
                one = partial(_on_one_row, f, int(row))
                found.append(touch_points(one, x, values[row], 1.0))
    return np.unique(np.concatenate(found))


def _kinked(problem: Problem, index: int, x: Array) -> Indices:
    """The rows of a shape's table whose kinks are looked for.

    Among very many, one row's kink hardly shows in a mean. Those that can bound a trap or a
    domain are kept: the rows with an extreme gradient somewhere, or an extreme in some column.
    A row that is extreme only between two points of x is missed, so a trap may fall that short.
    """
    table, starts = problem.tables[index], problem.starts
    rows = problem.distinct[0] if problem.crowd and starts is None else np.arange(len(table))
    if len(rows) <= _MOST_KINKED or not problem.crowd:
        return rows
    outer = np.unique(problem.crowd.outer(x))
    if starts is not None:
        outer = np.concatenate([np.arange(starts[row], starts[row + 1]) for row in outer])
    ends = np.append(table.argmin(axis=0), table.argmax(axis=0))
    return np.union1d(outer[:: 1 + len(outer) // _MOST_KINKED], ends)


def _on_rows(
    problem: Problem, index: int, tree: Expr, members: Indices, x: Array, rows: Indices
) -> Array:
    values = problem.on_shape(index, tree, x, members[rows])
    return np.array(np.broadcast_to(values, (len(rows), x.shape[-1])))


def _on_one_row(f: Rows, row: int, x: Array) -> Array:
    return f(x, np.full(len(x), row))

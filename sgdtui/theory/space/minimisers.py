"""The minimisers of any F: quasi-Newton descents from many seeded starts, side by side."""

from dataclasses import dataclass

import numpy as np

from sgdtui.arrays import Array, Curve, Mask
from sgdtui.theory.space.hessians import modes

_MOST_ROUNDS = 600
_SAME = 1e-3  # ends this close, as a share of the search's reach, are one minimiser
_NUDGE = 0.05
_FAR = 30  # in the starts' own spread
CLOSE = 1e-5  # of the search's reach: the best step for a central difference


@dataclass(frozen=True, eq=False)
class Wells:
    """What the search found. Points are rows."""

    points: Array  # the isolated minimisers, sorted
    floor: Array  # no point, or the lowest that was found on a continuum of minimisers
    flat: int = 0  # the number of directions in which F is flat there
    lengths: Array | float = 1.0  # how far the descents went, in each variable


@dataclass(frozen=True, eq=False)
class Surface:
    """F and ∇F, for points as columns."""

    loss: Curve
    gradient: Curve

    def hessian(self, x: Array, reach: Array | float) -> Array:
        """By central differences, over `reach` in each variable."""
        steps = np.diag(reach + 1e-11 * np.abs(x))
        ahead, behind = x[:, None] + steps, x[:, None] - steps
        change = np.subtract(*np.hsplit(self.gradient(np.hstack([ahead, behind])), 2))
        matrix = np.nan_to_num(change / np.diag(ahead - behind), posinf=0.0, neginf=0.0)
        return np.asarray((matrix + matrix.T) / 2)


def search(surface: Surface, starts: Array, units: Array, rounds: int, thorough: bool) -> Wells:
    """Descend from each row of `starts`. Its first steps are measured in its row of `units`.

    If `thorough`, tell continua from isolated points.
    """
    found = _search(surface, starts, units, rounds, thorough)
    if not np.max(found.lengths) > _FAR or not len(ends := np.vstack([found.points, found.floor])):
        return found
    # Seen from far away, wells that lie close together are one, and it is no paraboloid.
    with np.errstate(all="ignore"):
        near, far = (modes(surface.hessian(ends[0], k * found.lengths)) for k in (CLOSE, _SAME))
    if near.is_like(far):
        return found
    around = np.resize(ends, starts.shape) + np.random.default_rng(0).normal(size=starts.shape)
    again = _search(surface, around, np.ones_like(around), rounds, thorough)
    return again if len(again.points) >= len(ends) and not again.flat else found


def _search(surface: Surface, starts: Array, units: Array, rounds: int, thorough: bool) -> Wells:
    rounds = min(rounds, _MOST_ROUNDS)
    with np.errstate(all="ignore"):
        ends, settled = _descend(surface, starts, units, rounds)
        if (again := settled & (units != 1).any(axis=1)).any():  # units that misfit stall a descent
            ends[again], settled[again] = _descend(
                surface, ends[again], 1 + 0 * ends[again], rounds
            )
        if not settled.any():
            return Wells(ends[:0], ends[:0])
        ends, starts = ends[settled], starts[settled]
        order = np.argsort(surface.loss(ends.T), kind="stable")
        ends, starts = ends[order], starts[order]
        lengths = np.maximum(np.median(np.abs(ends - starts), axis=0), 1e-6)
        kept = _distinct(ends / lengths)
        kept[kept] = _are_lowest(surface, ends[kept], starts[kept], lengths)
        if not thorough or not kept.any():
            return Wells(ends[kept], ends[:0], 0, lengths)
        return _sorted_out(surface, ends[kept], lengths, rounds)


def _descend(surface: Surface, starts: Array, units: Array, rounds: int) -> tuple[Array, Mask]:
    """BFGS with a weak Wolfe line search, which also copes with kinks. A round is one trial."""
    x, (count, d) = starts.copy(), starts.shape
    value, slope = surface.loss(x.T), surface.gradient(x.T).T
    steepness = np.linalg.norm(slope * units, axis=1)
    sound, first = np.isfinite(value) & np.isfinite(steepness), 0.1 / np.maximum(steepness, 1e-100)
    inverse, fresh = np.eye(d) * (first[:, None] * units**2)[:, None], np.ones(count, bool)
    length, short, long = np.ones(count), np.zeros(count), np.full(count, np.inf)
    settled = sound & ~slope.any(axis=1)
    for _ in range(rounds):
        on = np.flatnonzero(sound & ~settled)
        if not len(on):
            break
        move = -length[on, None] * np.einsum("mij,mj->mi", inverse[on], slope[on])
        trial = x[on] + move
        new_value, new_slope = surface.loss(trial.T), surface.gradient(trial.T).T
        before, after = (np.einsum("md,md->m", move, each) for each in (slope[on], new_slope))
        lower = (new_value <= value[on] + 1e-4 * before) & np.isfinite(after)
        taken = lower & (after >= 0.9 * before)
        settled[on] = (-before <= 1e-17 * np.abs(value[on])) | (short[on] > 0.999 * long[on])
        settled[on] |= np.abs(move).max(axis=1) <= 1e-14 * np.abs([x[on], starts[on]]).max((0, 2))
        long[on[~lower]], short[on[lower]] = length[on[~lower]], length[on[lower]]
        length[on] = np.where(np.isinf(long[on]), 4 * length[on], (short[on] + long[on]) / 2)
        won = on[taken]
        inverse[won] = _updated(
            inverse[won], move[taken], new_slope[taken] - slope[won], fresh[won]
        )
        x[won], value[won], slope[won] = trial[taken], new_value[taken], new_slope[taken]
        length[won], short[won], long[won], fresh[won] = 1.0, 0.0, np.inf, False
        sound &= np.abs(x).max(axis=1) < 1e30
    return x, sound & settled


def _updated(inverse: Array, move: Array, change: Array, fresh: Mask) -> Array:
    bend = np.maximum(np.einsum("md,md->m", move, change), 1e-300)[:, None, None]
    size = np.maximum(np.einsum("md,mdd->m", change**2, inverse), 1e-300)[:, None, None]
    inverse = inverse * np.where(fresh[:, None, None], bend / size, 1.0)
    pulled = np.einsum("mij,mj->mi", inverse, change)
    cross = move[:, :, None] * pulled[:, None, :] / bend
    gain = 1 + np.einsum("md,md->m", change, pulled)[:, None, None] / bend
    outer = move[:, :, None] * move[:, None, :] / bend
    return np.asarray(inverse - cross - cross.transpose(0, 2, 1) + gain * outer)


def _distinct(points: Array) -> Mask:
    near = np.abs(points[:, None] - points).max(axis=2) < _SAME
    return np.asarray(~np.tril(near, -1).any(axis=1))


def _are_lowest(surface: Surface, ends: Array, starts: Array, lengths: Array) -> Mask:
    """A descent also stalls on a saddle, and on a slope that flattens out for ever."""
    around = np.random.default_rng(0).normal(size=(4, len(lengths))) * _SAME * lengths
    onward = (ends - starts)[None] * np.array([1e-3, 1e-2])[:, None, None]
    moves = np.concatenate([np.tile(np.vstack([around, -around])[:, None], (len(ends), 1)), onward])
    value = surface.loss(ends.T)
    others = surface.loss((ends + moves).reshape(-1, len(lengths)).T).reshape(len(moves), -1)
    return np.asarray((others >= value - 1e-14 * np.abs(value)).all(axis=0))


def _sorted_out(surface: Surface, ends: Array, lengths: Array, rounds: int) -> Wells:
    """Where F barely curves in some direction, descend again from either side of the point.

    Both descents come back to an isolated minimiser, and one goes on down from an inflection.
    """
    curvatures, nudges = np.empty_like(ends), np.empty_like(ends)
    for index, x in enumerate(ends):
        hessian = surface.hessian(x, CLOSE * lengths)
        ends[index] = _polished(surface, x, hessian, lengths)
        curvatures[index], vectors = np.linalg.eigh(hessian * np.outer(lengths, lengths))
        nudges[index] = _NUDGE * lengths * vectors[:, 0]
    steepest = curvatures[:, -1]
    doubtful = np.tile(np.flatnonzero(curvatures[:, 0] <= 1e-4 * steepest), 2)
    isolated, lowest = np.ones((2, len(ends)), bool)
    if len(doubtful):
        sides = np.repeat([[-1], [1]], len(doubtful) // 2, axis=0)
        aside = np.random.default_rng(0).normal(size=ends[doubtful].shape) * _SAME * lengths
        nudged = ends[doubtful] + sides * nudges[doubtful] + aside  # exactly on a kink, it stalls
        again, _ = _descend(surface, nudged, np.broadcast_to(lengths, nudged.shape), rounds)
        before, after = surface.loss(ends[doubtful].T), surface.loss(again.T)
        level = 1e-10 * (np.abs(before) + steepest[doubtful])
        away = np.linalg.norm((again - ends[doubtful]) / lengths, axis=1) > _NUDGE / 4
        isolated[doubtful[away & ~(after - before > level)]] = False
        lowest[doubtful[before - after > level]] = False
    points, floor = ends[isolated & lowest], np.flatnonzero(~isolated & lowest)
    floor = floor[_are_level(surface, ends[floor], lengths)][:1] if len(floor) else floor
    points = points[_are_walled(surface, points, lengths)]
    if len(points) and len(floor):
        # Above an isolated minimiser it is a plateau, such as where a rate has grown very large.
        best, height = surface.loss(np.stack([points[0], ends[floor[0]]], axis=1))
        floor = floor[: int(height <= best + 1e-9 * abs(best))]
    points[np.abs(points) < 1e-14 * lengths] = 0.0
    order = np.lexsort(np.round(points / lengths, 6).T[::-1])
    flat = np.count_nonzero(curvatures[floor] <= 1e-7 * steepest[floor, None])
    return Wells(points[order], ends[floor], max(int(flat), len(floor)), lengths)


def _are_level(surface: Surface, ends: Array, lengths: Array) -> Mask:
    """False on a slope too gentle to show in F, as where one feature separates some of the rows."""
    values, ways = surface.loss(ends.T), np.sign(surface.gradient(ends.T)).T
    slopes = np.empty(ends.shape, bool)
    for index, (x, way) in enumerate(zip(ends, ways, strict=True)):
        further = surface.gradient(x[:, None] - np.diag(_NUDGE * lengths * way))
        slopes[index] = np.diag(further) * way > 0
    # Further down the same slope, its gradient underflows.
    alike = np.isclose(values[:, None], values, 1e-9, 0)
    return np.asarray(~(slopes | (alike @ slopes & (ways == 0))).any(axis=1))


def _are_walled(surface: Surface, points: Array, lengths: Array) -> Mask:
    """For points in order of F: whether it rises on the way from each to the nearest lower one."""
    walled, ways = np.ones(len(points), bool), np.array([0, 0.003, 0.01, 0.03, 0.1, 0.3, 0.6])
    for index, x in enumerate(points[1:], 1):
        moves = points[:index] - x
        move = moves[np.linalg.norm(moves / lengths, axis=1).argmin()]
        values = surface.loss(x[:, None] + move[:, None] * ways)
        walled[index] = not (values[1:] <= values[0]).all()
    return walled


def _polished(surface: Surface, x: Array, hessian: Array, lengths: Array) -> Array:
    """A descent judges by F, which shows only half the digits. A Newton step finds the rest."""
    moved = x - modes(hessian).inverse() @ surface.gradient(x[:, None])[:, 0]
    before, after = np.linalg.norm(surface.gradient(np.stack([x, moved], axis=1)), axis=0)
    return moved if after < before / 10 and np.abs((moved - x) / lengths).max() < _SAME else x

"""Laws that no interval traps, such as a two-cycle that jumps back and forth over a well."""

import numpy as np

from sgdtui.arrays import Indices, Mask
from sgdtui.theory.roots import spans
from sgdtui.theory.traps import Ends, Images, Trap

_MOST_SWEEPS = 400
_MOST_LOSSES = 64  # with more, some loss always leads into the gaps


def find_ring(images: Images, traps: list[Trap], window: Ends) -> Trap | None:
    """The cells of the scan from which no run reaches a trap or leaves the window."""
    steps, scan = images.steps, images.land.x
    x = scan[(scan >= window[0]) & (scan <= window[1])]
    if steps.affine is not None or len(steps.weights) > _MOST_LOSSES or len(x) < 3:
        return None
    values = steps(x)
    with np.errstate(invalid="ignore"):
        increasing = np.diff(values).min(axis=0) >= 0
    if increasing.all():
        return None
    # Cell j is [x[j − 1], x[j]]; the first and last stand for everything outside.
    lands = np.searchsorted(x, values)
    first, last = np.minimum(lands[:, 1:], lands[:, :-1]), np.maximum(lands[:, 1:], lands[:, :-1])
    lost = np.zeros(len(x) + 1, bool)
    lost[[0, -1]] = True
    for trap in traps:
        lost[np.searchsorted(x, trap.low) : np.searchsorted(x, trap.high, "right") + 1] = True
    for begin, end in spans(increasing):
        # A trap on which every map increases holds no law but those of its smallest traps.
        if lands[:, begin].min() >= begin and lands[:, end].max() <= end:
            lost[begin + 1 : end + 1] = True
    cells = _safe_cells(first, last, lost)
    if not len(cells):
        return None
    held = np.zeros(len(x) - 1, bool)
    held[_revisited(first, last, cells)] = True
    pieces = x[spans(held)]
    return Trap(float(pieces[0, 0]), float(pieces[-1, 1]), "ring", parts=pieces)


def _safe_cells(first: Indices, last: Indices, lost: Mask) -> Indices:
    cells = np.flatnonzero(~lost[1:-1])
    for _ in range(_MOST_SWEEPS):
        before = np.concatenate([[0], np.cumsum(lost)])
        leaks = (before[last[:, cells] + 1] > before[first[:, cells]]).any(axis=0)
        if not leaks.any():
            return cells
        lost[cells[leaks] + 1] = True
        cells = cells[~leaks]
    return cells[:0]


def _revisited(first: Indices, last: Indices, cells: Indices) -> Indices:
    """Replace the cells by their images until that drops no more."""
    size = first.shape[1] + 3
    for _ in range(_MOST_SWEEPS):
        opens = np.bincount(first[:, cells].ravel(), minlength=size)
        closes = np.bincount(last[:, cells].ravel() + 1, minlength=size)
        images = np.flatnonzero(np.cumsum(opens - closes)) - 1
        if len(images) == len(cells):
            break
        cells = images
    return cells

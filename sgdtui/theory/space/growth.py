"""How products of the random matrices I − ηH_i grow: the Lyapunov exponent and the tail index.

Neither has a closed form, so both are measured, with a fixed seed, on a population of directions.
"""

import math

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.law import Estimate
from sgdtui.theory.space.hessians import draw
from sgdtui.theory.space.products import Products

HIGHEST = 8  # beyond this order, no figure that is reported depends on the tail
_STEPS = 192
_FEW = 8  # with this many losses, each direction takes every step instead of a drawn one


def fixed_exponent(rates: Array, eta: float, momentum: float) -> Estimate:
    """The exact exponent where every step has the one Hessian, with these eigenvalues."""
    turn = 1 + momentum - eta * rates + 0j
    roots = np.abs(turn + np.outer([1, -1], np.sqrt(turn**2 - 4 * momentum))) / 2
    return Estimate(math.log(roots.max()) if roots.any() else -math.inf, 0.0)


def lyapunov(products: Products) -> Estimate:
    """The top exponent: the larger of those from the slowest mode and from random directions."""
    random, words = np.random.default_rng(0), products.in_words()
    state, settling = words.start(random), _STEPS // words.span
    lengths = np.empty((3 * settling, state.shape[1]))
    for step, rows in enumerate(draw(random, words.p, (len(lengths), words.batch, state.shape[1]))):
        state, lengths[step] = _step(words, rows, state)
    if not lengths.all():
        return Estimate(-math.inf, 0.0)
    logs = np.log(lengths[settling:]).mean(axis=0) / words.span
    best = max(logs[::2], logs[1::2], key=lambda half: half.mean())
    return Estimate(float(best.mean()), 5 * float(best.std()) / math.sqrt(len(best)))


def tail_index(products: Products, has_variance: bool) -> float:
    """The root of the growth rate of E|A⋯A v|^order, on the side of 2 that is known."""
    low, high = (2.0, float(HIGHEST)) if has_variance else (0.02, 2.0)
    # Divided by the order, the rate rises nearly in a straight line.
    above = _growth(products, high) / high
    if above <= 0:
        return math.inf if has_variance else 2.0
    below, order = _growth(products, low) / low, low
    for round_ in range(6 if below < 0 else 0):
        if round_:
            value = _growth(products, order) / order
            # The end that stays is scaled down, or it would stay for ever.
            if value < 0:
                low, below, above = order, value, above * max(1 - value / below, 0.5)
            else:
                high, above, below = order, value, below * max(1 - value / above, 0.5)
        before, order = order, low + (high - low) * below / (below - above)
        if round_ and abs(order - before) < 2e-3 * order:
            break
    return max(float(f"{order:.3g}"), 2.01 * has_variance)


def _growth(products: Products, order: float) -> float:
    """Directions multiply in proportion to their gain, and the mean gain is the growth."""
    random, p = np.random.default_rng(0), products.p
    state, total = products.start(random), 0.0
    count = state.shape[1]
    if every := products.batch == 1 and len(p) <= _FEW:
        each = np.repeat(np.arange(len(p)), count)
        draws, shares = np.broadcast_to(each, (_STEPS, 1, len(each))), p / count
    else:
        # A rare steep loss can make the tail, so those are drawn more often, and count for less.
        tilted = p * (products.gains / products.gains.max()) ** order
        chances = p + (tilted / tilted.sum() - p) / (2 * products.batch)
        draws = draw(random, chances, (_STEPS, products.batch, count))
        shares = p / chances * count ** (-1 / products.batch)
    for step, rows in enumerate(draws):
        state, lengths = _step(products, rows, np.tile(state, len(p)) if every else state)
        gains = np.cumsum(shares[rows].prod(axis=0) * lengths**order)
        if not gains[-1] > 0:
            return -1e3
        total += math.log(gains[-1]) * (step >= _STEPS // 3)
        marks = (np.arange(count) + random.random()) * (gains[-1] / count)
        state = state.take(np.searchsorted(gains, marks), axis=1, mode="clip")
    return total / (_STEPS - _STEPS // 3)


def _step(products: Products, rows: Indices, state: Array) -> tuple[Array, Array]:
    """The new directions, and how much longer each has become."""
    state = products.times(rows, state)
    lengths = np.sqrt(np.einsum("dm,dm->m", state, state))
    return state / np.maximum(lengths, 1e-300), lengths

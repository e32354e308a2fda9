"""The exact mean and covariance of the stationary law, where every loss is quadratic."""

import math
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.dynamics import Dynamics
from sgdtui.theory.space import krylov
from sgdtui.theory.space.hessians import Hessians, Modes
from sgdtui.theory.space.quadratic import Quadratic

_MOST_SWITCHING = 2e7  # losses times variables cubed


def largest_eta(hessians: Hessians, modes: Modes, batch: int) -> float:
    """The step size at which C ↦ E[A C A], with A = I − ηH_i, stops shrinking C along `modes`.

    That map is 1 − ηL + η²K, with L C = HC + CH and K C = E[H_i C H_i]. So 1/η is the largest
    eigenvalue of K relative to L, and L is diagonal along the modes.
    """
    if not len(modes.rates):
        return math.inf
    local, sums = hessians.along(modes), np.add.outer(modes.rates, modes.rates)
    products = np.outer(modes.rates, modes.rates) / sums

    def operator(y: Array) -> Array:
        return np.asarray(products * y + _scatter(local, sums**-0.5, y) / batch)

    return 1 / krylov.largest_eigenvalue(operator, np.diag(modes.rates))


def feedback(hessians: Hessians, modes: Modes, batch: int, eta: float, momentum: float) -> float:
    """The share of a spread that the noise which it causes would keep up. A variance needs < 1."""
    if eta * modes.rates.max(initial=0.0) >= 2 * (1 + momentum):
        return math.inf
    if not len(modes.rates):
        return 0.0
    local, root = hessians.along(modes), np.sqrt(_gains(modes.rates, eta, momentum))
    return krylov.largest_eigenvalue(lambda y: _scatter(local, root, y), np.eye(len(root))) / batch


def in_steps(quadratic: Quadratic, modes: Modes, eta: float, dynamics: Dynamics) -> Array:
    """The covariance of a method that takes steps, which must be known to have one.

    The noise is D + E[(H_i − H) C (H_i − H)] for each draw, and C is the noise times the gains.
    """
    root = np.sqrt(_gains(modes.rates, eta, dynamics.momentum))
    right = 2 * dynamics.temperature / eta * np.eye(len(root)) * root
    if dynamics.draws and len(root):
        bowl = quadratic.bowl
        right += root * (bowl if modes is bowl.modes else replace(bowl, modes=modes)).noise_along
        local, batch = quadratic.hessians.along(modes), quadratic.batch
        right = krylov.solve(lambda y: y - _scatter(local, root, y) / batch, right)
    return _symmetric(modes.axes @ (root * right) @ modes.axes.T)


def switching(quadratic: Quadratic, rate: float, temperature: float) -> tuple[Array, Array] | None:
    """The mean and covariance of the process on convex losses, which redraws at `rate`.

    Given that loss i is active, the mean m_i and the second moment S_i about the minimiser obey
    (rate + H_i) m_i = rate·m − g_i and rate·S_i + H_i S_i + S_i H_i = rate·S − g_i m_iᵀ − m_i g_iᵀ
    + 2T. None where that is too much work.
    """
    hessians, axes, rates = quadratic.hessians, quadratic.modes.axes, quadratic.modes.rates
    if hessians.are_alike:
        lagged = quadratic.bowl.noise_along / (rate + rates)
        source = lagged + lagged.T + 2 * temperature * np.eye(len(rates))
        return quadratic.centre, _symmetric(axes @ (source / np.add.outer(rates, rates)) @ axes.T)
    if quadratic.batch > 1 or len(hessians.p) * hessians.dimension**3 > _MOST_SWITCHING:
        return None
    own, turns = np.linalg.eigh(axes.T @ hessians.matrices() @ axes)
    backs, p = turns.transpose(0, 2, 1), hessians.p
    g = np.einsum("nd,ndk->nk", quadratic.gradients @ axes, turns)
    pulls = np.tensordot(p, turns * (own / (rate + own))[:, None] @ backs, 1)
    mean = -np.linalg.solve(pulls, np.einsum("n,ndk,nk->d", p, turns, g / (rate + own)))
    cross = g[:, :, None] * ((rate * (mean @ turns) - g) / (rate + own))[:, None, :]
    sums, root = own[:, :, None] + own[:, None, :], np.add.outer(rates, rates) ** -0.5

    def averaged(each: Array) -> Array:
        return root * _symmetric(np.tensordot(p, turns @ (each / (rate + sums)) @ backs, 1))

    right = averaged(2 * temperature * np.eye(len(rates)) - cross - cross.transpose(0, 2, 1))
    second = root * krylov.solve(lambda y: averaged(sums * (backs @ (root * y) @ turns)), right)
    return quadratic.centre + axes @ mean, _symmetric(
        axes @ (second - np.outer(mean, mean)) @ axes.T
    )


def _gains(rates: Array, eta: float, momentum: float) -> Array:
    """The covariance of two modes that are driven by the same white noise of variance 1."""
    u, v = eta * rates[:, None], eta * rates
    damping = 1 - momentum**2
    spread = damping * (1 - momentum) * (u + v) - (u - momentum * v) * (v - momentum * u)
    return np.asarray(eta**2 * damping / spread)


def _scatter(local: Hessians, root: Array, y: Array) -> Array:
    """`Hessians.scatter`, scaled on both sides so that it stays symmetric."""
    return root * local.scatter(root * y)


def _symmetric(matrix: Array) -> Array:
    return (matrix + matrix.T) / 2

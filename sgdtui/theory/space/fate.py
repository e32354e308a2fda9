"""Whether a stationary law exists where every loss is quadratic, with its tail and its moments."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Estimate
from sgdtui.problem.dynamics import Dynamics, redraw_rate
from sgdtui.problem.model import Problem
from sgdtui.theory.space import growth, moments
from sgdtui.theory.space.hessians import Modes
from sgdtui.theory.space.products import Products, products
from sgdtui.theory.space.quadratic import Quadratic


@dataclass(frozen=True, eq=False)
class Fate:
    """The moments are those along the modes of F: in its flat directions a run keeps its start."""

    has_law: bool | None = None
    why: str = ""  # there is none, or it is not known
    tail_index: float = math.nan
    lyapunov: float = math.nan
    mean: Array | None = None
    covariance: Array | None = None


def fate(own: Quadratic, problem: Problem, dynamics: Dynamics, largest_eta: float) -> Fate:
    if dynamics.schedule:
        return Fate(tail_index=math.inf)
    own_steps = dynamics.draws and not own.hessians.are_alike
    if own_steps and (own.is_bent_off_the_modes or (own.modes.rates < 0).any()):
        return _without_a_bowl(own, problem, dynamics)
    if not own.has_minimum:
        return Fate(False, "F has no minimum, so runs leave for good")
    if own.flat and (dynamics.temperature or (dynamics.draws and own.is_pushed_off_the_modes)):
        return Fate(False, "runs wander for ever along a direction in which F is flat")
    if dynamics.continuous:
        return _in_continuous_time(own, problem, dynamics)
    if dynamics.sampling != "independent":
        calm = _never_expands(own, problem.eta) and not dynamics.momentum
        return Fate(True, tail_index=math.inf) if calm else Fate(why="some steps expand")
    return _in_steps(own, problem.eta, dynamics, largest_eta)


def _in_continuous_time(own: Quadratic, problem: Problem, dynamics: Dynamics) -> Fate:
    if not dynamics.draws:
        covariance = dynamics.temperature * own.modes.inverse()
        return Fate(True, tail_index=math.inf, mean=own.centre, covariance=covariance)
    if not _are_convex(own):
        return Fate(why="some losses are not convex")
    found = moments.switching(own, redraw_rate(problem), dynamics.temperature)
    return Fate(True, "", math.inf, math.nan, *(found or ()))


def _in_steps(own: Quadratic, eta: float, dynamics: Dynamics, largest_eta: float) -> Fate:
    hessians = own.hessians if dynamics.draws else own.hessians.averaged()

    @cache
    def within(modes: Modes) -> Products:
        return products(hessians, modes, eta, dynamics.momentum, own.batch)

    def has_variance(modes: Modes) -> bool:
        if dynamics.draws and not dynamics.momentum and modes is own.modes:
            return eta < largest_eta * (1 - 1e-12)
        return moments.feedback(hessians, modes, own.batch, eta, dynamics.momentum) < 1 - 1e-12

    stirred = own.modes if dynamics.temperature or not dynamics.draws else own.stirred
    settles = has_variance(own.modes)
    if hessians.are_alike or not len(own.modes.rates):
        exponent = growth.fixed_exponent(own.modes.rates, eta, dynamics.momentum)
    else:
        exponent = growth.lyapunov(within(own.modes))
    found = _by_exponent(exponent, settles)
    if found.has_law is None and exponent.error and own.gradients.any():
        # If there is a law at all, this close to losing it, it has no variance.
        return replace(found, tail_index=growth.tail_index(within(own.modes), False))
    if not found.has_law:
        return found
    finite = settles if stirred is own.modes else has_variance(stirred)
    calm = not dynamics.momentum and _never_expands(own, eta)
    if hessians.are_alike or not len(stirred.rates) or (finite and calm):
        index = math.inf
    else:
        index = growth.tail_index(within(stirred), finite)
        if stirred is own.modes and not dynamics.momentum:
            index = min(index, _streak_limit(own, eta))
    covariance = moments.in_steps(own, stirred, eta, dynamics) if finite else None
    mean = own.centre if index > 1 else None
    return replace(found, tail_index=index, mean=mean, covariance=covariance)


def _without_a_bowl(own: Quadratic, problem: Problem, dynamics: Dynamics) -> Fate:
    """F has no strict minimum, so a law has no mean; yet the steps may shrink a typical run."""
    if dynamics.continuous or dynamics.sampling != "independent":
        return Fate(why="F is not convex")
    everywhere = Modes(*np.linalg.eigh(own.hessians.mean))
    steps = products(own.hessians, everywhere, problem.eta, dynamics.momentum, own.batch)
    found = _by_exponent(growth.lyapunov(steps), False)
    if not found.has_law:
        return found
    noisy = dynamics.temperature or own.gradients.any()
    index = min(growth.tail_index(steps, False), 1.0) if noisy else math.inf
    return replace(found, tail_index=index)


def _by_exponent(exponent: Estimate, settles: bool) -> Fate:
    value, error = exponent
    if error:  # no more digits than were measured
        value = round(value, 1 - math.floor(math.log10(error)))
    if settles or value + error < -1e-12:
        return Fate(True, lyapunov=value)
    text = f"the top Lyapunov exponent is {value:+.4g}" + f" ± {error:.1g}" * (error > 0)
    if value - error > 1e-12:
        return Fate(False, f"{text}, so runs do not draw together", lyapunov=value)
    return Fate(None, f"{text}, too near 0 to call", lyapunov=value)


def _are_convex(own: Quadratic) -> bool:
    spectra = own.hessians.spectra
    return bool(spectra.min() >= -1e-13 * spectra.max())


def _never_expands(own: Quadratic, eta: float) -> bool:
    return _are_convex(own) and bool(eta * own.hessians.spectra.max() < 2)


def _streak_limit(own: Quadratic, eta: float) -> float:
    """The tail that repeating one loss gives, which a population misses if that loss is rare."""
    if own.batch > 1 or own.hessians.shared.any():
        return math.inf
    gains = np.abs(1 - eta * own.hessians.spectra).max(axis=1)
    steep = gains > 1 + 1e-12
    limit = (-np.log(own.hessians.p[steep]) / np.log(gains[steep])).min(initial=math.inf)
    return float(f"{limit:.3g}") if limit < growth.HIGHEST else math.inf

"""The weak order of `sde`, against equations that can be solved."""

import math

import numpy as np
import pytest
from support import solve

from sgdtui.solvers.particles.flowing import Flowing


@pytest.fixture
def runs(monkeypatch):
    def at_a_time_step(h, losses, start, time):
        def fixed(engine):
            engine.longest = h
            yield from ()

        monkeypatch.setattr(Flowing, "choose_time_step", fixed)
        settings = {"count": 400_000, "time": time, "keep": True}
        return solve("sde", losses, 2, settings, start=start).kept["particles"]

    return at_a_time_step


def test_constant_noise_gives_second_order(runs):
    """dX = −X dt + √2 dW."""
    losses = ["(x - 1)^2/2", "(x + 1)^2/2"]
    coarse, fine = (runs(h, losses, 0, 2).var() - 1 + math.exp(-4) for h in (1, 0.5))
    assert math.log2(coarse / fine) == pytest.approx(2, abs=0.3)


def test_varying_noise_gives_first_order(runs):
    """dX = −X dt + √2 X dW, under which E log X falls at the rate 2."""
    ends = (runs(h, ["x^2", "0*x"], 1, 0.25) for h in (1 / 32, 1 / 64))
    coarse, fine = (np.log(np.abs(x)).mean() + 0.5 for x in ends)
    assert math.log2(coarse / fine) == pytest.approx(1, abs=0.35)


def test_the_noise_has_the_covariance_of_the_gradients():
    """Straight losses, one of them rare: after the time 1 the variance is eta·D."""
    slopes, p = np.array([3.0, -1.0, 40.0, 0.5, -2.0]), np.array([0.3, 0.1, 0.001, 0.4, 0.199])
    losses, settings = [f"{slope}*x" for slope in slopes], {"time": 1, "keep": True}
    solution = solve("sde", losses, 0.5, settings, probabilities=p.tolist(), start=0)
    x = solution.kept["particles"]
    assert x.mean() == pytest.approx(-p @ slopes, abs=0.025)
    assert x.var() == pytest.approx(0.5 * (p @ slopes**2 - (p @ slopes) ** 2), rel=0.02)

"""The weak order of `sde`, against equations whose second moment is known."""

import math

import pytest
from support import solve

from sgdtui.solvers.particles.flowing import Flowing


@pytest.mark.parametrize(
    ("losses", "start", "time", "square", "h", "order"),
    [
        # dX = −X dt + √2 dW
        (["(x - 1)^2/2", "(x + 1)^2/2"], 0, 4, 1 - math.exp(-8), 1, 2),
        # dX = −X dt + √2 X dW
        (["x^2", "0*x"], 1, 0.25, 1, 0.25, 1),
    ],
    ids=["constant D", "varying D"],
)
def test_the_bias_falls_with_the_time_step(monkeypatch, losses, start, time, square, h, order):
    def bias(length):
        def fixed(engine):
            engine.longest = length
            yield from ()

        monkeypatch.setattr(Flowing, "choose_time_step", fixed)
        settings = {"count": 500_000, "time": time, "keep": True}
        return (
            solve("sde", losses, 2, settings, start=start).kept["particles"] ** 2
        ).mean() - square

    assert math.log2(bias(h) / bias(h / 2)) == pytest.approx(order, abs=0.35)

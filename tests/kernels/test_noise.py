"""The normal numbers that runs receive, read back from one step under a flat loss."""

import numpy as np
import pytest
from scipy import stats
from support import solve


def kicks(method, count, steps=1, loss="0*x"):
    settings = {"count": count, "steps": steps, "temperature": 0.5, "keep": True}
    return solve(method, [loss], 1, settings, start=0).kept["particles"][:, 0]


@pytest.mark.parametrize(
    ("method", "steps", "loss"),
    [("sgld", 1, "0*x"), ("sgld", 2, "x^2/2"), ("sgld-process", 1, "0*x")],
)
def test_the_body_and_both_tails_are_normal(method, steps, loss):
    z = kicks(method, 2_000_000, steps, loss)  # at eta = 1, x²/2 forgets all but the last kick
    edges = np.array([-np.inf, -4.5, *np.linspace(-4, 4, 161), 4.5, np.inf])
    counts, expected = np.histogram(z, edges)[0], len(z) * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(counts, expected).pvalue > 1e-5
    for level in (3, 4, 4.5):
        for beyond in (z > level, z < -level):
            assert stats.binomtest(beyond.sum(), len(z), stats.norm.sf(level)).pvalue > 1e-5


def test_kicks_are_independent_across_steps_and_particles():
    z = np.diff([kicks("sgld", 100_000, steps) for steps in range(5)], axis=0)
    z = np.vstack([z, np.roll(z[0], 1)])
    for values in (z, z**2):
        assert np.abs(np.corrcoef(values) - np.eye(5)).max() < 5 / np.sqrt(100_000)


def test_two_variables_get_unrelated_kicks_under_each_seed():
    def both(seed):
        settings = {"count": 50_000, "steps": 1, "temperature": 0.5, "keep": True, "seed": seed}
        problem = {"variables": ["x", "y"], "start": [0, 0]}
        return solve("sgld-process", ["1e-9*(x^2 + y^2)"], 1, settings, **problem).kept["particles"]

    z = np.hstack([both(0), both(1)]).T
    assert min(stats.kstest(row, "norm").pvalue for row in z) > 1e-5
    for values in (z, z**2):
        assert np.abs(np.corrcoef(values) - np.eye(4)).max() < 5 / np.sqrt(50_000)

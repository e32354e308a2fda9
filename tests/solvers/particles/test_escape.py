"""Escape rates of straight maps, which are known: the share of an even law that they throw out."""

import pytest
from support import solve


@pytest.mark.parametrize(
    ("maps", "problem", "rate"),
    [
        (["3*min(x, 1 - x)"], {}, 1 / 3),
        (["3*min(x, 1 - x)"], {"domain": [0, 1], "start": 0.5}, 1 / 3),
        (["3*x", "3*x - 2"], {"domain": [0, 1]}, 2 / 3),
        (["2*x + 1", "2*x - 1"], {}, 1 / 2),
    ],
)
def test_the_rate_is_found_from_any_start(maps, problem, rate):
    solution = solve("particles", maps, 1, kind="maps", **problem)
    assert solution.status == "no-law"
    assert solution.escape_rate == pytest.approx(rate, rel=0.015)


def test_there_is_no_rate_where_runs_can_come_back():
    solution = solve("particles", ["3*x + 1", "-x/2"], 1, {"count": 2000}, kind="maps")
    assert solution.status == "no-law"
    assert solution.quasi_stationary is None


@pytest.mark.parametrize("count", [5000, 20_000])
def test_copies_of_a_chaotic_run_do_not_hide_the_rate(count):
    """The periodic orbits of 6x(1 − x) give a survival of exp(−0.83149) a step."""
    solution = solve("particles", ["6*x*(1 - x)"], 1, {"count": count}, kind="maps")
    assert solution.escape_rate == pytest.approx(0.5646, rel=0.015)

"""Periods, against the logistic map's well-known windows."""

import pytest
from support import solve


@pytest.mark.parametrize(
    ("rates", "period"),
    [([2.8], 1), ([3.2], 2), ([3.5], 4), ([3.83], 3), ([3.6], 2), ([4], 1), ([3.2, 3.25], 2)],
)
def test_the_pieces_that_runs_visit_in_turn_are_counted(rates, period):
    maps = [f"{rate}*x*(1 - x)" for rate in rates]
    solution = solve("particles", maps, 1, {"count": 1000}, kind="maps", start=0.3)
    assert solution.laws[0].period == period

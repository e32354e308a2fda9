import math

import numpy as np
import pytest
from support import double_well, quadratic, solve


def moments_after(steps, eta, b, mean, square):
    for _ in range(steps):
        square = ((1 - eta) ** 2 + (eta * b) ** 2) * square + 2 * eta**2 * b * mean + eta**2
        mean *= 1 - eta
    return mean, square - mean**2


@pytest.mark.parametrize(
    ("eta", "b", "steps", "start"),
    [
        (0.1, 0.5, 0, 1.0),
        (0.1, 0.5, 9, 1.0),
        (0.1, 0.5, 25, 3.0),
        (0.01, 0.5, 300, 1.0),
        (0.75, 0, 40, 0.0),
        (0.1, 0.5, 5, {"uniform": [0, 1]}),
        (2.2, 0, 20, 0.5),  # there is no stationary law
    ],
)
def test_moments_follow_their_recursion(eta, b, steps, start):
    ulam = solve("ulam", quadratic(b), eta, {"steps": steps}, start=start)
    first = (0.5, 1 / 3) if isinstance(start, dict) else (start, start**2)
    mean, variance = moments_after(steps, eta, b, *first)
    (law,) = ulam.laws
    assert ulam.status == "ok"
    assert abs(law.mean[0] - mean) <= law.error
    assert law.covariance[0, 0] == pytest.approx(variance, rel=1e-3, abs=1e-15)


def test_a_few_steps_from_a_point_are_atoms():
    marginal = solve("ulam", quadratic(0), 0.5, {"time": 1}, start=0).laws[0].marginals[0]
    assert marginal.left[marginal.is_atom].tolist() == [-0.75, -0.25, 0.25, 0.75]


def test_a_trillion_steps_reach_the_stationary_law():
    law = solve("ulam", quadratic(0.5), 0.1, {"steps": 10**12}, start=1).laws[0]
    assert law.covariance[0, 0] == pytest.approx(4 / 75, rel=1e-3)


def test_wells_fill_at_the_rate_of_the_gap():
    losses, eta = double_well(0.01, 0.7), 0.05
    final = solve("ulam", losses, eta)
    steps = round(1 / final.gap)
    assert steps > 1e8
    law = solve("ulam", losses, eta, {"steps": steps, "tolerance": 0.01}, start=-1).laws[0]
    assert law.wells[1] == pytest.approx(final.laws[0].wells[1] * (1 - 1 / math.e), rel=0.02)


def test_runs_that_blow_up_are_counted():
    ulam = solve("ulam", ["x^2", "x/2"], 1, {"steps": 3}, kind="maps", start=0.5)
    assert ulam.diverged == 0
    ulam = solve("ulam", ["log(x)", "x"], 1, {"steps": 3}, kind="maps", start=0.5)
    assert ulam.diverged == pytest.approx(7 / 8)


def test_frames_close_in_on_the_stationary_law():
    frames = solve("ulam", quadratic(0.5), 0.1, {"frames": 12}, start=1.5).frames
    assert frames[0].steps == 0
    for frame in frames[:8]:  # a shift of the mean is the whole distance while it is large
        mean = frame.marginal.mass @ frame.marginal.centres
        assert mean == pytest.approx(1.5 * 0.9**frame.steps, abs=2e-3)
        assert frame.distance == pytest.approx(mean, abs=0.01)
    assert (np.diff([frame.distance for frame in frames]) < 0).all()


@pytest.mark.parametrize(("steps", "start"), [(1000, 0.0), (400, {"uniform": [-0.1, 0.1]})])
def test_a_random_walk_spreads_like_the_root_of_time(steps, start):
    ulam = solve("ulam", ["x", "-x"], 0.1, {"steps": steps}, start=start)
    assert ulam.status == "ok"
    assert ulam.laws[0].covariance[0, 0] == pytest.approx(
        steps / 100 + isinstance(start, dict) / 300, rel=1e-3
    )


def test_a_moment_on_a_chosen_number_of_cells():
    (law,) = solve("ulam", quadratic(0.5), 0.1, {"steps": 40, "cells": 512}, start=1).laws
    assert len(law.marginals[0].mass) == 512
    assert abs(law.mean[0] - 0.9**40) <= law.error < 0.01

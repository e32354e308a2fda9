from functools import cache

import numpy as np
import pytest
from support import session

import sgdtui
from sgdtui.figures import laws, motion, paths
from sgdtui.figures.figure import Viewport

PORT = Viewport(pixels=200)
SHIFTED = ["(x-1)^2/2", "(x+1)^2/2"]


def run(solvers, eta=0.3):
    return sgdtui.run(session(SHIFTED, eta, solvers).edit({"problem.start": -3}))


@cache
def process():
    return run({"process-grid": {}, "process": {"count": 500, "paths": 2}})


def test_a_path_heads_for_its_active_loss_beside_the_flow():
    figure = paths.paths(process(), PORT)
    flow, first, second = figure.series
    assert figure.x.label == "t"
    assert flow.y == pytest.approx(-3 * np.exp(-flow.x), abs=1e-4)
    assert (first.label, second.label) == ("f1 active", "f2 active")
    rises = np.diff(first.y)
    assert np.mean(rises[~np.isnan(rises)] > 0) > 0.9
    assert not (np.isnan(first.y) & np.isnan(second.y)).any()


def test_the_parts_by_loss_add_up_to_the_density():
    whole, first, second = laws.by_loss(process(), PORT).series
    inside = np.abs(whole.x) < 0.8
    assert (first.y + second.y)[inside] == pytest.approx(whole.y[inside])
    assert first.y[inside] / whole.y[inside] == pytest.approx((1 + whole.x[inside]) / 2, abs=0.01)


def test_the_traps_are_those_of_the_dynamics_shown():
    def traps(method):
        return [x.x for x in laws.density(run({method: {}}, 1.5), PORT).marks if x.kind == "trap"]

    assert traps("ulam") == pytest.approx([-3, 3])
    assert traps("process-grid") == pytest.approx([-1, 1])
    assert traps("gibbs") == []


def test_the_distance_names_its_rate_per_step():
    curve, fit = motion.distance(run({"ulam": {"frames": 30}}), PORT).series
    assert float(curve.label.split()[2]) == pytest.approx(-np.log(0.7), rel=0.02)
    assert np.diff(np.log(fit.y)) / np.diff(fit.x) == pytest.approx(np.log(0.7), rel=0.02)

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support import quadratic, session

import sgdtui
from sgdtui.figures import diagrams
from sgdtui.figures.boundaries import boundaries
from sgdtui.figures.contours import zero_lines
from sgdtui.figures.figure import Viewport
from sgdtui.figures.gallery import exhibit, spread_out
from sgdtui.figures.lattice import Lattice
from sgdtui.figures.quantities import Quantity
from sgdtui.study import Study
from sgdtui.study.point import Recipe, solve
from sgdtui.study.records import Slope

PORT = Viewport(pixels=100, rows=200)
FAMILY = ["(1+b)/2*x^2 + x", "(1-b)/2*x^2 - x"]
REGIME = Quantity("regime", "regime", "ulam")


def span(low, high, count, log=False):
    return {"from": low, "to": high, "count": count, "log": log}


def family(losses=FAMILY, solvers=None, **vary):
    base = session(quadratic(0.5), 0.1, solvers or {"ulam": {"cells": 512}})
    return base.edit({"b": 0.5, "problem.losses": losses, "study.vary": vary})


def solved(study_session, quantity=REGIME):
    recipe, plan = Recipe.of(study_session), study_session.study
    points = {n: solve(recipe, (n, plan.changes(n)), 1) for n in range(plan.size)}
    return diagrams.Scene(Study(study_session, points, final=True), Lattice.of(plan), quantity)


@cache
def two_keys():
    return solved(family(b=[0.5, 0.0, 0.2], eta=[0.2, 0.8, 1.45, 3.0, 4.5]))


def test_a_contour_is_one_closed_line_on_the_circle():
    y, x = np.mgrid[-1:1:101j, -1:1:101j]
    line = zero_lines(x**2 + y**2 - 0.5)
    assert np.isnan(line).all(axis=1).nonzero()[0].tolist() == [len(line) - 1]
    assert (line[0] == line[-2]).all()
    assert np.hypot(*(line[:-1].T / 50 - 1)) == pytest.approx(0.5**0.5, abs=2e-4)


@pytest.mark.parametrize("losses", [FAMILY, ["(x-3)*(x+1)*(1-b)/2", "(b*x^2 + (x+7)^2)/2"]])
@pytest.mark.parametrize("log", [False, True])
def test_the_four_curves_follow_from_the_slopes_however_the_losses_are_written(losses, log):
    found = boundaries(family(losses, b=span(0, 2, 3), eta=span(0.05, 2.4, 3, log)))
    assert [each.label for each in found] == ["respawn", "continuity", "trapping", "existence"]
    for each in found:
        eta, b = each.x[~np.isnan(each.x)], each.y[~np.isnan(each.x)]
        s = np.abs([1 - eta * (1 + b), 1 - eta * (1 - b)])
        off = {
            "respawn": s.min(axis=0),
            "continuity": s.min(axis=0) - 0.5,
            "trapping": s.max(axis=0) - 1,
            "existence": s.prod(axis=0) - 1,
        }
        assert len(eta) > 100
        assert np.abs(off[each.label]).max() < 5e-3


def test_there_are_no_curves_unless_the_maps_are_affine_and_those_of_sgd():
    vary = {"b": span(0, 2, 3), "eta": span(0.05, 2.4, 3)}
    assert boundaries(family(["x^4 + b*x", "x^2"], **vary)) == ()
    assert boundaries(family(solvers={"particles": {"momentum": 0.5}}, **vary)) == ()


def test_the_phase_diagram_has_eta_across_and_rising_keys():
    figure = diagrams.phase(two_keys(), PORT)
    assert (figure.x.label, figure.y.label) == ("eta", "b")
    names = [figure.heat.classes[int(each)] for each in figure.heat.values[0]]
    assert names == ["density", "cantor", "cantor", "no law", "no law"]
    variance = replace(two_keys(), quantity=Quantity("variance", "variance", "ulam"))
    b = np.array([0, 0.2, 0.5])
    values = diagrams.phase(variance, PORT).heat.values
    assert values[:, 0] == pytest.approx(0.2 / (2 - 0.2 * (1 + b**2)), rel=2e-3)
    assert np.isnan(values[0, -1])


def test_coarse_points_stand_in_for_those_to_come():
    scene = two_keys()
    coarse = {n: scene.study.points[n] for n in (0, 4)}  # b = 0.5, at the ends of eta
    filled = scene.lattice.filled(replace(scene.study, points=coarse, final=False))
    assert filled.tolist() == [[0, 0, 0, 0, 4]] * 3


def test_the_cursor_reaches_scattered_points_and_stops_at_the_edge():
    points = [{"eta": 0.1, "b": 0.0}, {"eta": 0.3, "b": 0.9}, {"eta": 0.2, "b": 0.4}]
    lattice = Lattice.of(family(b=[0, 1]).edit({"study": {"points": points}}).study)
    assert [lattice.moved(n, 0, 1) for n in range(3)] == [2, 1, 1]
    assert lattice.at(2) == [0.2, 0.4]


def test_the_bifurcation_diagram_keeps_each_law_within_its_trap():
    scene = solved(family(eta=span(0.1, 0.6, 4)))
    figure = diagrams.DIAGRAMS["bifurcation"](scene, PORT)
    heat, traps = figure.heat, [each.y for each in figure.series if each.label == "trap"]
    assert np.array(traps) == pytest.approx(np.array([[-2 / 3] * 4, [2] * 4]))
    assert figure.series[0].y == pytest.approx(np.zeros(4), abs=1e-3)
    assert heat.values.max(axis=0).tolist() == [1] * 4
    assert not heat.values[heat.y[1:] < -2 / 3].any()
    assert [
        exhibit(scene.study, n, PORT).title for n in spread_out(scene.study, scene.lattice, 2)
    ] == [
        "eta = 0.1",
        "eta = 0.6",
    ]


def test_well_masses_sum_to_one_though_some_runs_diverge():
    scene = solved(sgdtui.load("bifurcation").edit({"study.vary.eta": [0.2, 0.9]}))
    masses = [each.y for each in diagrams.DIAGRAMS["wells"](scene, PORT).series]
    assert np.sum(masses, axis=0) == pytest.approx([1, 1])
    assert "wells" in diagrams.offered(scene.study, scene.lattice)


def test_convergence_comes_first_and_draws_the_fit():
    solvers = {"ulam": {"cells": 2048}, "diffusion": {}}
    scene = solved(family(solvers=solvers, eta=span(0.05, 0.1, 2, log=True)))
    slope = Slope("eta", "diffusion", "l1", 1.0, 0.7, np.nan, 2, 0.05, 0.1)
    scene = replace(scene, study=replace(scene.study, slopes=(slope,)))
    assert diagrams.offered(scene.study, scene.lattice)[0] == "convergence"
    figure = diagrams.convergence(scene, PORT)
    errors, fit = figure.series
    assert (figure.x.log, figure.y.log, errors.label) == (True, True, "diffusion: slope 1.000")
    assert fit.y == pytest.approx([0.035, 0.07])
    assert errors.y == pytest.approx(fit.y, rel=0.1)

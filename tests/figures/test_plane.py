from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support import session

import sgdtui
from sgdtui.figures import joint, landscape, laws, motion, plane
from sgdtui.figures.figure import NothingToDraw, Viewport
from sgdtui.figures.pixels import centres, rebinned
from sgdtui.figures.quantities import quantities
from sgdtui.figures.views import VIEWS, opening
from sgdtui.ui import verdicts
from sgdtui.ui.chart import chart

PORT = Viewport(pixels=80, rows=40)
# The law lies on the segment from (0, 1) to (2, 7): x is uniform, and y = 1 + 3x.
LINE = ["(x^2 + (y-1)^2)/2", "((x-2)^2 + (y-7)^2)/2"]


@cache
def on_a_line():
    solvers = {"gd": {}, "ulam": {"cells": 256}, "gaussian": {}}
    return sgdtui.run(session(LINE, 0.5, solvers, variables=["x", "y"]))


@cache
def in_space():
    losses = [f"((x{s}1)^2 + (y-5)^2 + (z+3{s}2)^2)/2" for s in "+-"]
    return sgdtui.run(session(losses, 0.1, {"gaussian": {}}, variables=["x", "y", "z"]))


def mean_of(heat):
    mass = heat.values / heat.values.sum()
    return mass.sum(axis=0) @ centres(heat.x), mass.sum(axis=1) @ centres(heat.y)


def text(lines):
    return ["".join(piece for piece, _ in line) for line in lines]


def test_rebinning_splits_cells_and_keeps_atoms():
    cells = np.array([0.0, 1, 1, 3]), np.array([0.0, 2])
    moved = rebinned(
        np.array([[0.2], [0.3], [0.5]]), cells, (np.array([-1, 0.5, 2, 9]), np.arange(3))
    )
    assert moved == pytest.approx(np.outer([0.1, 0.1 + 0.3 + 0.25, 0.25], [0.5, 0.5]))


def test_the_line_views_show_the_picked_variable():
    figure = laws.cdf(on_a_line(), replace(PORT, variable=1))
    ulam = next(each for each in figure.series if each.solver == "ulam")
    assert figure.x.label == "y"
    assert ulam.y == pytest.approx(((ulam.x - 1) / 6).clip(0, 1), abs=0.02)
    assert [x.x for x in figure.marks if x.kind == "minimiser"] == pytest.approx([4])


@pytest.mark.parametrize(("pair", "mean"), [((0, 1), (1, 4)), ((1, 0), (4, 1))])
def test_the_plane_is_the_right_way_round(pair, mean):
    figure = plane.plane(on_a_line(), replace(PORT, variable=pair[0], partner=pair[1]))
    assert (figure.x.label, figure.y.label) == tuple("xy"[each] for each in pair)
    assert mean_of(figure.heat) == pytest.approx(mean, abs=0.02)
    assert [(x.x, x.y) for x in figure.marks] == [pytest.approx(mean)]


def test_solvers_share_their_axes_and_a_point_comes_last():
    figures = [plane.plane(on_a_line(), replace(PORT, moment=at)) for at in (0, 0.5, 1)]
    assert [each.title for each in figures] == ["ulam", "gaussian", "gd"]
    assert [each.page for each in figures] == ["1/3", "2/3", "3/3"]
    assert len({(each.x, each.y) for each in figures}) == 1
    assert figures[2].note == "a point: (1, 4)"


def test_a_line_is_unbroken_on_a_small_screen_without_colour():
    figure = plane.plane(on_a_line(), Viewport(pixels=600, rows=400))
    rows = [row[6:] for row in text(chart(figure, 50, 12, ascii_only=False))[1:-2]]
    inked = [n for n, column in enumerate(zip(*rows, strict=True)) if "".join(column).strip()]
    assert inked == list(range(inked[0], inked[-1] + 1))
    assert len(inked) >= 38
    assert "".join(rows).count("▲") == 1


def test_zooming_follows_the_mass():
    figure = plane.plane(on_a_line(), replace(PORT, span=(1.5, 1.7)))
    assert 5.3 < figure.y.low < 5.6 < 6 < figure.y.high < 6.3
    share = (min(figure.y.high, 6.1) - max(figure.y.low, 5.5)) / 6  # 9.5%, which rounds either way
    assert figure.note in {f"{share + slack:.0%} in view" for slack in (-1e-4, 1e-4)}


def test_a_sample_gives_any_pair():
    figure = plane.plane(in_space(), replace(PORT, variable=2, partner=1))
    assert mean_of(figure.heat) == pytest.approx((-3, 5), abs=0.15)


def test_draws_from_a_grid_keep_the_correlation():
    x, y = joint.draws(on_a_line().solvers["ulam"].laws, 2000)
    assert y == pytest.approx(1 + 3 * x, abs=0.15)
    assert x.var() == pytest.approx(1 / 3, rel=0.02)


def test_the_loss_view_is_a_section_through_the_minimiser():
    mean = landscape.losses(on_a_line(), replace(PORT, variable=1)).series[0]
    assert mean.y == pytest.approx((mean.x - 4) ** 2 / 2 + 5)


@pytest.mark.parametrize("result", [on_a_line, in_space])
def test_every_view_is_drawn_or_says_why(result):
    drawn = set()
    for view in VIEWS:
        for plot in view.plots:
            with suppress(NothingToDraw):
                chart(plot.draw(result(), replace(PORT, variable=1, partner=0)), 50, 12, True)
                drawn.add(view.name)
    assert {"Density", "CDF", "Loss", "Plane"} <= drawn
    with pytest.raises(NothingToDraw, match="functions of one variable"):
        landscape.maps(result(), PORT)


def test_asking_for_frames_costs_a_planar_grid_nothing():
    plain = session(LINE, 0.5, {"ulam": {"cells": 32, "frames": 5}}, variables=["x", "y"])
    result = sgdtui.run(plain)
    assert result.solvers["ulam"].laws
    with pytest.raises(NothingToDraw, match="no frames with several variables"):
        motion.laws(result, PORT)


def test_the_checks_give_the_picked_variables_moments():
    solution = on_a_line().solvers["ulam"]
    errors = {"mean_error": np.array([1, 0.002]), "covariance_error": np.diag([1, 0.03])}
    law = replace(solution.laws[0], mean=np.array([1, 4.00123]), **errors)
    result = replace(on_a_line(), solvers={"ulam": replace(solution, laws=(law,))})
    lines = text(verdicts.overview(result, (), 50, variable=1))
    assert "eta < 2." in " ".join(lines)
    assert lines[-2].split()[:7] == ["ulam", "4.001", "±", "2e-3", "3", "±", "0.03"]
    assert lines[-1].split() == ["theory", "4", "3"]


def test_a_study_offers_each_variables_figures():
    plain = session(LINE, 0.5, {"gaussian": {}}, variables=["x", "y"])
    study = sgdtui.run(plain.edit({"study.vary.eta": [0.1]}), threads=1)
    found = {each.name: each.of(study.row(0, "gaussian")) for each in quantities(plain)}
    assert (found["mean in y"], found["variance in y"]) == pytest.approx((4, 0.45))
    assert opening(plain).name == "Plane"


def test_an_outline_holds_nine_tenths_of_a_normal_law():
    """Independent variables of variance eta/2 and 2·eta: the rim is the ellipse χ²₂ = 2 log 10."""
    losses = [f"((x-{a})^2 + (y-{b})^2)/2" for a in (-1, 1) for b in (-2, 2)]
    result = sgdtui.run(session(losses, 0.01, {"gaussian": {}}, variables=["x", "y"]))
    rim = plane.outline(result, "gaussian", (1, 0))
    squares = rim.x**2 / 0.02 + rim.y**2 / 0.005
    assert np.nanmedian(squares) == pytest.approx(2 * np.log(10), rel=0.1)
    assert np.nanmax(np.abs(rim.x)) == pytest.approx(np.sqrt(0.04 * np.log(10)), rel=0.15)
    far = replace(rim, x=rim.x + 5)
    assert plane.plane(result, PORT, (far,)).x.high > 5

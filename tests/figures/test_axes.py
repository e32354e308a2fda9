import math

import numpy as np
import pytest

from sgdtui.figures.axes import fitted, number, part, ticks
from sgdtui.figures.figure import Axis, Series


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.25, "0.25"),
        (1e-4, "1e-4"),
        (2.5e6, "2.5e6"),
        (-0.0, "0"),
        (1234.5, "1230"),
        (math.nan, "–"),
    ],
)
def test_numbers_are_short(value, text):
    assert number(value) == text


def test_ticks_are_round():
    assert ticks(Axis("x", -0.77, 2.1), 7).labels == ["-0.5", "0", "0.5", "1", "1.5", "2"]
    assert ticks(Axis("x", -1.1e-6, 1.1e-6), 3).labels == ["-1e-6", "0", "1e-6"]
    assert ticks(Axis("y", 0.5e-9, 2, log=True), 3).labels == ["1e-5", "1"]
    assert ticks(Axis("y", 0.09, 1.1, log=True), 5).labels == ["0.1", "0.2", "0.5", "1"]


def test_a_far_axis_is_given_from_an_offset():
    found = ticks(Axis("x", 1e6 - 0.11, 1e6 + 0.11), 3)
    assert (found.title, found.labels) == ("x − 1e6", ["-0.1", "0", "0.1"])


def test_any_axis_gets_distinct_ticks_that_say_where_they_are():
    rng = np.random.default_rng(0)
    for _ in range(300):
        width = 10 ** rng.uniform(-9, 9)
        low = width * rng.choice([-1, 1]) * 10 ** rng.uniform(-2, 9)
        found = ticks(Axis("x", low, low + width), int(rng.integers(2, 12)))
        offset = -float(found.title[1:].replace("−", "-").replace(" ", "") or 0)
        assert len(set(found.labels)) == len(found.labels) >= 2
        read = np.array(found.labels, float) + offset
        assert read == pytest.approx(found.values, abs=1e-4 * width, rel=0)
        assert low - 1e-4 * width <= read[0] < read[-1] <= low + 1.0001 * width


@pytest.mark.parametrize("values", [[], [np.nan], [3.0], [0.0], [np.inf, -np.inf, 1e308]])
@pytest.mark.parametrize("log", [False, True])
def test_an_axis_fits_any_data(values, log):
    y = np.array(values)
    axis = fitted("y", [Series("", y, y, 0)], log)
    assert -math.inf < axis.low < axis.high < math.inf


def test_zooming_stops_where_floats_do():
    axis = Axis("x", 1e6 - 1, 1e6 + 1)
    for _ in range(100):
        axis = Axis("x", *part(axis, 0.25, 0.75))
    assert 1e-7 < axis.high - axis.low < 1e-5

import numpy as np
import pytest

from sgdtui.figures.figure import Axis, Figure, Mark, Series
from sgdtui.ui import canvas
from sgdtui.ui.chart import chart
from sgdtui.ui.overlays import readings
from sgdtui.ui.text import FAINT, plain, width_of

UNIT = Axis("x", 0.0, 1.0)
X = np.linspace(0, 1, 50)


def drawn(*series, y=UNIT, marks=(), stale=False, ascii_only=False):
    return chart(Figure(UNIT, y, series, marks), 46, 13, ascii_only, lambda _: stale)


def text(lines):
    return ["".join(piece for piece, _ in line) for line in lines]


def test_a_diagonal_runs_from_corner_to_corner():
    rows = [row[6:] for row in text(drawn(Series("a", X, X, 0)))[1:11]]
    assert [len(row) - len(row.lstrip()) for row in rows] == list(range(36, -1, -4))
    assert [len(row.strip()) for row in rows] == [4] * 10


def test_a_curve_breaks_at_nan_and_leaves_the_canvas():
    y = np.where(X < 0.3, 0.5, np.where(X < 0.6, np.nan, 1e200))
    rows = [row[6:] for row in text(drawn(Series("a", X, y, 0)))[1:11]]
    assert "".join(row[:10] for row in rows).strip()
    assert not "".join(row[13:] for row in rows).strip()


def test_marks_stand_at_their_place():
    rows = text(drawn(marks=(Mark("trap", 0.26), Mark("minimiser", 0.51), Mark("trap", 7.0))))
    assert [row.index("┊") for row in rows[1:11]] == [6 + 10] * 10
    assert rows[11].index("▲") == 6 + 20


@pytest.mark.parametrize("ascii_only", [False, True])
def test_coinciding_series_differ_by_more_than_hue(ascii_only):
    rows = text(drawn(*(Series(f"s{k}", X, X, k) for k in range(3)), ascii_only=ascii_only))
    canvas = "".join(row[6:] for row in rows[1:11])
    assert set("*o+" if ascii_only else "•+") <= set(canvas)
    assert not ascii_only or "?" not in plain("".join(rows))


def test_a_stale_curve_is_grey():
    for stale in (False, True):
        styles = {style for line in drawn(Series("a", X, X, 0), stale=stale) for _, style in line}
        assert (styles <= {"", "bold", FAINT}) == stale


def test_no_data_can_break_the_canvas():
    rng = np.random.default_rng(0)
    wild = np.array([np.nan, np.inf, -np.inf, 0, 1, 1e308, -1e308, 1e-320, 0.5])
    for _ in range(150):
        count = rng.integers(0, 40)
        x = np.sort(rng.normal(0.5, 10 ** rng.uniform(-3, 6), count))
        kind, style = rng.choice(["line", "dots", "stems"]), rng.choice([None, 0, 1, 9])
        axis = Axis("y", 1e-3, 1.0, log=bool(rng.integers(2)))
        lines = drawn(Series("a", x, rng.choice(wild, count), style, kind), y=axis)
        assert len(lines) == 13
        assert max(map(width_of, lines)) == 46


def test_a_level_line_does_not_waver_with_its_rounding_errors():
    noise = np.random.default_rng(0).normal(0, 1e-9, len(X))
    assert drawn(Series("a", X, 0.5 + noise, 0)) == drawn(Series("a", X, 0.5 + 0 * X, 0))


def test_the_cursor_reads_zero_in_the_middle_of_a_nearly_even_axis():
    figure = Figure(Axis("x", -1.000001, 1.0), UNIT, ())
    assert readings(figure, 0.5, reach=0.01) == [("x =", "0")]
    assert readings(figure, 0.51, reach=0.01) == [("x =", "0.02")]


@pytest.mark.parametrize("symbol", [canvas.BRAILLE, "*"])
def test_the_quick_way_into_plotext_draws_what_the_public_one_does(symbol, monkeypatch):
    def publicly(figure, x, y, marker, joins):
        signal = figure.signal(x, y, marker=marker)
        for index in joins:
            signal.line(index)
        figure.draw(signal)

    rng = np.random.default_rng(1)
    strokes = [
        canvas.Stroke(*rng.uniform(-0.1, 1.1, (2, count)), style, symbol, joined)
        for count, style, joined in ((30, "red", True), (1, "blue", True), (200, "green", False))
    ]
    quick = canvas.draw(strokes, 40, 12)
    monkeypatch.setattr(canvas, "_add", publicly)
    assert quick == canvas.draw(strokes, 40, 12)

import numpy as np

from sgdtui.figures.figure import Axis, Figure, Heat, Spot
from sgdtui.ui.chart import chart
from sgdtui.ui.strokes import CROSS

VALUES = np.array([[0.0, np.nan], [0.5, np.inf]])
EDGES = np.array([0.0, 1.0, 2.0])
FIGURE = Figure(
    Axis("u", 0, 2),
    Axis("v", 0, 2),
    (),
    heat=Heat(EDGES, EDGES, VALUES, Axis("w", 0, 1)),
    spots=(Spot(CROSS, 0.5, 1.5),),
)


def test_a_ramp_stands_in_for_colours():
    _, top, *_, bottom, _, _ = (
        "".join(x for x, _ in line) for line in chart(FIGURE, 46, 12, False)
    )
    assert (top[6:], bottom[6:]) == ("*" * 20 + "@" * 20, "." * 20 + " " * 20)


def test_a_row_that_two_cells_share_has_half_blocks():
    lines = chart(FIGURE, 46, 12, False, colourful=True)
    (left, below), (right, blank) = lines[5][2:]
    assert (left + right, blank) == ("▀" * 40, "#fde725")
    assert below.endswith(" on #440154")
    assert [CROSS in (text for text, _ in line) for line in lines].index(True) == 3

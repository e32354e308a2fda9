"""What keeps the screen legible on any terminal."""

import pytest
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.color import TRANSPARENT

from sgdtui.result import Solution
from sgdtui.ui.actions import footer
from sgdtui.ui.fields import Field
from sgdtui.ui.form import solver_row
from sgdtui.ui.text import FAINT, GOOD, KEY, WARY, ToneFilter


def luminance(colour: Color) -> float:
    red, green, blue = ((part / 255) ** 2.2 for part in colour.get_truecolor())
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize("name", [FAINT, GOOD, KEY, WARY])
def test_tones_show_on_white_and_on_black_whatever_the_palette(name):
    (toned,) = ToneFilter().apply([Segment("x", Style.parse(name))], TRANSPARENT)
    level = luminance(toned.style.color) + 0.05
    assert toned.style.color.number >= 16
    assert toned.style.bold == Style.parse(name).bold
    assert min(1.05 / level, level / 0.05) > 2.5


def test_ascii_does_not_pass_arrows_off_as_other_keys():
    text = "".join(piece for piece, _ in footer("plot", False, 80, ascii_only=True))
    assert text.startswith(" Left/Right move  Down/Up zoom")


def test_a_solvers_work_is_never_cut_within_a_number():
    field, solution = Field("", "solver", "particles", True, ""), Solution(detail="100k × 3.79k")
    shown = [solver_row(field, width, "", solution)[0][-1][0].strip() for width in (26, 25, 23)]
    assert shown == ["100k × 3.79k", "100k×3.79k", ""]

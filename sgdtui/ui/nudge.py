"""The next round number up or down."""

import math
from decimal import Decimal
from typing import Literal

Pace = Literal["fine", "normal", "coarse"]

# The step, in units of the leading power of ten, for leading digits below 2, 5 and 10.
_STEPS = {
    "fine": ("0.005", "0.01", "0.02"),
    "normal": ("0.05", "0.1", "0.2"),
    "coarse": ("0.5", "1", "1"),
}


def nudged(value: float, direction: int, pace: Pace, floor: float = 0.0) -> float:
    """A step in proportion to the value, so on a log scale; below `floor` in size, an even one.

    Only with a floor can the value reach and cross zero.
    """
    exact = Decimal(repr(value))
    # Sized on the side that it moves to, a step is undone by the opposite one.
    ahead = abs(exact + direction * abs(exact) * Decimal("1e-18"))
    size = max(ahead, Decimal(repr(floor)) * Decimal("0.999999"))
    lead = size.scaleb(-size.adjusted())
    step = Decimal(_STEPS[pace][(lead >= 2) + (lead >= 5)]).scaleb(size.adjusted())
    count = math.floor(exact / step) + 1 if direction > 0 else math.ceil(exact / step) - 1
    return float(count * step) + 0.0


def nudged_count(value: int, direction: int, pace: Pace) -> int:
    """The same for a whole number, such as a cell count, where only large changes matter."""
    if pace == "coarse":
        moved = value * 2.0**direction
    else:
        moved = nudged(value, direction, "coarse" if pace == "normal" else "normal", 1.0)
    return max(round(moved), value + 1) if direction > 0 else min(round(moved), value - 1)

"""What the checks panel and an export's report both say of a solver."""

import math
from collections.abc import Callable, Iterator

from sgdtui.result import Result, Solution


def law_name(result: Result, label: str, law: int | None) -> str:
    return label if law is None or len(result.solvers[label].laws) < 2 else f"{label}[{law}]"


def chain_facts(
    solution: Solution,
    number: Callable[[float], str],
    place: Callable[[float, float], str],
    most_passages: int,
) -> Iterator[str]:
    """How it mixes, escapes and crosses between wells. `place` takes a position and a spread."""
    for text, value in (
        ("gap {}", solution.gap),
        ("mixing time {} steps", solution.mixing_time),
        ("escape rate {} per step", solution.escape_rate),
        ("diverged share {}", solution.diverged or math.nan),
    ):
        if not math.isnan(value):
            yield text.format(number(value))
    for source, target, steps in solution.passages[:most_passages]:
        ends = (place(x, abs(target - source)) for x in (source, target))
        yield f"{' → '.join(ends)} takes {number(steps)} steps"

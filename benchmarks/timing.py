"""Timing and tables, shared by the benchmarks."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple


class Timed(NamedTuple):
    seconds: float  # of the quickest run
    result: Any


def race(*runners: Callable[[], Any], repeats: int = 5) -> list[Timed]:
    """Time each runner, after one run that warms it up.

    They take turns, so that a busy spell on the machine falls on all of them alike.
    """
    results = [runner() for runner in runners]
    best = [math.inf] * len(runners)
    for _ in range(repeats):
        for place, runner in enumerate(runners):
            began = time.perf_counter()
            runner()
            best[place] = min(best[place], time.perf_counter() - began)
    return list(map(Timed, best, results, strict=True))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A Markdown table, with its columns lined up."""
    lines = [list(headings), *map(list, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths, strict=True)), "|")

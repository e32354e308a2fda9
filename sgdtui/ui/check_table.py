"""The table in the checks panel: a row for each law, and as many columns as fit."""

import math
from collections.abc import Collection, Iterable, Iterator

from sgdtui.checks import HELP
from sgdtui.figures.axes import number
from sgdtui.figures.facts import law_name
from sgdtui.figures.quantities import DISTANCES
from sgdtui.figures.shown import theory_of
from sgdtui.law import Law
from sgdtui.result import Check, Result, Theory
from sgdtui.ui.estimates import exact_moments, moments, small
from sgdtui.ui.text import BAD, FAINT, GOOD, WARY, Line, cropped, fit, width_of

SIGNS = {"pass": ("✓", GOOD), "fail": ("✗", BAD), "deviates": ("≠", WARY), "n/a": ("–", FAINT)}
MOST_LAWS = 24

_MAIN = ("expected-value", "support-bound")
_MEAN = "mean = minimiser"

Row = tuple[str, int]  # a solver, and one of its laws
Column = list[Line]  # the title first, and all of one width


def table(result: Result, stale: Collection[str], width: int, variable: int) -> list[Line]:
    """Of several variables, the moments are those of one."""
    if not any(solution.laws for solution in result.solvers.values()):
        return []
    rows = [
        (label, index)
        for label, solution in result.solvers.items()
        for index in range(min(max(len(solution.laws), 1), MOST_LAWS))
    ]
    lines = _side_by_side(_columns(result, rows, stale, width, variable), width)
    for row, (label, _) in enumerate(rows, 1):
        solution, name = result.solvers[label], lines[row][:2]
        if label in stale or not any(check.solver == label for check in result.checks):
            lines[row] = [*name, (" …", FAINT)]
        elif not solution.laws:
            style = BAD if solution.status == "failed" else FAINT
            lines[row] = [*name, (f" {solution.status}", style)]
    return lines


def _side_by_side(columns: Iterator[Column], width: int) -> list[Line]:
    """The names, the next column, and as many more as fit. The details have the rest."""
    lines, gap = next(columns), "  " if width >= 60 else " "
    for place, column in enumerate(columns):
        if place and width_of(lines[0]) + len(gap) + width_of(column[0]) > width:
            break
        for row, cell in enumerate(column):
            lines[row] = [*lines[row], (gap, ""), *cell]
    return lines


def _columns(
    result: Result, rows: list[Row], stale: Collection[str], width: int, variable: int
) -> Iterator[Column]:
    """The most wanted first, and each made only once the one before has found room."""
    several, theory = result.theory.problem.dimension > 1, theory_of(result)
    wide = width >= (150 if several else 100)
    names = [fit(law_name(result, *row), 22 if wide else 12).rstrip() for row in rows]
    laws = [(result.solvers[label].laws or (None,))[index] for label, index in rows]
    checks = _checks_by_name(result, rows)
    yield _text_column("", [*names, "theory"] if several and theory.mean is not None else names)
    if several:
        yield from _moment_columns(theory, laws, variable)
    if several and width < 100:
        yield _sign_column("checks", checks.values())
    else:
        current = (check for check in result.checks if check.solver not in stale)
        as_mean = any(check.message.startswith(_MEAN) for check in current)
        balance = "E ∇F(X) = 0" if several else "E F′(X) = 0"
        expected, support = (checks.pop(name, [None] * len(rows)) for name in _MAIN)
        yield _column(_MEAN if as_mean else balance, [_expected(x, wide) for x in expected])
        yield _column("support-bound" if wide else "outside", [_support(x, wide) for x in support])
        if wide:
            yield from (_sign_column(name, [each]) for name, each in checks.items())
        elif checks:
            yield _sign_column("more", checks.values())
    apart = [result.distances.get(label) if index == 0 else None for label, index in rows]
    for field, title in DISTANCES.items():
        yield _text_column(title, [small(getattr(x, field), 2) if x else "" for x in apart], 6)
    for title, field in (("weight", "weight"), ("W1 error", "error"), ("CDF error", "cdf_error")):
        yield _text_column(title, [number(getattr(x, field), 2) if x else "" for x in laws])


def _checks_by_name(result: Result, rows: list[Row]) -> dict[str, list[Check | None]]:
    """Each row's check, for the names that some row has."""
    found = {(check.solver, check.law, check.name): check for check in result.checks}
    by_name = {
        name: [found.get((x, law, name)) or found.get((x, None, name)) for x, law in rows]
        for name in HELP
    }
    return {name: checks for name, checks in by_name.items() if any(checks)}


def _moment_columns(theory: Theory, laws: list[Law | None], variable: int) -> Iterator[Column]:
    """One variable's mean and variance, with a last row for theory's."""
    rows = [moments(law, variable) if law else ("", "") for law in laws]
    if theory.mean is not None:
        at = variable, variable
        variance = math.nan if theory.covariance is None else float(theory.covariance[at])
        rows.append(exact_moments(float(theory.mean[variable]), variance))
    name = fit(theory.problem.spec.variables[variable], 8).rstrip()
    errors = " ± se" * any("±" in mean for mean, _ in rows)
    for title, texts in zip((f"mean {name}", "variance"), zip(*rows, strict=True), strict=True):
        yield _text_column(title + errors, texts, 8)


def _sign_column(title: str, checks: Iterable[list[Check | None]]) -> Column:
    rows = zip(*checks, strict=True)
    return _column(title, [[SIGNS[x.status] if x else (" ", "") for x in row] for row in rows])


def _text_column(title: str, texts: Iterable[str], least: int = 0) -> Column:
    """`least` is wide enough for most figures, so that columns keep still while a key is held."""
    return _column(title, [[(text, "")] for text in texts], least)


def _column(title: str, cells: list[Line], least: int = 0) -> Column:
    width = max(len(title), *map(width_of, cells), least)
    return [cropped(cell, width) for cell in ([(title, f"underline {FAINT}")], *cells)]


def _signed(check: Check | None, text: str) -> Line:
    if check is None or (check.status == "n/a" and math.isnan(check.value)):
        return [("– n/a", FAINT)]
    return [SIGNS[check.status], (f" {text}", "")]


def _expected(check: Check | None, wide: bool) -> Line:
    if check is None:
        return _signed(None, "")
    text = f"{small(check.value - check.expected)} ± {small(check.tolerance)}"
    return _signed(check, f"off by {text}".ljust(21) if wide else text.ljust(14))


def _support(check: Check | None, wide: bool) -> Line:
    text = check.message.partition(" the trapping")[0] if check else ""
    short = "none" if text == "all inside" else text.removesuffix(" outside")
    return _signed(check, text.ljust(16) if wide else short.ljust(7))

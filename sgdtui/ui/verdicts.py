"""The checks panel: the regime, a row for each law, and then every figure in full."""

import math
from collections.abc import Collection, Iterator

from sgdtui.checks import HELP
from sgdtui.figures.axes import number, place
from sgdtui.figures.quantities import DISTANCES
from sgdtui.figures.shown import theory_of
from sgdtui.law import Distances, Law
from sgdtui.result import Check, Result, Solution
from sgdtui.ui.text import BAD, FAINT, GOOD, WARY, Line, cropped, fit, width_of, wrap

SIGNS = {"pass": ("✓", GOOD), "fail": ("✗", BAD), "deviates": ("≠", WARY), "n/a": ("–", FAINT)}

_MAIN = ("expected-value", "support-bound")
_MOST_LAWS = 24
_MEAN = "mean = minimiser"


def overview(result: Result, stale: Collection[str], width: int, variable: int = 0) -> list[Line]:
    """What should be seen without scrolling."""
    summary, limit = theory_of(result).summary, theory_of(result).largest_eta
    summary += f" Finite variance needs eta < {number(limit, 4)}." * (0 < limit < math.inf)
    lines = wrap(summary, width, "bold") + _table(result, stale, width, variable)
    for label, solution in result.solvers.items():
        message = solution.message.removeprefix(theory_of(result).summary).strip()
        if message and label not in stale:
            style = {"failed": BAD, "unconverged": WARY}.get(solution.status, "")
            lines += wrap(f"{label}: {message}", width, style, hang=2)
    return lines + _observables(result, stale, width)


def details(
    result: Result, stale: Collection[str], width: int, variable: int = 0
) -> Iterator[Line]:
    """Of several variables, places and moments are those of one."""
    names = result.theory.problem.spec.variables
    which = f" in {names[variable]}" * (len(names) > 1)
    yield from _facts(f"theory{which}", _theory(result, variable), width)
    current = {label: each for label, each in result.solvers.items() if label not in stale}
    for label, solution in current.items():
        yield from _facts(label, _solver(result, label, solution), width)
        for index, law in enumerate(solution.laws[:_MOST_LAWS]):
            heading = f"  law {index}" if len(solution.laws) > 1 else "  law"
            yield from _facts(heading + which, _law(law, variable), width)
    for name, meaning in HELP.items():
        found = [check for check in result.checks if check.name == name and check.solver in current]
        yield from [[], *_facts(name, [meaning], width)] if found else []
        for check in (each for each in found if (each.law or 0) < _MOST_LAWS):
            text = f"{_name(result, check.solver, check.law)}: {_finding(check)}"
            first, *rest = wrap(text, width - 2)
            yield from [[SIGNS[check.status], (" ", ""), *first], *([("  ", ""), *x] for x in rest)]


def _table(result: Result, stale: Collection[str], width: int, variable: int) -> list[Line]:
    """Columns come in order of weight. Those that do not fit are in the details."""
    rows = [
        (label, index)
        for label, solution in result.solvers.items()
        for index in range(min(max(len(solution.laws), 1), _MOST_LAWS))
    ]
    if not any(solution.laws for solution in result.solvers.values()):
        return []
    found = {(check.solver, check.law, check.name): check for check in result.checks}

    def checks(name: str) -> list[Check | None]:
        return [
            found.get((label, law, name)) or found.get((label, None, name)) for label, law in rows
        ]

    as_mean = any(x.message.startswith(_MEAN) for x in result.checks if x.solver not in stale)
    several = result.theory.problem.dimension > 1
    balance = "E ∇F(X) = 0" if several else "E F′(X) = 0"
    others = [name for name in HELP if name not in _MAIN and any(checks(name))]
    wide = width >= (150 if several else 100)
    names = [fit(_name(result, *row), 22 if wide else 12).rstrip() for row in rows]
    columns: list[list[Line]] = [
        _column("", [[(name, "")] for name in names]),
        _column(_MEAN if as_mean else balance, [_expected(c, wide) for c in checks(_MAIN[0])]),
        _column(
            "support-bound" if wide else "outside",
            [_support(check, wide) for check in checks(_MAIN[1])],
        ),
    ]
    signs = [[[SIGNS[c.status] if c else (" ", "")] for c in checks(name)] for name in others]
    if wide:
        columns += [_column(name, cells) for name, cells in zip(others, signs, strict=True)]
    elif others:
        columns.append(
            _column("more", [[cell[0] for cell in row] for row in zip(*signs, strict=True)])
        )
    laws = [(result.solvers[label].laws or (None,))[index] for label, index in rows]
    if several:  # the moments come first, and where room is short the checks are signs alone
        if width < 100:
            found_names = [name for name in HELP if any(checks(name))]
            by_law = zip(*map(checks, found_names), strict=True)
            cells = [[SIGNS[c.status] if c else (" ", "") for c in row] for row in by_law]
            columns[1:] = [_column("checks", cells)]
        columns[1:1] = _moments(result, laws, variable)
        if len(columns[1]) > len(columns[0]):
            columns[0] = _column("", [[(name, "")] for name in (*names, "theory")])
    apart = [result.distances.get(label) if index == 0 else None for label, index in rows]
    for field, title in DISTANCES.items():
        columns.append(_column(title, [_distance(each, field) for each in apart]))
    for title, figure in (("weight", "weight"), ("W1 error", "error"), ("CDF error", "cdf_error")):
        columns.append(
            _column(title, [[(number(getattr(x, figure), 2) if x else "", "")] for x in laws])
        )
    lines: list[Line] = [[] for _ in columns[0]]
    for column in columns:
        gap = [("  " if width >= 60 else " ", "")] * bool(lines[0])
        if width_of(lines[0] + gap + column[0]) > width and column not in columns[:2]:
            break
        lines[: len(column)] = [x + gap + cell for x, cell in zip(lines, column, strict=False)]
    for row, (label, _) in enumerate(rows, 1):
        solution, name = result.solvers[label], lines[row][:2]
        if label in stale or not any(check.solver == label for check in result.checks):
            lines[row] = [*name, (" …", FAINT)]
        elif not solution.laws:
            lines[row] = [
                *name,
                (f" {solution.status}", BAD if solution.status == "failed" else FAINT),
            ]
    return lines


def _moments(result: Result, laws: list[Law | None], variable: int) -> list[list[Line]]:
    """Columns for one variable's mean and variance, with a last row for theory's."""
    theory = theory_of(result)
    rows = [_mean_and_variance(law, variable) if law else ("", "") for law in laws]
    if theory.mean is not None:
        at = variable, variable
        variance = math.nan if theory.covariance is None else float(theory.covariance[at])
        rows.append(_figures(float(theory.mean[variable]), variance))
    name = fit(theory.problem.spec.variables[variable], 8).rstrip()
    errors = " ± se" * any("±" in mean for mean, _ in rows)
    return [
        _column(title + errors, [[(row[n], "")] for row in rows], 8)
        for n, title in enumerate((f"mean {name}", "variance"))
    ]


def _figures(mean: float, variance: float) -> tuple[str, str]:
    centre = "none" if math.isnan(mean) else place(mean, math.sqrt(abs(variance)) / 100)
    return centre, "none" if math.isnan(variance) else number(variance, 4)


def _mean_and_variance(law: Law, variable: int) -> tuple[str, str]:
    at = variable, variable
    mean, variance = float(law.mean[variable]), float(law.covariance[at])
    if law.mean_error is None or law.covariance_error is None:
        return _figures(mean, variance)
    errors = float(law.mean_error[variable]), float(law.covariance_error[at])
    first, second = (
        f"{_rounded(value, error)} ± {_small(error)}"
        if 0 < error < math.inf and math.isfinite(value)
        else text
        for value, error, text in zip(
            (mean, variance), errors, _figures(mean, variance), strict=True
        )
    )
    return first, second


def _rounded(value: float, error: float) -> str:
    """To the digit that the error reaches."""
    digits = math.floor(math.log10(abs(value) or error)) - math.floor(math.log10(error)) + 1
    return number(value, min(max(digits + (error >= 0.01), 1), 15))


def _column(title: str, cells: list[Line], least: int = 0) -> list[Line]:
    # Wide enough for most figures, so that the columns keep still while a key is held.
    width = max(len(title), *map(width_of, cells), least, 6 * (title in DISTANCES.values()))
    return [cropped(cell, width) for cell in ([(title, f"underline {FAINT}")], *cells)]


def _name(result: Result, label: str, law: int | None) -> str:
    return label if law is None or len(result.solvers[label].laws) < 2 else f"{label}[{law}]"


def _signed(check: Check | None, text: str) -> Line:
    if check is None or (check.status == "n/a" and math.isnan(check.value)):
        return [("– n/a", FAINT)]
    return [SIGNS[check.status], (f" {text}", "")]


def _small(value: float, digits: int = 1) -> str:
    """A figure that matters for its size: 4e-4."""
    if not math.isfinite(value) or not 0 < abs(value) < 0.01:
        return number(value, 2)
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(power)}"


def _expected(check: Check | None, wide: bool) -> Line:
    if check is None:
        return _signed(None, "")
    text = f"{_small(check.value - check.expected)} ± {_small(check.tolerance)}"
    return _signed(check, f"off by {text}".ljust(21) if wide else text.ljust(14))


def _support(check: Check | None, wide: bool) -> Line:
    text = check.message.partition(" the trapping")[0] if check else ""
    short = "none" if text == "all inside" else text.removesuffix(" outside")
    return _signed(check, text.ljust(16) if wide else short.ljust(7))


def _distance(apart: Distances | None, field: str) -> Line:
    return [(_small(getattr(apart, field), 2) if apart else "", "")]


def _facts(heading: str, facts: Collection[str] | Iterator[str], width: int) -> list[Line]:
    if not (text := "; ".join(facts)):
        return []
    first, *rest = wrap(f"{heading}: {text}", width, hang=4)
    head, colon, tail = first[0][0].partition(":")
    return [[(head + colon, "bold"), (tail, "")], *rest]


def _theory(result: Result, variable: int) -> Iterator[str]:
    theory = theory_of(result)
    spread = float(theory.windows[variable, 1] - theory.windows[variable, 0]) / 100
    if wells := theory.minimisers[:_MOST_LAWS, variable].tolist():
        yield f"minimiser{'s' * (len(wells) > 1)} {', '.join(place(x, spread) for x in wells)}"
    for low, high in theory.traps[:_MOST_LAWS, variable].tolist():
        yield f"trap [{place(low, spread)}, {place(high, spread)}]"
    if theory.ball:
        yield f"trapping ball of radius {number(theory.ball.radius, 4)}"
    if theory.flat:
        yield f"minimisers form a continuum of dimension {theory.flat}"
    if not math.isnan(theory.lyapunov):
        yield f"Lyapunov exponent {number(theory.lyapunov, 4)}"
    if math.isfinite(theory.tail_index):
        yield f"tail index {number(theory.tail_index, 4)}"


def _solver(result: Result, label: str, solution: Solution) -> Iterator[str]:
    yield ", ".join(
        filter(None, [solution.status, solution.detail, f"{number(solution.seconds, 2)} s"])
    )
    for text, value in (
        ("gap {}", solution.gap),
        ("mixing time {} steps", solution.mixing_time),
        ("escape rate {} per step", solution.escape_rate),
        ("diverged share {}", solution.diverged),
    ):
        if not math.isnan(value):
            yield text.format(number(value))
    for source, target, steps in solution.passages[:_MOST_LAWS]:
        ends = (place(x, abs(target - source)) for x in (source, target))
        yield f"{' → '.join(ends)} takes {number(steps)} steps"
    if apart := result.distances.get(label):
        each = (f"{title} {number(getattr(apart, field))}" for field, title in DISTANCES.items())
        yield f"from {result.reference}: {', '.join(each)}"
    if len(solution.laws) > _MOST_LAWS:
        yield f"{len(solution.laws)} laws, of which an export has all"


def _law(law: Law, variable: int) -> Iterator[str]:
    mean, variance = _mean_and_variance(law, variable)
    yield f"weight {number(law.weight, 4)}"
    if law.wells:
        yield f"well masses {', '.join(number(mass, 4) for mass in law.wells[:_MOST_LAWS])}"
    if law.period > 1:
        yield f"period {law.period}"
    yield "no mean" if mean == "none" else f"mean {mean}"
    yield "no variance" if variance == "none" else f"variance {variance}"
    yield f"W1 error {number(law.error, 2)}"
    yield f"CDF error {number(law.cdf_error, 2)}"


def _observables(result: Result, stale: Collection[str], width: int) -> list[Line]:
    found: dict[str, list[str]] = {}
    for label, solution in result.solvers.items():
        for index, law in enumerate(() if label in stale else solution.laws[:_MOST_LAWS]):
            for name, (value, error) in law.observables.items():
                figure = "does not exist" if math.isnan(value) else _bar(value, error)
                found.setdefault(name, []).append(f"{_name(result, label, index)} {figure}")
    return [line for name, figures in found.items() for line in _facts(f"E {name}", figures, width)]


def _bar(value: float, error: float) -> str:
    return f"{place(value, error)} ± {number(error, 2)}"


def _finding(check: Check) -> str:
    if check.status == "n/a":
        return f"n/a. {check.message}"
    value, expected = place(check.value, check.tolerance), _bar(check.expected, check.tolerance)
    return f"{check.status}: {value} against {expected} ({check.message})"

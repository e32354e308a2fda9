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
    lines = wrap(theory_of(result).summary, width, "bold") + _table(result, stale, width)
    if result.theory.problem.dimension > 1:
        lines += _moments(result, stale, width, variable)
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


def _table(result: Result, stale: Collection[str], width: int) -> list[Line]:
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

    as_mean = any(check.message.startswith(_MEAN) for check in result.checks)
    balance = "E F′(X) = 0" if result.theory.problem.dimension == 1 else "E ∇F(X) = 0"
    others = [name for name in HELP if name not in _MAIN and any(checks(name))]
    wide = width >= 100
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
    apart = [result.distances.get(label) if index == 0 else None for label, index in rows]
    for field, title in DISTANCES.items():
        columns.append(_column(title, [_distance(each, field) for each in apart]))
    laws = [(result.solvers[label].laws or (None,))[index] for label, index in rows]
    for title, figure in (("weight", "weight"), ("W1 error", "error"), ("CDF error", "cdf_error")):
        columns.append(
            _column(title, [[(number(getattr(x, figure), 2) if x else "", "")] for x in laws])
        )
    lines: list[Line] = [[] for _ in range(len(rows) + 1)]
    for column in columns:
        gap = [("  " if width >= 60 else " ", "")] * bool(lines[0])
        if width_of(lines[0] + gap + column[0]) > width and column not in columns[:2]:
            break
        lines = [line + gap + cell for line, cell in zip(lines, column, strict=True)]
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


def _moments(result: Result, stale: Collection[str], width: int, variable: int) -> list[Line]:
    """One variable's mean and variance, each with its standard error where it is sampled."""
    theory, at = theory_of(result), (variable, variable)
    rows: list[tuple[str, str, str]] = []
    for label, solution in result.solvers.items():
        for index, law in enumerate(solution.laws[:_MOST_LAWS]):
            figures = ("…", "") if label in stale else _mean_and_variance(law, variable)
            rows.append((_name(result, label, index), *figures))
    if theory.mean is not None:
        variance = math.nan if theory.covariance is None else float(theory.covariance[at])
        mean = place(float(theory.mean[variable]), math.sqrt(abs(variance)) / 100)
        rows.append(("theory", mean, number(variance, 4)))
    errors = " ± s.e." * any("±" in row[1] for row in rows)
    name = fit(theory.problem.spec.variables[variable], 12).rstrip()
    rows.insert(0, (name, f"mean{errors}", f"variance{errors}"))
    first = min(max(len(row[0]) for row in rows), 22 if width >= 100 else 12)
    second = max(18, *(len(row[1]) for row in rows))
    lines: list[Line] = [
        [(f"{fit(a, first)} ", "" if n else "bold"), (f"{b:<{second}} {c}", "" if n else FAINT)]
        for n, (a, b, c) in enumerate(rows)
    ]
    if math.isfinite(limit := theory.largest_eta):
        look = WARY if theory.problem.eta >= limit else ""
        lines += wrap(f"finite variance for eta < {number(limit, 5)}", width, look)
    return lines[len(rows) == 1 :]


def _mean_and_variance(law: Law, variable: int) -> tuple[str, str]:
    at = variable, variable
    mean, variance = float(law.mean[variable]), float(law.covariance[at])
    texts = [place(mean, math.sqrt(abs(variance)) / 100), number(variance, 4)]
    if law.mean_error is not None and law.covariance_error is not None:
        errors = float(law.mean_error[variable]), float(law.covariance_error[at])
        for n, (value, error) in enumerate(zip((mean, variance), errors, strict=True)):
            texts[n] = f"{place(value, error)} ± {_small(error)}" if error > 0 else texts[n]
    return "none" if math.isnan(mean) else texts[0], "none" if math.isnan(variance) else texts[1]


def _column(title: str, cells: list[Line]) -> list[Line]:
    # Wide enough for most figures, so that the columns keep still while a key is held.
    width = max(len(title), *map(width_of, cells), 6 * (title in DISTANCES.values()))
    return [cropped(cell, width) for cell in ([(title, FAINT)], *cells)]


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

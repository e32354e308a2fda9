"""The checks panel: the regime, a row for each law, and then every figure in full."""

import math
from collections.abc import Collection, Iterable, Iterator

from sgdtui.checks import HELP
from sgdtui.figures.axes import number, place
from sgdtui.figures.facts import chain_facts, law_name
from sgdtui.figures.quantities import DISTANCES
from sgdtui.figures.shown import theory_of
from sgdtui.law import Law
from sgdtui.result import Check, Result, Solution
from sgdtui.ui.check_table import MOST_LAWS, SIGNS, table
from sgdtui.ui.estimates import moments, with_error
from sgdtui.ui.text import BAD, WARY, Line, wrap


def overview(result: Result, stale: Collection[str], width: int, variable: int = 0) -> list[Line]:
    """What should be seen without scrolling."""
    summary, limit = theory_of(result).summary, theory_of(result).largest_eta
    summary += f" Finite variance needs eta < {number(limit, 4)}." * (0 < limit < math.inf)
    lines = wrap(summary, width, "bold") + table(result, stale, width, variable)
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
        for index, law in enumerate(solution.laws[:MOST_LAWS]):
            heading = f"  law {index}" if len(solution.laws) > 1 else "  law"
            yield from _facts(heading + which, _law(law, variable), width)
    for name, meaning in HELP.items():
        found = [check for check in result.checks if check.name == name and check.solver in current]
        if found:
            yield []
            yield from _facts(name, [meaning], width)
        for check in (each for each in found if (each.law or 0) < MOST_LAWS):
            text = f"{law_name(result, check.solver, check.law)}: {_finding(check)}"
            first, *rest = wrap(text, width - 2)
            yield from [[SIGNS[check.status], (" ", ""), *first], *([("  ", ""), *x] for x in rest)]


def _facts(heading: str, facts: Iterable[str], width: int) -> list[Line]:
    if not (text := "; ".join(facts)):
        return []
    first, *rest = wrap(f"{heading}: {text}", width, hang=4)
    head, colon, tail = first[0][0].partition(":")
    return [[(head + colon, "bold"), (tail, "")], *rest]


def _theory(result: Result, variable: int) -> Iterator[str]:
    theory = theory_of(result)
    spread = float(theory.windows[variable, 1] - theory.windows[variable, 0]) / 100
    if wells := theory.minimisers[:MOST_LAWS, variable].tolist():
        yield f"minimiser{'s' * (len(wells) > 1)} {', '.join(place(x, spread) for x in wells)}"
    for low, high in theory.traps[:MOST_LAWS, variable].tolist():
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
    yield from chain_facts(solution, number, place, MOST_LAWS)
    if apart := result.distances.get(label):
        each = (f"{title} {number(getattr(apart, field))}" for field, title in DISTANCES.items())
        yield f"from {result.reference}: {', '.join(each)}"
    if len(solution.laws) > MOST_LAWS:
        yield f"{len(solution.laws)} laws, of which an export has all"


def _law(law: Law, variable: int) -> Iterator[str]:
    mean, variance = moments(law, variable)
    yield f"weight {number(law.weight, 4)}"
    if law.wells:
        yield f"well masses {', '.join(number(mass, 4) for mass in law.wells[:MOST_LAWS])}"
    if law.period > 1:
        yield f"period {law.period}"
    yield "no mean" if mean == "none" else f"mean {mean}"
    yield "no variance" if variance == "none" else f"variance {variance}"
    yield f"W1 error {number(law.error, 2)}"
    yield f"CDF error {number(law.cdf_error, 2)}"


def _observables(result: Result, stale: Collection[str], width: int) -> list[Line]:
    found: dict[str, list[str]] = {}
    for label, solution in result.solvers.items():
        for index, law in enumerate(() if label in stale else solution.laws[:MOST_LAWS]):
            for name, (value, error) in law.observables.items():
                figure = "does not exist" if math.isnan(value) else with_error(value, error)
                found.setdefault(name, []).append(f"{law_name(result, label, index)} {figure}")
    return [line for name, figures in found.items() for line in _facts(f"E {name}", figures, width)]


def _finding(check: Check) -> str:
    if check.status == "n/a":
        return f"n/a. {check.message}"
    value = place(check.value, check.tolerance)
    expected = with_error(check.expected, check.tolerance)
    return f"{check.status}: {value} against {expected} ({check.message})"

"""The summary that an export prints: plain text, the same on a terminal and in a log."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from sgdtui.errors import printable
from sgdtui.figures.axes import digits_for
from sgdtui.figures.facts import chain_facts, law_name
from sgdtui.figures.shown import theory_of
from sgdtui.law import Law
from sgdtui.result import Result, Solution, Theory
from sgdtui.session import Session

_WIDTH = 100
_MAX_LISTED = 12  # laws, wells or passages of one solver; the files hold them all
_MAX_VARIABLES = 12  # with more, each law shows the first few
_FIRST_VARIABLES = 6
ABSENT = "-"

Row = Sequence[str]


def report(session: Session, result: Result) -> str:
    values = ", ".join(f"{name} = {value:g}" for name, value in session.problem.parameters.items())
    heading = f"{session.title} ({values})" if session.title else values
    distances = [
        (label, *(number(value, 3) for value in apart)) for label, apart in result.distances.items()
    ]
    sections = [
        "\n".join(map(wrapped, [heading, theory_of(result).summary, *_facts(result.theory)])),
        table(("solver", "status", "seconds", "work"), list(_solvers(result))),
        *_law_tables(result),
        table(("law", "observable", "value", "error"), list(_observables(result))),
        table((f"distance from {result.reference}", "l1", "linf", "ks", "w1"), distances),
        _checks(result),
        "\n".join(map(wrapped, _notes(result))),
    ]
    return "\n\n".join(filter(None, sections))


def number(value: float, digits: int = 6) -> str:
    return ABSENT if math.isnan(value) else f"{value + 0.0:.{digits}g}"


def _place(value: float, spread: float) -> str:
    return number(value, digits_for(value, spread, 6))


def wrapped(text: str) -> str:
    return textwrap.fill(printable(text), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def table(header: Row, rows: Sequence[Row]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = (
        "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in (header, *rows)
    )
    return "\n".join(map(printable, lines)) if rows else ""


def _laws(result: Result) -> Iterator[tuple[str, Law]]:
    for label, solution in result.solvers.items():
        for index, law in enumerate(solution.laws[:_MAX_LISTED]):
            yield law_name(result, label, index), law


def _solvers(result: Result) -> Iterator[Row]:
    for label, solution in result.solvers.items():
        name = label if label == solution.method else f"{label} ({solution.method})"
        yield name, solution.status, f"{solution.seconds:.3f}", solution.detail


def _facts(theory: Theory) -> Iterator[str]:
    """With several variables, what theory knows beyond the regime."""
    if theory.problem.dimension == 1:
        return
    if 0 < len(theory.minimisers) * theory.problem.dimension <= 2 * _MAX_LISTED:
        points = (f"({', '.join(map(number, point))})" for point in theory.minimisers)
        yield f"Minimisers of F: {', '.join(points)}."
    if math.isfinite(theory.largest_eta):
        yield f"SGD has a finite variance for eta below {number(theory.largest_eta)}."
    if math.isfinite(theory.lyapunov) and theory.lyapunov < 0:
        yield f"The top Lyapunov exponent is {number(theory.lyapunov, 4)}."


def _law_tables(result: Result) -> Iterator[str]:
    laws, theory = list(_laws(result)), result.theory
    errors = [(number(law.error, 2), number(law.cdf_error, 2)) for _, law in laws]
    heads = [(name, number(law.weight, 4)) for name, law in laws]
    names = theory.problem.spec.variables
    if len(names) == 1:
        rows = [(*heads[k], *_variable(law, 0), *errors[k]) for k, (_, law) in enumerate(laws)]
        yield table(("law", "weight", "mean", "variance", "support", "error", "cdf_error"), rows)
        return
    pair = f"covariance({names[0]}, {names[1]})"
    rows = [
        (*heads[k], number(law.covariance[0, 1]), *errors[k]) for k, (_, law) in enumerate(laws)
    ]
    yield table(("law", "weight", pair, "error", "cdf_error"), rows)
    shown = names if len(names) <= _MAX_VARIABLES else names[:_FIRST_VARIABLES]
    header = ("variable", "law", "mean", "variance", "support", "s.e. of mean", "of variance")
    yield table(header, [row for v in range(len(shown)) for row in _by_variable(result, v)])
    if len(shown) < len(names):
        yield f"{len(names) - len(shown)} more variables are in summary.json."


def _by_variable(result: Result, v: int) -> Iterator[Row]:
    theory = result.theory
    name = theory.problem.spec.variables[v]
    if theory.mean is not None:
        variance = math.nan if theory.covariance is None else float(theory.covariance[v, v])
        mean = _place(theory.mean[v], math.sqrt(abs(variance)))
        yield name, "SGD, in theory", mean, number(variance), "", "", ""
    for label, law in _laws(result):
        mean_error = math.nan if law.mean_error is None else law.mean_error[v]
        error = math.nan if law.covariance_error is None else law.covariance_error[v, v]
        yield name, label, *_variable(law, v), number(mean_error, 2), number(error, 2)


def _variable(law: Law, v: int) -> Row:
    variance = float(law.covariance[v, v])
    mean, low, high = (_place(x, math.sqrt(abs(variance))) for x in (law.mean[v], *law.support[v]))
    return mean, number(variance), f"[{low}, {high}]"


def _observables(result: Result) -> Iterator[Row]:
    for name, law in _laws(result):
        for observable, (value, error) in law.observables.items():
            yield name, observable, _place(value, 1e4 * error), number(error, 2)


def _checks(result: Result) -> str:
    """A row for each solver and a column for each check. Several laws share a cell."""
    names = list(dict.fromkeys(check.name for check in result.checks))
    rows = []
    for label in result.solvers:
        row = [label]
        for name in names:
            counts = Counter(c.status for c in result.checks if (c.solver, c.name) == (label, name))
            words = [f"{n} {word}" if counts.total() > 1 else word for word, n in counts.items()]
            row.append(", ".join(words).replace("fail", "FAIL") or ABSENT)
        rows.append(row)
    return table(("checks", *names), rows)


def _notes(result: Result) -> Iterator[str]:
    for label, solution in result.solvers.items():
        if solution.message:
            yield f"{label}: {solution.message}"
        if figures := "; ".join(_figures(solution)):
            yield f"{label}: {figures}"
    for name, law in _laws(result):
        if figures := "; ".join(_law_figures(law)):
            yield f"{name}: {figures}"
    explained = {(label, solution.message) for label, solution in result.solvers.items()}
    for check in result.checks:
        opening = f"{law_name(result, check.solver, check.law)}: {check.name}"
        if check.status in ("fail", "deviates"):
            apart = abs(check.value - check.expected)
            value, expected = (_place(x, apart) for x in (check.value, check.expected))
            found = f"{value}, expected {expected} ± {number(check.tolerance, 2)}"
            yield f"{opening} {check.status.replace('fail', 'FAILS')}: {found} ({check.message})"
        elif check.status == "n/a" and (check.solver, check.message) not in explained:
            explained.add((check.solver, check.message))
            if result.solvers[check.solver].laws:
                yield f"{opening} n/a: {check.message}"


def _figures(solution: Solution) -> Iterator[str]:
    yield from chain_facts(solution, partial(number, digits=4), _place, _MAX_LISTED)
    if len(solution.laws) > _MAX_LISTED:
        yield f"{len(solution.laws)} laws, of which the first {_MAX_LISTED} are shown"


def _law_figures(law: Law) -> Iterator[str]:
    if 0 < len(law.wells) <= _MAX_LISTED:
        yield f"well masses {', '.join(number(mass, 4) for mass in law.wells)}"
    if law.period > 1:
        yield f"period {law.period}"
    if math.isfinite(law.tail_index):
        yield f"tail index {number(law.tail_index, 4)}"

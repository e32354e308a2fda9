"""The summary that the export of a study prints."""

from collections.abc import Iterator
from typing import get_args

from sgdtui.checks import HELP
from sgdtui.export.report import ABSENT, Row, number, table, wrapped
from sgdtui.problem.dynamics import SGD
from sgdtui.result import Status, Verdict
from sgdtui.session import Plan, Session
from sgdtui.study import MEASURES, Slope, Threshold
from sgdtui.study.findings import Findings, fitted_solvers
from sgdtui.study.tally import Tally
from sgdtui.study.thresholds import PRECISION

_WORDS = {
    "trapping": ("a bounded trap", "none"),
    "mean": ("exists", "does not exist"),
    "variance": ("exists", "does not exist"),
}


def study_report(session: Session, tally: Tally, findings: Findings) -> str:
    plan, (thresholds, slopes) = session.study, findings
    assert plan is not None
    statuses = [s for s in get_args(Status) if any(t.statuses[s] for t in tally.solvers.values())]
    solvers = [
        (label, *(f"{each.statuses[status]:,}" for status in statuses), f"{each.seconds:.3f}")
        for label, each in tally.solvers.items()
    ]
    regimes = ", ".join(f"{name} {count:,}" for name, count in tally.regimes.most_common())
    heading = f"{session.title or 'Study'}: {plan.size:,} point{'s' * (plan.size > 1)}"
    notes = [
        *(_other_dynamics(session) if thresholds else ()),
        *_missing_slopes(session, tally, slopes),
        *_notes(plan, tally),
    ]
    sections = [
        "\n".join(map(wrapped, [heading, *_ranges(plan), f"Regimes: {regimes}"])),
        table(("solver", *statuses, "seconds"), solvers),
        _checks(tally),
        table(("threshold", "at", "below", "above"), list(map(_threshold, thresholds))),
        _slopes(slopes),
        "\n".join(map(wrapped, notes)),
    ]
    return "\n\n".join(filter(None, sections))


def faults(tally: Tally) -> list[str]:
    """What --strict objects to."""
    return [f"{label}: {_fault(fault, tally.count(label, fault))}" for label, fault in tally.faults]


def _fault(fault: str, count: int) -> str:
    plural = "s" * (count > 1)
    if fault in HELP:
        return f"failed the check {fault} for {count:,} law{plural}"
    return f"{fault} at {count:,} point{plural}"


def _ranges(plan: Plan) -> Iterator[str]:
    for key, axis in zip(plan.keys, plan.axes, strict=True):
        given = axis[axis == axis]
        if key in plan.moving:
            count = f", {len(axis):,} values" if plan.is_grid else ""
            yield f"{key} from {given.min():.7g} to {given.max():.7g}{count}"
        else:
            yield f"{key} = {given[0]:.7g}"


def _checks(tally: Tally) -> str:
    seen = {name for each in tally.solvers.values() for name, _ in each.verdicts}
    names = [name for name in HELP if name in seen]
    rows = [
        (label, verdict.replace("fail", "FAIL"), *(f"{n:,}" if n else ABSENT for n in counts))
        for label, each in tally.solvers.items()
        for verdict in get_args(Verdict)
        if any(counts := [each.verdicts[name, verdict] for name in names])
    ]
    return table(("checks", "", *names), rows)


def _threshold(threshold: Threshold) -> Row:
    key, value, what, below, above, error = threshold
    words = (_WORDS[what][not side] if what in _WORDS else str(side) for side in (below, above))
    if error > PRECISION:
        return what, f"{key} = {number(value, 4)} ± {number(error, 2)}", *words
    return what, f"{key} = {number(value, 6 + len(str(int(abs(value)))))}", *words


def _other_dynamics(session: Session) -> Iterator[str]:
    if others := [label for label, each in session.enabled.items() if each.dynamics != SGD]:
        yield f"The thresholds are plain SGD's. Those of {', '.join(others)} may lie elsewhere."


def _slopes(slopes: tuple[Slope, ...]) -> str:
    found = {(each.solver, each.measure): each for each in slopes}
    rows = []
    for label in dict.fromkeys(each.solver for each in slopes):
        own = [found.get((label, measure)) for measure in MEASURES]
        cells = (f"{s.slope:.3f} ± {number(s.error, 1)}" if s else ABSENT for s in own)
        fitted = max(each.points for each in own if each)
        rows.append((label, *(cell.removesuffix(f" ± {ABSENT}") for cell in cells), str(fitted)))
    return table((f"slope in {slopes[0].key}", *MEASURES, "points"), rows) if slopes else ""


def _missing_slopes(session: Session, tally: Tally, slopes: tuple[Slope, ...]) -> Iterator[str]:
    for label in fitted_solvers(session):
        own, found = tally.solvers.get(label), {s.measure for s in slopes if s.solver == label}
        if own is None or (own.is_reference and not own.measured):
            continue
        if own.measured < 2:
            yield f"{label}: no slope, since it has a finished law to compare at under two points."
        elif not found:
            yield (
                f"{label}: no slope, since its distance from the reference is lost in numerical "
                "error. Use more cells or particles, or a range where the two differ more."
            )
        elif missing := [measure for measure in MEASURES if measure not in found]:
            yield (
                f"{label}: no slope for {', '.join(missing)}. Atoms have no l1 or linf, and a law "
                "without a mean has no w1."
            )


def _notes(plan: Plan, tally: Tally) -> Iterator[str]:
    for (label, fault), (point, message) in tally.faults.items():
        where = ", ".join(f"{key} = {x:.7g}" for key, x in plan.changes(point).items())
        yield f"{label}: {_fault(fault, tally.count(label, fault))}, first at {where}. {message}"

"""The summary that the export of a study prints."""

from collections.abc import Iterator
from typing import get_args

from sgdtui.checks import HELP
from sgdtui.export.report import ABSENT, Row, number, table, wrapped
from sgdtui.result import Status, Verdict
from sgdtui.session import Plan, Session
from sgdtui.study import MEASURES, Slope, Threshold
from sgdtui.study.findings import Findings
from sgdtui.study.tally import Tally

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
    sections = [
        "\n".join(map(wrapped, [heading, *_ranges(plan), f"Regimes: {regimes}"])),
        table(("solver", *statuses, "seconds"), solvers),
        _checks(tally),
        table(("threshold", "at", "below", "above"), list(map(_threshold, thresholds))),
        _slopes(slopes),
        "\n".join(map(wrapped, _notes(plan, tally))),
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
    key, value, what, *sides = threshold
    words = (_WORDS[what][not side] if what in _WORDS else str(side) for side in sides)
    return what, f"{key} = {value:.{6 + len(str(int(abs(value))))}g}", *words


def _slopes(slopes: tuple[Slope, ...]) -> str:
    found = {(each.solver, each.measure): each for each in slopes}
    rows = []
    for label in dict.fromkeys(each.solver for each in slopes):
        own = [found.get((label, measure)) for measure in MEASURES]
        cells = (f"{s.slope:.3f} ± {number(s.error, 1)}" if s else ABSENT for s in own)
        fitted = max(each.points for each in own if each)
        rows.append((label, *(cell.removesuffix(f" ± {ABSENT}") for cell in cells), str(fitted)))
    return table((f"slope in {slopes[0].key}", *MEASURES, "points"), rows) if slopes else ""


def _notes(plan: Plan, tally: Tally) -> Iterator[str]:
    for (label, fault), (point, message) in tally.faults.items():
        where = ", ".join(f"{key} = {x:.7g}" for key, x in plan.changes(point).items())
        yield f"{label}: {_fault(fault, tally.count(label, fault))}, first at {where}. {message}"

"""What a study's points add up to, counted one point at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from sgdtui.checks import HELP
from sgdtui.study.columns import wells_of
from sgdtui.study.records import Point


@dataclass(eq=False)
class SolverTally:
    statuses: Counter[str] = field(default_factory=Counter)  # of points
    verdicts: Counter[tuple[str, str]] = field(default_factory=Counter)  # by check
    seconds: float = 0.0
    measured: int = 0  # points with a distance from the reference
    is_reference: bool = False


@dataclass(eq=False)
class Tally:
    solvers: dict[str, SolverTally] = field(default_factory=lambda: defaultdict(SolverTally))
    regimes: Counter[str] = field(default_factory=Counter)
    # For a solver and a fault, the first point that has it, with its message.
    faults: dict[tuple[str, str], tuple[int, str]] = field(default_factory=dict)
    wells: int = 0  # the most at any point

    @classmethod
    def of(cls, points: Iterable[Point]) -> Tally:
        tally = cls()
        for point in points:
            tally._add(point)
        return tally

    def count(self, label: str, fault: str) -> int:
        solver = self.solvers[label]
        return solver.statuses[fault] or solver.verdicts[fault, "fail"]

    def _add(self, point: Point) -> None:
        self.wells = max(self.wells, wells_of(point))
        self.regimes[point.rows[0].regime] += 1
        for row in point.rows:
            solver, verdicts = self.solvers[row.solver], list(zip(HELP, row.checks, strict=False))
            solver.verdicts.update(pair for pair in verdicts if pair[1])
            faults = [(name, "") for name, verdict in verdicts if verdict == "fail"]
            if not row.law:
                solver.statuses[row.status] += 1
                solver.seconds += row.seconds
                solver.measured += row.status == "ok" and row.ks >= 0
                solver.is_reference |= row.reference == row.solver
                faults += [(row.status, row.message)] * (row.status in ("failed", "unconverged"))
            for fault, message in faults:
                self.faults.setdefault((row.solver, fault), (point.number, message))

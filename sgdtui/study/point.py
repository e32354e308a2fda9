"""One point of a study: its session is run, and the result boiled down to rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sgdtui import __version__, checks
from sgdtui.errors import InputError, printable
from sgdtui.law import Distances, Law
from sgdtui.result import Result, Theory
from sgdtui.session import Session
from sgdtui.session.plan import Changes
from sgdtui.study.records import Point, Row
from sgdtui.study.reference import ADDED, Reference, reference_of, run_against
from sgdtui.study.sketch import cells_for, sketch

Job = tuple[int, Changes]  # a point's number, and what it sets

_NO_DISTANCES = Distances(math.nan, math.nan, math.nan, math.nan)


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that a worker needs, apart from its jobs. It stays small, however many points."""

    session: Session  # without its study
    reference: Reference
    cells: int  # of the laws that are kept
    version: str = __version__

    @classmethod
    def of(cls, session: Session) -> "Recipe":
        assert session.study is not None
        return cls(session.at({}), reference_of(session), cells_for(session.study.size))

    @property
    def solvers(self) -> list[str]:
        return [label for label, each in self.session.solvers.items() if each.settings.enabled]


def solve(recipe: Recipe, job: Job, threads: int) -> Point:
    """Whatever goes wrong becomes the point's status."""
    number, changes = job
    try:
        session = recipe.session.at(changes)
        result, reference = run_against(recipe.reference, session, threads)
        pairs = [
            pair for label in recipe.solvers for pair in _rows(session, result, label, reference)
        ]
    except InputError as error:
        return failed(recipe, number, f"The session is invalid here: {error}")
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        return failed(recipe, number, f"{cause}. Please report this session.")
    theory = result.theory
    return Point(
        number,
        rows=tuple(row for row, _ in pairs),
        marginals=tuple(law and sketch(law.marginals[0], recipe.cells) for _, law in pairs),
        traps=tuple(map(tuple, theory.traps[:, 0].tolist())),
        minimisers=tuple(theory.minimisers[:, 0].tolist()),
        tail_index=float(theory.tail_index),
        surveyed=True,
    )


def failed(recipe: Recipe, number: int, message: str) -> Point:
    rows = tuple(Row(label, "failed", message=printable(message)) for label in recipe.solvers)
    return Point(number, rows, (None,) * len(rows))


def crashed(recipe: Recipe, number: int) -> Point:
    message = "This point ended its worker process repeatedly. It may need more memory."
    return failed(recipe, number, message)


def _rows(
    session: Session, result: Result, label: str, reference: str
) -> Iterator[tuple[Row, Law | None]]:
    solution, against = result.solvers[label], result.solvers[reference]
    theory = solution.theory or result.theory
    # Where the reference has no law, the pipeline measures from another solver.
    apart = result.distances.get(label) if against.laws else None
    common = Row(
        label,
        solution.status,
        laws=len(solution.laws),
        gap=float(solution.gap),
        **(apart or _NO_DISTANCES)._asdict(),
        regime=theory.regime,
        lyapunov=float(theory.lyapunov),
        traps=len(theory.traps),
        mixing_time=float(solution.mixing_time),
        escape_rate=float(solution.escape_rate),
        diverged=float(solution.diverged),
        reference=f"{against.method} ({against.detail})" if reference == ADDED else reference,
        reference_error=float(max(law.cdf_error for law in against.laws)) if apart else math.nan,
        detail=solution.detail,
        seconds=solution.seconds,
        message=printable(solution.message),
    )
    found = {(c.name, c.law): c.status for c in result.checks if c.solver == label}
    if not against.laws:
        found.pop(("agreement", None), None)
    for index, law in list(enumerate(solution.laws)) or [(None, None)]:
        verdicts = tuple(found.get((n, index)) or found.get((n, None), "") for n in checks.HELP)
        row = common._replace(law=index, checks=verdicts)
        yield (_with_law(row, law, theory, session) if law else row), law


def _with_law(row: Row, law: Law, theory: Theory, session: Session) -> Row:
    mean, (low, high) = float(law.mean[0]), law.support[0].tolist()
    median = float(law.marginals[0].quantile(np.array(0.5)))
    centre = median if math.isnan(mean) else mean
    minimiser = min(
        theory.minimisers[:, 0].tolist(), key=lambda x: abs(x - centre), default=math.nan
    )
    trap_low, trap_high = min(
        theory.traps[:, 0].tolist(),
        key=lambda ends: max(ends[0] - median, median - ends[1]),
        default=(math.nan, math.nan),
    )
    return row._replace(
        weight=float(law.weight),
        mean=mean,
        variance=float(law.covariance[0, 0]),
        low=low,
        high=high,
        error=float(law.error),
        cdf_error=float(law.cdf_error),
        tail_index=float(law.tail_index),
        trap_low=trap_low,
        trap_high=trap_high,
        minimiser=minimiser,
        bias=mean - minimiser,
        period=int(law.period),
        observables=tuple(float(law.expectations[name].value) for name in session.observables),
        wells=tuple(map(float, law.wells)),
    )

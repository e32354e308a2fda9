"""One point of a study: its session is run, and the result boiled down to rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sgdtui import checks
from sgdtui.errors import InputError, printable
from sgdtui.law import Distances, Law
from sgdtui.result import Result, Theory, Verdict
from sgdtui.session import Session
from sgdtui.session.plan import Changes
from sgdtui.study.kinds import is_told
from sgdtui.study.records import BY_VARIABLE, Point, Row
from sgdtui.study.reference import ADDED, Reference, reference_of, run_against
from sgdtui.study.sketch import cells_for, sketch
from sgdtui.version import __version__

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
    def of(cls, session: Session) -> Recipe:
        assert session.study is not None
        return cls(session.at({}), reference_of(session), cells_for(session.study.size))

    @property
    def solvers(self) -> list[str]:
        return list(self.session.enabled)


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
        marginals=tuple(
            sketch(law.marginals[0], recipe.cells) if law else None for _, law in pairs
        ),
        traps=tuple(map(tuple, theory.traps[:, 0].tolist())),
        minimisers=tuple(theory.minimisers[:, 0].tolist()),
        tail_index=float(theory.tail_index),
        surveyed=is_told(theory),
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
        reference_error=float(against.cdf_error) if apart else math.nan,
        detail=solution.detail,
        seconds=solution.seconds,
        message=printable(solution.message),
    )
    found: dict[tuple[str, int | None], Verdict | Literal[""]] = {
        (check.name, check.law): check.status for check in result.checks if check.solver == label
    }
    if not against.laws:
        found.pop(("agreement", None), None)
    for index in range(len(solution.laws)) or [None]:
        verdicts = tuple(found.get((n, index)) or found.get((n, None), "") for n in checks.HELP)
        row = common._replace(law=index, checks=verdicts)
        law = None if index is None else solution.laws[index]
        yield (_with_law(row, law, theory, session) if law else row), law


def _with_law(row: Row, law: Law, theory: Theory, session: Session) -> Row:
    median = np.array([marginal.quantile(np.array(0.5)) for marginal in law.marginals])
    centre = np.where(np.isnan(law.mean), median, law.mean)
    minimiser, trap = np.full(len(median), math.nan), np.full((len(median), 2), math.nan)
    if len(theory.minimisers):
        minimiser = theory.minimisers[((theory.minimisers - centre) ** 2).sum(axis=1).argmin()]
    if len(theory.traps):
        outside = np.maximum(theory.traps[..., 0] - median, median - theory.traps[..., 1])
        trap = theory.traps[outside.max(axis=1).argmin()]
    figures = np.array(
        [
            law.mean,
            law.covariance.diagonal(),
            *law.support.T,
            *trap.T,
            minimiser,
            law.mean - minimiser,
        ]
    ).T
    return row._replace(
        **dict(zip(BY_VARIABLE, figures[0].tolist(), strict=True)),
        others=tuple(figures[1:].ravel().tolist()),
        weight=float(law.weight),
        error=float(law.error),
        cdf_error=float(law.cdf_error),
        tail_index=float(law.tail_index),
        period=int(law.period),
        observables=tuple(float(law.expectations[name].value) for name in session.observables),
        wells=tuple(map(float, law.wells)),
    )

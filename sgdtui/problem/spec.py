"""The [problem] table of a session."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PrivateAttr

from sgdtui.arrays import Array
from sgdtui.problem.by_variable import ByVariable
from sgdtui.problem.fields import Formula, Interval, Real, Whole
from sgdtui.problem.fit import Fit

MAX_LOSSES = 10_000
MAX_BATCH = 10_000
MAX_POINTS = 100_000
MAX_FEATURES = 1000
DATA_KEYS = ("data", "model", "features", "target", "loss", "penalty", "decimal")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _listed_up_to(limit: int) -> BeforeValidator:
    """Counts the entries first, since reading too many of them could take minutes."""

    def listed(value: Any) -> Any:
        if len(entries := _listed(value)) > limit:
            raise ValueError(f"may have at most {limit:,} entries, not {len(entries):,}")
        return entries

    return BeforeValidator(listed)


def _start(value: Any) -> Any:
    if not isinstance(value, dict):
        return {"points": [value]}
    if len(value) != 1:
        raise ValueError("must be a point, { points = [...] } or { uniform = [low, high] }")
    return value


def _text(value: Any) -> Any:
    """A column's heading need not parse as a formula."""
    return str(value) if type(value) in (int, float) else value


Listed = BeforeValidator(_listed)
Term = Annotated[str, BeforeValidator(_text)]
Point = Annotated[tuple[Real, ...], Listed]
Formulas = Annotated[tuple[Formula, ...], _listed_up_to(MAX_LOSSES)]


class StartSpec(ByVariable):
    points: Annotated[tuple[Point, ...], Field(min_length=1), _listed_up_to(MAX_POINTS)] = ()
    uniform: Interval | None = None

    def boxes(self, dimension: int) -> Array:
        """(k, d, 2): equally likely boxes. A point is a box of no size."""
        box = self._box("uniform", dimension)
        return np.stack([self.points] * 2, axis=2) if box is None else box[None]


class ProblemSpec(ByVariable):
    losses: Formulas = Field((), description="One formula per loss.")
    maps: Formulas = Field((), description="The step maps themselves, in place of losses.")
    data: Any = Field(
        None, description="A file, relative to the session file, or a table of columns."
    )
    model: Formula | None = Field(None, description="A formula in the variables and the columns.")
    features: Annotated[tuple[Term, ...], _listed_up_to(MAX_FEATURES)] = Field(
        (), description="Formulas in the columns. The model is their sum, weighted by w0, w1, …"
    )
    target: Term | None = Field(None, description="A column, or a formula in the columns.")
    loss: Formula | None = Field(
        None, description="One row's loss, in model, target and columns. By default, squared error."
    )
    penalty: Formula | None = Field(
        None, description="A formula in the variables, added to every row's loss."
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The data file's decimal mark. Needed only where 1,234 leaves it open."
    )
    probabilities: Annotated[tuple[Annotated[Real, Field(ge=0)], ...], Listed] | None = Field(
        None, description="The weight of each loss. Weights are normalised; equal by default."
    )
    variables: Annotated[tuple[str, ...], Listed] = Field(
        ("x",), description="The names of the unknowns."
    )
    batch: Whole = Field(
        1,
        ge=1,
        le=MAX_BATCH,
        description="How many independent draws each step averages; "
        "or, with data, the column whose values mark fixed minibatches.",
    )
    start: Annotated[StartSpec, BeforeValidator(_start)] | None = Field(
        None,
        description="A point, { points = [...] } or { uniform = [low, high] }. "
        "By default, spread over every bounded trap, or else at the minimisers.",
    )
    domain: Interval | None = Field(
        None, description="[low, high]: where to look for laws. By default, everywhere."
    )

    _fit: Fit | None = PrivateAttr(None)

    @property
    def formulas(self) -> tuple[str, ...]:
        """A data problem has none."""
        return self.losses or self.maps

    @property
    def fit(self) -> Fit | None:
        return self._fit

    @property
    def count(self) -> int:
        """Of the losses, those never drawn included."""
        return self._fit.count if self._fit else len(self.formulas)

    def fitted(self, fit: Fit) -> Self:
        spec = self.model_copy(update={"variables": fit.variables})
        spec._fit = fit
        return spec

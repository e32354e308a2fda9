"""What a survey offers in any dimension."""

from typing import Protocol

from sgdtui.arrays import Array
from sgdtui.problem.model import Problem
from sgdtui.result import Theory


class AnySurvey(Protocol):
    """`Survey` is the one for a single variable, and `Space` the one for several.

    The start, the traps as boxes, the minimisers and the tail index are in `theory`.
    """

    @property
    def problem(self) -> Problem: ...

    @property
    def theory(self) -> Theory: ...

    @property
    def centres(self) -> Array:
        """For each variable, the middle of what happens."""

    @property
    def scales(self) -> Array:
        """For each variable, a length above 0 that spans what happens."""

    @property
    def settling_steps(self) -> int:
        """About how many steps a run takes to forget its start, barriers aside."""

    @property
    def has_law(self) -> bool | None:
        """Whether a stationary law exists. None where theory cannot tell, and runs must."""

    @property
    def obstacle(self) -> str:
        """Why the stationary laws cannot be listed, if they cannot."""

"""The rules about the unknowns, and about keys with an entry for each."""

import math

from sgdtui.errors import InputError
from sgdtui.problem.by_variable import MAX_CELLS, ByVariable
from sgdtui.problem.spec import ProblemSpec
from sgdtui.solvers.settings import Settings

MAX_VARIABLES = 1000


def require_problem_dimensions(spec: ProblemSpec) -> None:
    count = len(spec.variables)
    if not 1 <= count <= MAX_VARIABLES:
        raise InputError("problem.variables", f"must name from 1 to {MAX_VARIABLES:,} unknowns")
    for name in spec.variables:
        if spec.variables.count(name) > 1:
            raise InputError("problem.variables", f"names {name!r} twice")
    if spec.maps and count > 1:
        raise InputError("problem.maps", "maps take one variable; with several, give losses")
    _require_entries(spec, "problem", count)
    if spec.start:
        _require_entries(spec.start, "problem.start", count)
        if any(len(point) != count for point in spec.start.points):
            size = "one number" if count == 1 else f"a list of {count} numbers, one per variable"
            raise InputError(
                "problem.start", f"a point is {size}; use {{ points = [...] }} for more"
            )


def require_settings_dimensions(settings: Settings, key: str, count: int) -> None:
    _require_entries(settings, key, count)
    if settings.follow >= count:
        raise InputError(f"{key}.follow", f"counts variables from 0, so {count - 1} is the most")
    if count == 2 and math.prod(settings.cells_by_variable(count) or ()) > MAX_CELLS:
        cause = f"counts cells along each variable, and {MAX_CELLS:,} in all is the most"
        raise InputError(f"{key}.cells", cause)


def _require_entries(table: ByVariable, key: str, count: int) -> None:
    for name, entries in table.lists.items():
        if len(entries) != count:
            cause = f"needs one entry per variable, which makes {count}, not {len(entries)}"
            raise InputError(f"{key}.{name}", cause)

"""The [parameters] table: names, and values that may be formulas in one another."""

from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

import numpy as np

from sgdtui.errors import InputError
from sgdtui.problem.fields import to_number
from sgdtui.problem.formula import RESERVED, parse
from sgdtui.session.keys import Document
from sgdtui.session.wording import at, home_of


@lru_cache(maxsize=1024)
def require_name(name: str) -> None:
    if name in RESERVED:
        raise ValueError(f"{name!r} is built in; choose another name")
    if not name.isidentifier() or parse(name).name != name:
        raise ValueError("cannot be used in a formula; use letters, digits and _")


def parameter_values(
    shared: Document, own: Document | None = None, own_key: str = ""
) -> dict[str, float]:
    """Each is worked out after those that its formula uses.

    Those of a solver or of a study's point, `own`, were typed at `own_key` and take precedence.
    """
    own = own or {}
    typed = shared | own
    keys = {name: f"{own_key if name in own else 'parameters'}.{name}" for name in typed}
    uses = {}
    for name, value in typed.items():
        with at(keys[name]):
            require_name(name)
            if isinstance(value, list | dict):
                home = "" if name == "eta" else home_of(name)
                raise ValueError(f"must be one number or formula{home}")
            uses[name] = parse(value).names & typed.keys() if isinstance(value, str) else set()
    try:
        order = list(TopologicalSorter(uses).static_order() if any(uses.values()) else uses)
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise InputError(keys[cycle[0]], f"is defined in a circle: {' → '.join(cycle)}") from None
    values = dict.fromkeys(typed, np.nan)
    for name in order:
        with at(keys[name]):
            values[name] = to_number(typed[name], values)
    if "eta" in values and values["eta"] <= 0:
        raise InputError(keys["eta"], f"the step size must be above 0, not {values['eta']:g}")
    return values

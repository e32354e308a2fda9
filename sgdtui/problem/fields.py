"""Field types for the schema. Any number may be a formula in the parameters.

Validate with `context=` the parameters' values.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo

from sgdtui.errors import shortened, suggestion
from sgdtui.problem.evaluate import evaluate
from sgdtui.problem.formula import parse, typed_names

_HINTS = {"e": "; for e^x, write exp(x)", "pi": "; did you mean 'pi'?"} | dict.fromkeys(
    ("inf", "infinity", "nan"), "; numbers must be finite"
)


class Table(BaseModel):
    """A table of the session file: frozen, and with no room for a misspelt key."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def require_known(text: str, known: Mapping[str, Any] | frozenset[str]) -> None:
    """Raise unless `text` is a formula in the `known` names."""
    for unknown in sorted(typed_names(text).difference(known)):
        hint = _HINTS.get(unknown.lower()) or suggestion(unknown, known)
        fix = hint or "; give it a value under [parameters]"
        raise ValueError(f"unknown name {shortened(unknown)!r}{fix}")


def to_number(value: Any, parameters: Mapping[str, float]) -> float:
    if isinstance(value, str):
        require_known(value, parameters)
        result = float(evaluate(parse(value), parameters))
    elif isinstance(value, int | float) and not isinstance(value, bool):
        result = float(value) if abs(value) < 10**308 else math.nan
    else:
        raise ValueError("must be a number or a formula in the parameters")
    if not math.isfinite(result):
        raise ValueError(f"must be a finite number, not {shortened(str(value))}")
    return result


def _real(value: Any, info: ValidationInfo) -> float:
    return to_number(value, info.context or {})


def _whole(value: Any, info: ValidationInfo) -> int:
    if type(value) is int:  # a seed may have more digits than a float
        return value
    real = _real(value, info)
    if not math.isclose(real, round(real), rel_tol=1e-12):
        raise ValueError(f"must be a whole number, not {real:.15g}")
    return round(real)


def _formula(value: Any) -> Any:
    text = str(value) if type(value) in (int, float) else value
    if isinstance(text, str):
        parse(text)
    return text


def _pair(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("must be [low, high]")
    return value


def _ordered(ends: tuple[float, float]) -> tuple[float, float]:
    if not 0 < ends[1] - ends[0] < math.inf:
        raise ValueError("must be [low, high], with low below high")
    return ends


Real = Annotated[float, BeforeValidator(_real)]
Whole = Annotated[int, BeforeValidator(_whole)]
Formula = Annotated[str, BeforeValidator(_formula)]
Interval = Annotated[tuple[Real, Real], BeforeValidator(_pair), AfterValidator(_ordered)]

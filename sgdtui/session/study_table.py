"""The [study] table of a session, and the plan that it stands for."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field, StrictBool

from sgdtui.arrays import Array
from sgdtui.errors import InputError, suggestion
from sgdtui.problem.fields import Real, Table, Whole, to_number
from sgdtui.problem.formula import parse
from sgdtui.session.keys import Document, edited, is_numeric, is_whole, lookup, path, short
from sgdtui.session.parameters import parameter_values
from sgdtui.session.plan import Plan
from sgdtui.session.wording import at, checked

MAX_POINTS = 1_000_000
MAX_KEYS = 16
_RANGE = "a list of values, or { from = ..., to = ..., count = ... }"


class StudyTable(Table):
    vary: dict[str, Any] = Field(
        {}, description="For each key, a list of values or a range. Every combination is run."
    )
    points: list[dict[str, Any]] = Field(
        [], max_length=MAX_POINTS, description="In place of vary: a table of values for each point."
    )
    reference: str | None = Field(
        None, description="The solver that distances are measured from. By default, the first."
    )


class Range(Table):
    start: Real = Field(alias="from", description="The first value.")
    to: Real = Field(description="The last value.")
    count: Whole = Field(ge=1, le=MAX_POINTS, description="How many values, ends included.")
    log: StrictBool = Field(False, description="Spread the values by ratio, not by difference.")


def plan_of(document: Document) -> Plan | None:
    """The plan of a session's study. A table that varies nothing makes no study."""
    table = checked(StudyTable, document.get("study", {}), "study", {})
    if table.vary and table.points:
        raise InputError("study", "give vary or points, not both")
    keys = tuple(dict.fromkeys(key for each in (table.vary, *table.points) for key in each))
    if not keys and (table.reference is not None or "points" in table.model_fields_set):
        raise InputError("study", "varies nothing; give [study.vary] or a list of points")
    if not keys:
        return None
    if len(keys) > MAX_KEYS:
        raise InputError("study", f"may vary at most {MAX_KEYS} keys, not {len(keys)}")
    for key in keys:
        with at(f"study.{'vary' if table.vary else 'points'}.{key}"):
            _require_variable(key, document)
    typed = document.get("parameters", {})
    if table.points:
        rows = [_point(n, each, keys, document) for n, each in enumerate(table.points)]
        axes = tuple(np.array(rows).T)
    else:
        known = parameter_values(_unmoved(typed, keys))
        axes = ()
        for key in keys:
            axes += (_axis(key, table.vary[key], known, {*typed, *keys}),)
            if (size := math.prod(map(len, axes))) > MAX_POINTS:
                cause = f"makes {size:,} points{' or more' * (key != keys[-1])}"
                raise InputError("study.vary", f"{cause}; the most is {MAX_POINTS:,}")
    log = tuple(
        bool(given.get("log")) if isinstance(given := table.vary.get(key), dict) else _by_ratio(x)
        for key, x in zip(keys, axes, strict=True)
    )
    return Plan(keys, axes, not table.points, log, table.reference)


def with_settings(document: Document, changes: Mapping[str, Any]) -> Document:
    """The document with `changes` made, where setting a varied key replaces its range."""
    for key, value in changes.items():
        name, study = short(key), document.get("study")
        is_range = isinstance(value, list | tuple | Mapping) or np.ndim(value) > 0
        vary, points = (lookup({"study": study}, f"study.{each}") for each in ("vary", "points"))
        if isinstance(vary, dict) and name in vary:
            values = value if is_range or value is None else [value]
            document = edited(document, {f"study.vary.{name}": values})
            if is_range:
                continue
        elif isinstance(points, list) and any(isinstance(p, dict) and name in p for p in points):
            points = [p | {name: value} if isinstance(p, dict) else p for p in points]
            document = edited(document, {"study.points": points})
        document = edited(document, {key: value})
    return document


def _require_variable(key: str, document: Document) -> None:
    table, *rest = path(key)
    solvers = document["solvers"]
    if table == "solvers" and rest and isinstance(solvers, dict) and rest[0] not in solvers:
        hint = suggestion(rest[0], solvers) or f"; it has {', '.join(solvers)}"
        raise ValueError(f"this session has no solver {rest[0]!r}{hint}")
    if not is_numeric(key):
        raise ValueError("only a parameter, or a number under [problem] or a solver, can be varied")


def _unmoved(typed: Document, keys: tuple[str, ...]) -> Document:
    """The parameters that neither vary nor follow one that does."""
    moved = set(keys)
    while more := {
        name for name in typed.keys() - moved if _names(typed[name], f"parameters.{name}") & moved
    }:
        moved |= more
    return {name: value for name, value in typed.items() if name not in moved}


def _names(value: Any, where: str) -> frozenset[str]:
    with at(where):
        return parse(value).names if isinstance(value, str) else frozenset()


def _axis(key: str, given: Any, known: Mapping[str, float], parameters: set[str]) -> Array:
    where = f"study.vary.{key}"
    if not isinstance(given, list | dict) or not given:
        raise InputError(where, f"must be {_RANGE}")
    for entry in given.values() if isinstance(given, dict) else given:
        for name in sorted(_names(entry, where) & parameters - known.keys()):
            cause = f"uses {name}, which varies too; list points, or make a parameter of the ratio"
            raise InputError(where, cause)
    if isinstance(given, list):
        with at(where):
            return np.array([_number(key, entry, known) for entry in given])
    span = checked(Range, given, where, known)
    if span.log and min(span.start, span.to) <= 0:
        raise InputError(where, "with log = true, from and to must be above 0")
    if (span.start == span.to) != (span.count == 1) or math.isinf(span.to - span.start):
        raise InputError(where, "needs two different ends and a count of 2 or more")
    values = (np.geomspace if span.log else np.linspace)(span.start, span.to, span.count)
    if is_whole(key):
        return np.array(list(dict.fromkeys(np.round(values).tolist())))
    # Without its rounding error, so that 0.3 is 0.3, and a point on a critical value stays on it.
    if not span.log:
        values[np.abs(values) < 1e-15 * abs(span.to - span.start)] = 0.0
    values[1:-1] = np.fromiter((float(f"{value:.15g}") for value in values[1:-1]), float)
    return np.asarray(values)


def _number(key: str, entry: Any, parameters: Mapping[str, float]) -> float:
    if is_whole(key) and type(entry) is int and abs(entry) > 1 << 53:
        raise ValueError("a varied whole number may be at most 2^53")
    return to_number(entry, parameters)


def _point(index: int, given: Document, keys: tuple[str, ...], document: Document) -> list[float]:
    """A listed point's values. Its formulas see the parameters as that point sets them."""
    where, known = f"study.points.{index}", {}
    typed = {key: given.get(key, lookup(document, key)) for key in keys}
    if any(isinstance(value, str) for value in typed.values()):
        own = {key: value for key, value in given.items() if "." not in key}
        known = parameter_values(document.get("parameters", {}), own, where)
    values = []
    for key, value in typed.items():
        with at(f"{where}.{key}"):
            if value is None and "." not in key:
                raise ValueError("is missing; give it here or under [parameters]")
            values.append(math.nan if value is None else _number(key, value, known))
    return values


def _by_ratio(values: Array) -> bool:
    """Whether listed values are spread more evenly on a log axis than on a plain one."""
    values = np.unique(values[~np.isnan(values)])
    if len(values) < 3 or values[0] <= 0:
        return False
    ratios, gaps = np.diff(np.log(values)), np.diff(values)
    return bool(ratios.max() / ratios.sum() < gaps.max() / gaps.sum())

"""Dotted keys into the plain data of a session file."""

import re
import tomllib
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from sgdtui.errors import InputError
from sgdtui.problem.formula import spelling
from sgdtui.solvers.table import DEFAULT_SOLVERS, METHODS

Document = dict[str, Any]

_TOP_LEVEL = ("format", "title", "notes", "problem", "parameters", "observables", "solvers")
_MAX_NESTING = 8


def parse_value(text: str) -> Any:
    """What a user typed for one key: a TOML value, or else a formula or text without quotes."""
    try:
        table = tomllib.loads(f"value = {text}")
    except (ValueError, RecursionError):
        return text.strip()
    is_plain = isinstance(table["value"], int | float | str | list | dict)  # 1000-10-10 is no date
    return table["value"] if is_plain and len(table) == 1 else text.strip()


def path(key: str) -> list[str]:
    """The parts of a dotted key. A bare name is a parameter, and `losses[0]` is `losses.0`."""
    parts = re.sub(r"\[(\d+)\]", r".\1", key.strip()).split(".")
    if len(parts) == 1 and parts[0] not in _TOP_LEVEL:
        parts.insert(0, "parameters")
    return parts


def lookup(document: Document, key: str) -> Any:
    node: Any = document
    for part in path(key):
        node = _child(node, part)
    return node


def edited(document: Document, changes: Mapping[str, Any]) -> Document:
    """A copy with each key set, or removed where the value is None.

    The index just past a list's end appends to it.
    """
    document = deepcopy(document)
    for key, value in changes.items():
        node: Any = document
        trail: list[str] = []
        *parents, last = path(key)
        for part in parents:
            trail.append(_canonical(trail, part))
            if isinstance(node, dict):
                node.setdefault(trail[-1], {})
            node = _child(node, trail[-1])
        if isinstance(node, dict) and value is None:
            node.pop(_canonical(trail, last), None)
        elif isinstance(node, dict):
            node[_canonical(trail, last)] = value
        elif isinstance(node, list) and last.isdecimal() and int(last) <= len(node):
            node[int(last) : int(last) + 1] = [] if value is None else [value]
        else:
            raise InputError(key, f"{'.'.join(parents)} has no entry {last!r}")
    return document


def normalised(document: Document) -> Document:
    """The document with one spelling for each key, and the default solvers if it has none."""
    result: Document = _respelt(document, [])
    if not result.get("solvers"):
        result["solvers"] = {label: {} for label in DEFAULT_SOLVERS}
    return result


def _child(node: Any, part: str) -> Any:
    if isinstance(node, list) and part.isdecimal() and int(part) < len(node):
        return node[int(part)]
    return node.get(part) if isinstance(node, dict) else None


def _canonical(trail: list[str], key: str) -> str:
    """The program's keys are lower case. Names that the user chose stay as they are."""
    match trail:
        case ["parameters"] | ["solvers", _, "parameters"]:
            return "eta" if key.lower() == "eta" else spelling(key)
        case ["observables"]:
            return key
        case ["solvers"] if key.lower() not in METHODS:
            return key
    return key.lower()


def _respelt(value: Any, trail: list[str]) -> Any:
    if len(trail) > _MAX_NESTING:
        raise InputError(".".join(trail), "is nested too deeply")
    if isinstance(value, dict):
        table: Document = {}
        for written, entry in value.items():
            key = _canonical(trail, written)
            if key in table:
                raise InputError(".".join([*trail, key]), "is given twice, in different spellings")
            table[key] = _respelt(entry, [*trail, key])
        return table
    if hasattr(value, "tolist"):  # NumPy values, from the Python API
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_respelt(entry, [*trail, str(index)]) for index, entry in enumerate(value)]
    is_method = trail[::2] == ["solvers", "method"] and isinstance(value, str)
    return value.lower() if is_method else value

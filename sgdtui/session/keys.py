"""Dotted keys into the plain data of a session file."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, get_args

from sgdtui.errors import InputError, shortened
from sgdtui.problem.data import Data, inline
from sgdtui.problem.formula import spelling
from sgdtui.problem.spec import ProblemSpec
from sgdtui.solvers.settings import Settings
from sgdtui.solvers.table import METHODS, default_solvers

Document = dict[str, Any]

_TABLES = ("problem", "parameters", "observables", "solvers", "study")
_TOP_LEVEL = ("format", "title", "notes", *_TABLES)
_RANGE_WORDS = ("from", "to", "count", "log")
_MAX_NESTING = 8
_INDEX = re.compile("[0-9]{1,9}")
_NOT_UNICODE = re.compile("[\ud800-\udfff]")  # how Python keeps the stray bytes of an argument


def parse_value(text: str) -> Any:
    """What a user typed for one key: a TOML value, or else a formula or text without quotes."""
    try:
        table = tomllib.loads(f"value = {text}")
    except ValueError, RecursionError:
        return text.strip()
    is_plain = isinstance(table["value"], int | float | str | list | dict)  # 1000-10-10 is no date
    return table["value"] if is_plain and len(table) == 1 else text.strip()


def path(key: str) -> list[str]:
    """The parts of a dotted key, each in its one spelling.

    A bare name is a parameter, and `losses[0]` is `losses.0`. Under `study.vary`, the varied key
    is one part, dots and all: `study.vary.solvers.ulam.cells.count` has four.
    """
    if key.isidentifier() and key not in _TOP_LEVEL:  # every point of a study asks for these
        return ["parameters", _canonical(["parameters"], key)]
    parts = re.sub(r"\[(\d+)\]", r".\1", key.strip()).split(".")
    if not all(parts):
        raise InputError(key, "is not a key; write eta or solvers.ulam.cells")
    if len(parts) == 1 and parts[0] not in _TOP_LEVEL:
        parts.insert(0, "parameters")
    if len(parts) > _MAX_NESTING:
        raise InputError(key, "is nested too deeply")
    if [part.strip().lower() for part in parts[:2]] == ["study", "vary"] and parts[2:]:
        varied = [part.strip(" \"'") for part in parts[2:]]
        has_range = is_numeric if varied[-1].lower() in _RANGE_WORDS else _is_one_number
        is_inner = varied[-1].lower() in _RANGE_WORDS or _INDEX.fullmatch(varied[-1])
        cut = -1 if is_inner and varied[1:] and has_range(".".join(varied[:-1])) else None
        parts[2:] = [".".join(varied[:cut]), *(varied[-1:] if cut else [])]
    trail: list[str] = []
    for part in parts:
        trail.append(_canonical(trail, part.strip()))
    return trail


def short(key: str) -> str:
    """A key in the spelling of a study's columns: dotted, or a bare parameter."""
    parts = path(key)
    is_bare = parts[0] == "parameters" and len(parts) == 2 and parts[1] not in _TOP_LEVEL
    return parts[1] if is_bare else ".".join(parts)


def is_numeric(key: str) -> bool:
    """Whether the key may name one number. An unknown setting is left for the schema to refuse."""
    match path(key):
        case ["parameters", _] | ["solvers", _, "parameters", _]:
            return True
        case ["solvers", _, name] if name not in Settings.model_fields:
            return True
        case ["solvers", _, _] | ["problem", _]:
            return not _types(key).isdisjoint((int, float)) or path(key) == ["problem", "start"]
        case ["solvers", _, "cells" | "domain" | "focus", _, *_]:
            return True
        case ["problem", "domain" | "probabilities" | "start", _, *_]:
            return True
    return False


@lru_cache(maxsize=256)
def is_whole(key: str) -> bool:
    """Whether the key takes whole numbers only."""
    return int in _types(key)


def _is_one_number(key: str) -> bool:
    return is_numeric(key) and not {"start", "cells", "domain"} & {*path(key)[1:]}  # may be lists


def _types(key: str) -> set[Any]:
    match path(key):
        case ["solvers", _, name] if name in Settings.model_fields:
            annotation = Settings.model_fields[name].annotation
        case ["problem", name] if name in ProblemSpec.model_fields:
            annotation = ProblemSpec.model_fields[name].annotation
        case _:
            return set()
    # An optional number is a union of None and an annotated type.
    options = [(get_args(each) or [each])[0] for each in get_args(annotation)]
    return {annotation, *(options if type(None) in options else [])}


def lookup(document: Document, key: str) -> Any:
    node: Any = document
    for part in path(key):
        node = _child(node, part)
        node = node.typed if isinstance(node, Data) else node
    return node


def edited(document: Document, changes: Mapping[str, Any]) -> Document:
    """A copy with each key set, or removed where the value is None.

    The index just past a list's end appends to it.
    """
    document = {key: _copied(entry) for key, entry in document.items()}
    for key, value in changes.items():
        node: Any = document
        *parents, last = path(key)
        for part in parents:
            if isinstance(node, dict) and isinstance(node.get(part), Data):
                node[part] = node[part].typed
            node = node.setdefault(part, {}) if isinstance(node, dict) else _child(node, part)
        value = _respelt(value, [*parents, last])
        if isinstance(node, dict) and value is None:
            node.pop(last, None)
        elif isinstance(node, dict):
            node[last] = value
        elif isinstance(node, list) and _INDEX.fullmatch(last) and int(last) <= len(node):
            node[int(last) : int(last) + 1] = [] if value is None else [value]
        else:
            raise InputError(key, f"{'.'.join(parents)} has no entry {last!r}")
    return document


def _copied(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _copied(entry) for key, entry in node.items()}
    return list(map(_copied, node)) if isinstance(node, list) else node


def normalised(document: Document) -> Document:
    """The document with one spelling for each key, and the default solvers if it has none."""
    result: Document = _respelt(document, [])
    if result.get("solvers", {}) == {}:
        result["solvers"] = {label: {} for label in default_solvers(_dimension(result))}
    return result


def _dimension(document: Document) -> int:
    names = lookup(document, "problem.features") or lookup(document, "problem.variables")
    if not names and isinstance(model := lookup(document, "problem.model"), str):
        return max(len(set(re.findall(r"\bw[0-9]+\b", model))), 1)
    return len(names) if isinstance(names, list) else 1


def _child(node: Any, part: str) -> Any:
    if isinstance(node, list) and _INDEX.fullmatch(part) and int(part) < len(node):
        return node[int(part)]
    return node.get(part) if isinstance(node, dict) else None


def _canonical(trail: list[str], key: str) -> str:
    """The program's keys are lower case. Names that the user chose stay as they are."""
    match trail:
        case ["parameters"] | ["solvers", _, "parameters"]:
            return "eta" if key.lower() == "eta" else spelling(key)
        case ["study", "vary"] | ["study", "points", _]:
            return short(key)
        case ["observables"] | ["problem", "data"]:
            return key
        case ["solvers"] if key.lower() not in METHODS:
            return key
    return key.lower()


def _merge(table: Document, key: str, entry: Any, trail: list[str]) -> None:
    """[Solvers.ulam] and [solvers.particles] are parts of one table."""
    if key not in table:
        table[key] = entry
    elif isinstance(table[key], dict) and isinstance(entry, dict):
        for inner, value in entry.items():
            _merge(table[key], inner, value, [*trail, key])
    else:
        raise InputError(".".join([*trail, key]), "is given twice, in different spellings")


def _dotted(table: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """Without quotes, `solvers.ulam.cells = [...]` reads as nested tables. Undo that."""
    for written, entry in table.items():
        key = f"{prefix}{written}"
        is_table = path(key)[0] in ("parameters", "problem", "solvers") and not is_numeric(key)
        if is_table and isinstance(entry, Mapping) and entry.keys().isdisjoint(("from", "to")):
            yield from _dotted(entry, f"{key}.")
        else:
            yield key, entry


def _data(value: Any) -> Data | str:
    """A table is held whole, so that no edit copies it or goes through its cells."""
    if isinstance(value, Data | os.PathLike):
        return value if isinstance(value, Data) else str(os.fspath(value))
    if not hasattr(value, "items"):
        raise InputError("problem.data", "must be a file's path in quotes, or a table of columns")
    try:
        return inline(dict(value.items()))
    except ValueError as error:
        raise InputError("problem.data", str(error)) from None


def _respelt(value: Any, trail: list[str]) -> Any:
    if len(trail) > _MAX_NESTING:
        raise InputError(".".join(trail), "is nested too deeply")
    if trail == ["problem", "data"] and not isinstance(value, str | None):
        return _data(value)
    if isinstance(value, Mapping):
        table: Document = {}
        is_point = trail[:2] == ["study", "points"] and len(trail) == 3
        is_varied = is_point or trail == ["study", "vary"]
        for written, entry in _dotted(value, "") if is_varied else value.items():
            key = _canonical(trail, str(written))
            if entry is not None:
                _merge(table, key, _respelt(entry, [*trail, key]), trail)
        return table
    if hasattr(value, "tolist"):  # NumPy values, from the Python API
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_respelt(entry, [*trail, str(index)]) for index, entry in enumerate(value)]
    if not isinstance(value, int | float | str | None):
        cause = f"must be a number, text, list or table, not a {shortened(type(value).__name__)}"
        raise InputError(".".join(trail), cause)
    if isinstance(value, str) and _NOT_UNICODE.search(value):
        raise InputError(".".join(trail), "is not UTF-8 text")
    if isinstance(value, int) and value.bit_length() > 1023:
        raise InputError(".".join(trail), "is too large a number")
    if trail == ["study", "reference"] and isinstance(value, str):
        return _canonical(["solvers"], value)
    is_method = trail[::2] == ["solvers", "method"]
    return value.lower() if is_method and isinstance(value, str) else value

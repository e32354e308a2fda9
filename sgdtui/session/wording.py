"""What the schema and the TOML reader object to, put in the terms of someone who typed the file."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from sgdtui.errors import InputError, shortened, suggestion
from sgdtui.problem.fields import Table
from sgdtui.problem.spec import ProblemSpec, StartSpec
from sgdtui.solvers.settings import Settings

_CAUSES = {
    "missing": "is missing",
    "dict_type": "must be a table",
    "list_type": "must be a list",
    "string_type": "must be text in quotes",
    "bool_type": "must be true or false",
    "too_short": "must not be empty",
    "too_long": "may have at most {max_length:,} entries",
    "greater_than": "must be above {gt:,}, not {input}",
    "greater_than_equal": "must be at least {ge:,}, not {input}",
    "less_than": "must be below {lt:,}, not {input}",
    "less_than_equal": "must be at most {le:,}, not {input}",
    "value_error": "{error}",
}
_TOML_HINTS = {
    "\r": "save it with Unix or Windows line ends",
    "\xa0": "replace the no-break space with a plain one",
    "[“”‘’„]": 'use straight quotes, as in "x^2"',
    r"=\s*[-+]?\d+,\d+\s*(#|$)": "write decimals with a point",
    r"[=\[,]\s*[-+]?(\.\d|\d+\.(?!\d))": "a decimal point needs a digit on each side, as in 0.5",
    r"^[^=]*[^\x00-\x7f][^=]*=": 'a key with such a letter goes in quotes, as in "η" = 0.1',
    r"=\s*(True|False|TRUE|FALSE)\b": "write true and false in lower case",
    r"^[^\"']*=[^\"']*[^\"'\d\s\[\]{},.=][^\"']*$": 'text and formulas go in quotes, as in "2/3"',
}


@contextmanager
def at(key: str) -> Iterator[None]:
    """A ValueError raised within is a fault of what was typed at `key`."""
    try:
        yield
    except ValueError as error:
        raise InputError(key, str(error)) from None


def checked[T: Table](model: type[T], data: Any, key: str, parameters: Mapping[str, float]) -> T:
    """The table at `key`, with its formulas worked out."""
    try:
        return model.model_validate(data, context=parameters)
    except ValidationError as invalid:
        fields = [field.alias or name for name, field in model.model_fields.items()]
        raise _from_schema(invalid, data, key, fields) from None


def _from_schema(
    invalid: ValidationError, data: Any, key: str, fields: Iterable[str]
) -> InputError:
    """The most telling error in `data`, the table at `key`, which may hold `fields`."""
    # A misspelt key explains a missing one.
    error = min(invalid.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = list(error["loc"])
    if error["type"] == "extra_forbidden":
        name, known = str(place[-1]), list(StartSpec.model_fields if place[1:] else fields)
        hint = suggestion(name, known) or f"; choose from {', '.join(known)}"
        cause = f"unknown key{(len(place) == 1 and home_of(name)) or hint}"
    else:
        template = _CAUSES.get(error["type"], "{msg}")
        limits = {name: _whole(value) for name, value in error.get("ctx", {}).items()}
        cause = template.format(**limits, msg=error["msg"], input=shortened(str(error["input"])))
        place = place if error["type"] == "missing" else _as_typed(place, data)
    return InputError(".".join(filter(None, [key, *map(str, place)])), cause)


def from_toml(error: ValueError, text: str) -> str:
    """The reader's complaint, with the line that it is about and the likely fix."""
    found = re.search(r"\(at line (\d+),", str(error))
    if "end of document" not in str(error) and not found:
        return "is not valid TOML: a number has too many digits"
    line = text.split("\n")[int(found[1]) - 1 if found else -1].strip(" \t\r")
    if not line or "Cannot " in str(error):  # a key or table is given twice
        return f"is not valid TOML: {error}"
    hints = (f"; {hint}" for pattern, hint in _TOML_HINTS.items() if re.search(pattern, line[:200]))
    return f"is not valid TOML: {error} in `{shortened(line)}`{next(hints, '')}"


def home_of(name: str) -> str:
    """The end of a message that says which table a key belongs in, or nothing if none has it."""
    if name in ("eta", "η"):
        return "; the step size belongs under [parameters]"
    if name in ProblemSpec.model_fields:
        return "; it belongs under [problem]"
    if name in Settings.model_fields and name != "parameters":
        return "; it belongs under a solver, as in [solvers.ulam] or [solvers.particles]"
    if name in ("title", "notes", "format"):
        return "; it belongs at the top of the file, above every table"
    return ""


def _whole(limit: Any) -> Any:
    return int(limit) if isinstance(limit, float) and limit.is_integer() else limit


def _as_typed(place: list[int | str], data: Any) -> list[int | str]:
    """The part of a place that the user wrote: the schema reads `start = 1` as a list of points."""
    for depth, part in enumerate(place):
        if not (part in data if isinstance(data, dict) else isinstance(data, list)):
            return place[:depth]
        if isinstance(data, list) and isinstance(part, str):
            return place[:depth]
        data = data[part]
    return place

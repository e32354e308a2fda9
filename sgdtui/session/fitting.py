"""The rules for a data problem, and what each name in its formulas stands for."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from sgdtui.errors import InputError, shortened, suggestion
from sgdtui.problem.data import MAX_VALUES, Data, identifier
from sgdtui.problem.expr import ZERO, Expr, apply, name, substitute
from sgdtui.problem.fit import MODEL, Fit
from sgdtui.problem.formula import RESERVED, FormulaError, parse, total, typed_names
from sgdtui.problem.model import Problem
from sgdtui.problem.spec import DATA_KEYS, ProblemSpec
from sgdtui.session.wording import at, checked

_SQUARES = "(model - target)^2"
_NUMBERED = re.compile("w[0-9]{1,9}")


class _Typed(NamedTuple):
    """All that a Fit depends on. The parameters' values are no part of it."""

    data: Data
    decimal: str | None
    batches: int | None
    variables: tuple[str, ...] | None
    parameters: frozenset[str]
    model: str | None
    features: tuple[str, ...]
    target: str
    loss: str
    penalty: str | None


def problem_spec(table: Mapping[str, Any], parameters: Mapping[str, float]) -> ProblemSpec:
    """The [problem] table. With data, it is given its variables and its Fit."""
    data, batches, known = table.get("data"), None, frozenset(parameters)
    if isinstance(data, Data) and isinstance(table.get("batch"), str):
        with at("problem.batch"):
            batches = _batch_column(table["batch"], data, known)
    table = table if batches is None else {**table, "batch": 1}
    spec = checked(ProblemSpec, table, "problem", parameters)
    if not isinstance(data, Data):
        for key in filter(table.__contains__, DATA_KEYS):
            raise InputError(f"problem.{key}", "needs problem.data: a file, or a table of columns")
        if bool(spec.losses) == bool(spec.maps):
            raise InputError("problem", "give either losses or maps, with at least one formula")
        return spec
    if spec.formulas:
        raise InputError("problem", "give only one of losses, maps and data")
    if (spec.model is None) == (not spec.features):
        raise InputError("problem", "with data, give either a model or a list of features")
    if spec.target is None:
        raise InputError("problem.target", f"is missing; {_columns_are(data)}")
    variables = spec.variables if "variables" in table else None
    formulas = spec.model, spec.features, spec.target, spec.loss or _SQUARES, spec.penalty
    fit = _fit(_Typed(data, spec.decimal, batches, variables, known, *formulas))
    with at("problem.data"):
        fit.require_values(parameters)
    return spec.fitted(fit)


def undefined(problem: Problem, member: int) -> InputError:
    """The fault, where a part of the loss has no value on one row of the problem's table."""
    fit = problem.spec.fit
    assert fit is not None
    row = int(problem.records[member])
    columns = fit.columns(problem.parameters)
    cells = ", ".join(f"{each} = {values[row]:g}" for each, values in columns.items())
    cause = f"a part of the loss is infinite or undefined at {fit.data.where(row)}"
    return InputError("problem", f"{cause}, where {shortened(cells, 120)}")


def _batch_column(text: str, data: Data, parameters: frozenset[str]) -> int | None:
    """None where the text is a batch size."""
    try:
        is_size = typed_names(text) <= parameters
    except FormulaError:
        is_size = False
    if is_size and text in parameters and text in data.names:
        raise ValueError(f"{text!r} is both a parameter and a column; rename the parameter")
    place = None if is_size else data.find(text)
    if place is None and not is_size:
        raise ValueError(f"must be a size or a column{_hint(text, data)}")
    return place


@lru_cache(maxsize=16)
def _fit(typed: _Typed) -> Fit:
    variables = _variables(typed)
    names = _Names(typed.data, variables, typed.parameters)
    features = [names.read(f"features.{n}", text) for n, text in enumerate(typed.features)]
    terms = [apply("mul", name(w), each) for w, each in zip(variables, features, strict=False)]
    model = total([("add", term) for term in terms])
    if typed.model is not None:
        model = names.read("model", typed.model, variables)
    target = names.read("target", typed.target)
    loss = names.read("loss", typed.loss, (*variables, "model", "target"))
    penalty = names.read("penalty", typed.penalty, variables) if typed.penalty else ZERO
    for column in sorted(penalty.names & names.places.keys()):
        raise InputError("problem.penalty", f"uses the column {column!r}; put that part in loss")
    if "model" not in loss.names:
        raise InputError("problem.loss", f"must use model, as in {_SQUARES}")
    if typed.model is not None and model.names.isdisjoint(variables):
        raise InputError("problem.model", f"uses no variable; they are {', '.join(variables[:12])}")
    if typed.data.rows * len(variables) > MAX_VALUES:
        raise InputError("problem", f"rows times variables may be at most {MAX_VALUES:,}")
    link = substitute(loss, {"model": name(MODEL), "target": target})
    places = tuple(names.places.items())
    return Fit(
        typed.data, typed.decimal, variables, places, model, target, link, penalty, typed.batches
    )


def _variables(typed: _Typed) -> tuple[str, ...]:
    """Only a lone unknown name, or w0, w1, …, are taken for weights: others may be misspelt."""
    if typed.model is None:
        count = len(typed.features)
        if typed.variables is not None and len(typed.variables) != count:
            cause = f"names {len(typed.variables)} weights for {count} features"
            raise InputError("problem.variables", cause)
        return typed.variables or tuple(f"w{n}" for n in range(count))
    if typed.variables is not None:
        return typed.variables
    with at("problem.model"):
        others = typed_names(typed.model) - typed.parameters
        free = sorted(each for each in others if typed.data.find(each) is None)
    if free and all(map(_NUMBERED.fullmatch, free)):
        return tuple(sorted(free, key=lambda each: int(each[1:])))
    if len(free) == 1 and not suggestion(free[0], typed.data.names):
        return (free[0],)
    if not free:
        cause = "has no weights: each of its names is a column or a parameter"
        raise InputError("problem.model", cause)
    listed = shortened(", ".join(f'"{each}"' for each in free), 120)
    cause = f"is missing; if these are the weights, write variables = [{listed}]"
    raise InputError("problem.variables", f"{cause}; {_columns_are(typed.data)}")


class _Names:
    """Reads formulas, and gathers the columns that they use."""

    def __init__(self, data: Data, variables: tuple[str, ...], parameters: frozenset[str]) -> None:
        self.data, self.variables, self.parameters = data, variables, parameters
        self.places: dict[str, int] = {}

    def read(self, key: str, text: str, allowed: tuple[str, ...] = ()) -> Expr:
        with at(f"problem.{key}"):
            if not allowed and (place := self._heading(text)) is not None:
                return self._column(place)
            meanings = {word: self._meaning(word, allowed) for word in sorted(typed_names(text))}
            return substitute(parse(text), meanings)

    def _heading(self, text: str) -> int | None:
        """The column whose heading is the whole text, as in `Petal width (cm)`."""
        words = text.casefold().split()
        is_formula = text.strip() in (*self.parameters, *self.variables) or not words
        if is_formula or re.fullmatch(r"[\d.\s+-]+", text):
            return None
        matches = any(each.casefold().split() == words for each in self.data.names)
        return self.data.find(text) if matches else None

    def _meaning(self, word: str, allowed: tuple[str, ...]) -> Expr:
        if word in ("model", "target") and word in allowed and word not in self.variables:
            return name(word)
        if word in self.variables or word in self.parameters:
            what = "variable" if word in self.variables else "parameter"
            if word in self.data.names:
                raise ValueError(f"{word!r} is both a {what} and a column; rename the {what}")
            if word in self.variables and word not in allowed:
                raise ValueError(f"cannot use the variable {word!r}, only columns and parameters")
            return name(word)
        place = self.data.find(word)
        if place is None:
            hint = _hint(word, self.data, *allowed, *self.parameters)
            raise ValueError(f"unknown name {shortened(word)!r}{hint}")
        return self._column(place)

    def _column(self, place: int) -> Expr:
        """However a column is spelt, it gets one name, which nothing else has."""
        taken = {*RESERVED, *self.variables, *self.parameters, "model", "target", "eta"}
        own = identifier(self.data.columns[place].name)
        while own in taken or self.places.setdefault(own, place) != place:
            own += "_"
        return name(own)


def _hint(word: str, data: Data, *others: str) -> str:
    nearest = suggestion(word, [*map(identifier, data.names), *others])
    return nearest or f"; {_columns_are(data)}"


def _columns_are(data: Data) -> str:
    names = shortened(", ".join(filter(None, map(identifier, data.names))), 200)
    header = "" if data.lines is None else f" on line {data.lines[0]}"
    return f"the columns{header} are {names}"

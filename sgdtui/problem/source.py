"""Source code for one problem's step, in the form that the particle driver calls.

The text is made of the function table's kernel strings and of names made up here, so nothing that
a user typed reaches it. Every number that the step size or a parameter can change is read from a
table, so changing them leaves the text as it was.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from textwrap import indent

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.gradient_source import gradients, horner, iterated
from sgdtui.problem.linear_source import is_looped
from sgdtui.problem.model import Problem
from sgdtui.problem.writer import Writer, lines_cost, needed

_SERIAL = re.compile(r":|\bmodel\b")  # branches, loops, and work on whole vectors
_LOOK_UP = re.compile(r"(v\d+) = table\[.*\]$")
_PADDING = 8  # that of `noise.normal_pairs`
_WORTH_STAGING = 0.6  # work for each number looked up
_MOST_CHAINS = 4  # inline functions. More overlap one another as they are
_MOST_SPELT_OUT = 32  # weights of a linear model, where that lets the particles' loop vectorise
_TILE = 16  # particles, whose many weights then stay in the nearest cache for several draws
_HEAD = """import math

import numpy as np


def step(block, draws, table, origin, first, last):
"""


@dataclass(frozen=True)
class Rule:
    """An update rule: a variable's next value, from `{x}`, the batch's mean gradient `{g}`, `eta`,
    the rule's own constants, a standard normal `{normal}`, and the velocity `{v}`.
    """

    text: str
    constants: Mapping[str, float] = field(default_factory=dict)
    velocity: str = ""  # the next `{v}`, which is worked out first. It starts at 0
    scheduled: bool = False  # `eta` is read from past the table: a step count, then its step sizes


@dataclass(frozen=True)
class Draws:
    """How the losses reach a step."""

    batch: int
    numbered: bool = False  # as row numbers, even where a coin would do
    weighted: bool = False  # the batch is every loss once, and each counts by its probability


DESCENT = Rule("{x} - eta * {g}")


@dataclass(frozen=True, eq=False)
class Program:
    """A step and its data."""

    source: str
    table: Array
    rows: int  # of the state: the variables, then what the step carries from one draw to the next
    scratch: int  # values of working space
    cost: float  # roughly the work of one draw, as a multiple of a short polynomial's
    coins: bool  # whether a draw is a bit, and not a row number
    packed: bool  # whether the block holds each particle's rows side by side


def step_program(
    problem: Problem,
    block: int,
    coefficients: Array | None = None,
    rule: Rule = DESCENT,
    draws: Draws | None = None,
) -> Program:
    """The step for `block` particles at a time. With the gradients' `coefficients` about a point,
    it works on the distance from that point, by Horner's rule.
    """
    draws, dimension = draws or Draws(problem.spec.batch), len(problem.spec.variables)
    rows = dimension * (1 + bool(rule.velocity) + (draws.batch > 1))
    normals = 2 * dimension * ("{normal}" in rule.text)
    writer = Writer(problem, block, rows * block + normals * (block + _PADDING // 2))
    writer.looped = is_looped(problem)
    writer.packed = rows * writer.looped
    writer.tiled = bool(writer.packed and not normals)
    for name, value in {"eta": problem.eta, **rule.constants}.items():
        writer.hoisted.append(f"{name} = table[{writer.store(value)}]")
    if coefficients is not None and rule == DESCENT and draws.batch == 1:
        maps = _map_coefficients(problem, coefficients)
        if writer.coins and not draws.numbered:
            return _finished(writer, iterated(writer, maps), rows, max(1.0, 0.15 * maps.shape[1]))
        gradient, rule = [horner(writer, maps)], Rule("{g}")
    else:
        gradient = _gradient(writer, coefficients)
    body = _each_draw(writer, _update(writer, gradient, rule, draws, rows))
    return _finished(writer, body, rows, writer.work(rule.text) + 4 * normals / draws.batch)


def gradient_program(
    problem: Problem, block: int, coefficients: Array | None, together: bool = False
) -> Program:
    """A step that moves nothing: it puts the numbered loss's gradient after the variables.

    If the whole block draws its loss `together`, that loss's numbers are looked up only once.
    """
    dimension = len(problem.spec.variables)
    writer = Writer(problem, block, 2 * dimension * block)
    together &= writer.looks_up and problem.starts is None and dimension <= _MOST_SPELT_OUT
    writer.looped = is_looped(problem) and not together
    gradient = _gradient(writer, coefficients)
    stores = _for_each(writer, gradient, lambda k, g: [f"{writer.place(dimension, k)} = {g}"])
    lines, once = [*_loads(writer), _draw(writer, True), *writer.lines, *stores], ""
    if together and not _SERIAL.search("\n".join(lines)):
        once, lines = _unmoved(lines)
        writer.cost = lines_cost(lines)
    body = once + _loop(writer, lines)
    return _finished(writer, _each_draw(writer, body), 2 * dimension, writer.work(""))


def _unmoved(lines: list[str]) -> tuple[str, list[str]]:
    """The lines that need no position, as they are for the first particle; and the others."""
    moving, once, each = {"block"}, "j = 0\n", []
    for line in lines:
        names = re.findall(r"\w+", line)
        if moving.isdisjoint(names):
            once += f"{line}\n"
        else:
            moving.add(names[0])
            each.append(line)
    return once, each


def _gradient(writer: Writer, coefficients: Array | None) -> list[str]:
    return gradients(writer) if coefficients is None else [horner(writer, coefficients)]


def _map_coefficients(problem: Problem, coefficients: Array) -> Array:
    """The coefficients of x − η g(x), which saves the step two operations."""
    folded = -problem.eta * coefficients
    folded[:, 1] += 1
    return folded


def _loop(writer: Writer, lines: list[str]) -> str:
    """The lines for every particle."""
    text, block = "\n".join(lines), writer.block
    if writer.tiled:
        return _for("j", f"tile, tile + {_TILE}", lines)
    if _SERIAL.search(text):
        return _for("j", block, lines)
    fetches, lines = _staged(writer, lines)
    chained = 0 < text.count("inline.") <= _MOST_CHAINS
    return fetches + _for("j", block, lines + ["abreast()"] * chained)


def _staged(writer: Writer, lines: list[str]) -> tuple[str, list[str]]:
    """A loop that only looks up the drawn losses' numbers, so that the rest can vectorise."""
    found = [match for line in lines if (match := _LOOK_UP.match(line))]
    if not found or lines_cost(lines) < _WORTH_STAGING * len(found):
        return "", lines
    places = {
        match[1]: f"block[{writer.registers + k * writer.block} + j]"
        for k, match in enumerate(found)
    }
    writer.scratch = max(writer.scratch, len(places) * writer.block)
    fetches = [*needed(lines, list(places)), *(f"{at} = {name}" for name, at in places.items())]
    reads = {match[0]: f"{match[1]} = {places[match[1]]}" for match in found}
    return _for("j", writer.block, fetches), [reads.get(line, line) for line in lines]


def _for(name: str, bounds: int | str, lines: list[str]) -> str:
    return f"for {name} in range({bounds}):\n" + indent("\n".join(lines), "    ") + "\n"


def _for_each(
    writer: Writer,
    gradient: list[str],
    write: Callable[[int | str, str], list[str]],
    drawn: bool = True,
) -> list[str]:
    """The lines that `write` gives for each variable and its derivative, which needs a draw."""
    if writer.inner is None:
        return [line for k, g in enumerate(gradient) for line in write(k, g)]
    body = [f"xk = {writer.place(0, 'k')}", *writer.inner * drawn, *write("k", gradient[0])]
    return [f"for k in range({writer.problem.dimension}):", *(f"    {line}" for line in body)]


def _scaled(writer: Writer, first: int, factor: str) -> list[str]:
    """Add a multiple of the gradient to the rows from `first` on, if one call can."""
    if writer.multiple is None:
        return []
    (own, vector), d = writer.multiple, writer.problem.dimension
    return [
        f"vectors.add_scaled(block, {writer.packed} * j + {first}, {vector}, {d}, {factor} * {own})"
    ]


def _loads(writer: Writer) -> list[str]:
    variables = range(writer.problem.dimension if writer.inner is None else 0)
    return [f"x{k} = {writer.place(0, k)}" for k in variables]


def _draw(writer: Writer, numbered: bool) -> str:
    number = f"np.int64(draws[t * {writer.block} + j])"
    if not writer.coins:
        return f"row = {number}"
    return f"heads = {number} == 0" if numbered else "heads = np.int64(draws[j]) << t < 0"


def _update(writer: Writer, gradient: list[str], rule: Rule, draws: Draws, rows: int) -> str:
    """What follows one draw: the gradient, and after each batch the update rule."""
    block, dimension = writer.block, writer.problem.dimension
    batch = writer.constant(draws.batch) if draws.batch > 1 else "1"
    weight = "1.0"
    if draws.weighted:
        weight = writer.by_loss(writer.problem.probabilities * draws.batch)
        gradient = [f"{weight} * {g}" for g in gradient]
    drawn = [*_loads(writer), _draw(writer, draws.numbered), *writer.lines]
    before, sums = f"count = (origin + t) // int({batch})\n", rows - dimension
    if rule.scheduled:
        sizes = writer.array(np.empty(0))
        before += f"eta = table[{sizes} + 1 + count - int(table[{sizes}])]\n"
    if "{normal}" in rule.text:  # they come in pairs, which two steps share
        before += (
            f"if count % 2 == 0 or t - first < {batch}:\n"
            f"    noise.normal_pairs(draws, count // 2, {dimension}, block, {rows * block})\n"
            f"normals = {rows * block} + (count & 1) * {block}\n"
        )

    def move(k: int | str, g: str) -> list[str]:
        names = {"x": f"x{k}", "g": g, "v": writer.place(dimension, k)}
        names["normal"] = f"block[normals + {2 * block + _PADDING} * {k} + j]"
        lines = [f"{names['v']} = {rule.velocity.format(**names)}"] if rule.velocity else []
        return [*lines, f"{writer.place(0, k)} = {rule.text.format(**names)}"]

    def move_by_mean(k: int | str, _: str) -> list[str]:
        total = writer.place(sums, k)
        return [*move(k, f"({total} / {batch})"), f"{total} = 0.0"]

    if draws.batch == 1:
        at_once = _scaled(writer, 0, "-eta") if rule.text == DESCENT.text else []
        return before + _loop(writer, [*drawn, *(at_once or _for_each(writer, gradient, move))])
    additions = _scaled(writer, sums, weight) or _for_each(
        writer, gradient, lambda k, g: [f"{writer.place(sums, k)} += {g}"]
    )
    update = _loop(writer, [*_loads(writer), *_for_each(writer, gradient, move_by_mean, False)])
    due = f"if (origin + t + 1) % int({batch}) == 0:\n"
    return _loop(writer, [*drawn, *additions]) + due + indent(before + update, "    ")


def _each_draw(writer: Writer, body: str) -> str:
    body = "for t in range(first, last):\n" + indent(body, "    ")
    if writer.tiled:
        body = f"for tile in range(0, {writer.block}, {_TILE}):\n" + indent(body, "    ")
    return body


def _finished(writer: Writer, body: str, rows: int, cost: float) -> Program:
    text = "\n".join([*writer.hoisted, body])
    return Program(
        source=_HEAD + indent(text, "    "),
        table=writer.finished_table(),
        rows=rows,
        scratch=writer.registers - rows * writer.block + writer.scratch,
        cost=cost,
        coins=writer.coins,
        packed=bool(writer.packed),
    )

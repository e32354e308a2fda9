"""Source code for one problem's step, in the form that the particle driver calls.

The text is made of the function table's kernel strings and of names made up here, so nothing that
a user typed reaches it. Every number that the step size or a parameter can change is read from a
table, so changing them leaves the text as it was.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from textwrap import indent

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.gradient_source import Writer, gradients, horner
from sgdtui.problem.model import Problem

_LOCAL = re.compile(r"\b([vx]\d+|heads|row)\b")
_HEAD = """import math

import numpy as np

from sgdtui_kernels import inline
from sgdtui_kernels.inline import select


def step(block, draws, table, origin, first, last):
"""


@dataclass(frozen=True)
class Rule:
    """An update rule: a variable's next value, from `{x}`, the batch's mean gradient `{g}`, `eta`
    and the rule's own constants.
    """

    text: str
    constants: Mapping[str, float] = field(default_factory=dict)


DESCENT = Rule("{x} - eta * {g}")


@dataclass(frozen=True, eq=False)
class Program:
    """A step and its data."""

    source: str
    table: Array
    rows: int  # of the state: the variables, then what the step carries from one draw to the next
    scratch: int  # values of working space
    cost: float  # roughly the work of one draw, as a multiple of a short polynomial's


def step_program(
    problem: Problem, block: int, coefficients: Array | None = None, rule: Rule = DESCENT
) -> Program:
    """The step for `block` particles at a time. With the gradients' `coefficients` about a point,
    it works on the distance from that point, by Horner's rule.
    """
    writer = Writer(problem, block)
    for name, value in {"eta": problem.eta, **rule.constants}.items():
        writer.hoisted.append(f"{name} = table[{writer.store([value])}]")
    if coefficients is not None and rule == DESCENT and problem.spec.batch == 1:
        stepped = horner(writer, _map_coefficients(problem, coefficients))
        return _finished(writer, [stepped], Rule("{g}"))
    gradient = [horner(writer, coefficients)] if coefficients is not None else gradients(writer)
    return _finished(writer, gradient, rule)


def _map_coefficients(problem: Problem, coefficients: Array) -> Array:
    """The coefficients of x − η g(x), which saves the step two operations."""
    folded = -problem.eta * coefficients
    folded[:, 1] += 1
    return folded


def _loop(lines: list[str], block: int) -> str:
    """The lines for every particle. An inline function is a long chain of waits, so where there
    are few of them, the lines of several particles take turns and the processor overlaps them.
    """
    text = "\n".join(lines)
    ways = 4 if 0 < text.count("inline.") <= 2 and len(lines) <= 40 and ":" not in text else 1
    woven = [
        re.sub(r"\bj\b", f"j + {way * block // ways}", _LOCAL.sub(rf"\g<0>_{way}", line))
        if way
        else line
        for line in lines
        for way in range(ways)
    ]
    return f"for j in range({block // ways}):\n" + indent("\n".join(woven), "    ") + "\n"


def _finished(writer: Writer, gradient: list[str], rule: Rule) -> Program:
    """The loops around the gradient, with the update rule after each batch."""
    problem, block, dimension = writer.problem, writer.block, len(gradient)
    places = [f"block[{row * block} + j]" for row in range(2 * dimension)]
    loads = [f"x{variable} = {places[variable]}" for variable in range(dimension)]
    draw = "heads = np.int64(draws[j]) << t < 0"
    if problem.size > 2:
        draw = f"row = np.int64(draws[t * {block} + j])"

    def over_block(lines: list[str]) -> str:
        return _loop([*loads, *lines], block)

    def updates(means: list[str]) -> list[str]:
        return [f"{places[k]} = {rule.text.format(x=f'x{k}', g=g)}" for k, g in enumerate(means)]

    if problem.spec.batch == 1:
        body = over_block([draw, *writer.lines, *updates(gradient)])
    else:
        sums, batch = places[dimension:], writer.constant(problem.spec.batch)
        additions = [f"{total} += {g}" for total, g in zip(sums, gradient, strict=True)]
        update = updates([f"({total} / {batch})" for total in sums])
        body = over_block([draw, *writer.lines, *additions])
        body += f"if (origin + t + 1) % int({batch}) == 0:\n"
        body += indent(over_block([*update, *(f"{total} = 0.0" for total in sums)]), "    ")
    text = "\n".join([*writer.hoisted, "for t in range(first, last):", indent(body, "    ")])
    rows = dimension if problem.spec.batch == 1 else 2 * dimension
    return Program(
        source=_HEAD + indent(text, "    "),
        table=np.array(writer.table),
        rows=rows,
        scratch=writer.scratch and writer.scratch + (2 * dimension - rows) * block,
        cost=writer.work(rule.text),
    )

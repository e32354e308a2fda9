"""Source code for the gradient of the loss that a particle drew.

The lines read the variables x0, x1, …, and the draw: `heads` for the first of two losses, or `row`.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.evaluate import program
from sgdtui.problem.expr import Expr
from sgdtui.problem.functions import FUNCTIONS
from sgdtui.problem.model import Problem
from sgdtui.problem.polynomial import gradient_coefficients

_LONGEST = 400  # operations. Longer programs are interpreted, since they compile too slowly
_FEW = 6  # losses. Up to here, it is quicker to work out all of them than to branch
_OPERATIONS = tuple(FUNCTIONS)


@dataclass(eq=False)
class Writer:
    """The lines that work on particle j, and the table that they read."""

    problem: Problem
    block: int
    registers: int  # the place in the block from which working space is free
    table: list[float] = field(default_factory=list)
    hoisted: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    known: dict[str, str] = field(default_factory=dict)  # an expression is worked out only once
    shared: dict[Expr, str] = field(default_factory=dict)
    scratch: int = 0
    cost: float | None = None  # of one draw, where it is not just that of the lines

    def let(self, expression: str) -> str:
        if expression not in self.known:
            self.known[expression] = f"v{len(self.lines)}"
            self.lines.append(f"{self.known[expression]} = {expression}")
        return self.known[expression]

    def store(self, values: Sequence[float] | Array) -> int:
        """Put values in the table, and give the place of the first."""
        self.table.extend(np.ravel(values).tolist())
        return len(self.table) - np.size(values)

    def constant(self, value: float) -> str:
        place = self.store([value])
        self.hoisted.append(f"c{place} = table[{place}]")
        return f"c{place}"

    def by_loss(self, values: Array, rows: Sequence[int] | None = None) -> str:
        """The drawn loss's entry of `values`, which holds one for every loss or for some `rows`."""
        rows = range(self.problem.size) if rows is None else rows
        if self.problem.size <= _FEW:
            return self.choose([self.constant(value) for value in values], [[k] for k in rows])
        spread = np.zeros(self.problem.size)
        spread[list(rows)] = values
        return self.let(f"table[{self.store(spread)} + row]")

    def choose(self, names: list[str], rows: Sequence[Sequence[int]]) -> str:
        """The name in whose rows the drawn loss is. Unlike a look-up, this vectorises."""
        result = names[-1]
        for name, own in zip(names[:-1], rows, strict=False):
            drawn = " | ".join(f"(row == {row})" for row in own)
            heads = drawn if self.problem.size > 2 else "heads"
            result = self.let(f"select({heads}, {name}, {result})")
        return result

    def column(self, index: int, place: int) -> str:
        """A column of one shape. Where its losses all have the same formula there, it is fixed."""
        shape, values = self.problem.shapes[index], self.problem.tables[index][:, place]
        cell = shape.columns[0][place]
        if shape.varying[place]:
            return self.by_loss(values, shape.rows)
        if cell not in self.shared:
            self.shared[cell] = self.constant(values[0])
        return self.shared[cell]

    def values(self, index: int, variable: int) -> list[str]:
        """A name for each instruction of one shape's derivative. The last is the result."""
        variables = self.problem.spec.variables
        names: list[str] = []
        for node, args in program(self.problem.shapes[index].gradient[variable]):
            if args:
                names.append(self.call(node.op, [names[arg] for arg in args]))
            elif node.name in variables:
                names.append(f"x{variables.index(node.name)}")
            elif node.name:
                names.append(self.column(index, int(node.name[1:])))
            elif math.isfinite(node.value):
                names.append(self.let(repr(node.value)))
            else:
                names.append(self.constant(node.value))
        return names

    def work(self, update: str) -> float:
        """Roughly the work of one draw, as a multiple of a short polynomial's."""
        cost, size = _cost([*self.lines, update]), self.problem.size
        return self.cost or max(
            1.0, cost if size <= 2 else 4 + cost if size <= _FEW else 6 + 2 * cost
        )

    def call(self, operation: str, args: list[str]) -> str:
        return self.let(FUNCTIONS[operation].kernel.format(*args))


def gradients(writer: Writer) -> list[str]:
    """Write the gradient in the quickest way that compiles soon. Gives a name for each variable."""
    problem, variables = writer.problem, range(len(writer.problem.spec.variables))
    if sum(len(program(tree)) for shape in problem.shapes for tree in shape.gradient) > _LONGEST:
        return [_interpreted(writer, variable) for variable in variables]
    if problem.size == len(problem.shapes) == 2:
        names = [_blended(writer, variable) for variable in variables]
        writer.lines = _needed(writer.lines, names)
        return names
    if problem.size > _FEW and len(problem.shapes) > 1:
        return _branched(writer)
    rows, shapes = [shape.rows for shape in problem.shapes], range(len(problem.shapes))
    return [
        writer.choose([writer.values(index, variable)[-1] for index in shapes], rows)
        for variable in variables
    ]


def horner(writer: Writer, coefficients: Array) -> str:
    """Only the coefficients that can differ between the losses are chosen anew at each draw."""
    problem = writer.problem
    # Those that agree at parameter values of no significance agree always, so the text stays put.
    arbitrary = {name: 1 / (math.pi + k) for k, name in enumerate(sorted(problem.parameters))}
    elsewhere = gradient_coefficients(Problem(problem.spec, arbitrary))
    assert elsewhere is not None
    differs = ((elsewhere != elsewhere[0]) | (coefficients != coefficients[0])).any(axis=0)

    def total(terms: Iterable[str]) -> str:
        return reduce(lambda higher, term: writer.let(f"{higher} * x0 + {term}"), terms)

    if problem.size == 2 and differs[-1]:  # with none in common, choosing once is quicker
        first, second = (total(map(writer.constant, row[::-1])) for row in coefficients)
        return writer.let(f"select(heads, {first}, {second})")
    return total(
        writer.by_loss(values) if differs[power:].any() else writer.constant(values[0])
        for power, values in reversed(list(enumerate(coefficients.T)))
    )


def _blended(writer: Writer, variable: int) -> str:
    """Two shapes without a branch. Where both do the same thing, it is done once, to the drawn
    loss's arguments: tanh(x − 1) or tanh(x + 1) is tanh(x − 1 or x + 1).
    """
    first, second = (program(shape.gradient[variable]) for shape in writer.problem.shapes)
    left, right = writer.values(0, variable), writer.values(1, variable)
    pairs: dict[tuple[int, int], list[tuple[int, int]]] = {}
    waiting = [(len(first) - 1, len(second) - 1)]
    while waiting:
        a, b = pair = waiting.pop()
        if pair not in pairs:
            alike = first[a].node.op == second[b].node.op and left[a] != right[b]
            pairs[pair] = list(zip(first[a].args, second[b].args, strict=True)) if alike else []
            waiting += pairs[pair]
    names: dict[tuple[int, int], str] = {}
    for (a, b), args in sorted(pairs.items()):
        if args:
            names[a, b] = writer.call(first[a].node.op, [names[arg] for arg in args])
        elif left[a] == right[b]:
            names[a, b] = left[a]
        else:
            names[a, b] = writer.let(f"select(heads, {left[a]}, {right[b]})")
    return names[max(pairs)]


def _needed(lines: list[str], results: list[str]) -> list[str]:
    """The assignments that lead to the results."""
    wanted, kept = set(results), []
    for line in reversed(lines):
        name, *used = re.findall(r"\w+", line)
        if name in wanted:
            wanted.update(used)
            kept.append(line)
    return kept[::-1]


def _cost(lines: list[str]) -> float:
    """A call to the C library is dear in itself, and also stops the loop from vectorising."""
    text = "\n".join(lines)
    calls = len(re.findall(r"\*\*|math\.(?!sqrt|nan)", text))
    return 0.1 * len(lines) + 2.5 * text.count("inline.") + 25 * calls


def _branched(writer: Writer) -> list[str]:
    problem = writer.problem
    which = writer.by_loss(_shape_of_each_loss(problem))
    names = [f"g{variable}" for variable in range(len(problem.spec.variables))]
    writer.lines += [f"{name} = 0.0" for name in names]
    for index in range(len(problem.shapes)):
        writer.lines.append(f"if {which} == {index}:")
        writer.known, top = {}, len(writer.lines)
        results = [writer.values(index, variable)[-1] for variable in range(len(names))]
        writer.lines += [f"{name} = {result}" for name, result in zip(names, results, strict=True)]
        writer.lines[top:] = [f"    {line}" for line in writer.lines[top:]]
    writer.cost = 16 + 4 * _cost(writer.lines) / len(problem.shapes)
    return names


def _shape_of_each_loss(problem: Problem) -> Array:
    shapes = np.empty(problem.size)
    for index, shape in enumerate(problem.shapes):
        shapes[list(shape.rows)] = index
    return shapes


def _interpreted(writer: Writer, variable: int) -> str:
    """Each loss's program as data: per instruction, an operation and its two arguments' places."""
    problem, dimension = writer.problem, len(writer.problem.spec.variables)
    starts, lengths = np.empty(problem.size), np.empty(problem.size)
    for shape, table in zip(problem.shapes, problem.tables, strict=True):
        instructions = program(shape.gradient[variable])
        code = np.zeros((len(shape.rows), len(instructions), 3))
        for place, (node, args) in enumerate(instructions):
            if args:
                code[:, place] = _OPERATIONS.index(node.op), args[0], args[-1]
            elif node.name in problem.spec.variables:
                code[:, place] = -2, problem.spec.variables.index(node.name), 0
            else:
                code[:, place, 0] = -1
                code[:, place, 1] = table[:, int(node.name[1:])] if node.name else node.value
        rows = list(shape.rows)
        starts[rows] = writer.store(code) + code[0].size * np.arange(len(rows))
        lengths[rows] = len(instructions)
    writer.scratch = max(writer.scratch, int(lengths.max()))
    writer.cost = 12 * dimension * float(problem.probabilities @ lengths)
    registers, result = writer.registers, f"g{variable}"
    row = "row" if problem.size > 2 else "(0 if heads else 1)" if problem.size == 2 else "0"
    writer.lines += [
        f"at, {result} = int(table[{writer.store(starts)} + {row}]), 0.0",
        f"for k in range(int(table[{writer.store(lengths)} + {row}])):",
        "    operation, a, b = int(table[at]), table[at + 1], table[at + 2]",
        "    if operation >= 0:",
        f"        a, b = block[{registers} + int(a)], block[{registers} + int(b)]",
        "    if operation == -1:",
        f"        {result} = a",
        "    elif operation == -2:",
        f"        {result} = block[int(a) * {writer.block} + j]",
    ]
    for number, function in enumerate(FUNCTIONS.values()):
        writer.lines.append(f"    elif operation == {number}:")
        writer.lines.append(f"        {result} = {function.kernel.format('a', 'b')}")
    writer.lines += [f"    block[{registers} + k] = {result}", "    at += 3"]
    return result

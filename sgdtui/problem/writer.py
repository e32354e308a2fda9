"""The lines of a generated step, and the table of numbers that they read.

The lines work on particle j. They read the variables x0, x1, …, and the draw: `heads` for the first
of two losses, or `row`. With data, nothing in them depends on its values or its number of rows.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.evaluate import program
from sgdtui.problem.expr import Expr
from sgdtui.problem.functions import FUNCTIONS
from sgdtui.problem.model import Problem

FEW = 6  # losses. Up to here, it is quicker to work out all of them than to branch


@dataclass(eq=False)
class Writer:
    problem: Problem
    block: int
    registers: int  # the place in the block from which working space is free
    looped: bool = False  # whether a linear model is worked out by loops over its weights
    packed: int = 0  # rows of the state, if each particle's lie side by side in the block
    tiled: bool = False  # whether a few particles make all their draws before the next few
    inner: list[str] | None = None  # the lines for variable k, if the variables are looped over
    multiple: tuple[str, str] | None = None  # a factor and a vector, if that is all the gradient is
    arrays: dict[int, Array] = field(default_factory=dict)  # by where the table says they begin
    table: list[float] = field(default_factory=list)
    hoisted: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    known: dict[str, str] = field(default_factory=dict)  # an expression is worked out only once
    shared: dict[Expr, str] = field(default_factory=dict)
    _data: dict[Expr, str] = field(default_factory=dict)  # how to read each column of a record
    _numbers: Iterator[int] = field(default_factory=count)  # not the lines', which get pruned
    scratch: int = 0
    cost: float | None = None  # of one draw, where it is not just that of the lines

    def let(self, expression: str) -> str:
        if expression not in self.known:
            self.known[expression] = f"v{next(self._numbers)}"
            self.lines.append(f"{self.known[expression]} = {expression}")
        return self.known[expression]

    @property
    def coins(self) -> bool:
        return self.problem.size <= 2 and not self.problem.spec.fit

    @property
    def looks_up(self) -> bool:
        return self.problem.size > FEW or self.problem.spec.fit is not None

    def store(self, value: float) -> int:
        """Put a value in the table, and give its place."""
        self.table.append(value)
        return len(self.table) - 1

    def constant(self, value: float) -> str:
        place = self.store(value)
        self.hoisted.append(f"c{place} = table[{place}]")
        return f"c{place}"

    def array(self, values: Array) -> str:
        """Put values after the constants. Gives a name for the place of the first."""
        place = self.store(0.0)
        self.arrays[place] = np.ravel(values)
        self.hoisted.append(f"a{place} = int(table[{place}])")
        return f"a{place}"

    def finished_table(self) -> Array:
        table, end = (
            np.concatenate([self.table, *self.arrays.values()], dtype=float),
            len(self.table),
        )
        for place, values in self.arrays.items():
            table[place], end = end, end + len(values)
        return table

    def place(self, first: int, variable: int | str) -> str:
        """Particle j's value for a variable, among the rows of the state from `first` on."""
        if self.packed:
            return f"block[{self.packed} * j + {first} + {variable}]"
        if isinstance(variable, int):
            return f"block[{(first + variable) * self.block} + j]"
        return f"block[({first} + {variable}) * {self.block} + j]"

    def record(self, columns: Array) -> str:
        """A name for where the current record's values begin, given a row of them for each."""
        number = "row" if self.problem.starts is None else "record"
        return self.let(f"{self.array(columns)} + {number} * {columns.shape[1]}")

    def over_records(self, write: Callable[[], list[str]]) -> str:
        """Put the lines that `write` adds and returns in a loop over the drawn minibatch.

        Gives a name for the share of each record in their mean.
        """
        assert self.problem.starts is not None
        starts, known = self.array(self.problem.starts.astype(float)), dict(self.known)
        ends = [self.let(f"int(table[{starts} + row + {k}])") for k in (0, 1)]
        self.lines.append("for record in range({}, {}):".format(*ends))
        top = len(self.lines)
        last = write()
        self.lines[top:] = [f"    {line}" for line in [*self.lines[top:], *last]]
        self.known = known
        return self.let("1.0 / ({1} - {0})".format(*ends))

    def by_loss(self, values: Array, rows: Sequence[int] | None = None) -> str:
        """The drawn loss's entry of `values`, which holds one for every loss or for some `rows`."""
        if not self.looks_up:
            own = range(self.problem.size) if rows is None else rows
            return self.choose([self.constant(value) for value in values], [[k] for k in own])
        spread = np.zeros(self.problem.size)
        spread[slice(None) if rows is None else list(rows)] = values
        return self.let(f"table[{self.array(spread)} + row]")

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
        if shape.varying[place] and self.problem.spec.fit:
            if not self._data:
                places = {each: k for k, each in enumerate(shape.columns[0]) if shape.varying[k]}
                at = self.record(self.problem.tables[0][:, list(places.values())])
                self._data = {each: f"table[{at} + {k}]" for k, each in enumerate(places)}
            return self.let(self._data[cell])
        if shape.varying[place]:
            return self.by_loss(values, shape.rows)
        if cell not in self.shared:
            self.shared[cell] = self.constant(values[0])
        return self.shared[cell]

    def values(self, index: int, variable: int) -> list[str]:
        """A name for each instruction of one shape's derivative. The last is the result."""
        variables = self.problem.spec.variables

        def read(name: str) -> str:
            if name in variables:
                return f"x{variables.index(name)}"
            return self.column(index, int(name[1:]))

        return self.tree(self.problem.shapes[index].gradient[variable], read)

    def tree(self, tree: Expr, read: Callable[[str], str]) -> list[str]:
        """The same for any expression. `read` gives the step's name for each of the tree's."""
        names: list[str] = []
        for node, args in program(tree):
            if args:
                names.append(self.call(node.op, [names[arg] for arg in args]))
            elif node.name:
                names.append(read(node.name))
            elif math.isfinite(node.value):
                names.append(self.let(repr(node.value)))
            else:
                names.append(self.constant(node.value))
        return names

    def work(self, update: str) -> float:
        """Roughly the work of one draw, as a multiple of a short polynomial's."""
        cost = lines_cost([*self.lines, update])
        cost = 6 + 2 * cost if self.looks_up else cost if self.coins else 4 + cost
        records = (
            len(self.problem.records) / self.problem.size
            if "for record" in "".join(self.lines)
            else 1
        )
        return records * (self.cost or max(1.0, cost + 0.3 * (self.problem.dimension - 1)))

    def call(self, operation: str, args: list[str]) -> str:
        return self.let(FUNCTIONS[operation].kernel.format(*args))


def needed(lines: list[str], results: list[str]) -> list[str]:
    """The assignments that lead to the results."""
    wanted, kept = set(results), []
    for line in reversed(lines):
        name, *used = re.findall(r"\w+", line)
        if name in wanted:
            wanted.update(used)
            kept.append(line)
    return kept[::-1]


def lines_cost(lines: list[str]) -> float:
    """A call to the C library is dear in itself, and also stops the loop from vectorising."""
    text = "\n".join(lines)
    calls = len(re.findall(r"math\.(?!sqrt|nan)", text))
    return 0.1 * len(lines) + 2.5 * len(re.findall(r"inline\.|vectors\.", text)) + 25 * calls

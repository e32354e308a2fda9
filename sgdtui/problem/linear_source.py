"""Source code for the gradient of a linear model, as loops over the weights."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from sgdtui.problem.calculus import derivative, where_defined
from sgdtui.problem.evaluate import program
from sgdtui.problem.expr import Expr, name, substitute
from sgdtui.problem.fit import MODEL
from sgdtui.problem.linear import Linear
from sgdtui.problem.model import Problem
from sgdtui.problem.writer import Writer, lines_cost

_FEWEST = 4  # weights. With fewer, it is quicker to work on several particles at once
_LONGEST = 2000  # operations in the loss's and the penalty's derivatives
_CACHED = 1 << 20  # values of data that stay near the processor
_WEIGHT = "#weight"


def is_looped(problem: Problem) -> bool:
    if problem.dimension < _FEWEST or not problem.linear:
        return False
    fit = problem.linear.fit
    trees = _slopes(fit.link, (MODEL,)) + _slopes(fit.penalty, fit.variables)
    return len(program(Expr("add", trees))) <= _LONGEST


def linear_gradient(writer: Writer) -> str:
    """Gives the derivative in weight k, which `writer.inner` may have to work out first."""
    problem, linear = writer.problem, writer.problem.linear
    assert linear is not None
    d, sums = problem.dimension, writer.registers
    writer.scratch, writer.inner = 2 * d, []
    constants = {key: writer.constant(linear.parameters[key]) for key in sorted(linear.parameters)}
    if problem.starts is None:
        slope, at = _record(writer, linear, constants)
        gradient = f"{slope} * table[{at} + k]"
        multiple = slope, f"table, {at}"
    else:

        def add() -> list[str]:
            slope, at = _record(writer, linear, constants)
            return [f"vectors.add_scaled(block, {sums}, table, {at}, {d}, {slope})"]

        writer.lines += [f"for k in range({d}):", f"    block[{sums} + k] = 0.0"]
        share = writer.over_records(add)
        gradient, multiple = f"{share} * block[{sums} + k]", (share, f"block, {sums}")
    penalty = _penalty(writer, linear, constants, sums + d)
    writer.multiple = None if penalty or not writer.packed else multiple
    each = (1.4 if writer.packed else 8) + 3 * (linear.design.size > _CACHED)
    writer.cost = 6 + 4 * lines_cost(writer.lines) + d * (each + lines_cost(writer.inner))
    return f"({gradient}{penalty})"


def _record(writer: Writer, linear: Linear, constants: dict[str, str]) -> tuple[str, str]:
    """Names for the loss's slope in the model's value, and for the place of the features."""
    d, columns = writer.problem.dimension, sorted(linear.columns)
    at = writer.record(
        np.column_stack([linear.design, linear.offset, *(linear.columns[key] for key in columns)])
    )
    if writer.packed:
        writer.lines.append(f"model = vectors.dot(block, {writer.packed} * j, table, {at}, {d})")
    else:
        term = f"    model += {writer.place(0, 'k')} * table[{at} + k]"
        writer.lines += ["model = 0.0", f"for k in range({d}):", term]
    names = constants | {MODEL: writer.let(f"model + table[{at} + {d}]")}
    names |= {key: writer.let(f"table[{at} + {k}]") for k, key in enumerate(columns, start=d + 1)}
    return writer.tree(_slopes(linear.fit.link, (MODEL,))[0], names.__getitem__)[-1], at


def _penalty(writer: Writer, linear: Linear, constants: dict[str, str], free: int) -> str:
    """The term that it adds. One that treats all the weights alike and apart joins their loop."""
    variables = linear.fit.variables
    if linear.fit.penalty.names.isdisjoint(variables):
        return ""
    trees = _slopes(linear.fit.penalty, variables)

    def reader(places: dict[str, int | str]) -> Callable[[str], str]:
        return lambda key: (
            writer.let(writer.place(0, places[key])) if key in places else constants[key]
        )

    alike = {
        substitute(tree, {own: name(_WEIGHT)}) for tree, own in zip(trees, variables, strict=True)
    }
    if len(alike) == 1 and (tree := alike.pop()).names.isdisjoint(variables):
        top = len(writer.lines)
        result = writer.tree(tree, reader({_WEIGHT: "k"}))[-1]
        writer.lines, writer.inner = writer.lines[:top], writer.lines[top:]
        return f" + {result}"
    read = reader({variable: k for k, variable in enumerate(variables)})
    for k, tree in enumerate(trees):
        result = writer.tree(tree, read)[-1]
        writer.lines.append(f"block[{free + k}] = {result}")
    return f" + block[{free} + k]"


@lru_cache(maxsize=16)
def _slopes(tree: Expr, variables: tuple[str, ...]) -> tuple[Expr, ...]:
    return tuple(where_defined(derivative(tree, variable), tree) for variable in variables)

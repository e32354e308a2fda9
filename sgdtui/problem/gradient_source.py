"""Source code for the gradient of the loss that a particle drew."""

import math
from collections.abc import Iterable
from functools import reduce

import numpy as np

from sgdtui.arrays import Array, Mask
from sgdtui.problem.evaluate import program
from sgdtui.problem.interpreter_source import interpreted, joint_program
from sgdtui.problem.linear_source import linear_gradient
from sgdtui.problem.model import Problem
from sgdtui.problem.polynomial import gradient_coefficients
from sgdtui.problem.writer import Writer, lines_cost, needed

_LONGEST = 400  # operations. Longer programs are interpreted, since they compile too slowly
_PER_VARIABLE = 16  # operations more
_SHORT = 80  # operations. Up to here, working out every shape is quicker than guessing a branch


def gradients(writer: Writer) -> list[str]:
    """Write the gradient in the quickest way that compiles soon. Gives a name for each variable."""
    if writer.looped:
        return [linear_gradient(writer)]
    if writer.problem.starts is None:
        return _of_a_record(writer)
    totals = [f"total{variable}" for variable in range(writer.problem.dimension)]
    writer.lines += [f"{total} = 0.0" for total in totals]
    share = writer.over_records(
        lambda: list(map("{} += {}".format, totals, _of_a_record(writer), strict=True))
    )
    return [writer.let(f"{share} * {total}") for total in totals]


def _of_a_record(writer: Writer) -> list[str]:
    problem, variables = writer.problem, range(writer.problem.dimension)
    length = sum(len(joint_program(shape)) - 1 for shape in problem.shapes)
    if length > _LONGEST + _PER_VARIABLE * (problem.dimension - 1):
        return interpreted(writer)
    if problem.size == len(problem.shapes) == 2:
        names = [_blended(writer, variable) for variable in variables]
        writer.lines = needed(writer.lines, names)
        return names
    if writer.looks_up and len(problem.shapes) > 1:
        return _branched(writer) if length > _SHORT else _of_every_shape(writer)
    rows, shapes = [shape.rows for shape in problem.shapes], range(len(problem.shapes))
    return [
        writer.choose([writer.values(index, variable)[-1] for index in shapes], rows)
        for variable in variables
    ]


def horner(writer: Writer, coefficients: Array) -> str:
    """Only the coefficients that can differ between the losses are chosen anew at each draw."""
    problem, differs = writer.problem, _differing(writer.problem, coefficients)

    def total(terms: Iterable[str]) -> str:
        return reduce(lambda higher, term: writer.let(f"{higher} * x0 + {term}"), terms)

    if (
        writer.coins and problem.size == 2 and differs[-1]
    ):  # with none in common, choosing once is quicker
        first, second = (total(map(writer.constant, row[::-1])) for row in coefficients)
        return writer.let(f"select(heads, {first}, {second})")
    return total(
        writer.by_loss(values) if differs[power:].any() else writer.constant(values[0])
        for power, values in reversed(list(enumerate(coefficients.T)))
    )


def iterated(writer: Writer, maps: Array) -> str:
    """A line that makes all the draws of one or two polynomial maps, given their coefficients."""
    own = np.logical_or.accumulate(_differing(writer.problem, maps)[::-1])
    first, second = maps[[0, -1], ::-1]
    groups = (
        "".join(f"{writer.constant(value)}, " for value in values)
        for values in (first[~own], first[own], second[own])
    )
    return "vectors.iterate(block, draws, first, last, ({}), ({}), ({}))\n".format(*groups)


def _differing(problem: Problem, coefficients: Array) -> Mask:
    """Those that agree at arbitrary parameter values agree always, so the text stays put."""
    if problem.spec.fit:
        return np.ones(coefficients.shape[1], bool)
    arbitrary = {name: 1 / (math.pi + k) for k, name in enumerate(sorted(problem.parameters))}
    elsewhere = gradient_coefficients(Problem(problem.spec, arbitrary))
    assert elsewhere is not None
    return np.asarray(((elsewhere != elsewhere[0]) | (coefficients != coefficients[0])).any(axis=0))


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


def _of_every_shape(writer: Writer) -> list[str]:
    problem, names = writer.problem, []
    which = writer.by_loss(_shape_of_each_loss(problem))
    for variable in range(problem.dimension):
        result = writer.values(0, variable)[-1]
        for index in range(1, len(problem.shapes)):
            own = writer.values(index, variable)[-1]
            result = writer.let(f"select({which} == {index}.0, {own}, {result})")
        names.append(result)
    return names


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
    writer.cost = 16 + 4 * lines_cost(writer.lines) / len(problem.shapes)
    return names


def _shape_of_each_loss(problem: Problem) -> Array:
    shapes = np.empty(problem.size)
    for index, shape in enumerate(problem.shapes):
        shapes[list(shape.rows)] = index
    return shapes

"""Source code that reads long gradients from the table as data, so that it compiles soon."""

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.evaluate import Instruction, program
from sgdtui.problem.expr import Expr
from sgdtui.problem.functions import FUNCTIONS
from sgdtui.problem.lowering import Shape
from sgdtui.problem.writer import Writer

_OPERATIONS = tuple(FUNCTIONS)
_NUMBER, _VARIABLE, _COLUMN = -1, -2, -3


def joint_program(shape: Shape) -> tuple[Instruction, ...]:
    """The whole gradient, with shared parts once. The last instruction only lists the results."""
    return program(Expr("add", shape.gradient))


def interpreted(writer: Writer) -> list[str]:
    """Gives a name for the derivative in each variable."""
    problem, free = writer.problem, writer.registers
    codes = [_code(shape, problem.spec.variables) for shape in problem.shapes]
    lengths = [len(joint_program(shape)) - 1 for shape in problem.shapes]
    writer.scratch = max(writer.scratch, *lengths)
    writer.cost = 12 * float(
        np.dot([problem.probabilities[s.rows,].sum() for s in problem.shapes], lengths)
    )
    code = writer.array(np.concatenate(codes))
    if problem.spec.fit:
        length, columns = str(lengths[0]), writer.record(problem.tables[0])
    else:
        places, begins, ends = np.empty((3, problem.size)), 0, 0
        for shape, table, own, count in zip(
            problem.shapes, problem.tables, codes, lengths, strict=True
        ):
            places[:2, shape.rows] = [[begins], [count]]
            places[2, shape.rows] = ends + table.shape[1] * np.arange(len(table))
            begins, ends = begins + len(own), ends + table.size
        offset, length, first = (f"int({writer.by_loss(each)})" for each in places)
        tables = writer.array(np.concatenate([table.ravel() for table in problem.tables]))
        code, columns = f"{code} + {offset}", writer.let(f"{tables} + {first}")
    writer.lines += [
        f"at, value = {code}, 0.0",
        f"for k in range({length}):",
        "    operation, a, b = int(table[at]), table[at + 1], table[at + 2]",
        "    if operation >= 0:",
        f"        a, b = block[{free} + int(a)], block[{free} + int(b)]",
        f"    if operation == {_NUMBER}:",
        "        value = a",
        f"    elif operation == {_VARIABLE}:",
        f"        value = {writer.place(0, 'int(a)')}",
        f"    elif operation == {_COLUMN}:",
        f"        value = table[{columns} + int(a)]",
    ]
    for number, function in enumerate(FUNCTIONS.values()):
        writer.lines.append(f"    elif operation == {number}:")
        writer.lines.append(f"        value = {function.kernel.format('a', 'b')}")
    writer.lines += [f"    block[{free} + k] = value", "    at += 3"]
    return [writer.let(f"block[{free} + int(table[at + {k}])]") for k in range(problem.dimension)]


def _code(shape: Shape, variables: tuple[str, ...]) -> Array:
    """For each instruction an operation and its two arguments' places, and then the results'."""
    *instructions, results = joint_program(shape)
    code: list[float] = []
    for node, args in instructions:
        if args:
            code += _OPERATIONS.index(node.op), args[0], args[-1]
        elif node.name in variables:
            code += _VARIABLE, variables.index(node.name), 0
        else:
            code += (_COLUMN, int(node.name[1:]), 0) if node.name else (_NUMBER, node.value, 0)
    return np.array([*code, *results.args], float)

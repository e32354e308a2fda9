"""Evaluation of expression trees on NumPy arrays."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sgdtui.problem.calculus import is_whole_power
from sgdtui.problem.expr import Expr, apply, fold, walk
from sgdtui.problem.functions import FUNCTIONS

_LARGEST_UNROLLED_POWER = 1024


class Instruction(NamedTuple):
    """One node of a tree, with the places of its arguments among the earlier instructions."""

    node: Expr
    args: tuple[int, ...]


@lru_cache(maxsize=1 << 15)
def program(tree: Expr) -> tuple[Instruction, ...]:
    """The distinct nodes of `tree` in working order. The last is the result."""
    nodes = walk([fold(tree, _unroll_power)])
    place = {node: index for index, node in enumerate(nodes)}
    return tuple(Instruction(node, tuple(place[arg] for arg in node.args)) for node in nodes)


def evaluate(tree: Expr, scope: Mapping[str, Any]) -> Any:
    """The value of `tree`, broadcast over the arrays in `scope`. NaN marks the undefined."""
    values: list[Any] = []
    with np.errstate(all="ignore"):
        for node, args in program(tree):
            if args:
                values.append(FUNCTIONS[node.op].numpy(*[values[arg] for arg in args]))
            else:
                values.append(scope[node.name] if node.name else node.value)
    return values[-1]


def _unroll_power(node: Expr, args: list[Expr]) -> Expr:
    """Whole powers become products, which are many times quicker than `pow`."""
    if is_whole_power(node) and args[1].value <= _LARGEST_UNROLLED_POWER:
        result = args[0]
        for bit in f"{int(args[1].value):b}"[1:]:
            result = apply("mul", result, result)
            if bit == "1":
                result = apply("mul", result, args[0])
        return result
    return Expr(node.op, tuple(args)) if args else node

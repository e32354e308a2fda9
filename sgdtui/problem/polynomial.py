"""Recognising polynomial gradients, and expanding them about a point."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.evaluate import program
from sgdtui.problem.expr import Expr
from sgdtui.problem.functions import FUNCTIONS

if TYPE_CHECKING:
    from sgdtui.problem.model import GradientsKey, Problem

MAX_DEGREE = 16  # beyond this, an expansion loses more digits than it is worth


def gradient_coefficients(problem: Problem, centre: float = 0.0) -> Array | None:
    """c with g_i(x) = Σ_k c[i, k] (x − centre)^k, or None if some g_i is no such polynomial.

    The formulas are expanded about `centre` directly, so that (x − 1e6)^4 keeps its digits. The
    number of columns, at least two, depends on the formulas alone and not on the parameters.
    """
    if problem.crowd:
        return problem.crowd.coefficients(centre)
    return _remembered(problem.gradients_key, centre)


@lru_cache(maxsize=16)
def _remembered(key: GradientsKey, centre: float) -> Array | None:
    coefficients = expansion(key.problem, centre)
    if coefficients is not None:
        coefficients.flags.writeable = False
    return coefficients


def expansion(problem: Problem, centre: float) -> Array | None:
    """`gradient_coefficients`, worked out afresh."""
    variable = problem.spec.variables[0]
    degrees = [degree(shape.gradient[0], (variable,)) for shape in problem.shapes]
    if max(degrees) > MAX_DEGREE:
        return None
    result = np.zeros((problem.size, int(max(*degrees, 1)) + 1))
    for shape, table in zip(problem.shapes, problem.tables, strict=True):
        with np.errstate(all="ignore"):
            expanded = _expand(shape.gradient[0], variable, table, centre)
        rows = slice(None) if len(problem.shapes) == 1 else shape.rows
        result[rows, : expanded.shape[1]] = problem.by_loss(expanded)
    return result


@lru_cache(maxsize=1024)
def degree(tree: Expr, variables: tuple[str, ...]) -> float:
    """The degree that `tree` has as written; infinite if it is no polynomial."""
    degrees: list[float] = []
    for node, args in program(tree):
        inner = [degrees[arg] for arg in args]
        if not any(inner):
            degrees.append(float(node.name in variables))
        elif node.op in ("add", "sub", "neg") or (node.op == "div" and not inner[1]):
            degrees.append(max(inner))
        else:
            degrees.append(sum(inner) if node.op == "mul" else np.inf)
    return degrees[-1]


def _expand(tree: Expr, variable: str, table: Array, centre: float) -> Array:
    values: list[Array] = []
    for node, args in program(tree):
        inner = [values[arg] for arg in args]
        if node.name == variable:
            value = np.tile([centre, 1.0], (len(table), 1))
        elif node.name:
            value = table[:, [int(node.name[1:])]]
        elif not args:
            value = np.full((len(table), 1), node.value)
        elif node.op == "mul":
            left, right = sorted(inner, key=lambda factor: factor.shape[1])
            value = np.zeros((len(table), left.shape[1] + right.shape[1] - 1))
            for power in range(left.shape[1]):
                value[:, power : power + right.shape[1]] += left[:, [power]] * right
        elif node.op in ("add", "sub"):
            value = np.zeros((len(table), max(term.shape[1] for term in inner)))
            value[:, : inner[0].shape[1]] = inner[0]
            value[:, : inner[1].shape[1]] += inner[1] if node.op == "add" else -inner[1]
        else:  # a negation, a division by a constant, or a function of constants
            value = FUNCTIONS[node.op].numpy(*inner)
        values.append(value)
    return values[-1]

"""The rules for any formula in the unknowns: a loss, an observable or a conjectured density."""

from functools import lru_cache

import numpy as np

from sgdtui.problem.evaluate import evaluate
from sgdtui.problem.expr import ONE, Expr, apply, walk
from sgdtui.problem.fields import require_known
from sgdtui.problem.formula import parse
from sgdtui.problem.model import Problem

UNDEFINED = "a part of it is infinite or undefined at these parameters"


def require_curve(text: str, problem: Problem) -> None:
    """Raise unless `text` is a formula in the unknown, all of whose constants are finite."""
    require_known(text, frozenset([*problem.parameters, *problem.spec.variables]))
    for constant in constants(parse(text), problem.spec.variables):
        if not np.isfinite(evaluate(constant, problem.parameters)):
            raise ValueError(UNDEFINED)


@lru_cache(maxsize=256)
def constants(tree: Expr, variables: tuple[str, ...]) -> list[Expr]:
    """The largest parts of `tree` without the unknown. A divisor counts as its reciprocal.

    A bare name is left out: parameters and columns are found finite where they are worked out.
    """
    is_constant = frozenset(variables).isdisjoint
    found = [tree] if is_constant(tree.names) else []
    for node in walk([tree]):
        for place, arg in enumerate(node.args):
            if is_constant(arg.names) and not is_constant(node.names):
                found += [arg, apply("div", ONE, arg)] if (node.op, place) == ("div", 1) else [arg]
    return [each for each in found if each.args or not (each.name or np.isfinite(each.value))]

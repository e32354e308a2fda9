"""Symbolic derivatives, kinks and domains, all read off the function table."""

from sgdtui.problem.expr import ONE, ZERO, Expr, apply, fold, substitute, walk
from sgdtui.problem.formula import parse
from sgdtui.problem.functions import FUNCTIONS

_EVERY_FUNCTION = frozenset(FUNCTIONS)


def derivative(tree: Expr, variable: str) -> Expr:
    def visit(node: Expr, inner: list[Expr]) -> Expr:
        if not node.args:
            return ONE if node.name == variable else ZERO
        total = ZERO
        for partial, change in zip(FUNCTIONS[node.op].partials, inner, strict=True):
            if change != ZERO:
                total = apply("add", total, apply("mul", _at(partial, node), change))
        return total

    return fold(tree, visit)


def kinks(tree: Expr, variable: str) -> list[Expr]:
    """Expressions that change sign wherever `tree` may jump, bend, blow up or end."""
    return list(
        dict.fromkeys(
            kink
            for node in walk([tree])
            if node.args and FUNCTIONS[node.op].kink and not is_whole_power(node)
            if variable in (kink := _at(FUNCTIONS[node.op].kink, node)).names
        )
    )


def where_defined(tree: Expr, source: Expr) -> Expr:
    """`tree`, made NaN wherever `source` is undefined."""
    for node in walk([source]):
        if node.args and FUNCTIONS[node.op].needs:
            tree = apply("provided", tree, _at(FUNCTIONS[node.op].needs, node))
    return tree


def is_whole_power(node: Expr) -> bool:
    if node.op != "pow":
        return False
    exponent = node.args[1]
    return exponent.op == "number" and exponent.value >= 0 and exponent.value.is_integer()


def _at(rule: str, node: Expr) -> Expr:
    """A formula from the function table, at the arguments of `node`."""
    return substitute(parse(rule, _EVERY_FUNCTION), dict(zip("uv", node.args, strict=False)))

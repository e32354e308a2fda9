"""Expression trees, with constructors that drop zeros and ones."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Expr:
    """A leaf (`op` is "number" or "name"), or an entry of the function table applied to `args`.

    Derivatives share subtrees heavily, so a node stores what would otherwise take a full walk.
    """

    op: str
    args: tuple["Expr", ...] = ()
    value: float = 0.0
    name: str = ""
    names: frozenset[str] = field(init=False, compare=False, repr=False)
    digest: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        own = frozenset([self.name] if self.name else [])
        object.__setattr__(self, "names", own.union(*(arg.names for arg in self.args)))
        object.__setattr__(self, "digest", hash((self.op, self.args, self.value, self.name)))

    def __hash__(self) -> int:
        return self.digest


def number(value: float) -> Expr:
    return Expr("number", value=float(value))


def name(text: str) -> Expr:
    return Expr("name", name=text)


ZERO, ONE = number(0), number(1)


def apply(op: str, *args: Expr) -> Expr:
    """`op(*args)`, simplified where that changes no finite value."""
    match op, args:
        case "neg", (Expr("number", value=value),):
            return number(0 - value)
        case "add", (a, b) if ZERO in args:
            return a if b == ZERO else b
        case "sub", (a, b) if ZERO in args:
            return a if b == ZERO else apply("neg", b)
        case "mul", _ if ZERO in args:
            return ZERO
        case "mul", (a, b) if ONE in args:
            return a if b == ONE else b
        case "sub", (Expr("number", value=left), Expr("number", value=right)):
            return number(left - right)
        case (("div" | "pow"), (a, b)) if b == ONE:
            return a
        case "pow", (_, b) if b == ZERO:
            return ONE
        # Typed in the usual way, these two overflow long before their values do.
        case "log", (Expr("cosh", (inner,)),):
            return Expr("logcosh", (inner,))
        case "log", (Expr("add", (one, Expr("exp", (inner,))) | (Expr("exp", (inner,)), one)),) if (
            one == ONE
        ):
            return Expr("softplus", (inner,))
    return Expr(op, args)


def walk(roots: Iterable[Expr]) -> list[Expr]:
    """Every distinct node under `roots`, each after its arguments."""
    done: dict[Expr, None] = {}
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            done[node] = None
        elif node not in done:
            stack.append((node, True))
            stack.extend((arg, False) for arg in reversed(node.args))
    return list(done)


def fold(root: Expr, visit: Callable[[Expr, list[T]], T]) -> T:
    """`visit(node, results for its arguments)` from the leaves up, once per distinct node."""
    results: dict[Expr, T] = {}
    for node in walk([root]):
        results[node] = visit(node, [results[arg] for arg in node.args])
    return results[root]


def substitute(root: Expr, replacements: dict[str, Expr]) -> Expr:
    def visit(node: Expr, args: list[Expr]) -> Expr:
        return apply(node.op, *args) if args else replacements.get(node.name, node)

    return fold(root, visit)

"""Expression trees, with constructors that drop zeros and ones."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from hashlib import blake2b


@dataclass(frozen=True, slots=True, eq=False)
class Expr:
    """A leaf (`op` is "number" or "name"), or an entry of the function table applied to `args`.

    Derivatives share subtrees so heavily that walking one as a tree takes exponential time. So a
    node stores the names under it, and a digest of its structure that stands for it in comparisons.
    """

    op: str
    args: tuple[Expr, ...] = ()
    value: float = 0.0
    name: str = ""
    names: frozenset[str] = field(init=False, repr=False)
    digest: bytes = field(init=False, repr=False)

    def __post_init__(self) -> None:
        own = frozenset([self.name] if self.name else [])
        object.__setattr__(self, "names", own.union(*(arg.names for arg in self.args)))
        parts = [f"{self.op} {self.value!r} {self.name} ".encode(), *(a.digest for a in self.args)]
        object.__setattr__(self, "digest", blake2b(b"".join(parts), digest_size=16).digest())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)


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
        # Typed in the usual way, these overflow long before their values do.
        case "log", (Expr("cosh", (inner,)),):
            return Expr("logcosh", (inner,))
        case "log", (total,) if exponent := _exponent_beside_one(total):
            return Expr("softplus", (exponent,))
        case "div", (top, total) if exponent := _exponent_beside_one(total):
            return apply("mul", top, Expr("sigmoid", (apply("neg", exponent),)))
    return Expr(op, args)


def _exponent_beside_one(tree: Expr) -> Expr | None:
    """u, if `tree` is 1 + exp(u)."""
    others = [arg for arg in tree.args if arg != ONE]
    matches = tree.op == "add" and len(others) == 1 and others[0].op == "exp"
    return others[0].args[0] if matches else None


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


def fold[T](root: Expr, visit: Callable[[Expr, list[T]], T]) -> T:
    """`visit(node, results for its arguments)` from the leaves up, once per distinct node."""
    results: dict[Expr, T] = {}
    for node in walk([root]):
        results[node] = visit(node, [results[arg] for arg in node.args])
    return results[root]


def substitute(root: Expr, replacements: dict[str, Expr]) -> Expr:
    def visit(node: Expr, args: list[Expr]) -> Expr:
        return apply(node.op, *args) if args else replacements.get(node.name, node)

    return fold(root, visit)

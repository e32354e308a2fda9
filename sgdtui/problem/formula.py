"""The formula parser. It builds trees from the function table, and never runs the text."""

import math
import re
from collections.abc import Collection, Iterator
from functools import lru_cache, reduce
from itertools import pairwise

from sgdtui.errors import shortened, suggestion
from sgdtui.problem.expr import ONE, ZERO, Expr, apply, fold, name, number
from sgdtui.problem.functions import FUNCTIONS

MAX_LENGTH = 20_000
MAX_DEPTH = 60
MAX_HERMITE = 50

TYPED_FUNCTIONS = frozenset({"hermite"} | {op for op, entry in FUNCTIONS.items() if entry.typed})
RESERVED = TYPED_FUNCTIONS | {"pi"}

_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_RAISED = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
_TOKEN = re.compile(rf"{_NUMBER.pattern}|[{_RAISED}]+|[^\W\d][^\W{_RAISED}]*|\*\*|\S")
# Look-alikes from papers and word processors, some of them invisible. Each keeps its place.
_PASTED = str.maketrans("−–‐‑×·⋅∗÷∕\u200b\u2061\u2062", "----****//  *")
_LOWERED = str.maketrans(_RAISED, "-0123456789")
_SPELLINGS = {"η": "eta", "π": "pi", "**": "^"}
_SYNONYMS = {"ln": "log", "arctan": "atan", "sgn": "sign", "heaviside": "step", "expit": "sigmoid"}
_HINTS = {
    symbol: f"; {hint}"
    for symbols, hint in {
        ",": "write decimals with a point",
        "|": "write abs(...)",
        "√": "write sqrt(...)",
        "<>≤≥": "write step(x - 1) for x > 1",
        "=": "give only the right-hand side",
        "[{": 'use round brackets; in a list, each formula has its own quotes: ["x^2", "x"]',
        ".": "functions have no prefix: write exp(x), not np.exp(x)",
        "\\$": "write exp(x)/2, not LaTeX",
    }.items()
    for symbol in symbols
}


class FormulaError(ValueError):
    """The text is not a formula; the message says where and why."""


@lru_cache(maxsize=1 << 15)
def parse(text: str, functions: Collection[str] = TYPED_FUNCTIONS) -> Expr:
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"a formula may have at most {MAX_LENGTH:,} characters")
    parser = _Parser(text, functions)
    tree = parser.sum()
    if parser.peek():
        raise parser.unexpected()
    if fold(tree, _depth) > 2 * MAX_DEPTH:
        cause = f"the formula chains more than {2 * MAX_DEPTH} operations"
        raise FormulaError(f"{cause}; group long products in brackets")
    return tree


@lru_cache(maxsize=1 << 15)
def typed_names(text: str) -> frozenset[str]:
    """Every name in a formula, even one that its tree drops, as that of `0*b` does."""
    parse(text)
    words = (word for word, _ in _tokens(text))
    names = (word for word, after in pairwise(words) if word.isidentifier() and after != "(")
    return frozenset(names) - {"pi"}


def spelling(word: str) -> str:
    """The name that the program uses for a pasted symbol such as η."""
    return _SPELLINGS.get(word, word)


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    """Each token with its place in the text, and then an empty one."""
    for token in _TOKEN.finditer(text.translate(_PASTED)):
        words = [spelling(token[0])]
        if token[0][0] in _RAISED:
            words = ["^", "(", *_TOKEN.findall(token[0].translate(_LOWERED)), ")"]
        yield from ((word, token.start()) for word in words)
    yield "", len(text)


def _depth(_: Expr, depths: list[int]) -> int:
    return 1 + max(depths, default=0)


def total(terms: list[tuple[str, Expr]]) -> Expr:
    """The sum of signed terms, the first positive. Long sums are halved, to stay shallow."""
    if len(terms) <= 16:
        return reduce(lambda so_far, term: apply(term[0], so_far, term[1]), terms, ZERO)
    half = len(terms) // 2
    return apply("add", total(terms[:half]), total(terms[half:]))


def _hermite(order: Expr, x: Expr) -> Expr:
    if order.op != "number" or order.value not in range(MAX_HERMITE + 1):
        raise FormulaError(f"hermite(k, x) needs a whole number k from 0 to {MAX_HERMITE}")
    before, now = ZERO, ONE
    for k in range(int(order.value)):
        before, now = now, apply("sub", apply("mul", x, now), apply("mul", number(k), before))
    return now


class _Parser:
    """Recursive descent: each method reads one level of precedence."""

    def __init__(self, text: str, functions: Collection[str]) -> None:
        self.tokens = list(_tokens(text))
        self.functions = functions
        self.position = 0
        self.depth = 0

    def peek(self) -> str:
        return self.tokens[self.position][0]

    def take(self, *choices: str) -> str:
        token = self.peek()
        if token not in choices:
            return ""
        self.position += 1
        return token

    def unexpected(self) -> FormulaError:
        token, column = self.tokens[self.position]
        if not token:
            empty = self.position == 0
            return FormulaError("the formula is empty" if empty else "the formula ends too soon")
        hint = "; is a * missing?" if _NUMBER.fullmatch(token) else _HINTS.get(token, "")
        return FormulaError(f"unexpected {shortened(token)!r} at character {column + 1}{hint}")

    def sum(self) -> Expr:
        terms = [("add", self.product())]
        while sign := self.take("+", "-"):
            terms.append(("add" if sign == "+" else "sub", self.product()))
        return total(terms)

    def product(self) -> Expr:
        tree, last = self.signed(), "*"
        while True:
            if sign := self.take("*", "/"):
                tree, last = apply("mul" if sign == "*" else "div", tree, self.signed()), sign
            elif not self.at_factor():
                return tree
            elif last == "/":
                raise FormulaError("a/bx could mean (a/b)*x or a/(b*x); add * or brackets")
            else:
                tree = apply("mul", tree, self.signed())

    def at_factor(self) -> bool:
        """Whether what follows multiplies what came before, as in 2x and 2(x + 1)."""
        return self.peek() == "(" or self.peek().isidentifier()

    def signed(self) -> Expr:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise FormulaError(f"the formula is nested more than {MAX_DEPTH} deep")
        if sign := self.take("+", "-"):
            tree = self.signed() if sign == "+" else apply("neg", self.signed())
        else:
            tree = self.atom()
            if self.take("^"):
                tree = apply("pow", tree, self.signed())
                if self.at_factor() and self.tokens[self.position - 1][0] != ")":
                    raise FormulaError("a^bx could mean (a^b)*x or a^(b*x); add * or brackets")
        self.depth -= 1
        return tree

    def atom(self) -> Expr:
        token = self.peek()
        if self.take("("):
            tree = self.sum()
            self.close()
            return tree
        if _NUMBER.fullmatch(token):
            self.take(token)
            if math.isinf(float(token)):
                raise FormulaError(f"{token[:20]} is too large a number")
            return number(float(token))
        if not token.isidentifier():
            raise self.unexpected()
        self.take(token)
        if token == "pi":
            return number(math.pi)
        if self.take("("):
            return self.call(token)
        if token in TYPED_FUNCTIONS:
            raise FormulaError(f"{token} is a function; write {token}(...)")
        return name(token)

    def call(self, written: str) -> Expr:
        function = written.lower()
        if function not in self.functions:
            nearest = suggestion(_SYNONYMS.get(function, function), self.functions)
            shown = shortened(written)
            product = f"{' Or' if nearest else ';'} to multiply, write {shown}*(...)"
            raise FormulaError(f"unknown function {shown!r}{nearest}{product}")
        args = [self.sum()]
        while self.take(","):
            args.append(self.sum())
        self.close()
        if function in ("min", "max") and len(args) > 2:
            return reduce(lambda left, right: apply(function, left, right), args)
        wanted = 2 if function == "hermite" else len(FUNCTIONS[function].partials)
        if len(args) != wanted:
            count = "one argument" if wanted == 1 else "two arguments"
            raise FormulaError(f"{function} takes {count}, not {len(args)}")
        return _hermite(*args) if function == "hermite" else apply(function, *args)

    def close(self) -> None:
        if not self.take(")"):
            raise self.unexpected() if self.peek() else FormulaError("a bracket is never closed")

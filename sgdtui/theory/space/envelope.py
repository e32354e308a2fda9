"""Gradients that are a pull towards a point plus something bounded, as with a ridge penalty."""

import math
from typing import Any, NamedTuple

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.expr import Expr
from sgdtui.problem.model import Problem

_RANGES = {
    **dict.fromkeys(("sin", "cos", "tanh", "sign", "erf"), (-1.0, 1.0)),
    **dict.fromkeys(("sigmoid", "step", "positive"), (0.0, 1.0)),
    "atan": (-math.pi / 2, math.pi / 2),
}


class Envelope(NamedTuple):
    """The value lies between pull·x + low and pull·x + high, for one variable x."""

    pull: Any
    low: Any
    high: Any


class _UnboundedError(Exception):
    pass


def envelopes(problem: Problem) -> Envelope | None:
    """For every gradient, as arrays (losses, d); None unless all have one with a positive pull."""
    found = np.empty((3, len(problem.shares), problem.dimension))
    for index, shape in enumerate(problem.shapes):
        rows = slice(None) if len(problem.shapes) == 1 else list(shape.rows)
        for place, tree in enumerate(shape.gradient):
            try:
                own = _Reader(problem, index, problem.spec.variables[place]).read(tree)
            except _UnboundedError:
                return None
            if not np.all(own.pull > 0):
                return None
            for total, part in zip(found, own, strict=True):
                total[rows, place] = np.ravel(part)
    return Envelope(*map(problem.by_loss, found))


def trap(envelope: Envelope, eta: float) -> Array | None:
    """A box that draws in every run and keeps it. In continuous time, eta is 0."""
    pull, low, high = envelope
    slopes = 1 - eta * pull
    if slopes.min() <= -1:
        return None
    box = np.stack([(-high / pull).min(axis=0), (-low / pull).max(axis=0)], axis=1)
    if slopes.min() >= 0:
        return box
    middle = box.mean(axis=1)
    pushes = eta * np.maximum(np.abs(pull * middle + low), np.abs(pull * middle + high))
    reach = (pushes / (1 - np.abs(slopes))).max(axis=0)
    return np.stack([middle - reach, middle + reach], axis=1)


class _Reader:
    """Interval arithmetic from the top down, so that a bounded function hides its argument."""

    def __init__(self, problem: Problem, shape: int, variable: str) -> None:
        self.problem, self.shape, self.variable = problem, shape, variable
        self.variables = frozenset(problem.spec.variables)
        self.known: dict[Expr, Envelope] = {}

    def read(self, node: Expr) -> Envelope:
        if node not in self.known:
            self.known[node] = self._read(node)
        return self.known[node]

    def _read(self, node: Expr) -> Envelope:
        if node.names.isdisjoint(self.variables):
            value = self._constant(node)
            return Envelope(0.0, value, value)
        if node.name == self.variable:
            return Envelope(1.0, 0.0, 0.0)
        if node.op in _RANGES:
            return Envelope(0.0, *_RANGES[node.op])
        if node.op == "neg":
            return _times(self.read(node.args[0]), -1.0)
        if node.op in ("add", "sub"):
            a, b = map(self.read, node.args)
            b = b if node.op == "add" else _times(b, -1.0)
            return Envelope(a.pull + b.pull, a.low + b.low, a.high + b.high)
        if node.op == "div" and node.args[1].names.isdisjoint(self.variables):
            return _times(self.read(node.args[0]), 1 / self._constant(node.args[1]))
        if node.op != "mul":
            raise _UnboundedError
        left, right = sorted(node.args, key=lambda arg: arg.names.isdisjoint(self.variables))
        if right.names.isdisjoint(self.variables):
            return _times(self.read(left), self._constant(right))
        a, b = self.read(left), self.read(right)
        if np.any(a.pull) or np.any(b.pull):
            raise _UnboundedError
        one, other = _times(a, b.low), _times(a, b.high)
        return Envelope(0.0, np.minimum(one.low, other.low), np.maximum(one.high, other.high))

    def _constant(self, node: Expr) -> Any:
        anywhere = np.zeros((self.problem.dimension, 1))
        return self.problem.on_shape(self.shape, node, anywhere, slice(None))


def _times(envelope: Envelope, factor: Any) -> Envelope:
    low, high = envelope.low * factor, envelope.high * factor
    return Envelope(envelope.pull * factor, np.minimum(low, high), np.maximum(low, high))

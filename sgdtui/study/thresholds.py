"""The values of one key at which the laws change in kind, found by bisection on the theory."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sgdtui import pipeline
from sgdtui.result import Theory
from sgdtui.session import Session
from sgdtui.session.keys import is_whole, path
from sgdtui.study.records import Threshold

PRECISION = 1e-6  # and this share of a key that is smaller than 1
_LOOKS = 256  # over the range, however few points the study has
_MOST_CHANGES = 200  # a cascade, as of period doublings, has no end


class Kind(NamedTuple):
    """What theory says of a point. None where there is no law to say it of, or it cannot tell."""

    laws: int
    trapping: bool
    mean: bool | None
    variance: bool | None


Look = tuple[float, Kind | None]  # None where the session is invalid


def is_told(theory: Theory) -> bool:
    """Theory also finds no traps where it cannot list them, and then the regime is unknown."""
    if theory.problem.dimension > 1 and math.isnan(theory.tail_index):
        return theory.regime == "none" or not math.isnan(theory.lyapunov)
    return bool(len(theory.traps)) or theory.regime != "unknown"


def kind_of(traps: Sequence[Sequence[float]], tail_index: float) -> Kind:
    bounded = any(math.isfinite(high - low) for low, high in traps)
    moments = (None, None) if math.isnan(tail_index) else (tail_index > 1, tail_index > 2)
    return Kind(len(traps), bounded, *moments)


def owner(key: str) -> str | None:
    """The solver whose own parameter this is; "" for the session's; None if theory ignores it."""
    match path(key):
        case ["solvers", label, "parameters", _]:
            return label
        case ["solvers", *_] | ["problem", "start", *_]:
            return None
    return None if is_whole(key) else ""


def thresholds(
    session: Session, key: str, known: list[Look], trusted: bool
) -> Generator[float, None, tuple[Threshold, ...]]:
    """Yields the share of the range that has been searched. `known` rises, and spans the range.

    Its kinds are `trusted` if they are of the problem that the key moves. Two changes that undo
    each other are found if one of `_LOOKS` values falls between them.
    """
    assert session.study is not None
    look = partial(_look, session.at({}), session.study.changes(0), key)
    low, high = known[0][0], known[-1][0]
    spread = np.geomspace if session.study.log[session.study.keys.index(key)] else np.linspace
    looks = list(known) if trusted else [look(low), look(high)]
    for value in spread(low, high, _LOOKS + 1)[1:-1].tolist():
        looks.append(look(value))
        yield (value - low) / (high - low) / 2
    changes: list[tuple[Look, Look]] = []
    finest = 1e-6 * (min(abs(low), abs(high)) if low * high > 0 else high - low)
    for pair in pairwise(sorted(looks, key=lambda each: each[0])):
        pending = [pair]
        while pending and len(changes) < _MOST_CHANGES:
            (left, before), (right, after) = below, above = pending.pop()
            middle = (left + right) / 2
            if before == after:
                continue
            if right - left < _resolution(middle, finest) / 100 or not left < middle < right:
                changes.append((below, above))
                continue
            # Both halves, since a third kind may lie between the two.
            between = look(middle)
            pending += [(between, above), (below, between)]
            yield 0.5 + (middle - low) / (high - low) / 2
    return tuple(_named(key, changes, partial(_resolution, finest=finest)))


def _resolution(value: float, finest: float) -> float:
    return PRECISION * min(1.0, max(abs(value), finest))


def _look(session: Session, others: dict[str, int | float], key: str, value: float) -> Look:
    """With no solvers, a run is only the survey."""
    try:
        there = session.at(others | {key: value})
        problem = there.solvers[label].problem if (label := owner(key)) else there.problem
        theory = pipeline.run(replace(there, problem=problem, solvers={}), threads=1).theory
    except Exception:  # the study's rows tell of invalid sessions and of faults
        return value, None
    if not is_told(theory):
        return value, None
    return value, kind_of(theory.traps[:, 0].tolist(), theory.tail_index)


def _named(
    key: str, changes: list[tuple[Look, Look]], resolution: Callable[[float], float]
) -> Iterator[Threshold]:
    """Changes that cannot be told apart are one, so that a lone special value is no threshold."""
    merged: list[tuple[Look, Look]] = []
    for below, above in changes:
        if merged and below[0] - merged[-1][1][0] < resolution(below[0]):
            below = merged.pop()[0]
        merged.append((below, above))
    for (left, before), (right, after) in merged:
        for what in ("laws", "trapping", "mean", "variance") if before and after else ():
            was, now = getattr(before, what), getattr(after, what)
            if was != now and None not in (was, now):
                yield Threshold(key, (left + right) / 2, what, was, now)

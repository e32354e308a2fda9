"""The values of one key at which the laws change in kind, found by bisection on the theory."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from sgdtui.pipeline import one_blas_thread
from sgdtui.result import Progress
from sgdtui.session import Session
from sgdtui.session.keys import is_whole, path
from sgdtui.study.kinds import Kind, kind_at
from sgdtui.study.records import Threshold

PRECISION = 1e-6  # and this share of a key that is smaller than 1
_ROUGH = 2e-3  # of the key, for the edge of a stretch that is too near to call
_LOOKS = 256  # over the range, however few points the study has
_DEAR_LOOKS = 16  # with several variables
_MOST_CHANGES = 200  # a cascade, as of period doublings, has no end
_SEARCHING = "finding thresholds"

Look = tuple[float, Kind | None]  # None where the session is invalid, or theory cannot tell


def owner(key: str) -> str | None:
    """The solver whose own parameter this is; "" for the session's; None if theory ignores it."""
    match path(key):
        case ["solvers", label, "parameters", _]:
            return label
        case ["solvers", *_] | ["problem", "start", *_]:
            return None
    return None if is_whole(key) else ""


def thresholds(
    session: Session, key: str, known: list[Look]
) -> Generator[Progress, None, tuple[Threshold, ...]]:
    """`known` rises, and spans the range.

    Two changes that undo each other are found if one of `_LOOKS` values falls between them.
    """
    assert session.study is not None
    low, high = known[0][0], known[-1][0]
    if low == high:
        return ()
    look = partial(_look, session.at({}), session.study.changes(0), key)
    spread = np.geomspace if session.study.log[session.study.keys.index(key)] else np.linspace
    on_a_line = session.problem.dimension == 1
    # The points know only the session's own problem, and only its first variable.
    looks = list(known) if on_a_line and not owner(key) else [look(low), look(high)]
    for value in spread(low, high, (_LOOKS if on_a_line else _DEAR_LOOKS) + 1)[1:-1].tolist():
        looks.append(look(value))
        yield Progress(_SEARCHING, (value - low) / (high - low) / 2)
    changes: list[tuple[Look, Look]] = []
    finest = 1e-6 * (min(abs(low), abs(high)) if low * high > 0 else high - low)
    for pair in pairwise(sorted(looks, key=lambda each: each[0])):
        pending = [pair]
        while pending and len(changes) < _MOST_CHANGES:
            (left, before), (right, after) = below, above = pending.pop()
            middle = (left + right) / 2
            if before == after:
                continue
            width = _resolution(middle, finest) / (100 if on_a_line else 4)
            if before and after and not any(_differences(before, after)):
                width = _ROUGH * max(abs(middle), finest)
            if right - left < width or not left < middle < right:
                changes.append((below, above))
                continue
            # Both halves, since a third kind may lie between the two.
            between = look(middle)
            pending += [(between, above), (below, between)]
            yield Progress(_SEARCHING, 0.5 + (middle - low) / (high - low) / 2)
    found = _named(key, changes, partial(_resolution, finest=finest))
    return tuple(sorted(found, key=lambda each: each.value))


def _resolution(value: float, finest: float) -> float:
    return PRECISION * min(1.0, max(abs(value), finest))


def _differences(before: Kind, after: Kind) -> Iterator[bool]:
    return (None not in pair and pair[0] != pair[1] for pair in zip(before, after, strict=True))


def _look(session: Session, others: dict[str, int | float], key: str, value: float) -> Look:
    try:
        there = session.at(others | {key: value})
        problem = there.solvers[label].problem if (label := owner(key)) else there.problem
        with one_blas_thread():
            return value, kind_at(problem)
    except Exception:  # the study's rows tell of invalid sessions and of faults
        return value, None


def _named(
    key: str, changes: list[tuple[Look, Look]], resolution: Callable[[float], float]
) -> Iterator[Threshold]:
    """Changes that cannot be told apart are one, so that a lone special value is no threshold.

    One that lies in a stretch that is too near to call has half that stretch as its error.
    """
    merged: list[tuple[Look, Look]] = []
    for below, above in changes:
        if merged and below[0] - merged[-1][1][0] < resolution(below[0]):
            below = merged.pop()[0]
        merged.append((below, above))
    for what in ("laws", "trapping", "mean", "variance"):
        since, was = 0.0, None  # the last that was told of it
        for (left, before), (right, after) in merged:
            if before and getattr(before, what) is not None:
                since, was = left, getattr(before, what)
            now = getattr(after, what) if after else None
            if was != now and was is not None and now is not None:
                value = (since + right) / 2
                yield Threshold(key, value, what, was, now, max(right - value, resolution(value)))
            if now is not None or not after or after.laws == 0:
                was = None

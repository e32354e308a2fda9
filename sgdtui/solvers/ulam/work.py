"""Long work is a generator that yields None now and then, so that it can be stopped there."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import cast

from sgdtui.result import Progress

type Work[T] = Generator[None, None, T]


def reported[T](work: Work[T], text: str) -> Generator[Progress, None, T]:
    """The same work, saying what it is at each pause."""
    while True:
        try:
            next(work)
        except StopIteration as done:
            return cast(T, done.value)
        yield Progress(text)


def side_by_side[S, T](
    function: Callable[[S], T], items: Sequence[S], threads: int
) -> Work[list[T]]:
    """The function's values, worked out `threads` at a time."""
    if len(items) == 1:
        return [function(items[0])]
    values: list[T] = []
    with ThreadPoolExecutor(threads) as pool:
        for first in range(0, len(items), threads):
            values += pool.map(function, items[first : first + threads])
            yield
    return values


def finished[T](work: Work[T]) -> T:
    while True:
        try:
            next(work)
        except StopIteration as done:
            return cast(T, done.value)

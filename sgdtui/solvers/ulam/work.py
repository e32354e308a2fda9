"""Long work is a generator that yields None now and then, so that it can be stopped there."""

from collections.abc import Generator
from typing import TypeVar, cast

from sgdtui.result import Progress

T = TypeVar("T")
Work = Generator[None, None, T]


def reported(work: Work[T], text: str) -> Generator[Progress, None, T]:
    """The same work, saying what it is at each pause."""
    while True:
        try:
            next(work)
        except StopIteration as done:
            return cast(T, done.value)
        yield Progress(text)


def finished(work: Work[T]) -> T:
    while True:
        try:
            next(work)
        except StopIteration as done:
            return cast(T, done.value)

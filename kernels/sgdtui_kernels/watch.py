"""Word that a kernel is not in the cache, which can otherwise only be told from the wait."""

from collections.abc import Callable

from numba.core import event


class _Listener(event.Listener):  # type: ignore[misc]
    def __init__(self, tell: Callable[[], None]) -> None:
        self._tell = tell

    def on_start(self, happening: event.Event) -> None:
        dispatcher = happening.data["dispatcher"]
        if dispatcher.py_func.__module__.startswith(__package__) and dispatcher.stats.cache_path:
            self._tell()

    def on_end(self, happening: event.Event) -> None:
        pass


def watch(tell: Callable[[], None]) -> None:
    """From now on, call `tell` whenever one of these kernels begins to be compiled."""
    event.register("numba:compile", _Listener(tell))

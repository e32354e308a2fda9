"""The pipe between the app and a process of its own. A table of data crosses only once."""

import copyreg
import io
import os
import pickle
import threading
from collections.abc import Callable
from dataclasses import fields
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from sgdtui.problem.data import Data

_Key = tuple[str, str, str]
_tables: dict[_Key, Data] = {}  # all that this process has sent or received
_received: set[_Key] = set()


def sender(connection: Connection) -> Callable[[object], None]:
    """In place of `connection.send`. The other end receives as usual, and must miss no message."""
    sent: set[_Key] = set()

    def reduced(data: Data) -> tuple[Any, ...]:
        key = data.digest, str(data.path), data.written
        if key in sent or key in _received:
            return _table, (key,)
        sent.add(key)
        _tables[key] = data
        return _table, (key, *(getattr(data, field.name) for field in fields(data)))

    def send(message: object) -> None:
        buffer = io.BytesIO()
        pickler = pickle.Pickler(buffer, pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = {**copyreg.dispatch_table, Data: reduced}
        pickler.dump(message)
        connection.send_bytes(buffer.getbuffer())

    return send


def _table(key: _Key, *contents: Any) -> Data:
    if contents:
        _tables[key] = Data(*contents)
        _received.add(key)
    return _tables[key]


def inbox_of(connection: Connection) -> SimpleQueue[Any]:
    """The queue that the app's requests arrive in."""
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(connection, inbox), daemon=True).start()
    return inbox


def _listen(connection: Connection, inbox: SimpleQueue[Any]) -> None:
    """Always read, so that the app never waits to write; and never outlive the app."""
    try:
        while True:
            inbox.put(connection.recv())
    finally:
        os._exit(0)

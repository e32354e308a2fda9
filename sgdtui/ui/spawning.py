"""Starting a process. This imports nothing heavy, so that it can be the first thing done."""

import gc
import importlib
import multiprocessing
import os
import signal
import sys
from contextlib import redirect_stderr
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Literal

from sgdtui.ui.places import working_folder

Child = tuple[BaseProcess, Connection]

COMPUTE, STUDY = "sgdtui.ui.worker", "sgdtui.ui.study_worker"


def spawn(module: str, threads: int | None, how: Literal["spawn", "fork"] = "spawn") -> Child:
    """A process that runs the module's `serve`. A fork is quicker, but unsafe among threads."""
    if how == "spawn":
        working_folder()  # the new process is told it, so there must be one
    ours, theirs = multiprocessing.Pipe()
    kind = multiprocessing.get_context(how).Process  # type: ignore[attr-defined]
    inherited = [ours] * (how == "fork")
    process = kind(target=_serve, args=(module, theirs, threads, inherited), daemon=True)
    with theirs, redirect_stderr(sys.__stderr__):  # Textual's stand-in has no descriptor
        process.start()
    return process, ours


def end(child: Child) -> None:
    process, connection = child
    process.kill()
    process.join()
    connection.close()


def _serve(
    module: str, connection: Connection, threads: int | None, inherited: list[Connection]
) -> None:
    for theirs in inherited:  # or else the pipe would stay open when the app dies
        theirs.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal is the app's
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    gc.disable()  # importing makes no garbage, yet sets off many collections
    serve = importlib.import_module(module).serve
    gc.freeze()
    gc.enable()
    serve(connection, threads)

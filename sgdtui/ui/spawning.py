"""Starting a process. This imports nothing heavy, so that it can be the first thing done."""

import gc
import importlib
import multiprocessing
import sys
from contextlib import redirect_stderr
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

Child = tuple[BaseProcess, Connection]

COMPUTE, STUDY = "sgdtui.ui.worker", "sgdtui.ui.study_worker"


def spawn(module: str, threads: int | None) -> Child:
    """A process that runs the module's `serve`."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(module, theirs, threads), daemon=True)
    with theirs, redirect_stderr(sys.__stderr__):  # Textual's stand-in has no descriptor
        process.start()
    return process, ours


def end(child: Child) -> None:
    process, connection = child
    process.kill()
    process.join()
    connection.close()


def _serve(module: str, connection: Connection, threads: int | None) -> None:
    gc.disable()  # importing makes no garbage, yet sets off many collections
    serve = importlib.import_module(module).serve
    gc.freeze()
    gc.enable()
    serve(connection, threads)

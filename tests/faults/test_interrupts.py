"""Ctrl-C ends an export at any stage, with one line and no files."""

import signal
import subprocess
import sys

import pytest

# Stands for a kernel or a compilation that never returns to Python, where signals are handled.
STUCK = """
import hashlib, sys
from sgdtui import cli, pipeline

def stream(*_, **__):
    print("begun", file=sys.stderr, flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

pipeline.stream = stream
sys.exit(cli.main(["--export", "out"]))
"""
# The compiler calls back into Python, and an exception that is raised there is lost.
IN_A_CALLBACK = """
import signal, sys
from numba.core import codegen
from sgdtui import cli

def compiled(*_):
    print("begun", file=sys.stderr, flush=True)
    signal.pause()

codegen.JITCodeLibrary._object_compiled_hook = compiled
sys.exit(cli.main(["--export", "out"]))
"""


@pytest.mark.parametrize("script", [STUCK, IN_A_CALLBACK], ids=["solving", "compiling"])
def test_ctrl_c_is_not_held_up(script, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "begun\n" in process.stderr
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == 128 + signal.SIGINT
        finally:
            process.kill()
        said = [line for line in process.stderr if line != "begun\n" and line[0] != "["]
    assert said == ["sgdtui: interrupted\n"]
    assert not list((tmp_path / "out").iterdir())

"""The optional dependencies."""

import shlex
import sys
from importlib.util import find_spec
from typing import Literal

from sgdtui.errors import InputError

_MODULES = {"plot": "matplotlib", "cluster": "distributed"}


def require_extra(extra: Literal["plot", "cluster"], key: str) -> None:
    """Raise InputError at `key`, with a command that works from any folder.

    It names this interpreter, whose pip finds sgdtui installed and fetches only what is missing.
    """
    if find_spec(_MODULES[extra]) is None:
        command = shlex.join([sys.executable, "-m", "pip", "install", f"sgdtui[{extra}]"])
        raise InputError(key, f"needs {_MODULES[extra]}; install it with {command}")

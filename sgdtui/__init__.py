"""Stationary laws of stochastic gradient descent with a constant step.

>>> result = sgdtui.run(sgdtui.load("quadratic", eta=0.2))
>>> result.solvers["ulam"].laws[0].covariance
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sgdtui.errors import InputError

__all__ = ["InputError", "load", "run"]
__version__ = "0.1.0"

if TYPE_CHECKING:
    from sgdtui.session import load
    from sgdtui.study import run
else:
    # Imported on first use, so that the command answers --help and Ctrl-C before NumPy loads.
    _HOMES = {"load": "sgdtui.session", "run": "sgdtui.study"}

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'sgdtui' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__():
        return [*globals(), *_HOMES]

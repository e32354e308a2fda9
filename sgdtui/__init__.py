"""Stationary laws of stochastic gradient descent with a constant step.

>>> result = sgdtui.run(sgdtui.load("quadratic", eta=0.2))
>>> result.solvers["ulam"].laws[0].covariance
"""

from sgdtui.errors import InputError
from sgdtui.version import __version__

# Lazy, so that the command answers --help and Ctrl-C before NumPy loads.
lazy from sgdtui import export, study
lazy from sgdtui.session import load
lazy from sgdtui.study import run

__all__ = ["InputError", "__version__", "export", "load", "run", "study"]

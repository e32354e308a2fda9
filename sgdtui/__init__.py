"""Stationary laws of stochastic gradient descent with a constant step.

>>> result = sgdtui.run(sgdtui.load("quadratic", eta=0.2))
>>> result.solvers["ulam"].laws[0].covariance
"""

from sgdtui.errors import InputError

# Lazy, so that the command answers --help and Ctrl-C before NumPy loads.
lazy from sgdtui.session import load
lazy from sgdtui.study import run

__all__ = ["InputError", "load", "run"]
__version__ = "0.1.0"

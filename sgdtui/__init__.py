"""Stationary laws of stochastic gradient descent with a constant step.

>>> result = sgdtui.run(sgdtui.load("quadratic", eta=0.2))
>>> result.solvers["ulam"].laws[0].covariance
"""

from sgdtui.errors import InputError
from sgdtui.pipeline import run
from sgdtui.session import load

__all__ = ["InputError", "load", "run"]
__version__ = "0.1.0"

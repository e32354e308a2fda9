"""Sessions: what the user typed, checked against the schema."""

from sgdtui.session.files import examples, load, to_toml
from sgdtui.session.model import Session
from sgdtui.session.plan import Plan
from sgdtui.session.solver_table import Solver

__all__ = ["Plan", "Session", "Solver", "examples", "load", "to_toml"]

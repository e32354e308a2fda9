"""Short ways to state a problem and run one solver on it."""

import tomllib
from pathlib import Path

import pytest

import sgdtui


def session(losses, eta, solvers=None, *, kind="losses", observables=None, **problem):
    return sgdtui.load(
        {
            "problem": {kind: losses, **problem},
            "parameters": {"eta": eta},
            "observables": observables or {},
            "solvers": solvers or {},
        }
    )


def solve(method, losses, eta, settings=None, **problem):
    """The final Solution of one method."""
    return sgdtui.run(session(losses, eta, {method: settings or {}}, **problem)).solvers[method]


def quadratic(b):
    return [f"(1+{b})/2*x^2 + x", f"(1-{b})/2*x^2 - x"]


def double_well(tilt, noise):
    return [f"x^4/4 - x^2/2 + ({tilt} {sign} {noise})*x" for sign in "+-"]


def known(*keys):
    """The cases of known.toml that have any of these keys, as pytest parameters."""
    cases = tomllib.loads((Path(__file__).parent / "known.toml").read_text())
    return [pytest.param(case, id=name) for name, case in cases.items() if case.keys() & set(keys)]

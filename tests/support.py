"""Short ways to state a problem and run one solver on it."""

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

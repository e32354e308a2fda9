"""Problems in several variables, and plain simulations to hold their theory against."""

import numpy as np

import sgdtui
from sgdtui.problem.dynamics import SGD
from sgdtui.theory.space.survey import Space

LEAST_SQUARES = ["(1 - x - 2*y)^2", "x^2", "(1 - 2*x + 3*y)^2"]
TWO_WELLS = ["x^4/4 - x^2/2 + 0.1*x + (y - 1)^2 + 0.02*x*y", "x^4/4 - x^2/2 - 0.1*x + (y + 1)^2"]
CONTRACTING = ["(x - 1)^2 + y^2 + x*y", "(x + 1)^2 + 2*y^2"]


def load(problem, eta, solvers=None, **more):
    if isinstance(problem, list):
        problem = {"losses": problem, "variables": ["x", "y"]}
    document = {"problem": problem | more, "parameters": {"eta": eta}, "solvers": solvers or {}}
    return sgdtui.load(document)


def space(problem, eta, dynamics=SGD, **more):
    return Space(load(problem, eta, **more).problem, dynamics)


def regression(rows, weights, seed=0):
    """A data problem, its design and its targets."""
    random = np.random.default_rng(seed)
    design = random.uniform(-1, 1, (rows, weights)) + 0.2
    targets = design @ random.normal(size=weights) + random.normal(size=rows)
    columns = {f"c{j}": design[:, j] for j in range(weights)}
    data = columns | {"y": targets, "group": np.arange(rows) % 7}
    return {"data": data, "features": list(columns), "target": "y"}, design, targets


def simulate(problem, start, steps, count=20_000, momentum=0.0, heat=0.0):
    """Runs of SGD by plain NumPy, as (d, count)."""
    random, runs = np.random.default_rng(1), np.arange(count)
    x, velocity = np.tile(np.array(start, float)[:, None], count), 0.0
    for _ in range(steps):
        rows = random.choice(problem.size, (problem.spec.batch, count), p=problem.probabilities)
        velocity = momentum * velocity + problem.partials(x)[:, rows, runs].mean(axis=1)
        x = x - problem.eta * velocity
        if heat:
            x += np.sqrt(2 * problem.eta * heat) * random.normal(size=x.shape)
    return x

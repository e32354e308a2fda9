"""The [study] table: the plans that it makes, and the faults that it names."""

import tomllib

import numpy as np
import pytest

import sgdtui
from sgdtui.session import to_toml

PROBLEM = """
[problem]
losses = ["(1+b)/2*x^2 + x", "(1-b)/2*x^2 - x"]
[parameters]
b = 0.5
half = "b/2"
"""


def load(text, **changes):
    return sgdtui.load(tomllib.loads(PROBLEM + text), **changes)


def test_a_grid_takes_ranges_lists_and_formulas():
    plan = load("""[study.vary]
        ETA = { from = 0.1, to = "2*b", count = 10 }
        solvers.ulam.cells = { from = 100, to = 1000, count = 3, log = true }
        "solvers.particles.count" = ["10^3"]""").study
    assert (plan.shape, plan.log) == ((10, 3, 1), (False, True, False))
    assert plan.axes[0].tolist() == [k / 10 for k in range(1, 11)]
    assert plan.moving == ("eta", "solvers.ulam.cells")
    assert plan.changes(7) == {
        "eta": 0.3,
        "solvers.ulam.cells": 316,
        "solvers.particles.count": 1000,
    }


def test_a_point_is_a_session_whose_parameters_follow():
    point = load("[study.vary]\neta = [0.1, 0.2]\nb = [0, 0.8]").at(3)
    assert (point.study, point.problem.parameters) == (None, {"eta": 0.2, "b": 0.8, "half": 0.4})


def test_a_listed_point_has_its_own_parameters():
    plan = load("""[study]
        points = [{ eta = "1/(1+b)", b = 0.25 }, { eta = 0.1, solvers.ulam.cells = 64 }]""").study
    assert plan.changes(0) == {"eta": 0.8, "b": 0.25}
    assert plan.changes(1) == {"eta": 0.1, "b": 0.5, "solvers.ulam.cells": 64}


def test_setting_a_key_replaces_its_range():
    grid = "[study.vary]\neta = { from = 0.1, to = 0.5, count = 5 }\nb = [0, 0.5]"
    assert load(grid, eta=0.7).study.values("eta").tolist() == [0.7, 0.7]
    assert load(grid, eta=np.array([0.2, 0.3, 0.4])).study.shape == (3, 2)
    assert load(grid, **{"study.vary.eta.count": 9}).study.shape == (9, 2)
    assert load(grid, study=None, eta=0.3).study is None
    listed = load("[study]\npoints = [{ eta = 0.1, b = 0 }, { eta = 0.2 }]", b=0.9)
    assert listed.study.values("b").tolist() == [0.9, 0.9]


def test_saving_keeps_the_order_of_the_axes():
    session = load("""[study]
        reference = "diffusion"
        vary.eta = { from = 0.1, to = "b", count = 5 }
        vary."solvers.ulam.cells" = [64, "2^7"]""")
    again = sgdtui.load(tomllib.loads(to_toml(session)))
    assert again.study.keys == ("eta", "solvers.ulam.cells")
    assert again.get("study") == session.get("study")
    assert to_toml(again) == to_toml(session)


@pytest.mark.parametrize(
    ("table", "key", "cause"),
    [
        ("vary.eta = []", "study.vary.eta", "a list of values"),
        ("vary.eta = 0.1", "study.vary.eta", "a list of values"),
        ("vary.eta = { from = 1, to = 2 }", "study.vary.eta.count", "is missing"),
        ("vary.eta = { form = 1, to = 2, count = 3 }", "study.vary.eta.form", "'from'"),
        ("vary.eta = { from = 0, to = 2, count = 3, log = true }", "study.vary.eta", "above 0"),
        ("vary.eta = { from = 1, to = 2, count = 0 }", "study.vary.eta.count", "at least 1"),
        ("vary.eta = { from = 1, to = 2, count = 1e9 }", "study.vary.eta.count", "at most"),
        ("vary.eta = [-1, -2]", "parameters.eta", "above 0"),
        ("vary.eta = [nan]", "study.vary.eta", "finite"),
        ('vary = { eta = ["half"], b = [0, 1] }', "study.vary.eta", "varies too"),
        ("vary = { eta = [1], bb = [1] }", "study.vary.bb", "did you mean 'b'"),
        ("vary = { eta = [1], cells = [9] }", "study.vary.cells", "'solvers.ulam.cells'"),
        ("vary.solvers.ulm.cells = [9]", "study.vary.solvers.ulm.cells", "did you mean 'ulam'"),
        ("vary = { eta = [1], solvers.ulam.cell = [9] }", "solvers.ulam.cell", "'cells'"),
        ("vary.problem.losses = [1]", "study.vary.problem.losses", "can be varied"),
        ("vary.eta = [1]\npoints = [{ eta = 1 }]", "study", "not both"),
        ("points = []", "study", "varies nothing"),
        ("points = [{ eta = 1 }, { b = 1 }]", "study.points.1.eta", "is missing"),
        ('vary.eta = [1]\nreference = "ulm"', "study.reference", "did you mean 'ulam'"),
        (
            "vary.eta = { from = 1, to = 2, count = 2000 }\n"
            "vary.b = { from = 0, to = 1, count = 501 }",
            "study.vary",
            "1,002,000 points",
        ),
    ],
)
def test_a_fault_is_named_with_its_cause(table, key, cause):
    with pytest.raises(sgdtui.InputError) as caught:
        load(f"[study]\n{table}")
    assert caught.value.key == key
    assert cause in caught.value.cause


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"c": "2*b", "problem.losses.1": "c*x^2 - x", "observables.o": "x/(b - 0.25)"},
        {"problem.probabilities": ["b", "1 - b"], "problem.start": "b"},
        {"solvers.particles.count": "1000*b"},
        {"solvers.ulam.parameters": {"eta": "b/2"}},
        {"solvers.particles.schedule": "eta*(b - 0.5)"},
    ],
)
@pytest.mark.parametrize("point", [{"b": 0.75}, {"b": 0.25, "eta": 0.3}, {"eta": -1}])
def test_a_point_is_the_session_edited_to_it(changes, point):
    def outcome(make):
        try:
            made = make(point)
        except sgdtui.InputError as error:
            return str(error)
        solvers = [(s.settings, s.dynamics, s.problem.parameters) for s in made.solvers.values()]
        return made.document, made.problem.spec, made.problem.parameters, solvers

    session = sgdtui.load("quadratic").edit({"b": 0.6} | changes)
    assert outcome(session.at) == outcome(session.edit)

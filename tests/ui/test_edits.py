import numpy as np
import pytest
from support import session

from sgdtui import InputError
from sgdtui.session.keys import parse_value
from sgdtui.solvers.table import METHODS
from sgdtui.ui import edits
from sgdtui.ui.fields import as_typed, probabilities, problem_fields, solver_fields
from sgdtui.ui.nudge import nudged, nudged_count

THREE = ["x^2", "(x-1)^2", "(x+1)^2"]


def field(of, name, opened=""):
    fields = solver_fields(of, opened) if opened else problem_fields(of)
    return next(each for each in fields if each.name == name)


@pytest.mark.parametrize(
    ("value", "direction", "pace", "expected"),
    [
        (0.1, 1, "normal", 0.105),
        (0.1, -1, "normal", 0.098),
        (1e-4, 1, "coarse", 1.5e-4),
        (0.4, 1, "fine", 0.401),
        (2 / 3, 1, "normal", 0.68),
    ],
)
def test_nudges_land_on_round_values(value, direction, pace, expected):
    assert nudged(value, direction, pace) == expected


@pytest.mark.parametrize("pace", ["fine", "normal", "coarse"])
def test_a_nudge_is_undone_by_the_opposite_one(pace):
    rng = np.random.default_rng(0)
    for size in 10 ** rng.uniform(-8, 8, 200):
        floor = float(rng.choice([0, size * 3]))
        value = nudged(float(size * rng.choice([-1, 1])), 1, pace, floor)
        assert nudged(nudged(value, 1, pace, floor), -1, pace, floor) == value


def test_only_a_value_with_a_floor_crosses_zero():
    eta, b = 0.1, 0.5
    for _ in range(100):
        eta, b = nudged(eta, -1, "normal"), nudged(b, -1, "normal", 0.5)
    assert b < 0 < eta
    assert [nudged_count(n, 1, "normal") for n in (0, 1, 100_000)] == [1, 2, 150_000]


@pytest.mark.parametrize(
    "value", [0.1 + 0.2, 1e-7, 3, True, "2/3", [0, "b"], {"uniform": [0.5, 1]}]
)
def test_a_value_is_shown_as_it_can_be_typed(value):
    assert parse_value(as_typed(value)) == value


def test_a_lone_formula_can_be_edited_and_added_to():
    base = session("x^2", 0.1, probabilities=2)
    base = base.edit(edits.typed(base, field(base, "f1"), "c*x^2"))
    base = base.edit(edits.added_formula(base, "x^4"))
    assert base.problem.spec.losses == ("c*x^2", "x^4")
    assert (base.get("c"), probabilities(base)) == (1, [0.5, 0.5])


def test_a_probability_is_what_was_typed_and_goes_with_its_loss():
    base = session(THREE, 0.1, probabilities=[1, 1, 3])
    base = base.edit(edits.probability(base, field(base, "f1"), 0.6))
    assert probabilities(base) == pytest.approx([0.6, 0.1, 0.3])
    base = base.edit(edits.removed(base, field(base, "f2")))
    assert probabilities(base) == pytest.approx([2 / 3, 1 / 3])


def test_a_probability_can_follow_a_new_parameter():
    base = session(THREE, 0.1)
    base = base.edit(edits.probability(base, field(base, "f3"), "p")).edit({"p": 0.2})
    assert probabilities(base) == pytest.approx([0.4, 0.4, 0.2])
    with pytest.raises(InputError, match="follow a parameter"):
        edits.moved(base, field(base, "f1"), 1, "normal", 1.0)
    with pytest.raises(InputError, match=r"still used by problem\.probabilities"):
        edits.removed(base, field(base, "p"))


def test_a_parameter_that_is_a_formula_is_nudged_from_its_value():
    base = session(THREE, 0.1).edit({"b": 2, "eta": "1/(1+b)"})
    assert edits.moved(base, field(base, "eta"), 1, "normal", 1.0) == {"parameters.eta": 0.34}


def test_losses_give_way_to_maps_and_back():
    base = session(THREE, 0.1, probabilities=[1, 2, 3])
    base = base.edit(edits.swapped_kind(base, "r*x*(1-x)")).edit({"eta": None})
    assert base.problem.spec.maps == ("r*x*(1-x)",)
    assert base.edit(edits.swapped_kind(base, "x^2")).problem.spec.losses == ("x^2",)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_a_switch_and_a_field_for_each_setting(name):
    base = session(THREE, 0.1, {"other": {"method": "ulam"}})
    on = base.edit(edits.toggled(base, field(base, name, name)))
    assert on.solvers[name].settings.enabled
    assert not on.edit(edits.toggled(on, field(on, name, name))).solvers[name].settings.enabled
    for setting in METHODS[name].settings:
        assert field(on, setting, name).help


def test_removing_the_last_solver_does_not_bring_back_the_defaults():
    base = session(THREE, 0.1, {"wkb": {}})
    assert list(base.edit(edits.removed(base, field(base, "wkb", "wkb"))).solvers) == ["wkb"]

import pytest
from space_support import LEAST_SQUARES, load

from sgdtui.errors import InputError


def test_entries_for_each_variable():
    settings = {"cells": [64, "2^5"], "domain": [-1, 1]}
    session = load(LEAST_SQUARES, 0.5, {"ulam": settings}, start={"uniform": [[0, 1], [0, "eta"]]})
    ulam = session.solvers["ulam"].settings
    assert ulam.cells_by_variable(2) == (64, 32)
    assert ulam.domain_by_variable(2).tolist() == [[-1, 1], [-1, 1]]
    assert session.problem.spec.start.boxes(2).tolist() == [[[0, 1], [0, 0.5]]]


def test_the_default_solvers_apply():
    assert list(load(LEAST_SQUARES, 0.1).solvers) == ["ulam", "particles", "gaussian"]
    three = load(LEAST_SQUARES, 0.1, variables=["x", "y", "z"])
    assert list(three.solvers) == ["particles", "gaussian"]


@pytest.mark.parametrize(
    ("key", "value", "where", "cause"),
    [
        ("problem.start", 0, "problem.start", "list of 2 numbers"),
        ("problem.start", {"uniform": [[0, 1]] * 3}, "problem.start.uniform", "2, not 3"),
        ("problem.domain", [[0, 1], [1, 0]], "problem.domain.1", "low below high"),
        ("problem.variables", [], "problem.variables", "from 1 to"),
        ("problem.variables", ["x", "eta"], "parameters.eta", "also the name"),
        ("solvers.ulam.cells", [8], "solvers.ulam.cells", "2, not 1"),
        ("solvers.ulam.cells", [8, 1], "solvers.ulam.cells.1", "at least 2"),
        ("solvers.ulam.cells", 4096, "solvers.ulam.cells", "along each variable"),
        ("problem", {"maps": ["x*y"], "variables": ["x", "y"]}, "problem.maps", "one variable"),
    ],
)
def test_bad_input(key, value, where, cause):
    with pytest.raises(InputError, match=cause) as caught:
        load(LEAST_SQUARES, 0.1).edit({key: value})
    assert caught.value.key == where

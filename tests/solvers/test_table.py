"""A new method needs one module and one row of the table, and nothing else."""

import json
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support import quadratic, session

import sgdtui
from sgdtui import cli
from sgdtui.result import Solution
from sgdtui.solvers.density import answers
from sgdtui.solvers.table import METHODS, Method
from sgdtui.ui.fields import solver_fields


def at_the_minimisers(task):
    wells = task.survey.land.minimisers.tolist()
    laws = (replace(answers.point_law(task, x), weight=1 / len(wells)) for x in wells)
    yield Solution(laws=tuple(laws))


@pytest.fixture(autouse=True)
def _toy(monkeypatch):
    row = Method("toy", "toy_module", "An atom at each minimiser.", ("cells",), approximates=True)
    monkeypatch.setitem(sys.modules, row.module, SimpleNamespace(solve=at_the_minimisers))
    monkeypatch.setitem(METHODS, row.name, row)


def test_it_is_in_the_form_with_its_settings():
    fields = solver_fields(session(quadratic(0.5), 0.1, {"toy": {}}), opened="toy")
    shown = {field.key: field.help for field in fields}
    assert shown["solvers.toy"] == "An atom at each minimiser."
    assert "solvers.toy.cells" in shown


def test_it_is_checked_and_exported(tmp_path):
    solvers = "solvers={ulam={},toy={}}"
    assert cli.main(["quadratic", "--set", solvers, "--export", str(tmp_path)]) == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    found = {each["name"]: each["status"] for each in summary["checks"] if each["solver"] == "toy"}
    assert (found["expected-value"], found["agreement"]) == ("pass", "deviates")
    assert (tmp_path / "toy.csv").exists()


def test_it_declines_a_dimension_that_it_has_no_module_for():
    made = session(["x^2 + y^2", "(x - 1)^2 + y^2"], 0.1, {"toy": {}}, variables=["x", "y"])
    solution = sgdtui.run(made).solvers["toy"]
    assert solution.status == "not-applicable"
    assert solution.message.startswith("toy works with one variable")

"""The reference pages say what the code does."""

import json
import re
import tomllib
from pathlib import Path

import pytest

import sgdtui
from sgdtui import cli, export, law, result
from sgdtui.export import tables
from sgdtui.problem import formula, spec
from sgdtui.session import dimensions, examples, files, schema
from sgdtui.session.study_table import StudyTable
from sgdtui.solvers.settings import COMMON, Settings
from sgdtui.solvers.table import METHODS
from sgdtui.study.columns import header

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def rows(name, heading):
    """The cells of the table under a heading."""
    section = re.split(r"\n#+ ", re.split(rf"\n#+ {heading}\n", page(f"docs/{name}.md"))[1])[0]
    lines = [line for line in section.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def quoted(text):
    return re.findall("`([^`]+)`", text)


def names(name, heading):
    return {word for row in rows(name, heading) for word in quoted(row[0])}


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


@pytest.mark.parametrize(
    ("heading", "model"),
    [("Top level", schema.Outline), ("Problem", spec.ProblemSpec), ("Settings", Settings)],
)
def test_every_key_is_listed_with_its_default(heading, model):
    assert names("sessions", heading) == model.model_fields.keys()
    for key, *default, _ in rows("sessions", heading):
        for text in quoted("".join(default)):
            actual = model.model_fields[key.strip("`")].default
            assert text == json.dumps(actual), key


def test_methods_functions_and_examples():
    listed = {row[0].strip("`"): set(quoted(row[2])) for row in rows("sessions", "Methods")}
    assert listed == {name: {*method.settings} - {*COMMON} for name, method in METHODS.items()}
    assert names("sessions", "Formulas") == formula.TYPED_FUNCTIONS
    assert names("sessions", "Examples") == examples().keys()


def test_limits():
    ceilings = {
        f"`{key}`": rule.le
        for key, field in (Settings.model_fields | spec.ProblemSpec.model_fields).items()
        for rule in field.metadata
        if hasattr(rule, "le")
    }
    assert {what: int(n.replace(",", "")) for what, n in rows("sessions", "Limits")} == ceilings | {
        "Megabytes in a file": files.MAX_BYTES >> 20,
        "Characters in a formula": formula.MAX_LENGTH,
        "Nesting in a formula": formula.MAX_DEPTH,
        "Order of `hermite`": formula.MAX_HERMITE,
        "Losses": spec.MAX_LOSSES,
        "Variables": dimensions.MAX_VARIABLES,
        "Start points": spec.MAX_POINTS,
        "Parameters": schema.MAX_PARAMETERS,
        "Observables": schema.MAX_OBSERVABLES,
        "Solvers": schema.MAX_SOLVERS,
    }


@pytest.mark.parametrize("name", ["README.md", "docs/sessions.md"])
def test_the_sessions_shown_run(name):
    (text,) = blocks(name, "toml")
    found = sgdtui.run(sgdtui.load(tomllib.loads(text), **{"solvers.particles.count": 2000}))
    assert {solution.status for solution in found.solvers.values()} == {"ok"}


def test_options_and_files():
    assert names("export", "Options") == set(re.findall(r"--\w+", cli.parser().format_help()))
    assert {f"LABEL.{kind}.csv" for kind in tables.KINDS[1:]} < names("export", "Files")


def test_the_summarys_keys(tmp_path):
    session = sgdtui.load("quadratic", solvers={"diffusion": {}})
    export.write(session, sgdtui.run(session), tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    solver = summary["solvers"]["diffusion"]
    assert names("export", "summary.json") == summary.keys()
    assert names("export", "Theory") == summary["theory"].keys()
    assert names("export", "Solver") == solver.keys()
    assert names("export", "Law") == solver["laws"][0].keys()
    assert names("export", "Check") == summary["checks"][0].keys()


def test_the_studies_page():
    session = sgdtui.load(tomllib.loads(*blocks("docs/studies.md", "toml")))
    columns = {name for name in header(session, 2)[2:] if not name.startswith("check.")}
    assert names("studies", "Columns") == columns
    assert names("studies", "The study table") == StudyTable.model_fields.keys()
    scope = {}
    exec(*blocks("docs/studies.md", "python"), scope)
    assert scope["variance"][:, 0] == pytest.approx([4 / 75, 4 / 35, 4 / 15], rel=1e-3)


def test_the_python_page():
    scope = {}
    exec(*blocks("docs/python.md", "python"), scope)
    assert scope["square"] == pytest.approx(1 / 3, abs=scope["error"])
    assert scope["below"] == pytest.approx([0.5, 0.75], abs=1e-3)
    for name, fields in rows("python", "The result"):
        kind = getattr(law, name, None) or getattr(result, name)
        assert set(quoted(fields)) <= {*dir(kind), *kind.__annotations__}


def test_the_readmes_links_lead_somewhere():
    links = re.findall(r"\]\(([^)#]+)", page("README.md"))
    assert [link for link in links if not (ROOT / link).exists()] == []

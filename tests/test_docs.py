"""The reference pages say what the code does."""

import json
import os
import re
import tomllib

import pytest
from manual import PAGES, ROOT, blocks, page, shrinking

import sgdtui
from sgdtui import export, law, result
from sgdtui.cli.arguments import parser
from sgdtui.export import tables
from sgdtui.problem import data, formula, spec
from sgdtui.problem.reader import file
from sgdtui.session import dimensions, examples, files, schema, study_table
from sgdtui.session.study_table import StudyTable
from sgdtui.solvers.settings import Settings
from sgdtui.solvers.table import METHODS
from sgdtui.study.columns import header


def rows(name, heading):
    """The cells of the table under a heading."""
    section = re.split(r"\n#+ ", re.split(rf"\n#+ {heading}\n", page(f"docs/{name}.md"))[1])[0]
    lines = [line for line in section.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def quoted(text):
    return re.findall("`([^`]+)`", text)


def names(name, heading):
    return {word for row in rows(name, heading) for word in quoted(row[0])}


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


def test_the_table_of_methods_is_the_codes_own():
    """`SNAPSHOTS=write pytest` renews it, with the app's screens."""
    table = "| Method | Computes | Also takes |\n|---|---|---|\n"
    for name, method in METHODS.items():
        settings = ", ".join(f"`{setting}`" for setting in method.settings)
        table += f"| `{name}` | {method.help.removesuffix('.')} | {settings} |\n"
    text = page("docs/sessions.md")
    (shown,) = re.findall(r"^\| Method \|.*\n(?:\|.*\n)+", text, re.MULTILINE)
    if os.environ.get("SNAPSHOTS") == "write":
        (ROOT / "docs/sessions.md").write_text(text.replace(shown, table), "utf-8")
    else:
        assert shown == table


def test_functions_and_examples():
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
        "Keys that a study varies": study_table.MAX_KEYS,
        "Points in a study": study_table.MAX_POINTS,
    }
    assert {
        "Size of a file": f"{file.MAX_BYTES >> 30} GB",
        "Rows": f"{data.MAX_ROWS:,}",
        "Columns": f"{data.MAX_COLUMNS:,}",
        "Features, or variables": f"{spec.MAX_FEATURES:,}",
        "Rows times columns, and rows times variables": f"{data.MAX_VALUES:,}",
    }.items() <= dict(rows("data", "Limits")).items()


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "toml")])
def test_the_sessions_shown_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "measurements.csv").write_text("time,signal\n0,2.1\n1,1.1\n2,0.8\n")
    for typed in map(tomllib.loads, blocks(name, "toml")):
        whole = typed if "problem" in typed else files.read(examples()["quadratic"]) | typed
        session = sgdtui.load(whole, **shrinking(sgdtui.load(whole)))
        found = sgdtui.run(session.at(0) if session.study else session)
        statuses = {solution.status for solution in found.solvers.values()}
        assert "ok" in statuses
        assert statuses <= {"ok", "unconverged"}  # as a shrunk grid may be


def test_options_and_files():
    assert names("export", "Options") == set(re.findall(r"--\w+", parser().format_help()))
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


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for path, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((\S+?)\)", page(name))
    ):
        target = (ROOT / name).parent / path if path else ROOT / name
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", page(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]


def test_the_readme_lists_every_page():
    assert [name for name in PAGES[1:] if f"]({name})" not in page("README.md")] == []

"""What a user types stays text: never code, markup, an escape, a path or a spreadsheet formula."""

import csv
import os
from pathlib import Path

import pytest
import studying

import sgdtui
from sgdtui.cli import main

ODD = "=1+1 [red]$\\x{$ \x1b]0;t\x07 \x9b2J ../up"
FIT = {"data": "mes données.csv", "model": "w*t", "target": ODD}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "code",
    [
        "__import__('os').mkdir('ran')",
        "open('ran', 'w')",
        "x.__class__",
        "(lambda: 1)()",
        "x if x else 1",
        "x\nimport os",
        "x; x",
        "x # x",
    ],
)
@pytest.mark.parametrize(
    "key", ["eta", "problem.losses.0", "observables.a", "solvers.particles.schedule"]
)
def test_a_formula_is_not_code(key, code):
    with pytest.raises(sgdtui.InputError):
        sgdtui.load("quadratic", **{key: code})
    assert os.listdir() == []


def test_a_name_of_pythons_is_only_a_name_in_a_compiled_step():
    def mean(x, c):
        problem = {"variables": [x], "losses": [f"({x} - {c})^2", f"({x} + 1)^2"]}
        typed = {"problem": problem, "parameters": {"eta": 0.1, c: 3}}
        session = sgdtui.load(typed, solvers={"particles": {"count": 256}})
        return sgdtui.run(session).solvers["particles"].laws[0].mean[0]

    assert mean("import", "__builtins__") == mean("x", "c") == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("label", ["../up", "/up", "a/b", "=A1", "+1", "-1", "@a", "[b]", "a\x1bb"])
@pytest.mark.parametrize("table", ["solvers", "observables", "parameters"])
def test_a_label_is_a_plain_word(table, label):
    value = {"method": "ulam"} if table == "solvers" else "1"
    typed = {"problem": {"losses": ["x^2"]}, "parameters": {"eta": 0.1}}
    with pytest.raises(sgdtui.InputError) as caught:
        sgdtui.load(typed | {table: typed.get(table, {}) | {label: value}})
    assert caught.value.key == f"{table}.{label}"
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("study", [{}, {"vary": {"eta": [0.1, -1]}}], ids=["single", "study"])
def test_an_export_of_odd_titles_and_headings(study, capsys):
    Path(FIT["data"]).write_text(f't,"{ODD}"\n1,1\n1,-1\n', "utf-8")
    typed = {"title": ODD, "notes": ODD, "problem": FIT, "parameters": {"eta": 0.1}}
    solvers = {"a,=1+1": {"method": "diffusion", "cells": 64}}
    session = sgdtui.load(typed | {"solvers": solvers, "study": study})
    Path("mine.toml").write_text(sgdtui.session.to_toml(session), "utf-8")
    with studying.in_this_process():
        assert main(["mine.toml", "--export", "out"]) == 0
    printed = "".join(capsys.readouterr())
    assert printed.replace("\n", "").isprintable()
    assert "[red]" in printed
    assert sorted(os.listdir()) == [FIT["data"], "mine.toml", "out"]
    cells = [
        cell
        for file in Path("out").glob("*.csv")
        for row in csv.reader(file.read_text("utf-8").splitlines())
        for cell in row
    ]
    assert cells
    for cell in cells:
        assert not cell.startswith(("=", "+", "-", "@")) or float(cell) <= 0
    assert sgdtui.load("out/session.toml").title == ODD
    assert main(["--set", "solvers={ diffusion = {} }", "--export", "out", "--force"]) == 0
    assert not list(Path("out").glob("session.data.*"))

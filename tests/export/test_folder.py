"""Everything in a result reaches the files, and a folder never holds a mixed export."""

import json
import math
import shutil
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

import sgdtui
from sgdtui import InputError, export
from sgdtui.export.report import report
from sgdtui.law import Distances, Estimate, Law, Marginal
from sgdtui.plain_text import in_ascii
from sgdtui.result import Basins, Check, Frame, Passage, Paths, Result, Solution
from sgdtui.theory.survey import survey

SESSION = sgdtui.load("quadratic")
THEORY = survey(SESSION.problem).theory
# A cell, an atom, an empty point and another cell.
MARGINAL = Marginal(np.array([0, 0.1, 0.1, 0.1, 1 / 3]), np.array([0.25, 0.5, 0, 0.25]))
LAW = Law(
    (MARGINAL,),
    np.array([0.1 + 0.2]),
    np.array([[math.nan]]),
    np.array([[0, math.inf]]),
    error=math.nan,
    cdf_error=np.float64(1e-300),
    expectations={"right": Estimate(0.5, math.inf)},
    weight=0.5,
    tail_index=1.5,
    period=np.int64(2),
    wells=(1.0, 1e-100),
)
RICH = Solution(
    laws=(LAW, LAW),
    diverged=0.125,
    gap=1e-40,
    passages=(Passage(-1.0, 1.0, 1e40),),
    basins=Basins(np.array([0.0, 1.0]), np.array([[1, 0.25], [0, math.nan]])),
    frames=(Frame(0, MARGINAL, 0.5), Frame(7, MARGINAL)),
    paths=Paths(np.array([0.0, 5.0]), np.array([[1, -math.inf]]), np.array([[1.0, 2.0]])),
    kept={"eigenvalues": np.array([1, 0.5j])},
    method="ulam",
    theory=THEORY,
)
NO_LAW = Solution("no-law", "Lower η.", escape_rate=0.01, quasi_stationary=MARGINAL, method="ulam")


def result(**solvers):
    checks = (Check("expected-value", "ulam", 0, "fail", 0.25, 0.0, 1e-3, "mean = minimiser"),)
    apart = {"particles": Distances(math.nan, math.nan, 0.25, 0.5)}
    return Result(THEORY, solvers, checks, "ulam", apart, final=True)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def read_summary(folder):
    return json.loads((folder / "summary.json").read_text(), parse_constant=pytest.fail)


def test_the_summary_is_strict_json_in_full_precision(tmp_path):
    export.write(SESSION, result(ulam=RICH, particles=NO_LAW), tmp_path)
    summary = read_summary(tmp_path)
    ulam, other = summary["solvers"].values()
    assert ulam["laws"][1] == {
        "mean": [0.30000000000000004],
        "covariance": [[None]],
        "mean_error": None,
        "covariance_error": None,
        "support": [[0, None]],
        "weight": 0.5,
        "error": None,
        "cdf_error": 1e-300,
        "tail_index": 1.5,
        "period": 2,
        "wells": [1, 1e-100],
        "observables": {"right": {"value": 0.5, "error": None}},
        "diverged": 0.125,
    }
    assert ulam["passages"] == [{"source": -1, "target": 1, "steps": 1e40}]
    assert ulam["frames"][0] == {"steps": 0, "distance": 0.5, "free_energy": None}
    assert (other["laws"], other["escape_rate"], other["gap"]) == ([], 0.01, None)
    assert other["distances"] == {"l1": None, "linf": None, "ks": 0.25, "w1": 0.5}
    assert summary["theory"]["traps"] == [[pytest.approx([-2 / 3, 2])]]
    assert summary["checks"][0]["status"] == "fail"
    assert {*summary["files"], "summary.json"} == contents(tmp_path).keys()


def test_no_field_of_a_result_is_left_out(tmp_path):
    export.write(SESSION, result(ulam=RICH), tmp_path)
    summary = read_summary(tmp_path)
    solver = summary["solvers"]["ulam"]
    for source, written, elsewhere in (
        (RICH, solver, {"basins", "quasi_stationary", "paths", "kept", "final"}),
        (LAW, solver["laws"][0], {"marginals", "expectations", "by_loss", "planar", "sample"}),
        (THEORY, summary["theory"], {"problem", "windows"}),
    ):
        assert {field.name for field in fields(source)} - written.keys() == elsewhere


def test_the_tables(tmp_path):
    export.write(SESSION, result(ulam=RICH, particles=NO_LAW), tmp_path)
    text = {file.name: file.read_text() for file in tmp_path.glob("*.csv")}
    assert text["ulam.csv"].startswith(
        "law,left,right,mass,density\n0,0.0,0.1,0.25,2.5\n0,0.1,0.1,0.5,inf\n0,0.1,0.3333"
    )
    assert text["ulam.csv"].startswith(text["particles.quasi-stationary.csv"])
    assert text["ulam.basins.csv"] == "law,x,chance\n0,0.0,1.0\n0,1.0,0.25\n1,0.0,0.0\n1,1.0,nan\n"
    assert text["ulam.paths.csv"] == "path,steps,x,average\n0,0.0,1.0,1.0\n0,5.0,-inf,2.0\n"
    assert "\n7,0.1,0.1,0.5,inf\n" in text["ulam.frames.csv"]
    assert "particles.csv" not in text
    for name in text:
        label, *kind, _ = name.split(".")
        table = np.genfromtxt(tmp_path / name, delimiter=",", names=True)
        with np.load(tmp_path / f"{label}.npz", allow_pickle=False) as arrays:
            for column in table.dtype.names:
                np.testing.assert_array_equal(arrays[".".join([*kind, column])], table[column])
    with np.load(tmp_path / "ulam.npz") as arrays:
        assert arrays["eigenvalues"][1] == 0.5j


def test_csv_keeps_every_bit(tmp_path):
    rng = np.random.default_rng(0)
    marginal = Marginal(np.sort(rng.normal(size=40_001)), 10 ** rng.uniform(-320, 0, 40_000))
    solution = Solution(laws=(replace(LAW, marginals=(marginal,)),))
    export.write(SESSION, result(ulam=solution), tmp_path, ["csv"])
    _, left, _, mass, _ = np.loadtxt(tmp_path / "ulam.csv", delimiter=",", skiprows=1).T
    assert (left == marginal.left).all()
    assert (mass == marginal.mass).all()
    assert not list(tmp_path.glob("*.npz"))


@pytest.mark.parametrize("name", ["ulam.csv", "ulam.npz", "summary.json", "session.toml"])
def test_nothing_is_overwritten_unasked(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert export.existing(tmp_path, SESSION) == [tmp_path / name]
    with pytest.raises(InputError, match="--force"):
        export.write(SESSION, result(ulam=RICH), tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_force_clears_the_old_export_and_nothing_else(tmp_path):
    folder = tmp_path / "out"
    written = export.write(SESSION, result(ulam=RICH, old=RICH), folder)
    for file in (folder / "mine.csv", folder / "notes.txt", tmp_path / "outside.csv"):
        file.write_text("mine")
    assert export.existing(folder) == sorted(written)
    listed = [*read_summary(folder)["files"], "../outside.csv", "notes.txt"]
    (folder / "summary.json").write_text(json.dumps({"files": listed}))
    export.write(SESSION, result(ulam=NO_LAW), folder, ["csv"], force=True)
    ours = {"session.toml", "summary.json", "ulam.quasi-stationary.csv"}
    assert contents(folder).keys() == ours | {"mine.csv", "notes.txt"}
    assert (tmp_path / "outside.csv").exists()


def test_a_failed_write_leaves_the_old_export_whole(tmp_path):
    export.write(SESSION, result(ulam=RICH), tmp_path)
    before = contents(tmp_path)
    needs_pickling = replace(RICH, kept={"matrix": object()})
    with pytest.raises(ValueError, match="pickle"):
        export.write(SESSION, result(ulam=needs_pickling), tmp_path, force=True)
    assert contents(tmp_path) == before


def test_an_export_killed_at_any_point_is_unfinished_and_can_be_redone(tmp_path, monkeypatch):
    folder, moments, move = tmp_path / "out", [], Path.replace
    export.write(SESSION, result(old=RICH), folder)
    before = contents(folder)

    def copy_then_move(source, target):
        moments.append(shutil.copytree(folder, tmp_path / str(len(moments))))
        return move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_then_move)
        export.write(SESSION.edit({"eta": 0.2}), result(new=RICH), folder, force=True)
    assert sum(not (moment / "summary.json").exists() for moment in moments) > 3
    for moment in moments:
        if (moment / "summary.json").exists():
            assert all((moment / name).read_bytes() == before[name] for name in before)
        export.write(SESSION, result(ulam=RICH), moment, ["npz"], force=True)
        assert contents(moment).keys() == {"session.toml", "summary.json", "ulam.npz"}


def test_the_session_file_being_exported_keeps_its_comments(tmp_path):
    text = '# mine\n[problem]\nlosses = ["x^2"]\n[parameters]\neta = 0.1\n'
    (tmp_path / "session.toml").write_text(text)
    for force in (False, True):
        session = sgdtui.load(tmp_path / "session.toml")
        export.write(session, result(ulam=RICH), tmp_path, force=force)
        assert (tmp_path / "session.toml").read_text() == text


def test_an_interim_result_is_not_exported(tmp_path):
    with pytest.raises(InputError, match="not finished"):
        export.write(SESSION, replace(result(ulam=RICH), final=False), tmp_path)


def test_the_report_shows_each_finding_and_no_escape():
    session = SESSION.edit({"title": "a\x1b[2Jb"})
    text = in_ascii(report(session, result(ulam=RICH, particles=NO_LAW)))
    assert "\x1b" not in text
    for finding in (
        "ulam[1]  0.5     0.3   -         [0, inf]",
        "ulam[0]: expected-value FAILS: 0.25, expected 0 +/- 0.001",
        "particles: Lower eta.",
        "escape rate 0.01 per step",
        "gap 1e-40; diverged share 0.125; -1 -> 1 takes 1e+40 steps",
        "well masses 1, 1e-100; period 2; tail index 1.5",
    ):
        assert finding in text


def test_the_report_resolves_a_narrow_law_far_from_zero():
    law = replace(LAW, mean=np.array([1e6 + 0.125]), covariance=np.array([[0.01]]))
    assert "1000000.125" in report(SESSION, result(ulam=Solution(laws=(law,))))

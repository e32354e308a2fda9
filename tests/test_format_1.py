"""Files of format 1, from release 0.1.0. Every release must open them, so never remake them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from sgdtui.cli import main
from sgdtui.ui.draft import Draft

SAVED = Path(__file__).with_name("format_1")


def leaves(node, trail=()):
    """Each value with the keys that lead to it."""
    if not isinstance(node, dict | list):
        yield trail, node
        return
    for key, entry in node.items() if isinstance(node, dict) else enumerate(node):
        yield from leaves(entry, (*trail, key))


def summary(folder):
    return dict(leaves(json.loads((folder / "summary.json").read_text())))


def test_the_saved_session_opens_whole():
    draft = Draft.open(SAVED / "saved.toml")
    session, problem, view = draft.session, draft.session.problem, draft.outlook
    assert (session.title, session.notes.count("\n")) == ("Two tilted wells", 1)
    assert problem.parameters == {"eta": 0.2, "tilt": 0.25, "p": 0.5}
    assert problem.gradients(np.array([2.0])).tolist() == [[6.25], [5.75]]
    assert (problem.probabilities.tolist(), problem.spec.start.uniform) == ([0.5, 0.5], (-1, 1))
    assert session.observables == {"right": "step(x)"}
    ulam, particles, halved = (solver.settings for solver in session.solvers.values())
    assert (ulam.cells, particles.count, particles.seed, particles.enabled) == (512, 2000, 7, False)
    assert (halved.method, session.solvers["halved"].problem.eta) == ("diffusion", 0.1)
    assert (session.study.reference, session.study.values("tilt").tolist()) == ("ulam", [0.25, 0.5])
    assert (draft.remark, view.name, view.logs) == ("", "CDF", ["CDF"])
    assert view.zooms["x"] == pytest.approx([-1.5986, -0.4028], abs=1e-4)


def test_the_export_runs_again_into_the_same_layout_and_laws(tmp_path):
    old, new = SAVED / "export", shutil.copytree(SAVED / "export", tmp_path / "export")
    assert main([str(new / "session.toml"), "--export", str(new), "--force", "--strict"]) == 0
    before, now = summary(old), summary(new)
    assert before.keys() <= now.keys()
    for keys, value in before.items():
        assert value is None or isinstance(now[keys], str) == isinstance(value, str), keys
    for label in ("ulam", "diffusion"):
        law = ("solvers", label, "laws", 0)
        error = before[*law, "error"] + now[*law, "error"]
        assert now[*law, "mean", 0] == pytest.approx(before[*law, "mean", 0], abs=error)
        cells, again = (
            np.genfromtxt(folder / f"{label}.csv", delimiter=",", names=True)
            for folder in (old, new)
        )
        assert cells.dtype.names == again.dtype.names
        cdf = np.interp(cells["right"], again["right"], again["mass"].cumsum())
        error = before[*law, "cdf_error"] + now[*law, "cdf_error"]
        assert cdf == pytest.approx(cells["mass"].cumsum(), abs=error)
        with np.load(old / f"{label}.npz") as arrays, np.load(new / f"{label}.npz") as anew:
            assert {*arrays} <= {*anew}

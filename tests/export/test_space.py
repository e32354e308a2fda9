import csv
import json

import numpy as np
import pytest
from space_support import LEAST_SQUARES, load, regression

import sgdtui
from sgdtui import export
from sgdtui.export.report import report


def exported(session, folder):
    result = sgdtui.run(session)
    export.write(session, result, folder)
    return result, json.loads((folder / "summary.json").read_text())


def test_a_planar_law(tmp_path):
    solvers = {"gaussian": {"cells": [64, 48]}, "gd": {}, "diffusion": {}}
    _, summary = exported(load(LEAST_SQUARES, 0.05, solvers), tmp_path)
    header, *rows = csv.reader((tmp_path / "gaussian.csv").read_text().splitlines())
    assert header == ["law", "left.x", "right.x", "left.y", "right.y", "mass", "density"]
    _, x0, x1, y0, y1, mass, density = np.array(rows, float).T
    assert len(rows) == 64 * 48
    assert density * (x1 - x0) * (y1 - y0) == pytest.approx(mass)
    found = np.cov([(x0 + x1) / 2, (y0 + y1) / 2], aweights=mass, bias=True)
    law = summary["solvers"]["gaussian"]["laws"][0]
    assert found == pytest.approx(np.array(law["covariance"]), rel=0.01)
    assert (np.load(tmp_path / "gaussian.npz")["right.y"] == y1).all()
    assert (tmp_path / "gd.csv").read_text().splitlines()[1].endswith(",1.0,inf")
    assert summary["theory"]["largest_eta"] == pytest.approx(0.08432338965099931)
    assert summary["solvers"]["diffusion"]["status"] == "not-applicable"


def test_many_weights(tmp_path):
    session = load(regression(60, 20)[0], 0.01, {"gaussian": {}})
    result, summary = exported(session, tmp_path)
    arrays = np.load(tmp_path / "gaussian.npz")
    own = arrays["variable"] == "w13"
    mean = arrays["mass"][own] @ (arrays["left"][own] + arrays["right"][own]) / 2
    assert mean == pytest.approx(summary["theory"]["mean"][13])
    assert (
        (tmp_path / "gaussian.csv")
        .read_text()
        .startswith("law,variable,left,right,mass,density\n0,w0,")
    )
    text = report(session, result)
    assert "14 more variables" in text
    assert max(map(len, text.splitlines())) <= 100


def test_a_study_has_a_mean_for_each_variable():
    session = load(LEAST_SQUARES, 0.05, {"gaussian": {}}).edit(
        {"study": {"vary": {"problem.batch": [1, 2]}}}
    )
    assert sgdtui.run(session, threads=1).values("mean.y", "gaussian") == pytest.approx(
        [3 / 31] * 2
    )

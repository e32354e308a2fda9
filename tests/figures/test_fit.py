from dataclasses import replace

import numpy as np
import pytest

import sgdtui
from sgdtui.figures import fit, landscape
from sgdtui.figures.figure import Viewport
from sgdtui.figures.views import opening

PORT = Viewport(pixels=400)
S, T = np.array([-1.0, 0.0, 1.0, 2.0]), np.array([0.0, 2.0, 1.0, 4.0])
POSTERIOR = {"gibbs": {"temperature": 2 / len(S)}}


def load(data, solvers, **problem):
    table = {name: list(map(float, values)) for name, values in data.items()}
    problem = {"data": table, "target": "t", **problem}
    return sgdtui.load({"problem": problem, "parameters": {"eta": 0.05}, "solvers": solvers})


def drawn(*args, **problem):
    figure = fit.fit(sgdtui.run(load(*args, **problem)), PORT)
    return figure, {each.label: each for each in figure.series}


@pytest.mark.parametrize("powers", [(1,), (0, 1), (0, 1, 2)])
def test_the_posteriors_band_and_the_least_squares_line(powers):
    features = [f"s^{power}" if power else "1" for power in powers]
    _, series = drawn({"s": S, "t": T}, POSTERIOR | {"gd": {}}, features=features)
    design, at = (x[:, None] ** np.array(powers) for x in (S, series["gd"].x))
    line = at @ np.linalg.lstsq(design, T)[0]
    deviation = np.sqrt(np.einsum("mi,ij,mj->m", at, np.linalg.inv(design.T @ design), at))
    assert (series["gd"].band, series["gd"].y) == (None, pytest.approx(line, abs=1e-6))
    for edge, z in zip(series["gibbs"].band, (-1.645, 1.645), strict=True):
        assert (edge - line) / deviation == pytest.approx(z, abs=0.1)
    assert (*series["data"].x, *series["data"].y) == (*S, *T)


def test_least_squares_is_drawn_unless_a_solver_gives_it():
    _, series = drawn({"s": S, "t": T}, POSTERIOR, features=["1", "s"])
    line = series["least squares"]
    assert line.y == pytest.approx(np.polyval(np.polyfit(S, T, 1), line.x))
    assert drawn({"s": S, "t": T}, {"gd": {}}, features=["s"])[1].keys() == {"gd", "data"}


def test_an_overfitted_curve_leaves_the_plot():
    data = {"s": [0, 0.01, 1, 1.01], "t": [0, 1, 0, 1]}
    figure, series = drawn(data, {"gd": {}}, features=["1", "s", "s^2", "s^3"])
    assert np.abs(series["gd"].y).max() > 5
    assert -0.6 < figure.y.low < 0 < 1 < figure.y.high < 1.6


def test_several_inputs_go_row_by_row():
    data = {"a": [1, 0, 0, 1], "b": [0, 1, 0, 1], "c": [0, 0, 1, 1], "t": [1, 2, 4, 7]}
    result = sgdtui.run(session := load(data, {"gd": {}}, features=["a", "b", "c"]))
    figure = fit.fit(result, PORT)
    assert (figure.x.label, opening(session).name) == ("row", "Fit")
    assert figure.series[0].y == pytest.approx(data["t"])
    assert fit.weights(result, PORT).series[0].y == pytest.approx([1, 2, 4])


def test_a_logit_is_not_held_to_the_targets_scale():
    data = {"s": [-9, -1, -1, 1, 1, 9, 2, -2], "t": [0, 0, 1, 0, 1, 1, 1, 0]}
    figure, series = drawn(data, {"gd": {}}, features=["s"], loss="softplus(model) - target*model")
    assert figure.y.label == "model"
    assert figure.y.high > series["gd"].y.max() > 3


def test_many_rows_are_thinned_but_an_outlier_shows(tmp_path):
    s, u, noise = np.random.default_rng(1).normal(size=(3, 20_000))
    t = 2 * s + u + noise
    t[777] = 60
    np.savetxt(
        file := tmp_path / "a.csv", np.c_[s, u, t], delimiter=",", header="s,u,t", comments=""
    )
    problem = {"data": str(file), "features": ["s", "u"], "target": "t"}
    session = sgdtui.load({"problem": problem, "parameters": {"eta": 0.05}, "solvers": {"gd": {}}})
    result, port = sgdtui.run(session), replace(PORT, pixels=100)
    figure = fit.fit(result, port)
    line, data = figure.series
    assert (data.y.max(), figure.x.label) == (60, "rank")
    assert len(data.x) < 700
    assert figure.note.endswith("of 20,000 rows")
    assert (np.diff(line.y) > 0).all()
    assert len(landscape.losses(result, port).series) == 9

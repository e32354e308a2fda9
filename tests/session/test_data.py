"""Data problems: their formulas, their losses, and their files."""

import json
import multiprocessing
import shutil

import numpy as np
import pytest

import sgdtui
from sgdtui import export
from sgdtui.errors import InputError
from sgdtui.session import to_toml
from sgdtui.study.checkpoint import place_of
from sgdtui.ui.wire import sender

T, Y = np.array([1, 2, 0.5, -1, 1.5]), np.array([2, 3, -1, 0.5, 1])
TABLE = {"t": T, "y": Y, "Lot no.": ["a", "b", "a", "c", "a"]}
FILE = """
[problem]
data = "tables/points.csv"
model = "w*t"
target = "y"
[parameters]
eta = 0.1
[solvers.diffusion]
"""


def load(solvers=("diffusion",), **keys):
    problem = {"data": TABLE, "model": "w*t", "target": "y"} | keys
    parameters = {"eta": 0.05, "c": 0.25}
    solvers = {label: {} for label in solvers}
    return sgdtui.load({"problem": problem, "parameters": parameters, "solvers": solvers})


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "home/tables").mkdir(parents=True)
    (tmp_path / "home/tables/points.csv").write_text("t;y\n1;2,5\n2;3\n")
    (tmp_path / "home/fit.toml").write_text(FILE)
    return tmp_path / "home/fit.toml"


def test_each_row_is_a_loss():
    problem = load(target="log(y^2)", loss="t^2*(model - target)^4", penalty="c*w^2").problem
    w = np.array([0.3, -2.0])
    residuals = np.outer(T, w) - np.log(Y**2)[:, None]
    np.testing.assert_allclose(problem.losses(w), T[:, None] ** 2 * residuals**4 + w**2 / 4)
    np.testing.assert_allclose(problem.gradients(w), 4 * T[:, None] ** 3 * residuals**3 + w / 2)


def test_a_fixed_minibatch_is_one_loss_with_the_mean_of_its_rows():
    problem = load(model="tanh(w*t)", batch="lot no", probabilities=[1, 0, 3]).problem
    w = np.array([0.3, -2.0])
    by_row = (np.tanh(np.outer(T, w)) - Y[:, None]) ** 2
    np.testing.assert_allclose(problem.losses(w), [by_row[::2].mean(axis=0), by_row[3]])
    own = problem.losses(w[:, None], np.array([1, 0]))[:, 0]
    np.testing.assert_allclose(own, [by_row[3, 0], by_row[::2, 1].mean()])
    assert problem.probabilities.tolist() == [0.25, 0.75]


@pytest.mark.parametrize("batch", [1, 3, "Lot no."])
def test_ulam_has_the_closed_form_moments(batch):
    a, b, draws = 2 * T * T, 2 * T * Y, batch
    if batch == "Lot no.":
        a, b, draws = *(np.array([v[::2].mean(), v[1], v[3]]) for v in (a, b)), 1
    mean, eta = b.mean() / a.mean(), 0.05
    variance = eta * np.var(a * mean - b) / draws
    variance /= 2 * a.mean() - eta * (a.mean() ** 2 + a.var() / draws)
    (law,) = sgdtui.run(load(["ulam"], batch=batch)).solvers["ulam"].laws
    assert law.mean[0] == pytest.approx(mean, rel=1e-3)
    assert law.covariance[0, 0] == pytest.approx(variance, rel=3e-3)


@pytest.mark.parametrize("batch", [1, "Lot no."])
def test_features_make_a_linear_model(batch):
    keys = {"features": [1, "t", "sin(c*t)"], "penalty": "c*w1^4", "batch": batch}
    problem = load(model=None, loss="log(cosh(model - target))", **keys).problem
    fit, design = problem.spec.fit, np.stack([T**0, T, np.sin(T / 4)], axis=1)
    w = np.random.default_rng(0).normal(size=(3, 4))
    assert (problem.spec.variables, fit.inputs) == (("w0", "w1", "w2"), ["t"])
    np.testing.assert_allclose(fit.design(problem.parameters)[0], design)
    np.testing.assert_allclose(fit.predictions(w.T, problem.parameters), (design @ w).T)
    at_zero = fit.predictions(w.T, problem.parameters, {"t": np.zeros(2)})
    np.testing.assert_allclose(at_zero, np.stack([w[0], w[0]], axis=1))
    assert problem.linear is not None
    np.testing.assert_allclose(
        problem.mean_partials(w), problem.probabilities @ problem.partials(w)
    )


@pytest.mark.parametrize("model", ["tanh(w*t)", "w*t + step(w)"])
def test_other_models_have_no_design_matrix(model):
    problem = load(model=model).problem
    assert problem.spec.fit.design(problem.parameters) is problem.linear is None


def test_weights_are_inferred_where_they_can_be_nothing_else():
    assert load(model="slope*t + c").problem.spec.variables == ("slope",)
    assert load(model="w10*t + w2").problem.spec.variables == ("w2", "w10")


def test_columns_may_have_awkward_names():
    table = {"target": [1, 2], "step": [3, "1/c"], "2nd (m/s)": [5, 6], "a.b": [7, 8]}
    keys = {"features": ["Step", "2nd (m/s)", "a_b^2"], "target": "target"}
    session = load(data=table, model=None, **keys)
    design, _ = session.problem.spec.fit.design(session.problem.parameters)
    assert design.tolist() == [[3, 5, 49], [4, 6, 64]]
    assert session.edit({"c": 0.5}).problem.linear.design[1, 0] == 2
    assert session.get("problem.data") == table
    assert session.edit({"problem.data.target.1": 9}).get("problem.data.target") == [1, 9]


FAULTS = [
    ({"model": "a*t + b"}, r'problem.variables: .*variables = \["a", "b"\]'),
    ({"model": "w*tt", "variables": "w"}, "problem.model: unknown name 'tt'; did you mean 't'"),
    ({"model": "w*t + 0*tt", "variables": "w"}, "unknown name 'tt'"),
    ({"data": {"t": [1, "0*cc"], "y": [1, 2]}}, "row 2, column 't'"),
    ({"model": "c*t"}, "has no weights"),
    ({"model": "t", "variables": "w"}, "uses no variable"),
    ({"variables": "t", "model": "t"}, "both a variable and a column"),
    ({"data": {"t": T, "y": Y, "c": T}, "model": "w*c"}, "both a parameter and a column"),
    ({"features": ["t"]}, "either a model or"),
    ({"model": None, "features": ["t"], "variables": ["a", "b"]}, "2 weights for 1"),
    ({"target": None}, "problem.target: is missing; the columns are t, y, Lot_no"),
    ({"target": "w"}, "cannot use the variable"),
    ({"target": "log(y)"}, "undefined at row 3, where t = 0.5, y = -1"),
    ({"model": "w/(t - 2)"}, "undefined at row 2"),
    ({"target": "Lot no."}, "row 1, column 'Lot no.': 'a' is not"),
    ({"loss": "target^2"}, "must use model"),
    ({"penalty": "t*w"}, "put that part in loss"),
    ({"batch": "lot"}, "must be a size or a column"),
    ({"batch": "g", "data": {"t": [1, 2], "y": [1, 2], "g": ["a", ""]}}, "row 2, .* missing"),
    ({"data": {"t": [1, np.nan], "y": [1, 2]}}, "row 2, column 't'"),
    ({"data": {"t": [1], "y": [1, 2]}}, "equally many"),
    ({"data": {"t": 1}}, "must be a list"),
    ({"data": {}}, "has no rows"),
    ({"data": [1, 2]}, "path in quotes, or a table"),
    ({"data": "nowhere.csv"}, "does not exist"),
    ({"data": "."}, "is not a file"),
    ({"data": None, "losses": ["x^2"]}, "problem.model: needs problem.data"),
    ({"losses": ["x^2"]}, "only one of"),
    ({"probabilities": [1, 2]}, "2 given for 5 losses"),
    ({"decimal": ";"}, "problem.decimal"),
]


@pytest.mark.parametrize(("keys", "message"), FAULTS)
def test_bad_input_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        load(**keys)


def test_an_edit_neither_reads_nor_lowers_again(saved):
    session = sgdtui.load(saved)
    shutil.rmtree(saved.parent)
    edited = session.edit({"eta": 0.2}).problem
    assert edited.tables[0] is session.problem.tables[0]
    assert edited.shapes[0] is session.problem.shapes[0]


def test_a_session_saved_elsewhere_finds_its_data(saved, tmp_path, monkeypatch):
    session = sgdtui.load(saved)
    for folder in (saved.parent, tmp_path, saved.parent / "tables", tmp_path / "other"):
        folder.mkdir(exist_ok=True)
        (folder / "copy.toml").write_text(to_toml(session, folder))
        assert sgdtui.load(folder / "copy.toml").document["problem"] == session.document["problem"]
    assert 'data = "tables/points.csv"' in to_toml(session, saved.parent)
    monkeypatch.setenv("HOME", str(saved.parent))
    moved = session.edit({"problem.data": "~/tables/points.csv"})
    assert 'data = "~/tables/points.csv"' in to_toml(moved, tmp_path)


def test_an_export_runs_again_after_the_data_have_gone(saved, tmp_path):
    session = sgdtui.load(saved)
    result = sgdtui.run(session)
    shutil.rmtree(saved.parent)
    export.write(session, result, tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    again = sgdtui.load(moved / "session.toml")
    export.write(again, sgdtui.run(again), moved, force=True)
    summary = json.loads((moved / "summary.json").read_text())
    assert summary["solvers"]["diffusion"]["laws"][0]["mean"] == pytest.approx([1.7], rel=1e-3)
    assert sgdtui.load(moved / "session.toml").problem.size == 2


def test_a_study_refuses_to_carry_on_with_other_data(saved, tmp_path):
    saved.write_text(f"{FILE}[study.vary]\neta = [0.1, 0.2]\n")
    session = sgdtui.load(saved)
    place_of(session, tmp_path / "out").mkdir(parents=True)
    moved = sgdtui.load(saved.parent.rename(tmp_path / "moved") / saved.name)
    export.prepare(moved, tmp_path / "out", ["csv"], force=False)
    (tmp_path / "moved/tables/points.csv").write_text("t;y\n1;2,5\n2;4\n")
    with pytest.raises(InputError, match="unfinished study"):
        export.prepare(sgdtui.load(tmp_path / "moved/fit.toml"), tmp_path / "out", ["csv"], False)


def test_the_data_cross_to_another_process_once():
    session = load(data={"t": np.arange(1000), "y": np.ones(1000)})
    ours, theirs = multiprocessing.Pipe()
    send = sender(ours)
    send(session)
    assert theirs.recv().problem.size == 1000
    send(session.edit({"eta": 0.2}))
    assert len(theirs.recv_bytes()) < 8000

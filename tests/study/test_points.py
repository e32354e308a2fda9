"""A study's rows, the order of its points, and the laws that it keeps."""

import multiprocessing
from contextlib import closing

import numpy as np
import psutil
import pytest
import studying

import sgdtui
from sgdtui import study
from sgdtui.law import Marginal
from sgdtui.study.feed import order
from sgdtui.study.sketch import sketch

ETAS, SPLITS = np.array([[0.1], [0.4], [-1.0], [3.0]]), np.array([0.0, 0.5])


@pytest.fixture(scope="module")
def found():
    session = sgdtui.load(
        "quadratic",
        solvers={"ulam": {}, "diffusion": {}, "particles": {"count": 1000}},
        observables={"square": "x^2", "mean": "x"},
        study={"vary": {"eta": ETAS.ravel(), "b": SPLITS}},
    )
    return studying.run(session)


def test_the_columns_meet_the_closed_forms(found):
    variance = (ETAS / (2 - ETAS * (1 + SPLITS**2)))[:2]
    assert found.values("variance")[:2] == pytest.approx(variance, rel=1e-3)
    assert found.values("square")[:2] == pytest.approx(variance, rel=1e-3)
    assert found.values("gap")[:2] == pytest.approx(ETAS[:2] + 0 * SPLITS, rel=1e-2)
    assert found.values("trap_high")[0] == pytest.approx(1 / (1 - SPLITS))
    promised = "eta b solver status laws law weight mean variance low high error gap l1 linf ks w1"
    assert list(found.columns)[:19] == [*promised.split(), "square", "observables.mean"]


def test_a_bad_point_and_a_point_with_no_law_are_rows(found):
    assert found["status"][found["solver"] == "ulam"].tolist() == [
        *["ok"] * 4,
        *["failed"] * 2,
        *["no-law"] * 2,
    ]
    assert "step size must be above 0" in found.row(4, "particles").message
    assert found.law(6) is None
    assert np.isnan(found.values("ks", "particles")[3]).all()


def test_a_point_gives_the_bits_of_its_own_session(found):
    alone = sgdtui.run(found.session.at(3), threads=1)
    for label, solution in alone.solvers.items():
        assert found.row(3, label).mean == solution.laws[0].mean[0]
    assert found.row(3, "diffusion").w1 == alone.distances["diffusion"].w1


def test_points_share_their_random_numbers():
    solvers = {"particles": {"count": 500, "steps": 50}}
    vary = {"eta": {"from": 0.2, "to": 0.201, "count": 5}}
    means = studying.run(sgdtui.load("quadratic", solvers=solvers, study={"vary": vary}))["mean"]
    assert 0 < np.ptp(means) < 1e-3  # independent samples would scatter by 0.015


def test_the_order_is_coarse_to_fine_with_the_step_size_fastest():
    plan = sgdtui.load("phase-diagram", eta=np.arange(1, 10) / 10, b=np.arange(5) / 10).study
    points = order(plan)
    assert sorted(points) == list(range(45))
    rows, columns = np.unravel_index(points, plan.shape)
    assert {*rows[:6], *columns[:6]} == {0, 4, 8}
    assert not ((rows[:15] | columns[:15]) % 2).any()
    assert (np.diff(columns[15:]) >= 0).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_sketch_keeps_the_cdf_and_the_heavy_atoms(seed):
    random = np.random.default_rng(seed)
    edges, mass = np.sort(random.standard_cauchy(5001)), random.random(5000) ** 8
    edges[1001], mass[1000] = edges[1000], 0.1 * mass.sum()
    law = Marginal(edges, mass / mass.sum())
    small = sketch(law, 128)
    assert len(small.mass) < 200
    assert small.cdf(small.edges) == pytest.approx(law.cdf(small.edges), abs=1e-12)
    assert np.abs(small.cdf(edges) - law.cdf(edges)).max() < 4 / 128
    assert small.mass[small.is_atom] == pytest.approx([1 / 11], rel=1e-2)


def test_a_daemon_can_stream_a_study_and_cancel_it(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    before = set(psutil.Process().children())
    with closing(study.stream(sgdtui.load("phase-diagram"), threads=2)) as updates:
        update = next(each for each in updates if each.done > 3)
        workers = set(psutil.Process().children()) - before
    assert len(workers) == 2
    assert not any(worker.is_running() for worker in workers)
    assert update.seconds_left > 0
    assert (update.final, update.progress.fraction) == (False, update.done / update.total)

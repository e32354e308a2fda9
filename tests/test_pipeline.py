from support import quadratic, session

import sgdtui
from sgdtui import pipeline
from sgdtui.result import Result, Solution
from sgdtui.solvers import diffusion


def test_grid_solvers_answer_first_and_only_the_last_result_is_final():
    results = [
        each for each in pipeline.stream(sgdtui.load("quadratic")) if isinstance(each, Result)
    ]
    assert list(results[0].solvers) == ["ulam", "diffusion"]
    assert [each.final for each in results] == [False] * (len(results) - 1) + [True]
    assert list(results[-1].solvers) == ["ulam", "particles", "diffusion"]


def test_watching_does_not_change_the_answer():
    made = sgdtui.load("quadratic", eta=0.45)
    *_, watched = pipeline.stream(made)
    for label, solution in sgdtui.run(made).solvers.items():
        assert solution.laws[0].mean == watched.solvers[label].laws[0].mean


def test_each_solver_runs_at_its_own_parameters():
    solvers = {"ulam": {}, "larger": {"method": "ulam", "parameters": {"eta": 1.5}}}
    result = sgdtui.run(session(quadratic(0), 0.5, solvers))
    assert result.solvers["larger"].theory.traps.round(9).tolist() == [[[-3, 3]]]
    assert [check.status for check in result.checks] == ["pass"] * 8 + ["n/a"]


def test_one_solver_that_fails_does_not_stop_the_others(monkeypatch):
    def broken(task):
        yield Solution()
        raise ZeroDivisionError("on purpose")

    monkeypatch.setattr(diffusion, "solve", broken)
    solvers = sgdtui.run(session(quadratic(0), 0.5, {"diffusion": {}, "ulam": {}})).solvers
    assert [each.status for each in solvers.values()] == ["failed", "ok"]
    assert "on purpose" in solvers["diffusion"].message


def test_max_seconds_stops_a_solver():
    ulam = sgdtui.run(session(quadratic(0), 0.1, {"ulam": {"max_seconds": 1e-9}})).solvers["ulam"]
    assert ulam.status == "unconverged"
    assert "max_seconds" in ulam.message


def test_threads_stay_within_what_slurm_granted(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert pipeline.default_threads() == 1

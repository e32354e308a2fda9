"""Each check passes on right laws, and fails on one that is wrong on purpose."""

import numpy as np
import pytest
from support import double_well, quadratic, session

import sgdtui
from sgdtui import checks
from sgdtui.law import Marginal
from sgdtui.result import Solution
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.task import Task
from sgdtui.theory.survey import survey

EDGES = np.linspace(-1, 1, 2001)
UNIFORM = Marginal(EDGES, np.full(2000, 1 / 2000))  # the law of quadratic(0) at eta = 1/2


def answer(marginal, method="ulam", losses=None, eta=0.5, settings=None):
    made = session(losses or quadratic(0), eta, {method: settings or {}})
    surveyed = survey(made.problem)
    task = Task(surveyed, made.solvers[method].settings, checks.statistics(surveyed))
    law = grid_law(task, marginal, np.full(len(marginal.mass), 1e-6), marginal.edges[[0, -1]])
    return checks.Answer(task, Solution(laws=(law,)))


def verdicts(marginal, **options):
    found = checks.check_laws("solver", *answer(marginal, **options))
    return {check.name: check.status for check in found}


def failures(marginal, **options):
    return {name for name, status in verdicts(marginal, **options).items() if status == "fail"}


def test_the_right_law_passes_everything():
    assert set(verdicts(UNIFORM).values()) == {"pass"}


def test_a_tilted_law_fails_the_expected_value():
    tilted = Marginal(EDGES, UNIFORM.mass * (1 + 1e-3 * UNIFORM.centres))
    assert "expected-value" in failures(tilted)
    assert "support-bound" not in failures(tilted)


def test_a_stretched_law_fails_the_support_bound():
    stretched = failures(Marginal(1.01 * EDGES, UNIFORM.mass))
    assert "support-bound" in stretched
    assert "expected-value" not in stretched


def test_a_narrowed_law_fails_the_second_identity():
    assert failures(Marginal(0.999 * EDGES, UNIFORM.mass)) == {"second-identity", "moments"}


def test_the_right_mean_and_variance_still_fail_the_moments():
    atoms = Marginal.of_atoms(np.array([-1.0, 1.0]) / 3**0.5, np.full(2, 0.5))
    assert failures(atoms) == {"moments"}


def test_the_mean_on_the_minimiser_is_wrong_where_f_is_not_quadratic():
    losses = ["exp(x) - x/2", "exp(x) - 3*x/2"]
    assert "expected-value" in failures(Marginal(0.2 * EDGES, UNIFORM.mass), losses=losses)


def test_an_approximation_deviates_where_a_solver_would_fail():
    found = verdicts(Marginal(1.01 * EDGES, UNIFORM.mass), method="diffusion")
    assert found["support-bound"] == "deviates"


def test_identities_do_not_apply_after_a_set_number_of_steps():
    found = verdicts(Marginal(0.5 * EDGES + 0.1, UNIFORM.mass), settings={"steps": 3})
    assert found == dict.fromkeys(found, "n/a") | {"support-bound": "pass"}


@pytest.mark.parametrize(("stretch", "status"), [(1, "pass"), (0.999, "fail")])
def test_agreement(stretch, status):
    answers = {"first": answer(UNIFORM), "second": answer(Marginal(stretch * EDGES, UNIFORM.mass))}
    compared = checks.compare({label: pair[1] for label, pair in answers.items()})
    assert checks.check_all(answers, *compared)[-1][:4] == ("agreement", "second", None, status)


def test_a_mean_that_does_not_exist_is_not_checked():
    result = sgdtui.run(session(quadratic(3.5), 0.3, {"ulam": {}}))
    assert result.checks[0].status == "n/a"
    assert "tail index" in result.checks[0].message


def random_splitting(random):
    def u(low, high):
        return round(float(random.uniform(low, high)), 3)

    families = [
        lambda: f"{u(-0.3, 2.5)}*x^2/2 + {u(-1, 1)}*x",
        lambda: f"x^4/4 + {u(-0.3, 0.3)}*x^3 + {u(-1, 0.5)}*x^2/2 + {u(-1, 1)}*x",
        lambda: f"x^2/2 + {u(0, 0.3)}*cos({u(1, 4)}*x) + {u(-1, 1)}*x",
        lambda: f"abs(x - {u(-1, 1)}) + {u(0.1, 0.5)}*x^2",
        lambda: f"log(cosh({u(0.5, 2)}*(x - {u(-1, 1)})))",
    ]
    family, count = families[random.integers(len(families))], int(random.integers(2, 4))
    weights = [u(0.3, 1) for _ in range(count)]
    return [family() for _ in range(count)], 10 ** u(-1.3, -0.2), weights


@pytest.mark.parametrize("seed", range(15))
def test_ulam_particles_and_theory_agree_on_random_splittings(seed):
    losses, eta, weights = random_splitting(np.random.default_rng(seed))
    solvers = {"ulam": {}, "particles": {"count": 8000}}
    result = sgdtui.run(session(losses, eta, solvers, probabilities=weights))
    ulam, particles = result.solvers.values()
    assert not [check for check in result.checks if check.status == "fail"]
    assert ulam.status == ("ok" if len(result.theory.traps) else "no-law")
    assert len(ulam.laws) == len(result.theory.traps)
    if particles.status == "ok":
        assert result.checks[-1][::3][:2] == ("agreement", "pass")
    else:
        assert particles.status == ("unconverged" if ulam.laws else "no-law")


def test_particles_that_have_not_mixed_are_not_blamed():
    solvers = {"ulam": {}, "particles": {"count": 4000}}
    result = sgdtui.run(session(double_well(0.002, 0.5), 0.05, solvers))
    assert result.distances["particles"].ks > 0.2
    assert result.checks[-1].status == "n/a"
    assert "steps" in result.checks[-1].message

"""Each dynamics has its own traps and tails."""

import math

import pytest
from support import double_well, quadratic, session

from sgdtui.errors import InputError
from sgdtui.problem.dynamics import Dynamics
from sgdtui.theory.survey import survey
from sgdtui.theory.variants import survey_under

INF = math.inf


@pytest.mark.parametrize(
    ("losses", "eta", "dynamics", "ends", "index"),
    [
        (quadratic(0.5), 10, Dynamics("process"), [-2 / 3, 2], INF),
        (quadratic(1.5), 0.3, Dynamics("process"), [-0.4, INF], (1 / 0.5 - 1 / 2.5) / 0.3),
        (["x^2", "x^4 - x^2/4"], 0.1, Dynamics("process"), [0, 0], INF),
        (["x^2/2 + x^4", "x^4 - x^2"], 1, Dynamics("process"), [-(0.5**0.5), 0, 0, 0.5**0.5], INF),
        (quadratic(0), 0.1, Dynamics("sgld", 1), [-INF, INF], INF),
        (quadratic(0), 2.1, Dynamics("ula", 1), [], math.nan),
        (quadratic(3.5), 0.5, Dynamics("ula", 1), [-INF, INF], INF),
        (double_well(0, 0.1), 0.05, Dynamics("ula", 1), [-INF, INF], INF),
        (double_well(0, 0.1), 0.5, Dynamics("ula", 1), [], math.nan),
        (["2*log(1 + x^2)"], 0.1, Dynamics("gibbs", 1), [-INF, INF], 3),
        (quadratic(0), 2.9, Dynamics(momentum=0.5), [-INF, INF], INF),
        (quadratic(0), 3.1, Dynamics(momentum=0.5), [], math.nan),
    ],
)
def test_traps_and_tails(losses, eta, dynamics, ends, index):
    theory = survey_under(survey(session(losses, eta).problem), dynamics).theory
    assert theory.traps.ravel().tolist() == pytest.approx(ends, abs=1e-9)
    assert theory.tail_index == pytest.approx(index, rel=1e-5, nan_ok=True)


def test_a_trace_of_momentum_leaves_sgds_tail():
    sgd = survey(session(quadratic(2), 0.3).problem)
    found = survey_under(sgd, Dynamics(momentum=1e-6)).theory.tail_index
    assert found == pytest.approx(sgd.theory.tail_index, rel=0.01)


@pytest.mark.parametrize(
    ("settings", "problem", "cause"),
    [
        ({"schedule": "eta/k"}, {}, "count from 0"),
        ({"schedule": "eta - t", "steps": 9}, {}, "at k = 2"),
        ({"schedule": "eta*x"}, {}, "unknown name 'x'"),
        ({"sampling": "cyclic"}, {"probabilities": [1, 2]}, "must be equal"),
        ({"momentum": 1}, {}, "1"),
    ],
)
def test_bad_dynamics_are_refused(settings, problem, cause):
    with pytest.raises(InputError, match=cause):
        session(quadratic(0), 0.1, {"particles": settings}, **problem)

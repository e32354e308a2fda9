"""The cases in which a textbook solve draws a plausible wrong curve."""

import math

import numpy as np
import pytest
from support import double_well, quadratic, session, solve

import sgdtui


def only(solution):
    assert solution.status == "ok", solution.message
    (law,) = solution.laws
    return law, law.marginals[0]


def affine_cdf(slopes, shifts, chances, x, depth=60):
    """P(X ≤ x) for increasing maps, by following x backwards until it leaves the trap."""
    low, high = np.sort(shifts / (1 - slopes))[[0, -1]]
    owner, weight, total = np.arange(len(x)), np.ones(len(x)), np.zeros(len(x))
    for _ in range(depth):
        np.add.at(total, owner[x >= high], weight[x >= high])
        inside = (x > low) & (x < high)
        x = ((x[inside, None] - shifts) / slopes).ravel()
        owner, weight = (
            np.repeat(owner[inside], len(slopes)),
            np.outer(weight[inside], chances).ravel(),
        )
    return total


@pytest.mark.parametrize("seed", range(8))
def test_errors_cover_the_distance_to_singular_laws(seed):
    random = np.random.default_rng(seed)
    slopes, shifts = random.uniform(0.05, 0.5, 2), np.array([-1.0, 1.0])
    chances = random.dirichlet([6, 6])
    maps = [f"{s!r}*x + {c!r}" for s, c in zip(slopes.tolist(), shifts.tolist(), strict=True)]
    law, marginal = only(solve("ulam", maps, 1, kind="maps", probabilities=chances.tolist()))
    on_the_law, even = marginal.quantile(random.random(4000)), np.linspace(*law.support[0], 4001)
    off = [
        np.abs(marginal.cdf(x) - affine_cdf(slopes, shifts, chances, x)) for x in (on_the_law, even)
    ]
    assert law.cdf_error / 30 < off[0].max() <= law.cdf_error
    assert off[1].mean() * np.ptp(even) <= law.error < 1e-3


@pytest.mark.parametrize("tolerance", [1e-2, 1e-5, 1e-7])
def test_tolerance_is_met_on_the_trapezoid(tolerance):
    law, marginal = only(solve("ulam", quadratic(0), 1 - 0.5**0.5, {"tolerance": tolerance}))
    x, knee = np.linspace(-1, 0, 20001), 3 - 8**0.5
    height = 1 / (1 + knee)
    exact = np.where(x < -knee, height * (x + 1) ** 2 / (2 - 2 * knee), 0.5 + height * x)
    assert law.cdf_error / 100 < np.abs(marginal.cdf(x) - exact).max() <= law.cdf_error <= tolerance


def test_a_tolerance_that_floats_cannot_reach_is_unconverged():
    asked = solve("ulam", quadratic(0), 0.999, {"tolerance": 1e-3})
    assert asked.status == "unconverged"
    assert asked.laws[0].cdf_error > 1e-3


def test_small_steps_show_no_numerical_diffusion():
    law, _ = only(solve("ulam", quadratic(0.5), 1e-4))
    assert law.covariance[0, 0] == pytest.approx(1e-4 / (2 - 1.25e-4), rel=5e-4)


def test_steps_that_swing_across_the_minimiser():
    law, _ = only(solve("ulam", quadratic(0), 1.999))
    assert law.covariance[0, 0] == pytest.approx(1999, rel=1e-3)


@pytest.mark.parametrize(("centre", "scale"), [(1e6, 1), (0, 1e-6)])
def test_far_and_small_problems(centre, scale):
    law, _ = only(solve("ulam", [f"(x - {centre} {sign} {scale})^2/2" for sign in "+-"], 0.1))
    assert abs(law.mean[0] - centre) <= law.error < 1e-4 * scale
    assert law.covariance[0, 0] == pytest.approx(scale**2 / 19, rel=1e-3)


def test_hundreds_of_losses_and_minibatches():
    centres = np.random.default_rng(0).normal(size=300)
    law, _ = only(solve("ulam", [f"(x - {c!r})^2/2" for c in centres.tolist()], 0.1))
    assert law.covariance[0, 0] == pytest.approx(centres.var() / 19, rel=1e-3)
    law, _ = only(solve("ulam", quadratic(0), 0.1, batch=8))
    assert law.covariance[0, 0] == pytest.approx(1 / 19 / 8, rel=1e-3)
    too_many = solve("ulam", [f"(x - {k})^2" for k in range(50)], 0.1, batch=5)
    assert too_many.status == "not-applicable"


def test_the_logarithm_of_a_tiny_well_mass_is_linear_in_one_over_eta():
    logs = []
    for eta in (0.008, 0.004, 0.002):
        law, _ = only(solve("ulam", double_well(0.045, 0.7), eta))
        logs.append(math.log(law.wells[1]))
    assert logs[2] < math.log(1e-90)
    assert logs[2] - logs[1] == pytest.approx(2 * (logs[1] - logs[0]), abs=0.1)


def test_gap_and_passages_of_two_wells_fit_a_two_state_chain():
    ulam = solve("ulam", double_well(0.002, 0.5), 0.05)
    rates = [1 / passage.steps for passage in ulam.passages]
    assert ulam.gap == pytest.approx(sum(rates), rel=0.02, abs=0)
    assert ulam.gap < 1e-25
    assert ulam.mixing_time == pytest.approx(1 / ulam.gap)
    assert rates[0] / sum(rates) == pytest.approx(0.1334, rel=0.02)


def test_passage_times_agree_with_simulation():
    ulam = solve("ulam", double_well(0, 1), 0.25)
    random, x, steps = np.random.default_rng(0), np.full(20_000, -1.0), 0
    while len(x):
        steps += len(x)
        x = x - 0.25 * (x**3 - x + random.choice([-1.0, 1.0], len(x)))
        x = x[x < 1]
    assert ulam.passages[0].steps == pytest.approx(steps / 20_000, rel=0.04)


@pytest.mark.parametrize(("rate", "period"), [(2.5, 1), (3.2, 2), (3.5, 4), (3.83, 3)])
def test_an_attracting_cycle_is_atoms_with_a_period(rate, period):
    law, marginal = only(solve("ulam", [f"{rate}*x*(1-x)"], 1, kind="maps"))
    orbit = [0.5]
    for _ in range(2000):
        orbit.append(rate * orbit[-1] * (1 - orbit[-1]))
    assert law.period == period
    assert marginal.left[marginal.is_atom] == pytest.approx(sorted(orbit[-period:]), abs=1e-9)


def test_a_cycle_around_a_trap_is_a_second_law():
    ulam = solve("ulam", ["-x^3*(5 - 3*x^2)/2"], 1, kind="maps", start=0.99)
    assert [(law.period, law.weight) for law in ulam.laws] == [(2, pytest.approx(1)), (1, 0)]
    assert ulam.laws[0].covariance[0, 0] == pytest.approx(1)


def test_a_lattice_walk_keeps_the_phase_of_its_start():
    # Between the kinks the walk is free, and one step beyond them it is always turned back.
    _, marginal = only(solve("ulam", ["abs(x - 1)", "abs(x + 1)"], 0.4, start=0.1))
    assert marginal.left[marginal.is_atom] == pytest.approx([-1.1, -0.7, -0.3, 0.1, 0.5, 0.9, 1.3])
    assert marginal.mass[marginal.is_atom] == pytest.approx(np.array([1, 2, 2, 2, 2, 2, 1]) / 12)


def test_a_plateau_has_no_single_law():
    ulam = solve("ulam", ["relu(1 - x)", "relu(x - 2)"], 0.1)
    assert ulam.status == "not-applicable"
    assert "at rest" in ulam.message


def test_the_tail_has_the_predicted_slope():
    law, marginal = only(solve("ulam", quadratic(2.2), 0.4))
    near, far = marginal.survival(np.array([1e3, 1e9]))
    assert math.log10(near / far) / 6 == pytest.approx(law.tail_index, rel=0.01)


def test_a_cantor_law_refines_in_the_focus():
    focus = [1 - 2 * 3.0**-14, 1]  # a copy of the whole law, with 2^−14 of the mass
    _, marginal = only(solve("ulam", quadratic(0), 2 / 3, {"focus": focus}))
    x = np.linspace(-1, 1, 301)
    copy = marginal.survival(np.interp(x, [-1, 1], focus)) * 2**14
    exact = affine_cdf(np.full(2, 1 / 3), np.array([-2 / 3, 2 / 3]), [0.5, 0.5], x)
    assert np.abs(1 - copy - exact).max() < 5e-3


@pytest.mark.parametrize(
    ("losses", "eta", "settings"),
    [
        (quadratic(0.5), 0.001, {"cells": 64, "domain": [-0.6, 2]}),  # cells wider than steps
        (double_well(0.002, 0.5), 0.05, {"cells": 100}),
        (quadratic(2.2), 0.4, {"cells": 4096, "domain": [-10, 10]}),  # a tail cut off
        (quadratic(0), 0.75, {"cells": 300}),
    ],
)
def test_a_poor_grid_owns_up_to_its_error(losses, eta, settings):
    solvers = {"ulam": {}, "poor": {"method": "ulam", **settings}}
    result = sgdtui.run(session(losses, eta, solvers))
    (law,), apart = result.solvers["poor"].laws, result.distances["poor"]
    assert len(law.marginals[0].mass) == settings["cells"]
    assert law.cdf_error / 30 < apart.ks <= law.cdf_error
    assert law.error / 30 < apart.w1 <= law.error


def test_observables_have_honest_error_bars():
    observables = {"right": "step(x - 0.05)", "square": "x^2", "none": "log(x)"}
    result = sgdtui.run(session(quadratic(0.5), 0.1, {"ulam": {}}, observables=observables))
    found = result.solvers["ulam"].laws[0].observables
    for name, exact in {"right": 1 - 0.6124927144848564, "square": 4 / 75}.items():
        assert abs(found[name].value - exact) <= found[name].error < 1e-4
    assert math.isnan(found["none"].value)


def test_an_observable_that_outgrows_the_tail_does_not_exist():
    observables = {"size": "abs(x)", "square": "x^2"}
    result = sgdtui.run(session(quadratic(2.2), 0.4, {"ulam": {}}, observables=observables))
    found = result.solvers["ulam"].laws[0].observables
    assert math.isfinite(found["size"].value)
    assert math.isnan(found["square"].value)


def observed(formula, eta):
    made = session(quadratic(0), eta, {"ulam": {}}, observables={"f": formula})
    return sgdtui.run(made).solvers["ulam"].laws[0].observables["f"]


@pytest.mark.parametrize("rate", [20, 200])
def test_the_error_of_an_observable_covers_the_tail_that_the_grid_leaves_out(rate):
    exact = np.cosh(rate * 0.02 * 0.98 ** np.arange(3000)).prod()
    value, error = observed(f"exp({rate}*x)", 0.02)
    assert abs(value - exact) <= error
    assert rate > 20 or error < 0.01 * exact


def test_poles_under_the_uniform_law():
    for formula in ("1/(1 - x)", "1/x^2", "1/abs(x - 0.3)"):
        assert math.isnan(observed(formula, 0.5).value)
    for formula, exact in {"1/sqrt(abs(x))": 2, "log(1 + x)": math.log(2) - 1}.items():
        value, error = observed(formula, 0.5)
        assert abs(value - exact) <= error < 0.2


def test_runs_reach_a_minimiser_that_attracts_only_slowly():
    assert solve("ulam", ["x^4/4"], 0.1, start=1).laws[0].weight == pytest.approx(1)


def test_slopes_that_cancel_give_no_gap():
    ulam = solve("ulam", ["x^2/4", "5*(x - 1)^2/2"], 0.6, probabilities=[0.8, 0.2])
    assert math.isnan(ulam.gap)


@pytest.mark.parametrize(
    ("losses", "eta"),
    [
        (["sigmoid(x)^2", "(sigmoid(x) - 1)^2"], 0.5),  # far out, the steps are lost in rounding
        (["(tanh(x) - 0.5)^2", "(tanh(x) - 1.2)^2"], 0.3),  # and here one never turns back
        (["(1 + x^2)^0.4 + x", "(1 + x^2)^0.4 - x"], 0.3),  # the drift fades, and the noise stays
    ],
)
def test_losses_that_level_off_agree_with_simulation(losses, eta):
    law, _ = only(solve("ulam", losses, eta))
    problem, random, x = session(losses, eta).problem, np.random.default_rng(0), np.ones(20_000)
    for _ in range(200):
        x -= eta * np.where(random.random(len(x)) < 0.5, *problem.gradients(x))
    assert law.tail_index == math.inf
    assert abs(law.mean[0] - x.mean()) < 5 * x.std() / len(x) ** 0.5
    assert law.covariance[0, 0] == pytest.approx(x.var(), rel=0.05)


def test_runs_that_stop_on_a_plateau_are_accounted_for():
    dead = ["(relu(x) - 1)^2", "(relu(x) - 2)^2"]
    ulam = solve("ulam", dead, 0.1, start={"uniform": [-1, 3]})
    assert ulam.laws[0].weight == pytest.approx(0.75, abs=1e-3)
    assert "0.25 of the runs" in ulam.message


def test_a_map_with_a_hole_has_an_escape_rate():
    ulam = solve("ulam", ["min(3*x, 3 - 3*x)"], 1, kind="maps", domain=[0, 1])
    assert (ulam.status, ulam.escape_rate) == ("no-law", pytest.approx(1 / 3, rel=0.01))


def test_slopes_that_differ_by_side_have_the_same_tail():
    law, _ = only(solve("ulam", ["max(2*x, 0.3*x) + 1", "min(0.3*x, 2*x) - 1"], 1, kind="maps"))
    assert (2**law.tail_index + 0.3**law.tail_index) / 2 == pytest.approx(1)


def test_a_start_on_a_repelling_fixed_point_reaches_no_law():
    ulam = solve("ulam", ["x^4/4 - x^2/2", "x^4/4 - x^2"], 0.1, start={"points": [0, 0.5]})
    assert [law.weight for law in ulam.laws] == pytest.approx([0, 0.5])
    assert ulam.diverged == 0


@pytest.mark.parametrize(("b", "eta"), [(1, 0.63), (1.2, 0.53), (1.1, 0.9), (0.9, 1.1), (2, 0.178)])
@pytest.mark.parametrize("cells", [256, 2048])
def test_few_cells_under_a_long_tail_give_the_variance_or_say_that_they_cannot(b, eta, cells):
    result = sgdtui.run(session(quadratic(b), eta, {"ulam": {"cells": cells}}))
    ulam, exact = result.solvers["ulam"], eta / (2 - eta * (1 + b * b))
    assert not [check for check in result.checks if check.status == "fail"]
    assert ulam.laws[0].covariance[0, 0] == pytest.approx(
        exact, rel=0.1 if ulam.status == "ok" else 1
    )


@pytest.mark.parametrize(
    ("maps", "mean"),
    [
        (["sqrt(1 - x)", "1"], 2 / 3),  # a chain on 0 and 1
        (["sqrt(x - 2) + 2", "2"], 2.0),
        (["sqrt(x) + 1", "0"], None),
    ],
)
def test_a_law_may_reach_the_edge_of_the_domain(maps, mean):
    if mean is None:  # the k-th point of the orbit of 0 has mass 2^−(k+1)
        x = mean = 0.0
        for k in range(60):
            mean, x = mean + x / 2 ** (k + 1), math.sqrt(x) + 1
    law, _ = only(solve("ulam", maps, 1, kind="maps"))
    assert law.mean[0] == pytest.approx(mean, abs=1e-9)


def test_a_step_over_the_edge_of_the_domain_leaves_no_law():
    assert solve("ulam", ["sqrt(x) + 1", "x/2"], 1, kind="maps").status == "ok"
    assert solve("ulam", ["sqrt(x) + 1", "x/2 - 1e-6"], 1, kind="maps").status == "no-law"


@pytest.mark.parametrize("maps", [["-x"], ["x", "2 - x"], ["x^1.1 + 1", "0"]])
def test_laws_that_cannot_be_listed_are_not_denied(maps):
    assert solve("ulam", maps, 1, kind="maps").status == "not-applicable"


def test_runs_that_all_leave_in_a_bounded_time_have_no_shape():
    ulam = solve("ulam", ["x^2 + 0.26"], 1, kind="maps")
    assert (ulam.status, ulam.escape_rate, ulam.quasi_stationary) == ("no-law", 1.0, None)


def test_an_outlier_that_sets_the_scale_does_not_blur_the_well():
    slopes, shifts, eta = np.array([1, 1, 1e-7]), np.array([1, -1, 0.1]), 0.01
    law, _ = only(
        solve("ulam", [f"{a}*x^2/2 + {b}*x" for a, b in zip(slopes, shifts, strict=True)], eta)
    )
    at_rest = shifts - slopes * shifts.sum() / slopes.sum()
    variance = np.mean((eta * at_rest) ** 2) / (1 - np.mean((1 - eta * slopes) ** 2))
    assert law.covariance[0, 0] == pytest.approx(variance, rel=1e-4)


@pytest.mark.parametrize(
    ("losses", "start", "period"),
    [
        (["abs(x - 1)", "abs(x + 1)"], 0.03, 2),  # every step is one to the left or to the right
        (["abs(x - 1)", "abs(x + 1)"], {"uniform": [-0.5, 0.5]}, 2),
        (["abs(x - 1)", "2*abs(x + 1)"], 0.03, 1),  # cycles of lengths 2 and 3
    ],
)
def test_a_lattice_walk_has_the_period_of_its_steps(losses, start, period):
    assert only(solve("ulam", losses, 0.13, start=start))[0].period == period


@pytest.mark.parametrize("kinked", ["abs(sin(3*x))/3", "relu(cos(2*x))/2", "max(sin(x), cos(x))"])
def test_kinks_that_go_on_for_ever_do_not_hide_the_law(kinked):
    losses = [f"{kinked} + x^2 + 2*x", "x^2 - 2*x"]
    law, _ = only(solve("ulam", losses, 0.1))
    problem, random = session(losses, 0.1).problem, np.random.default_rng(0)
    x = np.zeros(20_000)
    for _ in range(60):
        x -= 0.1 * np.choose(random.integers(2, size=len(x)), problem.gradients(x))
    assert law.mean[0] == pytest.approx(x.mean(), abs=5 * x.std() / len(x) ** 0.5)
    assert law.covariance[0, 0] == pytest.approx(x.var(), rel=0.05)


def test_a_well_that_a_far_kink_dwarfs_is_solved_or_declined_but_not_denied():
    for far, status in (("1e10", "ok"), ("5e11", "not-applicable")):
        assert solve("ulam", [f"x^2 + x + relu(x - {far})", "x^2 - x"], 0.1).status == status


def test_a_dwarfed_well_is_not_left_out_of_the_list_of_laws():
    near, far = ([f"(x - {c})^2*(1 - x/{at})^2" for c in (0, 1)] for at in ("1e9", "1e11"))
    assert len(solve("ulam", near, 0.1).laws) == 2
    assert "lost beside it" in solve("ulam", far, 0.1).message


@pytest.mark.parametrize(
    "poles",
    ["tan(x)/1e4", "tan(x/4)", "-tan(x/9)", "1/cos(x/4)", "-log(cos(x/4))", "sqrt(abs(cos(x/4)))"],
)
def test_poles_that_go_on_for_ever_call_for_a_domain(poles):
    losses = [f"{poles} + x^2", "(x - 1)^2"]
    assert "problem.domain" in solve("ulam", losses, 0.1).message
    problem = {"losses": losses, "domain": [-20, 20]}
    made = sgdtui.load({"problem": problem, "parameters": {"eta": 0.1}, "solvers": {"ulam": {}}})
    (law,), random = sgdtui.run(made).solvers["ulam"].laws, np.random.default_rng(0)
    x = np.zeros(20_000)
    for _ in range(60):
        x -= 0.1 * np.choose(random.integers(2, size=len(x)), made.problem.gradients(x))
    assert law.mean[0] == pytest.approx(x.mean(), abs=5 * x.std() / len(x) ** 0.5)
    assert law.covariance[0, 0] == pytest.approx(x.var(), rel=0.05)


@pytest.mark.parametrize(
    ("b", "status"), [(0.8, "ok"), (0.9, "unconverged"), (0.908, "unconverged")]
)
@pytest.mark.parametrize("settings", [{}, {"cells": 1000}])
def test_mass_that_lingers_at_a_repelling_point_is_in_the_errors(b, status, settings):
    # Each step multiplies x, so the mean logarithm of the factor is 0 under the true law.
    growth = {"growth": f"log(1 + eta*(1 - x^2)) + log(1 - eta*{b})"}
    ulam = solve("ulam", ["x^4/4 - x^2/2", f"{b}*x^2/2"], 0.1, settings, observables=growth)
    assert ulam.status == status
    for law in ulam.laws:
        assert abs(law.observables["growth"].value) <= law.observables["growth"].error


def test_runs_that_dive_below_every_float_are_owned_up_to():
    maps = ["sqrt(x)", "x^1.5/2"]
    random, depth = np.random.default_rng(0), np.ones(20_000)  # −log x
    for _ in range(300):
        depth = np.where(random.random(len(depth)) < 0.5, depth / 2, 1.5 * depth + math.log(2))
    ulam = solve("ulam", maps, 1, kind="maps")
    assert abs(ulam.laws[0].mean[0] - np.exp(-depth).mean()) < ulam.laws[0].error
    particles = solve("particles", maps, 1, {"count": 500}, kind="maps")
    assert (ulam.status, particles.status) == ("unconverged", "unconverged")


@pytest.mark.parametrize("cells", [1000, 2048, 3000])
def test_a_grid_of_ones_own_invents_no_laws_beside_a_cycle(cells):
    maps = ["3.5*x*(1 - x)", "3.51*x*(1 - x)"]
    law, _ = only(solve("ulam", maps, 1, {"cells": cells}, kind="maps", start=0.3))
    assert law.period > 1


@pytest.mark.parametrize(("weight", "regime"), [("2", "many"), ("sqrt(2)", "unknown")])
def test_only_a_walk_on_a_lattice_has_many_laws(weight, regime):
    made = session(["abs(x - 1)", f"{weight}*abs(x + 1)"], 0.13, {"gaussian": {}})
    assert sgdtui.run(made).theory.regime == regime

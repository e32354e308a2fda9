"""The small-step expansion, against its closed form for two losses and against SGD's own law."""

import math

import numpy as np
import pytest
from scipy import integrate
from support import quadratic, solve

from sgdtui.law import distances

SEXTIC = "5*x^6/3 - 2*x^5 + 7*x^4/8 + 5*x^3/6 - 3*x^2/4"


@pytest.mark.parametrize(
    ("b", "eta", "l1"), [(0.5, 0.1, 0.003862), (0.5, 0.05, 0.001193), (0, 0.1, 7.255e-5)]
)
def test_distance_from_the_true_law(b, eta, l1):
    true, ours = (
        solve(method, quadratic(b), eta, {"cells": 1 << 15}).laws[0].marginals[0]
        for method in ("ulam", "wkb")
    )
    edges = np.linspace(-1, 2, 601)
    assert np.abs(true.mass_between(edges) - ours.mass_between(edges)).sum() == pytest.approx(
        l1, rel=0.02
    )


def test_a_rare_well():
    losses = ["x^6 + x^3 - x^2/2 + x", "7*x^6/3 - 4*x^5 + 7*x^4/4 + 2*x^3/3 - x^2 - x"]
    (law,) = solve("wkb", losses, 0.01).laws
    assert law.support[0] == pytest.approx([-0.9508334107976655, 1])
    assert law.wells[1] == pytest.approx(1.713e-7, rel=1e-3)


def test_against_the_formula_in_terms_of_q():
    """For g = F′ ± 1, F′ = log cosh(q)/q, and with F″ = 1 the exponent needs no root."""

    def place(q):
        return math.log(math.cosh(q)) / q

    def weight(q):
        exponent = -(q * place(q) - integrate.quad(place, 0, q)[0]) / 0.3
        slope = (math.tanh(q) - place(q)) / q
        return math.exp(
            exponent + q * place(q) / 2 - integrate.quad(place, 0, q)[0] / 2
        ) * math.sqrt(slope)

    total, second = (
        integrate.quad(lambda q, k=k: weight(q) * place(q) ** k, 0, 300, limit=200)[0]
        for k in (0, 2)
    )
    (law,) = solve("wkb", quadratic(0), 0.3).laws
    assert law.covariance[0, 0] == pytest.approx(second / total, rel=1e-4)


def test_a_batch_is_its_distinct_batches_as_losses():
    f, g = "3*x^2/4 + x + x^4/20", "x^2/4 - x"
    (batched,) = solve("wkb", [f, g], 0.1, batch=2).laws
    (listed,) = solve("wkb", [f, g, f"({f} + {g})/2"], 0.1, probabilities=[1, 1, 2]).laws
    assert batched.covariance == pytest.approx(listed.covariance, rel=1e-9)
    assert batched.mean == pytest.approx(listed.mean, abs=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_it_beats_the_diffusion_on_random_losses(seed):
    rng = np.random.default_rng(seed)
    losses = [
        f"{rng.uniform(0.5, 1)}*(x - {c})^2/2 + x^4/30" for c in rng.normal(size=3 + 5 * seed)
    ]
    true, ours, diffusion = (
        solve(method, losses, 0.03, {"cells": 4096}).laws[0].marginals[0]
        for method in ("ulam", "wkb", "diffusion")
    )
    assert distances(true, ours).ks < distances(true, diffusion).ks / 3


def test_one_law_per_trap_with_its_chance():
    laws = solve("wkb", [f"{SEXTIC} + x/10", f"{SEXTIC} - x/10"], 0.05, start=0.4).laws
    assert [law.weight for law in laws] == pytest.approx([0, 1])
    assert laws[1].support[0] == pytest.approx([0.4294162245932362, 0.5492379076362865])


def test_gradients_that_fade_without_changing_sign():
    (law,) = solve("wkb", ["softplus(x)", "softplus(-x)"], 0.1).laws
    assert law.covariance[0, 0] == pytest.approx(
        solve("ulam", ["softplus(x)", "softplus(-x)"], 0.1, {"cells": 8192})
        .laws[0]
        .covariance[0, 0],
        rel=2e-3,
    )


@pytest.mark.parametrize(
    ("losses", "eta", "words"),
    [
        (quadratic(0.5), 2 / 3, "slope"),
        (quadratic(0), 1.5, "slope -0.5"),
        (["x", "-x"], 0.1, "no trap"),
    ],
)
def test_not_applicable(losses, eta, words):
    solution = solve("wkb", losses, eta)
    assert solution.status == "not-applicable"
    assert words in solution.message

"""The inline elementary functions, against NumPy's."""

import numpy as np
import pytest
from sgdtui_kernels import inline

SPECIAL = [0.0, -0.0, 5e-324, -5e-324, 1e-310, 1.0, -1.0, np.inf, -np.inf, np.nan]


def points(name):
    rng = np.random.default_rng(1)
    largest = 14 if name in ("sin", "cos") else 308
    sizes = 10 ** np.concatenate([rng.uniform(-320, largest, 4000), rng.uniform(-3, 3, 20_000)])
    hard = [
        np.arange(1, 2000) * np.pi / 2,
        1 + rng.normal(0, 1e-6, 200),
        rng.uniform(700, 750, 2000),
    ]
    x = np.concatenate([sizes, *hard])
    return np.concatenate([x, -x, SPECIAL])


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sin", "cos", "sinh", "cosh"])
def test_within_four_ulp(name):
    x = points(name)
    found = np.array([getattr(inline, name)(each) for each in x.tolist()])
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(x)
    finite = np.isfinite(exact)
    np.testing.assert_array_equal(found[~finite], exact[~finite])
    assert (np.abs(found[finite] - exact[finite]) / np.spacing(np.abs(exact[finite]))).max() <= 4


@pytest.mark.parametrize("x", [2.0**48, -1e20, 1e308])
def test_a_sine_with_no_phase_left_is_zero(x):
    assert inline.sin(x) == inline.cos(x) == 0


def test_a_power_is_numpys():
    rng = np.random.default_rng(2)
    bases = np.concatenate([rng.normal(size=60) * 10 ** rng.uniform(-9, 9, 60), SPECIAL])
    exponents = np.concatenate([rng.normal(0, 3, 20), [0, 1, -1, 2, -2, 3, -3, 1.5, np.nan]])
    found = [[inline.power(u, v) for v in exponents.tolist()] for u in bases.tolist()]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found, bases[:, None] ** exponents, rtol=2e-13, atol=1e-320)

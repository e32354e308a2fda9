"""The orders of the two pairs, on dx/dt = −sin x."""

import numpy as np
import pytest
from sgdtui_kernels.draws import BLOCK
from sgdtui_kernels.runge_kutta import BOGACKI_SHAMPINE, DORMAND_PRINCE, combine


def errors(tableau, length):
    """Of one move from 1: the true error, and the pair's estimate."""
    x, trial, h = np.ones(BLOCK), np.empty(BLOCK), np.full(BLOCK, length)
    slopes = np.zeros((len(tableau) - 1, BLOCK))
    for stage in range(len(slopes)):
        combine(tableau[stage, :stage], slopes, h, x, trial)
        slopes[stage] = np.sin(trial)
    true = 2 * np.arctan(np.tan(0.5) * np.exp(-length))
    return np.abs([trial[0] - true, length * tableau[-1] @ slopes[:, 0]])


@pytest.mark.parametrize(("tableau", "order"), [(BOGACKI_SHAMPINE, 3), (DORMAND_PRINCE, 5)])
def test_a_pair_has_its_order_and_an_estimate_of_one_less(tableau, order):
    powers = np.log2(errors(tableau, 0.05) / errors(tableau, 0.025))
    assert powers == pytest.approx([order + 1, order], abs=0.3)

"""The losses that particles draw, read back from where the particles end."""

import numpy as np
import pytest
from scipy import stats
from sgdtui_kernels import draws
from support import solve

COUNT = 40_000


def digits(chances, steps, seed=0, length=12):
    """Each particle's last draws: under x ← (x + i)/4 they are its digits in base 4."""
    maps = [f"(x + {digit})/4" for digit in range(len(chances))]
    settings = {"count": COUNT, "steps": steps, "seed": seed, "keep": True}
    solution = solve("particles", maps, 1, settings, kind="maps", probabilities=chances, start=0)
    return (solution.kept["particles"] * 4.0 ** np.arange(1, length + 1)).astype(int) % 4


def independent(first, second, chances):
    size = len(chances)
    counts = np.bincount((first * size + second).ravel(), minlength=size**2)
    return stats.chisquare(counts, np.outer(chances, chances).ravel() * first.size).pvalue > 1e-5


@pytest.mark.parametrize(
    "chances", [[0.5] * 2, [0.3, 0.7], [0.99, 0.01], [0.2, 0.5, 0.3], [1 / 3] * 3]
)
def test_draws_are_independent_across_steps_particles_and_seeds(chances):
    drawn = digits(chances, 70)  # these straddle the end of a 64-bit word
    for lag in (1, 2, 5, 8):
        for step in range(12 - lag):
            assert independent(drawn[:, step], drawn[:, step + lag], chances)
    assert independent(drawn[::2], drawn[1::2], chances)
    assert independent(drawn[: COUNT // 2], drawn[COUNT // 2 :], chances)
    assert independent(drawn, digits(chances, 70 + 64), chances)
    reseeded = digits(chances, 70, seed=1)
    assert independent(drawn, reseeded, chances)
    assert independent(drawn[1:], reseeded[:-1], chances)


@pytest.mark.parametrize("chance", [1 / 3, 3e-4, 1e-6, 1 - 1e-5])
def test_a_coin_has_its_chance_to_the_last_digit(chance):
    settings = {"count": 20_000, "steps": 10_000}
    weights = [chance, 1 - chance]
    solution = solve("particles", ["-x", "0*x"], 1, settings, probabilities=weights, start=0)
    heads = round(solution.laws[0].mean[0] * 20_000)
    assert abs(heads - chance * 2e8) < 4.5 * np.sqrt(chance * (1 - chance) * 2e8)


@pytest.mark.parametrize("size", [3, 4, 5, 64, 1000])
def test_an_alias_table_holds_the_probabilities(size):
    p = np.random.default_rng(size).dirichlet(np.full(size, 0.3))
    table = draws.alias_table(p)
    low = np.uint64(len(table) - 1)
    kept = (table & ~low) / 2.0**64
    held = kept + np.bincount((table & low).astype(int), 1 - kept, len(table))
    np.testing.assert_allclose(held[:size] / len(table), p, atol=1e-14)
    assert not held[size:].any()


def test_uniforms_are_even_and_their_streams_unrelated():
    keys = draws.particle_keys(3, 0, COUNT)
    first, second = draws.uniforms(keys, 0), draws.uniforms(keys, 1)
    assert len(set(keys)) == COUNT
    assert stats.kstest(first, "uniform").pvalue > 1e-4
    assert independent((8 * first).astype(int), (8 * second).astype(int), np.full(8, 1 / 8))


def last_draws(size, steps, seed=0, count=COUNT):
    """The last three draws among equally likely maps, as digits in base 1,024."""
    maps = [f"(x + {digit})/1024" for digit in range(size)]
    settings = {"count": count, "steps": steps, "seed": seed, "keep": True}
    solution = solve("particles", maps, 1, settings, kind="maps", start=0)
    return (solution.kept["particles"] * 1024.0 ** np.arange(1, 4)).astype(int) % 1024


@pytest.mark.parametrize("size", [8, 17, 200])
def test_many_equally_likely_losses_are_drawn_evenly_and_independently(size):
    drawn, even = last_draws(size, 9), np.full(size, 1 / size)  # the last begins a new word
    for column in drawn.T:
        assert stats.chisquare(np.bincount(column, minlength=size)).pvalue > 1e-5
    for first, second in [(0, 1), (1, 2), (0, 2)]:
        assert independent(drawn[:, first], drawn[:, second], even)
    assert independent(drawn[::2], drawn[1::2], even)
    assert independent(drawn, last_draws(size, 9, seed=1), even)
    np.testing.assert_array_equal(last_draws(size, 8, count=301)[:, :2], drawn[:301, 1:])


def test_a_polynomial_step_reads_the_same_coins_as_any_other():
    def ends(loss):
        settings = {"count": 301, "steps": 150, "keep": True}
        losses = [f"{loss} + x", f"{loss} + x^3/9 - x"]
        return solve("particles", losses, 0.01, settings, start=0).kept["particles"]

    np.testing.assert_allclose(ends("x^4"), ends("x^4 + 1e-300*sin(x)"), atol=1e-13)


def test_every_bit_of_a_stream_is_fair_and_unrelated_to_its_neighbours():
    """Across positions, particles and seeds, each of 52 bits against each of 52."""

    def bits(seed, first, stream):
        words = draws.uniforms(draws.particle_keys(seed, first, COUNT), stream) * 2.0**52
        return (words.astype(np.int64)[:, None] >> np.arange(52) & 1).astype(np.float32) * 2 - 1

    own = bits(0, 0, 0)
    assert np.abs(own.sum(axis=0)).max() < 4.5 * np.sqrt(COUNT)
    for other in [
        (0, 0, 1),
        (0, 0, 64),
        (0, 1, 0),
        (0, 256, 0),
        (1, 0, 0),
        (1, 1, 1),
        (2**32, 0, 0),
    ]:
        z = own.T @ bits(*other) / np.sqrt(COUNT)
        assert np.abs(z).max() < 5.5
        assert stats.chi2.sf((z**2).sum(), z.size) > 1e-5


def test_one_particles_stream_is_even_and_has_no_serial_correlation():
    key = draws.particle_keys(0, 0, 1)
    u = np.concatenate([draws.uniforms(key, position) for position in range(COUNT)])
    assert stats.kstest(u, "uniform").pvalue > 1e-4
    spectrum = np.abs(np.fft.rfft(u - 0.5)) ** 2
    assert np.abs(np.fft.irfft(spectrum)[1:]).max() * 12 < 5.5 * np.sqrt(COUNT)  # at every lag

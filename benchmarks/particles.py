"""Particle steps per second, beside JAX or NumPy on the same work and cores, in float64.

    python benchmarks/particles.py [WORD ...]

Words choose the rows whose names hold any of them, such as data, tanh, threads or memory.
Our time is that of `sgdtui.run`, so it includes the theory, the histogram and the checks. The peer
only steps. It is written in several ways, and the quickest of them counts.
"""

import json
import math
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from timing import Timed, print_table, race

import sgdtui
from sgdtui.pipeline import default_threads

jax.config.update("jax_enable_x64", True)

ETA, START, COUNT, BITS = 0.01, 0.0, 1 << 17, 32
SGLD_STEPS, JUMPS = 1024, 1024
DATA_ROWS, DATA_ETA, DATA_COUNT = 1000, 0.002, 1 << 13
DATA_STEPS = {2: 16384, 8: 8192, 64: 8192}  # by the number of weights
POTENTIALS = ["(x - 1)^2/2", "(x + 1)^2/2"]
SEXTIC = "5*x^6/3 - 2*x^5 + 7*x^4/8 + 5*x^3/6 - 3*x^2/4"
PEAK = """
import json, pathlib, sys, sgdtui
solution = sgdtui.run(sgdtui.load(json.loads(sys.argv[1]))).solvers["particles"]
assert solution.status == "ok", solution.message
status = pathlib.Path("/proc/self/status").read_text()
print(solution.seconds, status.partition("VmHWM:")[2].split()[0])
"""


def horner(first: list[float], second: list[float]) -> Callable:
    """The step for two gradients' coefficients, highest first, with η folded into them."""
    maps = -ETA * np.array([first, second])
    maps[:, -2] += 1

    def total(x, terms):
        return reduce(lambda higher, term: higher * x + term, terms)

    def step(x, heads):
        if maps[0, 0] != maps[1, 0]:  # with no term shared, choosing once is quicker
            return jnp.where(heads, *(total(x, row) for row in maps.tolist()))
        return total(x, [a if a == b else jnp.where(heads, a, b) for a, b in maps.T.tolist()])

    return step


class Row(NamedTuple):
    name: str
    losses: list[str]
    chance: float  # of the first loss
    step: Callable  # the peer's: x and whether the first loss was drawn, to the next x
    steps: int
    target: float


TILTED = (
    [f"{SEXTIC} + x", f"{SEXTIC} - x"],
    horner([10, -10, 3.5, 2.5, -1.5, 1], [10, -10, 3.5, 2.5, -1.5, -1]),
)
UNLIKE = (
    ["x^6 + x^3 - x^2/2 + x", "7*x^6/3 - 4*x^5 + 7*x^4/4 + 2*x^3/3 - x^2 - x"],
    horner([6, 0, 0, 3, -1, 1], [14, -20, 7, 2, -2, -1]),
)
ROWS = (
    Row("degree 6, F ± x", TILTED[0], 0.5, TILTED[1], 16384, 2),
    Row("degree 6, no term shared", UNLIKE[0], 0.5, UNLIKE[1], 16384, 2),
    Row("degree 6, F ± x, p = 0.3", TILTED[0], 0.3, TILTED[1], 4096, 10),
    Row("degree 6, no term shared, p = 0.3", UNLIKE[0], 0.3, UNLIKE[1], 4096, 10),
    Row(
        "tanh",
        ["log(cosh(x - 1))", "log(cosh(x + 1))"],
        0.5,
        lambda x, heads: x - ETA * jnp.tanh(x + jnp.where(heads, -1.0, 1.0)),
        4096,
        1.5,
    ),
    Row(
        "sin",
        ["x^2/2 - cos(3*x) + x", "x^2/2 - cos(3*x) - x"],
        0.5,
        lambda x, heads: x - ETA * (x + 3 * jnp.sin(3 * x) + jnp.where(heads, 1.0, -1.0)),
        2048,
        3,
    ),
)


def in_groups(
    group: Callable, size: int, pool: ThreadPoolExecutor, count: int = COUNT
) -> Callable[[], np.ndarray]:
    """`count` runs, in groups of `size` that share the pool's threads."""
    seeds = range(count // size)
    return lambda: np.hstack(list(pool.map(lambda seed: np.asarray(group(seed, size)), seeds)))


def peer(row: Row, size: int, unroll: int, pool: ThreadPoolExecutor) -> Callable[[], np.ndarray]:
    def fair(x, key):
        bits = jax.random.bits(key, x.shape, jnp.uint32)
        one = lambda bit, x: row.step(x, (bits >> bit.astype(jnp.uint32)) & 1 == 1)  # noqa: E731
        return jax.lax.fori_loop(0, BITS, one, x, unroll=unroll), None

    def unfair(x, key):
        heads = jax.random.bits(key, x.shape, jnp.uint32) < np.uint32(row.chance * 2**BITS)
        return row.step(x, heads), None

    @partial(jax.jit, static_argnums=1)
    def group(seed, size):
        body, length = (fair, row.steps // BITS) if row.chance == 0.5 else (unfair, row.steps)
        keys = jax.random.split(jax.random.key(seed), length)
        return jax.lax.scan(body, jnp.full(size, START), keys)[0]

    return in_groups(group, size, pool)


def measure(row: Row, pool: ThreadPoolExecutor) -> list[str]:
    problem = {"losses": row.losses, "probabilities": [row.chance, 1 - row.chance], "start": START}
    solvers = {"particles": {"count": COUNT, "steps": row.steps}}
    session = sgdtui.load({"problem": problem, "parameters": {"eta": ETA}, "solvers": solvers})
    unrolls = (1, 8, BITS) if row.chance == 0.5 else (1,)
    ways = [(size, unroll) for size in (1 << 12, COUNT) for unroll in unrolls]
    trials = race(*(peer(row._replace(steps=256), *way, pool) for way in ways), repeats=3)
    _, way = min(zip((trial.seconds for trial in trials), ways, strict=True))
    ours, theirs = race(partial(sgdtui.run, session), peer(row, *way, pool), repeats=6)
    return compared(row.name, row.steps, row.target, ours, theirs)


def compared(name: str, steps: int, target: float, ours: Timed, theirs: Timed) -> list[str]:
    """A line of the table, once the two laws are seen to agree."""
    ((law,),) = (solution.laws for solution in ours.result.solvers.values())
    sample, count = np.sort(theirs.result), len(theirs.result)
    apart = np.abs(law.marginals[0].cdf(sample) - np.arange(1, count + 1) / count).max()
    if not apart <= math.sqrt(2) * law.cdf_error:
        raise SystemExit(f"{name}: the two laws differ, by {apart:.2g} in their CDFs")
    rates = [f"{count * steps / each.seconds:.2e}" for each in (ours, theirs)]
    ratio = theirs.seconds / ours.seconds
    return [name, *rates, f"{ratio:.1f}×", f"{target:g}×", f"{apart:.1e}"]


def sgld_peers(pool: ThreadPoolExecutor) -> list[Callable[[], np.ndarray]]:
    """One word of coins serves 32 steps, as above, and each step draws a normal."""

    def steps(x, key):
        coins, *keys = jax.random.split(key, BITS + 1)
        bits = jax.random.bits(coins, x.shape, jnp.uint32)

        def one(x, drawn):
            bit, key = drawn
            kick = math.sqrt(2 * ETA) * jax.random.normal(key, x.shape)
            return TILTED[1](x, (bits >> bit) & 1 == 1) + kick, None

        return jax.lax.scan(one, x, (jnp.arange(BITS, dtype=jnp.uint32), jnp.stack(keys)))[0], None

    @partial(jax.jit, static_argnums=1)
    def group(seed, size):
        keys = jax.random.split(jax.random.key(seed), SGLD_STEPS // BITS)
        return jax.lax.scan(steps, jnp.full(size, START), keys)[0]

    return [in_groups(group, size, pool) for size in (1 << 12, COUNT)]


def process_peers(pool: ThreadPoolExecutor) -> list[Callable[[], np.ndarray]]:
    """Exact flows from jump to jump. Two losses take turns, so only the waits are drawn."""
    time = JUMPS * ETA

    def with_numpy(seed, size):
        random = np.random.Generator(np.random.SFC64(seed))
        x, left, wait = np.full(size, START), np.full(size, time), np.empty(size)
        centre = random.choice([-1.0, 1.0], size)
        while left.any():
            for _ in range(16):
                random.standard_exponential(out=wait)
                wait *= ETA
                left -= np.minimum(wait, left, out=wait)
                x -= centre
                x /= np.exp(wait, out=wait)
                x += centre
                centre *= -1
        return x

    def jump(state):
        x, left, centre, key = state
        key, own = jax.random.split(key)
        wait = jnp.minimum(ETA * jax.random.exponential(own, x.shape), left)
        return centre + (x - centre) * jnp.exp(-wait), left - wait, -centre, key

    @partial(jax.jit, static_argnums=1)
    def with_jax(seed, size):
        key, own = jax.random.split(jax.random.key(seed))
        centre = jax.random.rademacher(own, (size,), jnp.float64)
        state = jnp.full(size, START), jnp.full(size, time), centre, key
        return jax.lax.while_loop(lambda state: state[1].any(), jump, state)[0]

    ways = [(with_numpy, 1 << 13), (with_numpy, 1 << 15), (with_jax, 1 << 12), (with_jax, COUNT)]
    return [in_groups(*way, pool) for way in ways]


def measure_variant(
    method: str, losses: list[str], steps: int, target: float, peers: list
) -> list[str]:
    problem, solvers = (
        {"losses": losses, "start": START},
        {method: {"count": COUNT, "steps": steps}},
    )
    session = sgdtui.load({"problem": problem, "parameters": {"eta": ETA}, "solvers": solvers})
    ours, *theirs = race(partial(sgdtui.run, session), *peers, repeats=5)
    return compared(method, steps, target, ours, min(theirs, key=lambda timed: timed.seconds))


def data_peer(
    a: np.ndarray, y: np.ndarray, steps: int, way: tuple[int, int], pool: ThreadPoolExecutor
) -> Callable[[], np.ndarray]:
    """Least squares. A run draws the rows for BITS steps at once, by one multiplication each."""
    (size, unroll), a, y = way, jnp.array(a), jnp.array(y)

    def step(w, row):
        return w - 2 * DATA_ETA * (a[row] @ w - y[row]) * a[row], None

    def stretch(w, key):
        bits = jax.random.bits(key, (BITS, size), jnp.uint32).astype(jnp.uint64)
        rows = (bits * len(y) >> 32).astype(jnp.int32)
        return jax.lax.scan(jax.vmap(step), w, rows, unroll=unroll)[0], None

    @jax.jit
    def group(seed):
        keys = jax.random.split(jax.random.key(seed), steps // BITS)
        return jax.lax.scan(stretch, jnp.full((size, a.shape[1]), START), keys)[0][:, 0]

    return in_groups(lambda seed, _: group(seed), size, pool, DATA_COUNT)


def measure_data(name: str, weights: int, pool: ThreadPoolExecutor) -> list[str]:
    random, steps = np.random.default_rng(0), DATA_STEPS[weights]
    a = random.normal(size=(DATA_ROWS, weights))
    y = a @ random.normal(size=weights) + random.normal(size=DATA_ROWS)
    columns = {f"u{k}": column.tolist() for k, column in enumerate(a.T)}
    problem = {
        "data": columns | {"y": y.tolist()},
        "features": list(columns),
        "target": "y",
        "start": [START] * weights,
    }
    solvers = {"particles": {"count": DATA_COUNT, "steps": steps}}
    session = sgdtui.load({"problem": problem, "parameters": {"eta": DATA_ETA}, "solvers": solvers})
    ways = [(1 << 7, 1), (1 << 9, 1), (1 << 9, 4), (1 << 12, 1)]
    trials = race(*(data_peer(a, y, 128, way, pool) for way in ways), repeats=2)
    _, way = min(zip((trial.seconds for trial in trials), ways, strict=True))
    ours, theirs = race(partial(sgdtui.run, session), data_peer(a, y, steps, way, pool), repeats=2)
    return compared(name, steps, 2, ours, theirs)


def tilted(count: int, steps: int) -> dict:
    problem = {"losses": TILTED[0], "start": START}
    solvers = {"particles": {"count": count, "steps": steps}}
    return {"problem": problem, "parameters": {"eta": ETA}, "solvers": solvers}


def measure_threads() -> list[str]:
    """The peer is sgdtui on one thread, and the two answers must be the same to the last bit."""
    session, steps = sgdtui.load(tilted(4 * COUNT, ROWS[0].steps)), 4 * COUNT * ROWS[0].steps
    timings = race(*(partial(sgdtui.run, session, threads=n) for n in (2, 1)), repeats=6)
    two, one = (each.result.solvers["particles"].laws[0] for each in timings)
    if two.mean != one.mean or not np.array_equal(two.marginals[0].mass, one.marginals[0].mass):
        raise SystemExit("threads: the answer depends on their number")
    rates, ratio = (
        [steps / each.seconds for each in timings],
        timings[1].seconds / timings[0].seconds,
    )
    return ["two threads, against one", *map("{:.2e}".format, rates), f"{ratio:.2f}×", "1.8×", "0"]


def measure_memory() -> list[str]:
    """A process of its own runs 1e8 particles, so that its peak owes nothing to JAX."""
    command = [sys.executable, "-c", PEAK, json.dumps(tilted(10**8, 256))]
    found = subprocess.run(command, check=True, capture_output=True)
    seconds, kilobytes = map(float, found.stdout.split())
    peak = f"{kilobytes / 1e3:.0f} MB"
    return ["memory of 1e8 particles", f"{256e8 / seconds:.2e}", "", peak, "1,000 MB", ""]


def main() -> None:
    with ThreadPoolExecutor(default_threads()) as pool:
        work = {row.name: partial(measure, row, pool) for row in ROWS}
        work["sgld"] = partial(measure_variant, "sgld", TILTED[0], SGLD_STEPS, 5, sgld_peers(pool))
        work["process"] = partial(
            measure_variant, "process", POTENTIALS, JUMPS, 3, process_peers(pool)
        )
        for weights in DATA_STEPS:
            name = f"data, {weights} weights"
            work[name] = partial(measure_data, name, weights, pool)
        work |= {"threads": measure_threads, "memory": measure_memory}
        words = sys.argv[1:] or [""]
        rows = [run() for name, run in work.items() if any(word in name for word in words)]
    print_table(["Losses", "sgdtui, steps/s", "Peer, steps/s", "Ratio", "Target", "CDF gap"], rows)


if __name__ == "__main__":
    main()

"""Every example and every method, and problems that nothing was tuned for. There is no peer.

    python benchmarks/wide.py [WORD ...]          the rows whose names hold one of the words
    python benchmarks/wide.py --cold [WORD ...]   the same, each launch with no kernel compiled

Times are in seconds. "Python" is a second call of `sgdtui.run`. "10×" has ten times the particles
and the cells. "--export" and "app" are new processes, the latter until its last solver has ended.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from app import APP, SCREENS, running, wait_for
from timing import print_table

import sgdtui
from sgdtui.problem.by_variable import MAX_CELLS
from sgdtui.result import Result
from sgdtui.session import examples, to_toml
from sgdtui.solvers.table import METHODS

PATIENCE = 10  # seconds for each solver
LONG = 5  # seconds, beside which starting up is nothing: such a run is timed only once
FAMILIES = {
    "exp": "exp({c}*(x - {a}))/3 + exp(-x)/3",
    "log": "log(1 + (x - {a})^2)/2 + x^2/20",
    "sin": "x^2/4 + 0.1*sin(3*x + 5*{a}) + {a}*x",
    "kink": "abs(x - {a}) + x^2/8",
}


def problems():
    """By name, what `sgdtui.load` takes."""
    random, found = np.random.default_rng(0), {f"example {name}": name for name in examples()}

    def add(name, problem, eta, solvers=None):
        found[name] = {"problem": problem, "parameters": {"eta": eta}, "solvers": solvers or {}}

    def losses(family, count):
        draws = random.uniform([-1, 0.3], 1, (count, 2)).round(4)
        return [FAMILIES[family].format(a=f"({a})", c=c) for a, c in draws]

    for name in METHODS:
        settings = {"density": "exp(-10*x^2)"} if name == "formula" else {}
        add(f"method {name}", {"losses": ["x^2/2 + x", "x^2/2 - x"]}, 0.5, {name: settings})
    for family in FAMILIES:
        for count, eta in ((3, 1e-4), (3, 1.9), (17, 0.1), (1000, 0.1)):
            add(f"{count:,} {family} losses, eta {eta:g}", {"losses": losses(family, count)}, eta)
    add("a heavy tail", {"losses": ["2*x^2 + x", "-x^2/2 - x"]}, 0.3)
    add("minibatches of 4 from 6", {"losses": losses("log", 6), "batch": 4}, 0.1)
    a = random.normal(size=100_000)
    fit = {"data": {"a": a, "y": a + random.normal(size=len(a))}, "target": "y"}
    for loss in ("(model - target)^2", "log(cosh(model - target))", "abs(model - target)"):
        add(f"100,000 rows, {loss}", fit | {"features": ["a"], "loss": loss}, 0.02)
    return found


def larger(session, result):
    changes = {}
    for label, solution in result.solvers.items():
        settings, key = session.solvers[label].settings, f"solvers.{label}"
        takes, law = METHODS[settings.method].settings, next(iter(solution.laws), None)
        if "count" in takes:
            changes[f"{key}.count"] = 10 * settings.count
        elif "cells" in takes and law and law.planar:
            side = math.isqrt(min(10 * law.planar.mass.size, MAX_CELLS))
            changes[f"{key}.cells"] = side
        elif "cells" in takes and law and session.problem.dimension == 1:
            changes[f"{key}.cells"] = min(10 * max(len(law.marginals[0].mass), 64), MAX_CELLS)
    return session.edit(changes)


def timed(function, *arguments, **options):
    began = time.perf_counter()
    value = function(*arguments, **options)
    return time.perf_counter() - began, value


def in_the_app(file):
    with running([*APP, file], SCREENS[0]) as (terminal, _):
        wait_for(terminal, b"(solved|points) in")


def exported(file):
    subprocess.run([*APP, file, "--export", file.with_name("out")], check=True, capture_output=True)


def measure(name, source, cold):
    session = sgdtui.load(source)
    session = session.edit({f"solvers.{label}.max_seconds": PATIENCE for label in session.solvers})
    launches, runs = [], []
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "session.toml")).write_text(to_toml(session), "utf-8")
        if not cold:
            runs.append(timed(sgdtui.run, session))  # it also compiles this formula's step
            if runs[0][0] > LONG:
                return [name, f"{runs[0][0]:.0f}", "", "", "", unconverged(runs[0][1])]
        for launch in (exported, in_the_app):
            if cold:
                os.environ["XDG_CACHE_HOME"] = f"{scratch}/{launch.__name__}"
            launches.append(f"{timed(launch, file)[0]:.1f}")
    if cold:
        return [name, *launches]
    runs = [timed(sgdtui.run, session)]
    if not session.study:
        runs.append(timed(sgdtui.run, larger(session, runs[0][1])))
    usual, tenfold, *_ = *(f"{seconds:.2f}" for seconds, _ in runs), ""
    return [name, usual, tenfold, *launches, unconverged(runs[0][1])]


def unconverged(result):
    solvers = result.solvers if isinstance(result, Result) else {}
    return ", ".join(label for label, each in solvers.items() if each.status == "unconverged")


if __name__ == "__main__":
    cold, words = "--cold" in sys.argv, [word for word in sys.argv[1:] if word != "--cold"] or [""]
    chosen = {name: each for name, each in problems().items() if any(w in name for w in words)}
    headings = ["--export", "app"] if cold else ["Python", "10×", "--export", "app", "unconverged"]
    rows = []
    for name, source in chosen.items():
        rows.append(measure(name, source, cold))
        print(*rows[-1], sep="  ", file=sys.stderr)  # the whole table takes a while
    print_table(["", *headings], rows)

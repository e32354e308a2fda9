"""What is too large is refused at once, in a process that could not have held it."""

import json
import resource
import subprocess
import sys

SCRIPT = """
import json, sys
from sgdtui.cli import main
print([main([*arguments, "--export", "out"]) for arguments in json.load(sys.stdin)])
"""
RANGE = "{ from = 0.1, to = 0.5, count = 10_000 }"
TOO_LARGE = {
    "must be a finite number": ["eta=9^9^9^9"],
    "infinite or undefined": ["problem.losses.0=x^2*9^9^9^9"],
    "too large a number": ["problem.losses.0=x^1e999"],
    "at most 20,000 characters": ["problem.losses.0=" + "x+" * 10**6 + "x"],
    "nested more than 60 deep": ["problem.losses.0=" + "(" * 9000 + "x" + ")" * 9000],
    "chains more than": ["problem.losses.0=" + "hermite(50," * 20 + "x" + ")" * 20],
    "whole number k from 0 to 50": ["problem.losses.0=hermite(1e12, x)"],
    "cells: must be at most 4,194,304": ["solvers.ulam.cells=1e12"],
    "4,194,304 in all": [
        'problem={ variables = ["x", "y"], losses = ["x^2 + y^2"] }',
        "solvers={ ulam = { cells = 1e6 } }",
    ],
    "count: must be at most 1,000,000,000,000": ["solvers.particles.count=1e18"],
    "steps: must be at most": ["solvers.particles.steps=1e18"],
    "frames: must be at most": ["solvers.ulam.frames=1e12"],
    "paths: must be at most": ["solvers.particles.paths=1e12"],
    "batch: must be at most": ["problem.batch=1e12"],
    "eta.count: must be at most 1,000,000": ["study.vary.eta={ from = 1, to = 2, count = 1e12 }"],
    "the most is 1,000,000": [f"study.vary.eta={RANGE}", f"study.vary.b={RANGE}"],
}
FIT = 'problem={{ data = "{}", model = "w*t", target = "y" }}'


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def test_each_is_refused_under_a_cap_of_two_gigabytes(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # on many cores, their stacks would fill it
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.truncate(3 << 30)
    (tmp_path / "long").write_text("t,y\n" + "1,1\n" * 10_000_001)
    (tmp_path / "wide").write_text("t," * 5000 + "y\n" + "1," * 5000 + "1\n")
    changes = TOO_LARGE | {
        "at most 1 GB": [FIT.format("huge")],
        "10,000,000": [FIT.format("long")],
        "4,096": [FIT.format("wide")],
    }
    cases = {cause: [f"--set={each}" for each in sets] for cause, sets in changes.items()}
    cases["at most 8 MB"] = ["huge"]
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        input=json.dumps([*cases.values()]),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=capped,
    )
    assert done.stdout == f"{[2] * len(cases)}\n", done.stderr
    for cause, message in zip(cases, done.stderr.splitlines(), strict=True):
        assert cause in message
    assert not (tmp_path / "out").exists()

"""The first launch: word of each compilation, and the second process that works meanwhile."""

import asyncio
import os
import subprocess
import sys

from support import quadratic, session

from sgdtui.ui.understudy import Understudy

BOTH = session(quadratic(0.5), 0.1, {"ulam": {}, "diffusion": {}, "finer": {"method": "ulam"}})


def test_only_a_kernel_that_is_not_cached_is_announced_or_loads_the_compiler(tmp_path):
    script = """
import sys
from sgdtui_kernels.watch import watch
watch(lambda: print("compiling"))
import sgdtui_kernels.tilting
print("scipy.linalg" in sys.modules)
"""
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    cold, warm = (
        subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()
        for _ in range(2)
    )
    assert (cold[0], warm) == ("compiling", ["False"])


def test_it_follows_edits_with_every_method_but_the_one_that_is_taken():
    async def main():
        answers = asyncio.Queue()
        understudy = Understudy(2, answers.put_nowait)
        understudy.call("ulam", BOTH, 0)
        understudy.solve(BOTH.edit({"eta": 0.2}), 1)
        try:
            async with asyncio.timeout(120):
                while (answer := await answers.get()).revision == 0:
                    pass
        finally:
            understudy.dismiss()
        return answer.result

    result = asyncio.run(main())
    assert (list(result.solvers), result.theory.problem.eta) == (["diffusion"], 0.2)


def test_no_process_starts_without_a_spare_core_or_another_method(monkeypatch):
    started = []
    monkeypatch.setattr("sgdtui.ui.understudy.Compute", started.append)
    Understudy(1, print).call("ulam", BOTH, 0)
    Understudy(2, print).call("ulam", BOTH.edit({"solvers.diffusion.enabled": False}), 0)
    assert not started

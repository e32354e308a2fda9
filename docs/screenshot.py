"""Remake docs/screenshot.png from the real app. Needs resvg_py and the DejaVu Sans Mono font."""

import asyncio
from contextlib import closing
from pathlib import Path

import resvg_py

import sgdtui
from sgdtui.ui.compute import Compute
from sgdtui.ui.draft import Draft
from sgdtui.ui.shell import Shell
from sgdtui.ui.worker import Answer

EXAMPLE, SIZE = "quadratic", (132, 38)


async def screenshot(compute: Compute) -> str:
    session = sgdtui.load(EXAMPLE, eta=0.25)
    compute.solve(sgdtui.load(EXAMPLE), revision=0)  # so that the time shown has no compilation
    while not (compute.connection.poll(None) and any(map(is_final, compute.replies()))):
        pass
    compute.solve(session, revision=0)
    app = Shell(Draft(session, EXAMPLE, None), compute)
    async with app.run_test(size=SIZE) as pilot:
        while not app.live.finished:
            await pilot.pause(0.1)
        await pilot.pause(0.5)
        return app.export_screenshot(title="sgdtui")


def is_final(reply: object) -> bool:
    return isinstance(reply, Answer) and (isinstance(reply.result, str) or reply.result.final)


if __name__ == "__main__":
    with closing(Compute(threads=None)) as process:
        svg = asyncio.run(screenshot(process)).replace("Fira Code", "DejaVu Sans Mono")
    Path(__file__).with_suffix(".png").write_bytes(bytes(resvg_py.svg_to_bytes(svg_string=svg)))

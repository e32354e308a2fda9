"""Remake the screenshots from the real app. Needs the `bench` extra and DejaVu Sans Mono."""

import asyncio
from contextlib import closing
from functools import partial
from pathlib import Path

import resvg_py

import sgdtui
from sgdtui.ui.compute import Compute
from sgdtui.ui.draft import Draft
from sgdtui.ui.messages import Answer
from sgdtui.ui.shell import Shell
from sgdtui.ui.window import Window

SIZE = (132, 38)
SHOTS = {"screenshot": ("quadratic", {"eta": 0.25}), "study": ("phase-diagram", {})}


async def screenshot(compute: Compute, example: str, changes: dict) -> str:
    session = sgdtui.load(example, **changes)
    compute.solve(sgdtui.load(example), revision=0)  # so that the time shown has no compilation
    while not (compute.connection.poll(None) and any(map(is_final, compute.replies()))):
        pass
    compute.solve(session, revision=0)
    window = Window(lambda: partial(Shell, Draft(session, example, None), compute))
    window.colourful = True
    async with window.run_test(size=SIZE) as pilot:
        while not (shell := window.shell) or not shell.live.finished or shell.studies.busy:
            await pilot.pause(0.1)
        await pilot.pause(0.5)
        return window.export_screenshot(title="sgdtui")


def is_final(reply: object) -> bool:
    return isinstance(reply, Answer) and (isinstance(reply.result, str) or reply.result.final)


if __name__ == "__main__":
    for name, shot in SHOTS.items():
        with closing(Compute(threads=None)) as process:
            svg = asyncio.run(screenshot(process, *shot)).replace("Fira Code", "DejaVu Sans Mono")
        picture = resvg_py.svg_to_bytes(svg_string=svg)
        Path(__file__).with_name(f"{name}.png").write_bytes(bytes(picture))

"""The app, driven by keys, with a real compute process."""

import asyncio
from contextlib import closing
from functools import partial

import pytest
from textual import events

import sgdtui
from sgdtui.ui.compute import Compute
from sgdtui.ui.draft import Draft
from sgdtui.ui.shell import Shell
from sgdtui.ui.window import Window

QUICK = {"solvers.particles.count": 2000}


@pytest.fixture(scope="module")
def compute():
    with closing(Compute(threads=1)) as process:
        yield process


class User:
    def __init__(self, pilot):
        self.pilot, self.window, self.app = pilot, pilot.app, pilot.app.shell

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.window.screen._compositor.render_strips())

    def panel(self, name):
        lines = self.app.board.panels[name].sheet.lines
        return ["".join(text for text, _ in line) for line in lines]

    async def press(self, *keys):
        """All at once, as over a slow link. Text in a tuple is typed."""
        for key in keys:
            for name in key[0] if isinstance(key, tuple) else [key]:
                character = name if len(name) == 1 else None
                self.window.post_message(events.Key("space" if name == " " else name, character))
        await self.painted()

    async def painted(self):
        await self.pilot.pause(0)
        await self.until(lambda: not self.window.painting or self.window.return_code is not None)
        await self.pilot.pause(0)

    async def until(self, condition):
        async with asyncio.timeout(120):
            while not condition():
                await asyncio.sleep(0.005)

    async def solved(self, *keys):
        await self.press(*keys)
        await self.until(lambda: self.app.live.finished and not self.app.link.exporting)
        await self.painted()


@pytest.fixture
def drive(compute, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(script, source="quadratic", size=(80, 24), ascii_only=False, path=None):
        async def main():
            session = sgdtui.load(source, **QUICK)
            compute.solve(session, 0)
            start = partial(Shell, Draft(session, "mine", path), compute)
            window = Window(lambda: start, ascii_only)
            async with window.run_test(size=size) as pilot:
                await User(pilot).until(lambda: window.shell)
                await User(pilot).solved()
                await script(User(pilot), window.shell)

        asyncio.run(main())

    return run

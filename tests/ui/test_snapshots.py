"""Each view's screen, small and large. `SNAPSHOTS=write pytest` renews them; read the diff.

Timings and the checks' figures are left out, and every pattern of dots counts as the same.
"""

import os
import re
from pathlib import Path

import pytest

from sgdtui.figures.views import TABS

FOLDER = Path(__file__).with_name("snapshots")
SIZES = ((80, 24), (200, 60))


def session(problem, eta, **solvers):
    off = {"particles": {"enabled": False}}
    return {"problem": problem, "parameters": {"eta": eta}, "solvers": solvers | off}


WELLS = {"losses": ["(x^2-1)^2/4 + 0.31*x", "(x^2-1)^2/4 - 0.23*x"], "start": 0.63}
GRID = {"cells": 512}
LINE = {
    "data": {"u": [0.1, 0.9, 2.1, 2.9], "v": [0.3, 0.7, 2.4, 2.6]},
    "model": "w*u",
    "target": "v",
}
BOWLS = {"losses": ["(x-1)^2 + (y-x/3)^2", "(x+0.7)^2/2 + (y-1)^2", "x^2 + (y+0.4)^2/3"]}
SCENES = {
    ("Density", "CDF", "Error", "Loss", "Maps", "Basins"): session(
        WELLS, 0.21, ulam=GRID, diffusion=GRID
    ),
    ("Time",): session(WELLS, 0.21, ulam=GRID),
    ("Paths",): session(WELLS, 0.21, gd={"steps": 40}),
    ("Tail",): session({"losses": ["0.2*x^2 - x", "1.3*x^2 + x"]}, 0.9, diffusion=GRID),
    ("Plane",): session(BOWLS | {"variables": ["x", "y"]}, 0.13, gaussian={}),
    ("Fit",): session(LINE | {"variables": ["w"]}, 0.07, diffusion=GRID),
    ("Study",): session(WELLS, 0.21, gaussian={}) | {"study": {"vary": {"eta": [0.1, 0.17, 0.3]}}},
}


def steady(user, app):
    lines = re.sub("[⠁-⣿]", "⠶", user.screen).splitlines()
    lines[0] = re.sub(r" +(solved in|study:).*", "", lines[0])
    left, top, width, height = app.board.panels["checks"].content_region
    for row in range(top, top + height):
        text = lines[row][left : left + width]
        kept = "".join(re.findall("^[a-z]+|[✓✗≠]", text)) if re.match(r"\S+ +[✓✗≠]", text) else ""
        lines[row] = lines[row][:left] + kept.ljust(width) + lines[row][left + width :]
    return "\n".join(lines) + "\n"


def test_every_view_has_a_scene():
    assert sorted(name for names in SCENES for name in names) == sorted(x.name for x in TABS)


@pytest.mark.parametrize("names", SCENES, ids=lambda names: names[0])
def test_the_views_look_as_they_did(drive, names):
    async def script(user, app):
        for size in SIZES:
            await user.pilot.resize_terminal(*size)
            for name in names:
                await user.solved(":", (f"{name} view",), "enter")
                await user.until(lambda: not app.studies.busy)
                await user.press("0", "escape")
                file = FOLDER / f"{name.lower()}-{size[0]}x{size[1]}.txt"
                if os.environ.get("SNAPSHOTS") == "write":
                    file.write_text(steady(user, app), "utf-8")
                assert app.camera.has_drawn
                assert steady(user, app) == file.read_text("utf-8")

    drive(script, SCENES[names])

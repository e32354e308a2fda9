import csv
import multiprocessing
from pathlib import Path

import pytest

import sgdtui
from sgdtui.errors import InputError
from sgdtui.ui.studying import values_from


def test_ranges_and_lists_are_read_as_typed():
    assert values_from("0.01 1/3 9 log") == {"from": 0.01, "to": "1/3", "count": 9, "log": True}
    assert values_from("[1, 2.5]") == [1, 2.5]
    with pytest.raises(InputError, match="three numbers"):
        values_from("0 1")


def test_a_study_is_set_up_explored_saved_and_exported(drive):
    async def script(user, app):
        await user.solved("2", "down", " ", "1")
        await user.press("t", "enter", ("0 1 3 log",), "enter")
        assert "must be above 0" in user.screen
        await user.press(
            "ctrl+u", ("0.1 0.3 3",), "enter", "t", ("b",), "enter", ("0, 0.5",), "enter"
        )
        await user.until(lambda: app.studies.study.final)
        await user.press("right", "up", " ", "c", ("variance",), "enter")
        assert "eta = 0.2, b = 0.5  variance 0.114" in user.screen
        study = app.studies.study
        await user.solved("enter")
        assert app.live.result.theory.problem.parameters == {"eta": 0.2, "b": 0.5}
        await user.press("V", "m")
        assert app.studies.study is study
        assert user.panel("plot")[0].strip() == "eta = 0.2, b = 0.5"
        await user.press("s", "enter", "e", "enter")
        await user.until(lambda: not app.exporting)
        assert sgdtui.load("mine.toml").study.shape == (3, 2)
        rows = list(csv.DictReader(Path("mine-results/study.csv").read_text().splitlines()))
        assert len(rows) == 12
        await user.press("1", "down", "up", "up", "enter", ("x^2",), "enter")
        assert app.studies.busy
        await user.press("u")
        assert (app.studies.study, app.studies.busy) == (study, False)

    drive(script)


def test_a_study_opens_on_its_diagram_and_can_be_cancelled(drive):
    async def script(user, app):
        await user.until(lambda: app.studies.boundaries)
        await user.press("escape")
        assert "existence" in user.screen
        assert "stopped at" in user.screen
        assert multiprocessing.active_children() == [app.link.compute.process]
        await user.press("r")
        assert app.studies.busy

    drive(script, "phase-diagram", ascii_only=True)
    assert len(multiprocessing.active_children()) == 1


def test_choices_and_schedules_can_be_set(drive):
    async def script(user, app):
        await user.press("2", "down", "enter")
        app.form.select("solvers.particles.sampling")
        await user.press("right")
        assert app.session.get("solvers.particles.sampling") == "reshuffle"
        await user.press("enter", ("cy",), "enter", "up", "right")
        assert 0 < app.session.get("solvers.particles.momentum") < 0.1
        await user.press("down", "down", "enter", ("eta/(1 + c*t)",), "enter")
        dynamics = app.session.solvers["particles"].dynamics
        assert (dynamics.sampling, dynamics.schedule) == ("cyclic", "eta/(1 + c*t)")
        assert set(app.session.get("parameters")) == {"eta", "b", "c"}
        await user.press("end", " ", "1")
        assert "[x] flow" in user.screen

    drive(script)

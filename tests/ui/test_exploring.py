"""Pins, the cursor, log axes, animation and the saved view."""

import re

import pytest

from sgdtui.ui.draft import Draft

# At eta = 1/2 the law is uniform on [-1, 1].
UNIFORM = {
    "problem": {"losses": ["(x-1)^2/2", "(x+1)^2/2"]},
    "parameters": {"eta": 0.5},
    "solvers": {"ulam": {"cells": 512}, "particles": {"enabled": False}},
}


def test_the_cursor_reads_a_pinned_law_on_plain_and_log_axes(drive):
    async def script(user, app):
        await user.solved("f", "enter", ("0.2",), "enter", "v", "c", ">", "right")
        for _ in range(2):
            found = re.search(r"x = (\S+) +ulam (\S+) +pin ulam eta=0.5 (\S+)", user.screen)
            x, live, pinned = map(float, found.groups())
            assert pinned == pytest.approx((x + 1) / 2, abs=1e-3)
            law = app.live.result.solvers["ulam"].laws[0].marginals[0]
            assert live == pytest.approx(law.cdf(x), abs=1e-3)
            await user.press("L")
        await user.press("F")
        assert "pin ulam" not in user.screen

    drive(script, UNIFORM)


def test_an_animation_stops_at_a_key_and_is_one_undo(drive, monkeypatch):
    monkeypatch.setattr("sgdtui.ui.animation._PERIOD", 0.001)

    async def script(user, app):
        await user.press("A", ("0 1",), "enter")
        assert "above 0" in user.screen
        await user.press("escape", "A", ("0.1 0.4",), "enter")
        await user.until(lambda: 0.11 < app.live.result.theory.problem.eta < 0.4)
        await user.solved("q")
        assert (app.window.return_code, app.dialog.prompt) == (None, None)
        await user.press("u")
        assert (app.session.get("eta"), app.draft.unsaved) == (0.5, False)

    drive(script, UNIFORM)


def test_a_saved_view_comes_back_through_the_recent_files(drive, tmp_path):
    async def script(user, app):
        await user.solved("v", "l")
        await user.solved("+", "s", "enter")
        plot = user.panel("plot")
        await user.press("o", ("cantor",))
        assert Draft.open("cantor").session.notes.split(",")[0].strip() in user.screen
        await user.solved("enter")
        await user.solved("o", "enter")
        assert (app.draft.path, user.panel("plot")) == (tmp_path / "mine.toml", plot)

    drive(script, UNIFORM)

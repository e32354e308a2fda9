"""The app, driven by keys, with a real compute process."""

import json

import pytest

import sgdtui
from sgdtui.figures.views import VIEWS
from sgdtui.ui.actions import ACTIONS


def test_the_first_screen_has_three_curves_and_their_checks(drive):
    async def script(user, app):
        assert "── ulam  ─• particles  ─+ diffusion" in user.screen
        assert "▸eta" in user.screen
        _, header, *rows = user.panel("checks")
        assert header.split() == ["mean", "=", "minimiser", "outside", "more", "W1"]
        assert [row.split()[:2] for row in rows] == [[x, "✓"] for x in app.session.solvers]
        await user.press("q")
        assert app.window.return_code == 0

    drive(script)


def test_a_held_key_moves_the_curves_on_still_axes(drive, monkeypatch):
    monkeypatch.setattr("sgdtui.ui.shell._RELEASE", 600)

    async def script(user, app):
        before = user.panel("plot")
        await user.solved(*["right"] * 30)
        after = user.panel("plot")
        assert app.live.result.theory.problem.eta == 0.3
        assert "mine*" in user.screen
        assert after != before
        assert after[-2:] == before[-2:]
        assert [row[:6] for row in after] == [row[:6] for row in before]
        await user.solved("u")
        assert (app.session.get("eta"), app.draft.unsaved) == (0.1, False)

    drive(script)


def test_a_bad_edit_shows_its_cause_and_keeps_the_plot(drive):
    async def script(user, app):
        plot, session = user.panel("plot"), app.session
        await user.press("enter", ("-1",), "enter")
        assert "the step size must be above 0" in user.screen
        await user.press("escape", "down", "d")
        rows = user.panel("problem")
        assert rows[3].startswith("▸b")
        assert "still used" in rows[4]
        assert (user.panel("plot"), app.session) == (plot, session)

    drive(script)


def test_a_problem_is_typed_solved_saved_and_exported(drive, tmp_path):
    async def script(user, app):
        await user.press("home", "enter", ("(x-q)^2/2 +",), "backspace", "enter")
        assert "New parameter: q = 1" in user.screen
        await user.press("down", "enter", ("(x+q)^2/2",), "enter")
        await user.press("a", ("obs",), "enter", ("square = x^2",), "enter")
        await user.press("2", "down", "down", "space", "a", "enter", ("big",), "enter")
        await user.solved("enter", ("0.5",), "enter", "4", "z")
        assert list(app.live.result.solvers) == ["ulam", "particles", "big"]
        assert "big 0.3333" in user.screen  # the uniform law on [-1, 1]
        assert "Linf" in user.screen
        await user.solved("z", "p", "p", "s", "enter", "e", ("out",), "enter")
        assert "Exported" in user.screen
        saved = sgdtui.load(tmp_path / "mine.toml")
        assert saved.document == {"format": 1} | app.session.document
        assert "frames" not in (tmp_path / "out" / "session.toml").read_text()
        summary = json.loads((tmp_path / "out" / "summary.json").read_text())
        assert summary["solvers"]["big"]["laws"][0]["covariance"] == [[pytest.approx(1 / 3, 1e-3)]]
        await user.press("e", ("out",), "enter")
        assert "already holds" in user.screen

    drive(script)


def test_nothing_is_lost_unasked(drive, tmp_path):
    theirs = tmp_path / "mine.toml"
    theirs.write_text("precious")

    async def script(user, app):
        await user.press("right", "q")
        assert "unsaved changes" in user.screen
        await user.press("s", "enter")
        assert "mine.toml exists" in user.screen
        await user.press("n", "o", ("cantor",), "enter", "escape")
        assert (theirs.read_text(), app.window.return_code, app.draft.name) == (
            "precious",
            None,
            "mine",
        )
        await user.press("S", ("no/such/folder",), "enter")
        assert "Not saved" in user.screen
        await user.press("s", "enter", "y")
        assert sgdtui.load(theirs).get("eta") == 0.105
        theirs.write_text("changed elsewhere")
        await user.press("right", "s")
        assert "changed on disk" in user.screen
        await user.press("n", "o", ("mine.toml",), "enter")
        assert "not valid TOML" in user.screen
        await user.solved("escape", "o", ("respawn",), "enter", "y")
        assert (app.draft.name, app.live.result.theory.regime) == ("respawn", "atoms")

    drive(script)


def test_every_view_draws_in_ascii_or_says_why_not(drive):
    async def script(user, app):
        for view in VIEWS:
            for _ in app.camera.offered:
                assert app.camera.view is view
                assert app.camera.has_drawn != (view.name in ("Basins", "Tail", "Plane", "Fit"))
                assert user.screen.isascii()
                assert "?" not in "".join(user.screen.splitlines()[:-1])
                await user.press("m")
            await user.solved("v")
        await user.press("?")
        assert user.screen.isascii()
        assert not app.draft.unsaved

    drive(script, ascii_only=True)


def test_time_plays_to_its_end_and_scrubs_back(drive, monkeypatch):
    monkeypatch.setattr("sgdtui.ui.shell._FRAME", 0.001)

    async def script(user, app):
        await user.solved("p")
        await user.until(lambda: not app.playing)
        await user.press("(")
        *_, before, last = app.live.result.solvers["ulam"].frames
        assert f"step {before.steps} of {last.steps}" in user.screen

    drive(script)


def test_a_cantor_law_refines_as_the_view_zooms(drive):
    def cells_in(app, low, high):
        edges = app.live.result.solvers["ulam"].laws[0].marginals[0].edges
        return ((edges > low) & (edges < high)).sum(), edges

    async def script(user, app):
        _, whole = cells_in(app, 0, 0)
        await user.solved(*"+" * 12)
        low, high = app.camera.zoom
        assert cells_in(app, low, high)[0] > 4 * ((whole > low) & (whole < high)).sum() > 0
        assert app.session.get("solvers.ulam.focus") is None

    drive(script, "cantor")


def test_hundreds_of_losses_and_odd_text_stay_readable(drive):
    losses = [f"(x - {k / 300})^2" for k in range(300)]
    source = {"title": "[b]\x1b[31m", "problem": {"losses": losses}, "parameters": {"eta": 0.1}}

    async def script(user, app):
        assert "[b]\\x1b[31m" in user.screen
        assert "▸eta" in user.screen
        await user.press("home", "pagedown", "d")
        assert len(app.session.problem.spec.losses) == 299
        assert "▸f12 " in user.screen

    drive(script, source | {"solvers": {"diffusion": {}, "particles": {"enabled": False}}})


def test_every_key_works_in_every_panel_at_any_size(drive):
    keys = [key for action in ACTIONS for key in action.keys if action.hint != "quit"]

    async def script(user, app):
        for panel, size in zip("1234", [(30, 8), (80, 24), (10, 4), (120, 40)], strict=True):
            await user.pilot.resize_terminal(*size)
            for some in (keys[::3], keys[1::3], keys[2::3]):
                await user.press(*(each for key in some for each in (panel, key, "escape")))
            for key in "?ozv":
                await user.press("escape", panel, key)
        assert app.window.return_code is None

    drive(script)


def test_a_dead_compute_process_is_restarted(drive, compute):
    async def script(user, app):
        dead = compute.process
        dead.kill()
        await user.until(lambda: compute.process is not dead)
        await user.painted()
        assert "has been restarted" in user.screen
        compute.process.kill()  # before it has answered, as if this session were the cause
        await user.solved()
        assert "twice" in user.screen
        await user.solved("right")
        assert app.live.result.theory.problem.eta == 0.105

    drive(script)


def test_a_name_that_the_system_refuses_is_said_in_the_box(drive):
    async def script(user, app):
        for key, ending in (("e", ""), ("S", ".toml"), ("o", ".toml")):
            await user.solved(key, ("a" * 300 + ending,), "enter")
            said = user.panel("footer") + [
                x for line in app.dialog.body.sheet.lines for x, _ in line
            ]
            assert "too long" in " ".join(" ".join(said).split())
            await user.press("escape")

    drive(script, size=(160, 24))


def test_the_app_outlives_its_working_folder(drive, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))

    def lose_it():
        (tmp_path / "scratch").mkdir()
        monkeypatch.chdir(tmp_path / "scratch")
        (tmp_path / "scratch").rmdir()

    async def script(user, app):
        lose_it()
        await user.press("S", "enter")
        assert (tmp_path / "mine.toml").exists()
        lose_it()
        await user.press("t", "enter", "enter")
        assert app.studies.busy

    drive(script)


def test_a_nudged_value_shows_though_no_answer_comes(drive, monkeypatch):
    async def script(user, app):
        monkeypatch.setattr(app.link.compute, "send", lambda _: None)
        await user.press("right")
        for later in ("stale", "release"):  # which would repaint too
            app.window.call_off(later)
        await user.until(lambda: "0.105" in user.screen)

    drive(script)

import pytest
from support import session

from sgdtui.ui import edits
from sgdtui.ui.fields import problem_fields, solver_fields


def type_into(before, key, text):
    fields = problem_fields(before) + solver_fields(before, "ulam")
    return before.edit(edits.typed(before, next(x for x in fields if x.key == key), text))


@pytest.mark.parametrize("text", ["x, y", "x y", '["x", "y"]'])
def test_a_parameter_becomes_a_variable(text):
    line = type_into(session(["x^2"], 0.1), "problem.losses.0", "x^2 + (y-x)^2")
    assert "y" in line.problem.parameters
    plane = type_into(line, "problem.variables", text)
    assert (plane.problem.spec.variables, [*plane.problem.parameters]) == (("x", "y"), ["eta"])


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("problem.start", "1, 2", [1, 2]),
        ("problem.start", "[1, 2]", [1, 2]),
        ("problem.domain", "[0, 1], [-2, 2]", [[0, 1], [-2, 2]]),
        ("solvers.ulam.cells", "64, 32", [64, 32]),
        ("solvers.ulam.cells", "2^6", "2^6"),
    ],
)
def test_a_value_for_each_variable(key, text, value):
    plane = session(["x^2 + y^2"], 0.1, {"ulam": {}}, variables=["x", "y"])
    assert type_into(plane, key, text).get(key) == value


def test_keys_pick_the_variables_and_the_solver(drive):
    async def script(user, app):
        assert user.panel("plot")[0].startswith("w1  ulam, 1/")
        await user.press("x", ")")
        assert user.panel("plot")[0].startswith("w0  particles, 2/")
        assert "mean w1" in user.screen
        await user.press("X", ("w0",), "enter")
        assert app.camera.pair == (0, 1)

    drive(script, "least-squares")


def test_a_pin_in_the_plane_is_the_outline_of_the_solver_on_show(drive):
    async def script(user, app):
        await user.solved(")", "f", "right")
        assert "pin particles eta=0.05 (90%)" in user.screen

    drive(script, "least-squares")


def test_time_and_paths_follow_the_picked_variable(drive):
    """y starts at 50 and stays above 40, while x never leaves [-1, 1]."""
    losses = ["(x-1)^2/2 + (y-41)^2/2", "(x+1)^2/2 + (y-43)^2/2"]
    problem = {"losses": losses, "variables": ["x", "y"], "start": [0, 50]}
    source = {"problem": problem, "parameters": {"eta": 0.3}}

    async def script(user, app):
        await user.solved("x", ":", ("Paths view",), "enter")
        assert user.panel("plot")[0].startswith("y ")
        assert min(x.paths.x.min() for x in app.live.result.solvers.values()) > 40
        await user.solved("V")
        frames = app.live.result.solvers["particles"].frames
        assert "following" not in user.screen
        assert frames[0].distance == pytest.approx(8, abs=0.05)
        assert frames[-1].distance < 0.2

    drive(script, source | {"solvers": {"particles": {}, "gd": {}}})

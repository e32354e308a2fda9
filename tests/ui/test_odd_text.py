"""Notes and headings reach the screen as text."""

ODD = "[red]y\x1b]0;t\x07"


def test_notes_and_headings_are_neither_markup_nor_escapes(drive):
    problem = {"data": {"t\x1b": [1, 2, 3], ODD: [1, -1, 1]}, "model": "w*t", "target": ODD}
    solvers = {"diffusion": {}, "particles": {"enabled": False}}
    source = {"notes": ODD, "problem": problem, "parameters": {"eta": 0.01}, "solvers": solvers}

    async def script(user, app):
        for keys in (["n"], ["escape", ":", ("Fit view",), "enter"], ["3", "z"]):
            await user.solved(*keys)
            assert "[red]y\\x1b" in user.screen
            assert not {"\x1b", "\x07"} & {*user.screen}

    drive(script, source, size=(120, 40))

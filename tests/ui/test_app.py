"""The table of actions, and the key reference."""

from pathlib import Path

from sgdtui.ui.actions import ACTIONS, PANELS, key_names, where


def test_no_key_has_two_meanings_in_one_panel():
    for panel in PANELS:
        for study in (False, True):
            bound = [x for x in ACTIONS if panel in x.panels and x.study == study]
            keys = [key for action in bound for key in action.keys]
            assert len(keys) == len(set(keys))


def test_the_key_reference_is_the_action_table():
    text = (Path(__file__).parents[2] / "docs" / "app.md").read_text()
    rows = [line for line in text.partition("## Keys")[2].splitlines() if line.startswith("| `")]
    assert rows == [f"| `{key_names(x)}` | {x.help} | {where(x)} |" for x in ACTIONS]

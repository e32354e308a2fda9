"""Saving, autosaves, and the command that redoes a session."""

import shlex

import pytest

import sgdtui
from sgdtui.cli.arguments import changes_of, parser
from sgdtui.ui import store
from sgdtui.ui.command import export_command
from sgdtui.ui.draft import Draft
from sgdtui.ui.outlook import Outlook

TEXT = 'title = "run #1"\n[problem]\nlosses = ["(x-1)^2", "(x+1)^2"]\n[parameters]\neta = 0.1\n'


@pytest.fixture
def file(tmp_path):
    (tmp_path / "my #1.toml").write_text(TEXT)
    return tmp_path / "my #1.toml"


def test_only_real_comments_and_changes_stand_in_the_way_of_saving(file):
    draft = Draft.open(file)
    assert draft.loss_on_saving(file) == ""
    file.write_text(TEXT + "# why\n")
    assert "changed on disk" in draft.loss_on_saving(file)
    assert "comments" in Draft.open(file).loss_on_saving(file)
    assert store.recent() == [file]


def test_a_resumed_draft_still_knows_its_file(file):
    draft = Draft.open(file)
    draft.edit({"eta": 0.2})
    draft.keep(Outlook(name="Loss"))
    resumed = Draft.open(store.to_resume())
    assert (resumed.name, resumed.path, resumed.unsaved) == ("my #1", file, True)
    assert (resumed.session.get("eta"), resumed.outlook.name) == (0.2, "Loss")
    assert resumed.loss_on_saving(file) == ""
    file.write_text(TEXT.replace("0.1", "0.3"))
    assert "changed on disk" in resumed.loss_on_saving(file)
    resumed.save(file, Outlook())
    resumed.keep(Outlook())
    assert not store.unsaved()
    assert "view" not in file.read_text()


def test_a_later_glance_does_not_hide_what_was_cut_off(file):
    with pytest.raises(sgdtui.InputError, match="no session to resume"):
        store.to_resume()
    Draft.open(file).close(Outlook(), chosen=False)
    Draft.open("cantor").close(Outlook(), chosen=True)
    for name in ("my #1", "cantor"):
        resumed = Draft.open(store.to_resume())
        assert (resumed.name, resumed.unsaved) == (name, False)
        resumed.keep(Outlook())
    resumed.close(Outlook(), chosen=False)
    Draft.open(store.to_resume()).close(Outlook(), chosen=False)
    assert Draft.open(store.to_resume()).name == "cantor"


def test_a_bad_view_does_not_keep_a_session_shut(file):
    file.write_text(TEXT + "[view]\nzooms = 3\n")
    draft = Draft.open(file)
    assert (draft.outlook, "view.zooms" in draft.remark) == (None, True)


@pytest.mark.parametrize(
    ("example", "changes"),
    [
        ("quadratic", {}),
        ("quadratic", {"eta": "b/3", "solvers.wkb": {}, "solvers.ulam.cells": 64}),
        ("quadratic", {"problem.losses": ["(x-q)^2", "x^2"], "q": 2.0, "b": None}),
        ("quadratic", {"solvers.particles": None, "observables.right": "step(x)"}),
        ("quadratic", {"study.vary.eta": {"from": 0.1, "to": 0.5, "count": 3}}),
        ("phase-diagram", {"study": None}),
        ("phase-diagram", {"study.vary.b": [0.1, 0.2]}),
    ],
)
def test_the_command_gives_the_same_session(example, changes):
    session = sgdtui.load(example).edit(changes)
    args = parser().parse_args(shlex.split(export_command(session, example, "-out"))[1:])
    assert sgdtui.load(args.session, **changes_of(args.set)).document == session.document
    assert args.export == "./-out"

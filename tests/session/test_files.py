"""Sessions load in the forms that people type, and survive being saved."""

import pickle
import random
import tomllib
from contextlib import suppress

import numpy as np
import pytest

from sgdtui import InputError, load
from sgdtui.session import examples, to_toml
from sgdtui.session.keys import parse_value

FULL = """\
format = 1
title = "Café [b]"
notes = "Two\\nlines, a \\\\ and \\"\\"\\" quotes"

[problem]
losses = ["(1+b)/2*x^2 + x", "(1-b)/2*x^2 - x"]
probabilities = ["b", 1.5]
start = { uniform = ["-1/(1+b)", 1] }
batch = 2

[parameters]
eta = "b/5"
b = 0.5

[observables]
Right = "step(x)"

[solvers.ulam]
cells = 1e3
[solvers.particles]
count = 100_000
seed = 9007199254740993
enabled = false
[solvers.Larger-step]
method = "ulam"
parameters = { b = 2 }
cells = "100*b"
"""


def saved(folder, text):
    (folder / "s.toml").write_bytes(text.encode())
    return folder / "s.toml"


def meaning(session):
    solvers = {label: (s.settings, s.problem.parameters) for label, s in session.solvers.items()}
    return session.title, session.notes, session.problem.spec, session.observables, solvers


def test_every_number_may_be_a_formula(tmp_path):
    session = load(saved(tmp_path, FULL))
    assert session.problem.parameters == {"eta": 0.1, "b": 0.5}
    assert session.problem.probabilities == pytest.approx([0.25, 0.75])
    assert session.problem.spec.start.uniform == (-2 / 3, 1)
    assert session.solvers["ulam"].settings.cells == 1000
    assert session.solvers["particles"].settings.seed == 2**53 + 1


def test_a_solvers_own_parameters_reach_everything_that_depends_on_them(tmp_path):
    own = load(saved(tmp_path, FULL)).solvers["Larger-step"]
    assert own.problem.parameters == {"eta": 0.4, "b": 2}
    assert own.problem.probabilities == pytest.approx([4 / 7, 3 / 7])
    assert own.settings.cells == 200


def test_saving_keeps_what_was_typed(tmp_path):
    session = load(saved(tmp_path, FULL))
    assert tomllib.loads(to_toml(session)) == tomllib.loads(FULL)
    assert meaning(pickle.loads(pickle.dumps(session))) == meaning(session)


@pytest.mark.parametrize("name", examples())
def test_examples_round_trip(tmp_path, name):
    assert meaning(load(saved(tmp_path, to_toml(load(name))))) == meaning(load(name))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("format", "\ufeffformat"),
        ("format = 1\n", ""),
        ("format = 1", "FORMAT = 1.0"),
        ("[problem]\nlosses", "[Problem]\nLosses"),
        ("[solvers.ulam]\ncells", "[SOLVERS.Ulam]\nCells"),
        ('method = "ulam"', 'Method = "ULAM"'),
        ("eta =", '"η" ='),
        ("eta =", "Eta ="),
        ("100_000", "1e5"),
        ("100_000", '"10^5"'),
        ("batch = 2", "batch = 2.0"),
    ],
)
def test_other_ways_to_type_the_same_file(tmp_path, old, new):
    assert old in FULL
    expected = meaning(load(saved(tmp_path, FULL)))
    assert meaning(load(saved(tmp_path, FULL.replace(old, new)))) == expected


def test_paths_with_a_tilde_spaces_and_accents(home):
    (home / "mes thèses").mkdir()
    saved(home / "mes thèses", FULL)
    assert load("~/mes thèses/s.toml").title == "Café [b]"


def test_a_file_comes_before_an_example_but_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quadratic").mkdir()
    assert load("quadratic").title == "Quadratic splitting"
    saved(tmp_path, FULL).rename("uniform")
    assert load("uniform").title == "Café [b]"


def test_changes_come_after_the_default_solvers():
    plain = {"problem": {"losses": "x^2"}, "parameters": {"eta": 0.1}}
    session = load(plain, **{"Solvers.ULAM.cells": np.int64(64), "η": np.float32(0.25)})
    assert list(session.solvers) == ["ulam", "particles", "diffusion"]
    assert (session.solvers["ulam"].settings.cells, session.problem.eta) == (64, 0.25)
    assert "solvers" not in plain


def test_a_change_may_bring_the_parameter_that_it_needs():
    session = load("quadratic", **{"problem.losses[2]": "steps*x^2", "steps": 3})
    assert session.problem.gradients(np.ones(1))[2] == 6


def test_formulas_that_share_a_large_part_load():
    losses = ["hermite(40, x) + x", "hermite(40, x) - x*hermite(40, x)"]
    assert load("quadratic", **{"problem.losses": losses}).problem.size == 2


def test_an_edit_leaves_the_old_session_alone():
    session = load("quadratic")
    shorter = session.edit({"problem.losses.0": None})
    assert (shorter.problem.size, len(session.get("problem.losses"))) == (1, 2)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.2", 0.2),
        ("1e5", 1e5),
        ("true", True),
        ("2/3", "2/3"),
        (".5", ".5"),
        ("[0, 1]", [0, 1]),
        ("{ uniform = [0, 1] }", {"uniform": [0, 1]}),
        ("1000-10-10", "1000-10-10"),
        ("1\nb = 2", "1\nb = 2"),
    ],
)
def test_typed_values(text, value):
    assert parse_value(text) == value


def keys_of(node, trail=()):
    entries = node.items() if isinstance(node, dict) else enumerate(node)
    for key, entry in entries:
        yield ".".join(map(str, (*trail, key)))
        if isinstance(entry, dict | list):
            yield from keys_of(entry, (*trail, key))


ODD_VALUES = [
    *(None, True, 0, -1, 2, 0.5, 1e308, -1e308, 5e-324, 10**30, float("nan"), float("inf")),
    *("", " ", "x", "b", "eta", "ulam", "1/0", "\x1b[2J", "{0}", "é" * 300, 1j, b"x", {1, 2}),
    *([], [[]], [None], [0, 1], [[0, 1]], ["x", 1], [{}], {}, {"a": {}}, {1: 2}, {"points": 1}),
]


def test_any_value_at_any_key_is_accepted_and_saved_or_else_refused(tmp_path):
    rng, document = random.Random(0), tomllib.loads(FULL)
    keys = [*keys_of(document), "problem.maps", "problem.variables", "problem.domain", "c"]
    keys += [f"solvers.ulam.{key}" for key in ("time", "domain", "parameters", "method", "keep")]
    accepted = 0
    for _ in range(2500):
        changes = {rng.choice(keys): rng.choice(ODD_VALUES) for _ in range(rng.randint(1, 2))}
        try:
            session = load(document, **changes)
        except InputError:
            continue
        accepted += 1
        assert tomllib.loads(to_toml(session)) == {"format": 1} | session.document, changes
    assert 100 < accepted < 2000


def test_a_damaged_file_is_accepted_or_refused(tmp_path):
    rng, accepted = random.Random(0), 0
    for _ in range(1500):
        content = bytearray(FULL.encode())
        for _ in range(rng.randint(1, 3)):
            at, source = rng.randrange(len(content)), rng.randrange(len(content))
            piece = rng.choice([b"", rng.randbytes(1), content[source : source + 9]])
            content[at : at + rng.randrange(4)] = piece
        (tmp_path / "s.toml").write_bytes(content)
        with suppress(InputError):
            load(tmp_path / "s.toml")
            accepted += 1
    assert 20 < accepted < 1000

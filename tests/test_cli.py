"""The command, as a script and a shell see it."""

import json
import os
import pty
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

import sgdtui
from sgdtui import pipeline
from sgdtui.cli import main
from sgdtui.session import examples

COMMAND = [sys.executable, "-m", "sgdtui"]
QUICK = ["--set", "solvers={ diffusion = {} }"]
ENDLESS = ["--set", "solvers={ particles = { count = 1e10 } }"]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def test_list_gives_names_with_titles(capsys):
    assert main(["--list"]) == 0
    lines = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert lines.keys() == examples().keys()
    assert lines["quadratic"] == "Quadratic splitting"


def test_an_export_reruns_to_the_same_numbers(tmp_path, capsys):
    changes = ["--set", "eta=1/5", "--set", "solvers.particles.count=2e4"]
    assert main(["--export", "a", "--strict", "--ascii", "--threads", "1", *changes]) == 0
    printed = capsys.readouterr().out
    assert printed.isascii()
    assert "eta = 0.2" in printed
    law = summary(tmp_path / "a")["solvers"]["ulam"]["laws"][0]
    assert law["covariance"][0][0] == pytest.approx(0.04 / (1 - (0.7**2 + 0.9**2) / 2), rel=1e-3)
    before = {file: file.read_bytes() for file in tmp_path.glob("a/*") if file.suffix != ".json"}
    assert len(before) >= 7
    assert main(["a/session.toml", "--export", "a", "--force", "--threads", "2"]) == 0
    assert {file: file.read_bytes() for file in before} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "eta=-1"], "parameters.eta: the step size must be above 0"),
        (["--set", "eta"], "KEY=VALUE"),
        (["quadratic", "eta=1"], "did you mean --set eta=1?"),
        (["quadratc"], "did you mean 'quadratic'?"),
        (["--exprot", "out"], "did you mean '--export'?"),
        (["--nonsense"], "no such option"),
        (["--resume", "cantor"], "drop SESSION"),
        (["--threads", "0"], "--threads"),
        (["--threads", "many"], "--threads"),
        (["--export", ""], "empty"),
        (["--export", "out", "--format", "csv,svg"], "cannot write 'svg'"),
        (["--strict"], "only with --export"),
        ([], "add --export DIR"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(arguments, message, capfd, tmp_path):
    assert main(arguments) == 2
    out, err = capfd.readouterr()
    assert (out, err.count("\n"), list(tmp_path.iterdir())) == ("", 1, [])
    assert message in err


def test_a_bad_folder_is_found_before_computing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(pipeline, "stream", lambda *_, **__: pytest.fail("it computed"))
    (tmp_path / "summary.json").touch()
    assert main(["--export", "."]) == 2
    assert "--force" in capsys.readouterr().err
    for folder in ("summary.json", "summary.json/out"):
        assert main(["--export", folder]) == 1
        assert f"{folder}: cannot be written" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("status", "verdict", "lenient", "strict"),
    [
        ("ok", "deviates", 0, 0),
        ("no-law", "n/a", 0, 0),
        ("not-applicable", "n/a", 0, 0),
        ("ok", "fail", 0, 1),
        ("unconverged", "n/a", 0, 1),
        ("failed", "n/a", 1, 1),
    ],
)
def test_exit_statuses(status, verdict, lenient, strict, monkeypatch, tmp_path):
    found = sgdtui.run(sgdtui.load("quadratic", solvers={"diffusion": {}}))
    solvers = {"diffusion": replace(found.solvers["diffusion"], status=status)}
    found = replace(found, solvers=solvers, checks=(found.checks[0]._replace(status=verdict),))
    monkeypatch.setattr(pipeline, "stream", lambda *_, **__: (each for each in [found]))
    assert (main(["--export", "a"]), main(["--export", "b", "--strict"])) == (lenient, strict)
    assert summary(tmp_path / "b")["solvers"]["diffusion"]["status"] == status


def test_the_app_gets_a_path_only_for_the_users_own_file(tmp_path, monkeypatch):
    calls = []

    def launch(opened, **options):
        draft = opened()
        calls.append((draft.name, draft.path, options))
        return 7

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(os, "isatty", lambda _: True)
    monkeypatch.setattr("sgdtui.ui.app.launch", launch)
    (tmp_path / "mine.toml").write_bytes(examples()["cantor"].read_bytes())
    assert main([]) == main([str(tmp_path / "mine.toml"), "--ascii", "--threads", "3"]) == 7
    assert calls == [
        ("quadratic", None, {"threads": None, "ascii_only": False}),
        ("mine", tmp_path / "mine.toml", {"threads": 3, "ascii_only": True}),
    ]


def test_the_entry_point_is_light_and_an_export_needs_no_textual():
    script = f"""
import sys, sgdtui.__main__
assert "numpy" not in sys.modules
assert sgdtui.__main__.main({["--export", "out", *QUICK]}) == 0
assert "textual" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_closed_pipe_costs_nothing(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [*COMMAND, "--export", "out", *QUICK]
    done = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 0
    assert "Error" not in done.stderr
    assert summary(tmp_path / "out")["solvers"]["diffusion"]["status"] == "ok"


def test_a_log_shows_progress_and_sigterm_leaves_no_files(tmp_path):
    arguments = [*COMMAND, "--export", "out", "--threads", "1", *ENDLESS]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            process.terminate()
            _, rest = process.communicate(timeout=60)
        finally:
            process.kill()
    assert "s] particles: " in line
    assert process.returncode == 128 + signal.SIGTERM
    assert rest.endswith("sgdtui: interrupted\n")
    assert not list((tmp_path / "out").iterdir())


def test_a_terminal_shows_a_bar_and_gets_its_cursor_back(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    arguments = [*COMMAND, "--export", "out", "--threads", "1", *ENDLESS]
    with subprocess.Popen(arguments, stderr=terminal) as process:
        os.close(terminal)
        try:
            shown = b""
            while b"particles: " not in shown:
                shown += os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
            while b"interrupted" not in shown:
                shown += os.read(screen, 4096)
            assert process.wait(60) == 128 + signal.SIGINT
        finally:
            process.kill()
            os.close(screen)
    assert b"%" in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")


def test_an_interrupt_that_a_library_wraps_is_still_an_interrupt(monkeypatch, capsys):
    def load(*_, **__):
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt as interrupt:
            raise RuntimeError("could not build a schema") from interrupt

    monkeypatch.setattr("sgdtui.cli.load", load)
    assert main(["quadratic", "--export", "out"]) == 128 + signal.SIGTERM
    assert capsys.readouterr().err == "sgdtui: interrupted\n"


def test_a_table_given_as_the_session_is_named_as_one(tmp_path, capsys):
    (tmp_path / "d.csv").write_text("a,y\n1,2\n")
    assert main([str(tmp_path / "d.csv"), "--export", str(tmp_path / "out")]) == 2
    assert "problem.data" in capsys.readouterr().err


def test_the_documented_submodules_come_with_the_package():
    script = "import sgdtui; sgdtui.export.write_study, sgdtui.study.stream"
    subprocess.run([sys.executable, "-c", script], check=True)

"""run.py installs once, and never trusts an install that did not finish."""

import importlib.util
import shutil
import subprocess

import pytest


@pytest.fixture
def script(tmp_path, pytestconfig, monkeypatch):
    """A copy of the script in an empty project. `commands` records what it would run."""
    spec = importlib.util.spec_from_file_location(
        "run", shutil.copy(pytestconfig.rootpath / "run.py", tmp_path)
    )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    (tmp_path / "pyproject.toml").write_text("one")
    module.commands, module.pip_status = [], 0

    def run(command, **_):
        module.commands.append("clear" if "--clear" in command else command[2])
        module.PYTHON.parent.mkdir(parents=True, exist_ok=True)
        module.PYTHON.touch()
        return subprocess.CompletedProcess(command, module.pip_status if "pip" in command else 0)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr("os.execv", lambda _, command: module.commands.append(command[3:]))
    return module


def test_it_installs_only_what_is_new(script):
    for arguments in (["cantor"], [], ["--test", "-x"], ["--list"]):
        script.main(arguments)
    (script.ROOT / "pyproject.toml").write_text("two")
    script.main([])
    assert script.commands == [
        *("venv", "pip", ["sgdtui", "cantor"], ["sgdtui"]),
        *("pip", ["pytest", *script.IN_PARALLEL, "-x"], ["sgdtui", "--list"]),
        *("pip", ["sgdtui"]),
    ]


def test_a_failed_install_is_started_afresh(script):
    script.pip_status = 1
    with pytest.raises(SystemExit, match="Set-up failed"):
        script.main([])
    script.pip_status = 0
    script.main([])
    assert script.commands == ["venv", "pip", "clear", "pip", ["sgdtui"]]


def test_another_python_starts_afresh(script):
    script.main([])
    script.TAG = "cpython-399"
    script.main([])
    assert script.commands == ["venv", "pip", ["sgdtui"], "clear", "pip", ["sgdtui"]]

"""Tests, and the processes that they start, never see the user's home."""

import importlib
import pkgutil
import tempfile

import pytest


def pytest_configure(config):
    # Kernels compile when test modules are imported, which is before any fixture runs. Their
    # cache is named after their source, so it is safe to share between tests and between runs.
    home = tempfile.TemporaryDirectory(prefix="sgdtui-home-")
    patch = pytest.MonkeyPatch()
    patch.setenv("HOME", home.name)
    patch.setenv("XDG_CACHE_HOME", str(config.rootpath / ".kernel_cache"))
    for kind in ("CONFIG", "DATA", "STATE"):
        patch.delenv(f"XDG_{kind}_HOME", raising=False)
    patch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    config.add_cleanup(home.cleanup)
    config.add_cleanup(patch.undo)


def pytest_sessionstart(session):
    """Workers begin at different kernels, and so share out the compiling of an empty cache."""
    if worker := getattr(session.config, "workerinput", None):
        import sgdtui_kernels

        names = [module.name for module in pkgutil.iter_modules(sgdtui_kernels.__path__)]
        first = len(names) * int(worker["workerid"].removeprefix("gw")) // worker["workercount"]
        for name in names[first:] + names[:first]:
            importlib.import_module(f"sgdtui_kernels.{name}")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home for each test."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    return folder

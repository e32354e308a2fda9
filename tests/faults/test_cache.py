"""The kernel cache may be damaged, full, read-only or shared, and the numbers are the same."""

import ctypes
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import sgdtui_kernels
from sgdtui_kernels.jit import cache_folder

import sgdtui
from sgdtui.cli import main

EXPORT = ["--export", "out", "--force", "--set", "solvers={ gaussian = { cells = 32 } }"]
EIGHT_AT_ONCE = """
import multiprocessing, numba, sgdtui_kernels.jit

numba.njit("f8()")(lambda: 0.0)  # so that the eight need not each load the compiler
processes = multiprocessing.get_context("fork")
start = processes.Barrier(8)

def launch():
    start.wait()
    import sgdtui_kernels.simpson

launches = [processes.Process(target=launch) for _ in range(8)]
[each.start() for each in launches]
[each.join() for each in launches]
assert [each.exitcode for each in launches] == [0] * 8
"""


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """The law, from the tests' own cache."""
    monkeypatch.chdir(tmp_path)
    assert main(EXPORT) == 0
    law = Path("out/gaussian.csv").read_bytes()
    shutil.rmtree("out")
    return law


@pytest.fixture
def cache(expected, home, monkeypatch):
    """A cache in the test's home. It has all that the export needs but one small kernel."""
    monkeypatch.delenv("XDG_CACHE_HOME")
    loaded = [name.partition(".")[2] for name in sys.modules if name.startswith("sgdtui_kernels.")]
    root = home / ".cache" / "sgdtui" / cache_folder().parent.name
    for module in {*loaded} - {"generated", "simpson"}:
        shutil.copytree(cache_folder(module), root / cache_folder(module).name)
    return root


def exported(**options):
    command = [sys.executable, "-m", "sgdtui", *EXPORT]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    assert all(line.startswith("[") for line in done.stderr.splitlines())  # progress alone
    return Path("out/gaussian.csv").read_bytes()


def compiled(folder):
    return {file: file.stat().st_ino for file in folder.rglob("*.code")}


def test_damaged_code_is_never_run_and_is_replaced(cache, expected):
    cut, blotted, swapped = sorted(cache.glob("quadrature-*/*.code"), key=os.path.getsize)[:3]
    swapped.write_bytes(cut.read_bytes())
    os.truncate(cut, 1000)
    with blotted.open("r+b") as stream:  # within the machine code, where it still unpickles
        stream.seek(1000)
        stream.write(bytes(1000))
    before = compiled(cache)
    assert exported() == expected
    after = compiled(cache)
    assert {file for file in before if before[file] != after[file]} == {cut, blotted, swapped}


def test_a_full_cache_costs_only_the_compiling(cache, expected):
    before = compiled(cache)
    limit = resource.RLIMIT_FSIZE, (10_000, 10_000)
    assert exported(preexec_fn=lambda: resource.setrlimit(*limit)) == expected
    assert compiled(cache) == before
    assert not list(cache.rglob("*.part"))


def obey_permissions():
    """Root writes anywhere, unless it gives up CAP_DAC_OVERRIDE."""
    if os.getuid() == 0:
        drop_from_bounding_set, dac_override = 24, 1
        assert ctypes.CDLL(None).prctl(drop_from_bounding_set, dac_override, 0, 0, 0) == 0


def test_a_read_only_install_and_home(cache, expected, home, tmp_path, monkeypatch):
    install, scratch = home / "install", tmp_path / "tmp"
    for package in (sgdtui, sgdtui_kernels):
        shutil.copytree(Path(package.__file__).parent, install / package.__name__)
    shutil.copytree(sgdtui.session.examples()["quadratic"].parent, install / "sgdtui/sessions")
    scratch.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(install))
    monkeypatch.setenv("TMPDIR", str(scratch))
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    try:
        assert subprocess.run(["touch", home / "x"], preexec_fn=obey_permissions).returncode
        assert exported(preexec_fn=obey_permissions) == expected
    finally:
        subprocess.run(["chmod", "-R", "u+w", home], check=True)
    assert not list(scratch.iterdir())


def test_eight_first_launches_share_one_empty_cache(cache, expected, tmp_path):
    warm = cache.rename(tmp_path / "warm")
    subprocess.run([sys.executable, "-c", EIGHT_AT_ONCE], check=True)
    left = compiled(cache)
    assert left
    assert {file for file in cache.rglob("*") if file.is_file()} == left.keys()
    shutil.copytree(warm, cache, dirs_exist_ok=True)
    assert exported() == expected
    assert left.items() <= compiled(cache).items()  # what they left was used

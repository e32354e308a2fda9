"""A full disk or `kill -9`, at any moment of a save or an export, costs no file."""

import itertools
import json
import multiprocessing
import os
import resource
import signal
import sys
from functools import partial
from pathlib import Path

import pytest
import studying

import sgdtui
from sgdtui.cli import main
from sgdtui.ui.draft import Draft
from sgdtui.ui.outlook import Outlook

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

OLD = ["--export", "out", "--force", "--set", "solvers={ diffusion = { cells = 64 } }"]
NEW = [*OLD, "--set", "eta=0.2"]
ON_DISK = {"open", "os.chmod", "os.mkdir", "os.remove", "os.rename", "os.rmdir"}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def status_of(work, fault):
    """The exit status of a copy of this process that meets the fault."""

    def child():
        fault()
        sys.exit(work())

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return process.exitcode


def disk_full_at(size):
    return partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))


def killed_at(moment):
    """SIGKILL just before that many changes to the disk."""
    changes = itertools.count()

    def watch(event, arguments):
        is_change = event in ON_DISK and (event != "open" or arguments[2] & os.O_CREAT)
        if is_change and next(changes) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    return partial(sys.addaudithook, watch)


def files(folder="out"):
    """Those that a user sees. A summary's timings differ from run to run."""
    found = {file.name: file.read_bytes() for file in Path(folder).glob("[!.]*")}
    if "summary.json" in found:
        found["summary.json"] = json.loads(found["summary.json"])["parameters"]
    return found


def test_a_killed_export_is_the_old_one_or_the_new_one_or_has_no_summary():
    assert main(NEW) == 0
    new = files()
    assert main(OLD) == 0
    old, outcomes = files(), []
    while status := status_of(partial(main, NEW), killed_at(len(outcomes))):
        assert status == -signal.SIGKILL
        left = files()
        outcomes.append("old" if left == old else "new" if left == new else "unfinished")
        if outcomes[-1] == "unfinished":
            assert "summary.json" not in left
            assert all(left[name] in (old[name], new[name]) for name in left)
        assert main(OLD) == 0
        assert sorted(os.listdir("out")) == sorted(old)
    assert [outcome for outcome, _ in itertools.groupby(outcomes)] == ["old", "unfinished", "new"]


@pytest.mark.parametrize("size", [0, 1000, 4000])
def test_a_full_disk_leaves_the_old_export(size):
    assert main(OLD) == 0
    old, (reader, writer) = files(), os.pipe()

    def export():
        with open(writer, "w") as sys.stderr, open(os.devnull, "w") as sys.stdout:
            status = main(NEW)
        sys.stdout, sys.stderr = None, None
        return status

    assert status_of(export, disk_full_at(size)) == 1
    os.close(writer)
    with open(reader) as errors:
        assert errors.read().endswith("sgdtui: out: cannot be written: File too large\n")
    assert (files(), sorted(os.listdir("out"))) == (old, sorted(old))


def test_a_study_carries_on_after_a_full_disk(capsys):
    study = [*OLD[:2], *OLD[3:], "--set", "study.vary.eta=[0.1, 0.2, 0.3, 0.4]"]
    with studying.in_this_process():
        assert main([*OLD, "--export", "kernels-loaded"]) == 0
        assert status_of(partial(main, study), disk_full_at(4000)) == 1
        assert not Path("out/summary.json").exists()
        assert main(study) == 0
    assert "carrying on" in capsys.readouterr().err
    assert Path("out/study.csv").read_text().count(",ok,") == 4


@pytest.fixture
def save():
    """Saves eta = 0.2 over a file that has eta = 0.1, as the app's key does."""
    draft = Draft.open("quadratic")
    save = partial(draft.save, Path("mine.toml"), Outlook())
    save()
    draft.edit({"eta": 0.2})
    return save


def test_a_killed_save_leaves_the_old_session_or_the_new(save):
    found = []
    while status := status_of(save, killed_at(len(found))):
        assert status == -signal.SIGKILL
        found.append(sgdtui.load("mine.toml").problem.eta)
    assert [eta for eta, _ in itertools.groupby(found)] == [0.1, 0.2]


@pytest.mark.parametrize("size", [0, 100])
def test_a_full_disk_leaves_the_old_session(save, size):
    def refused():
        with pytest.raises(OSError, match="too large"):
            save()

    old = files(".")
    assert status_of(refused, disk_full_at(size)) == 0
    assert (files("."), os.listdir()) == (old, ["mine.toml"])

"""A study's export is the same whatever runs it, and whatever stops it on the way."""

import csv
import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import studying
from distributed import Client, LocalCluster

import sgdtui
from sgdtui import export
from sgdtui.cli import main
from sgdtui.study import cluster

SESSION = """
problem.losses = ["(1+b)/2*x^2 + x", "(1-b)/2*x^2 - x"]
solvers.ulam.cells = 256
study.vary.eta = { from = 0, to = 0.95, count = 20 }
study.vary.b = { from = 0, to = 0.9, count = 10 }
"""
# Python imports this as it starts, so it reaches the workers.
FATAL_POINT = """
import os, sgdtui.pipeline as pipeline
run = pipeline.run
pipeline.run = lambda s, **k: os._exit(9) if s.problem.eta == 0.2 else run(s, **k)
"""


def rows(folder):
    with (folder / "study.csv").open(newline="") as stream:
        return [row | {"seconds": ""} for row in csv.DictReader(stream)]


def stored(folder):
    return sum(file.stat().st_size for file in folder.glob("*/*.points"))


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def launched(*arguments):
    command = [sys.executable, "-m", "sgdtui", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "grid.toml"
    path.write_text(SESSION)
    return str(path)


@pytest.fixture(scope="module")
def whole(file, tmp_path_factory):
    """The export of an undisturbed run from Python, with no workers at all."""
    folder = tmp_path_factory.mktemp("whole")
    export.write_study(studying.run(sgdtui.load(file)), folder)
    return folder


def test_the_files(whole):
    assert sorted(os.listdir(whole)) == ["session.toml", "study.csv", "study.npz", "summary.json"]
    summary = json.loads((whole / "summary.json").read_text())["study"]
    assert summary["solvers"]["ulam"]["statuses"] == {"failed": 10, "ok": 190}
    laws, uniform = np.load(whole / "study.npz"), rows(whole)[100]
    assert (uniform["eta"], uniform["b"], uniform["l1"]) == ("0.5", "0.0", "")
    left, right, mass = (laws[name][laws["row"] == 100] for name in ("left", "right", "mass"))
    assert mass == pytest.approx((right - left) / 2)


def test_stopped_runs_carry_on_to_the_same_table(file, whole, tmp_path, capsys):
    for stop, status in ((signal.SIGTERM, 143), (signal.SIGKILL, -9)):
        before = stored(tmp_path)
        with launched(file, "--export", tmp_path, "--threads", 1) as run:
            wait_until(lambda before=before: stored(tmp_path) > before + 20_000)
            workers = psutil.Process(run.pid).children()
            run.send_signal(stop)
            assert run.wait() == status
        assert workers
        wait_until(lambda workers=workers: all(map(is_gone, workers)))
    for points in tmp_path.glob("*/*.points"):
        os.truncate(points, points.stat().st_size - 7)
    before = stored(tmp_path)
    assert main([file, "--export", str(tmp_path), "--set", "b=0.1"]) == 2
    assert main(["quadratic", "--export", str(tmp_path)]) == 2
    assert "different session" in capsys.readouterr().err
    assert stored(tmp_path) == before
    with studying.in_this_process():
        assert main([file, "--export", str(tmp_path), "--strict"]) == 1
    assert "carrying on" in (errors := capsys.readouterr().err)
    assert "ulam: failed at 10 points" in errors
    assert rows(tmp_path) == rows(whole)
    assert sorted(os.listdir(tmp_path)) == sorted(os.listdir(whole))
    assert main([file, "--export", str(tmp_path)]) == 2


def test_shards_are_gathered_and_a_killed_worker_is_replaced(file, whole, tmp_path, capsys):
    arguments = [file, "--export", str(tmp_path), "--threads", "1"]
    with launched(*arguments, "--shard", "0/2", "--force") as run:
        wait_until(lambda: any(tmp_path.glob("*/shard-0-*")))
        psutil.Process(run.pid).children()[0].kill()
        with studying.in_this_process():
            assert main([*arguments, "--shard", "1/2", "--force"]) == 0
        assert run.wait() == 0
    assert not (tmp_path / "summary.json").exists()
    assert main(arguments) == 0
    assert "200 of 200 points are finished" in capsys.readouterr().err
    assert rows(tmp_path) == rows(whole)


def test_force_starts_afresh_and_a_fatal_point_is_a_row(file, tmp_path, monkeypatch, capsys):
    (tmp_path / "sitecustomize.py").write_text(FATAL_POINT)
    arguments = [file, "--export", str(tmp_path / "out"), "--set", "eta=[0.1, 0.2]", "--set", "b=0"]
    with studying.in_this_process():
        assert main([*arguments, "--shard", "1/2"]) == 0
    monkeypatch.syspath_prepend(tmp_path)
    assert main([*arguments, "--force"]) == 0
    assert [row["status"] for row in rows(tmp_path / "out")] == ["ok", "failed"]
    assert "ended its worker" in capsys.readouterr().out


def test_dask_gives_the_same_table_though_a_worker_is_killed(file, whole, tmp_path):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as nodes, Client(nodes) as client:
        client.write_scheduler_file(tmp_path / "scheduler.json")
        victim = psutil.Process(next(iter(client.run(os.getpid).values())))
        out = tmp_path / "out"
        with launched(file, "--export", out, "--scheduler", tmp_path / "scheduler.json") as run:
            wait_until(lambda: stored(out) > 300_000 or run.poll() is not None)
            victim.kill()
            assert run.poll() is None
            assert run.wait() == 0, run.stderr.read()
    assert rows(out) == rows(whole)


def test_a_scheduler_that_dies_is_one_message_and_the_points_are_kept(file, tmp_path):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as nodes:
        run = launched(file, "--export", tmp_path, "--scheduler", nodes.scheduler_address)
        wait_until(lambda: stored(tmp_path) or run.poll() is not None)
    errors = run.communicate()[1]
    assert run.returncode == 1
    assert "its scheduler was lost" in errors
    assert "Traceback" not in errors
    assert stored(tmp_path)


def test_a_scheduler_that_is_not_there(file, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.1)
    arguments = [file, "--export", str(tmp_path / "out"), "--scheduler"]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert main([*arguments, f"tcp://127.0.0.1:{deaf.getsockname()[1]}"]) == 1
    assert "no Dask scheduler answers" in capsys.readouterr().err
    for text in ("", "{}", "[]"):
        (tmp_path / "scheduler.json").write_text(text)
        assert main([*arguments, str(tmp_path / "scheduler.json")]) == 2
        assert "neither a scheduler file" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--shard", "2/2"], "from 0 to N - 1"),
        (["--shard", "one"], "must be I/N"),
        (["--scheduler", "no-such.json"], "neither a scheduler file nor an address"),
        (["--format", "gif"], "cannot write 'gif'"),
    ],
)
def test_bad_flags(file, tmp_path, capsys, flags, cause):
    assert main([file, "--export", str(tmp_path), *flags]) == 2
    assert cause in capsys.readouterr().err


def test_a_missing_extra_names_its_install_command(file, tmp_path, monkeypatch, capsys):
    for module in ("distributed", "matplotlib"):
        monkeypatch.setitem(sys.modules, module, None)
    assert main([file, "--export", str(tmp_path), "--scheduler", file]) == 2
    assert " -m pip install 'sgdtui[cluster]'" in capsys.readouterr().err
    assert main([file, "--export", str(tmp_path), "--format", "png"]) == 2
    assert " -m pip install 'sgdtui[plot]'" in capsys.readouterr().err
    assert main(["quadratic", "--export", str(tmp_path), "--shard", "0/2"]) == 2

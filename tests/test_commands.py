"""Every command in the manual runs.

bash reads the text, with functions in place of the programs, and the calls that it makes to sgdtui
are then run here, shrunk. One that would open the app is exported instead.
"""

import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import dask_jobqueue
import pytest
import studying
from distributed import Client, LocalCluster
from manual import PAGES, ROOT, blocks, page, shrinking

import sgdtui
from sgdtui.cli import main
from sgdtui.cli.arguments import parser
from sgdtui.export import paper, pictures
from sgdtui.session.keys import parse_value
from sgdtui.study import thresholds

STAND_INS = r"""
set -eu
called() { printf '%s\0' "$@" >>calls; echo >>calls; }
sgdtui() { called sgdtui "$@"; }
python3() { [[ $1 == run.py ]]; [[ ${2-} == --test ]] || sgdtui "${@:2}"; }
dask() { [[ $1 == worker ]] || echo ready >scheduler.json; }
srun() { "$@"; }
sbatch() {
    local tasks=0
    [[ $* =~ --array=([0-9]+)-([0-9]+) ]] && tasks=$(seq "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}")
    for SLURM_ARRAY_TASK_ID in $tasks; do eval "${!#}"; done
    echo 1
}
"""
# .ci/run does the installing, the benchmarks are timings, and the app's tests resume it.
NOT_HERE = r"(\.venv/bin/)?pip install |python benchmarks/|sgdtui --resume|sgdtui \[SESSION"
INLINE = sorted(
    {
        command
        for name in PAGES
        for command in re.findall(r"(?<!`)`((?:sgdtui|python3?|\S*pip) [^`]+)`", page(name))
        if not re.match(NOT_HERE, command) and command != "python3 run.py"
    }
)


@pytest.fixture(autouse=True)
def _small_and_in_this_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(thresholds, "_LOOKS", 8)
    with studying.in_this_process():
        yield


def calls(script):
    subprocess.run(["bash", "-c", f"{STAND_INS}\n{script}\nwait"], check=True)
    lines = Path("calls").read_text().splitlines()
    Path("calls").unlink()
    return [line.split("\0")[1:-1] for line in lines]


def run(arguments):
    args = parser().parse_args(arguments)
    if not args.list:
        typed = (each.partition("=") for each in args.set)
        session = sgdtui.load(
            args.session or "quadratic", **{k: parse_value(v) for k, _, v in typed}
        )
        arguments = arguments + [f"--set={key}={n}" for key, n in shrinking(session).items()]
        arguments += [] if args.export else ["--export", "shown", "--force"]
    assert main(arguments) == 0, arguments
    if args.list or args.shard:
        return None
    summary = json.loads(Path(args.export or "shown", "summary.json").read_text())
    for solver in summary.get("study", {}).get("solvers", {}).values():
        assert "failed" not in solver["statuses"]
    assert "fail" not in [check["status"] for check in summary.get("checks", [])]
    return summary


def run_blocks(name):
    return [run(call) for script in blocks(name, "sh") for call in calls(script)]


def save(name, file):
    Path(file).write_text(*blocks(name, "toml"), "utf-8")


@contextmanager
def local_cluster():
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as nodes:
        yield nodes


@pytest.mark.parametrize("command", INLINE)
def test_a_command_in_the_text(command):
    (call,) = calls(command)
    run(call)


def test_no_page_has_a_script_that_is_not_run():
    def having(language):
        return {Path(name).stem for name in PAGES if blocks(name, language)}

    assert having("sh") == {"README", "tutorial", "studies", "clusters"}
    assert having("python") == {"python", "studies", "tutorial", "clusters"}  # two in test_docs


def test_the_benchmarks_named_exist():
    named = re.findall(r"`python (benchmarks/\S+\.py)", "".join(map(page, PAGES)))
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("name", ["README.md", "docs/studies.md"])
def test_a_page_with_its_own_session(name):
    save(name, "mine.toml")
    assert len(run_blocks(name)) >= 3


def test_the_tutorial(monkeypatch):
    def draw_one(figures, files):
        if files[0].stem == "density":
            paper.save(figures, files)

    monkeypatch.setattr(pictures, "save", draw_one)
    save("docs/tutorial.md", "wells.toml")
    *_, drawn, sweep = run_blocks("docs/tutorial.md")
    assert {"density.png", "density.pdf"} < {*drawn["files"]}
    # The deep well holds while the noise and the tilt do not outweigh the well's steepest slope.
    (threshold,) = sweep["study"]["thresholds"]
    assert threshold["value"] == pytest.approx(2 / 27**0.5 - 0.01, abs=1e-5)
    scope = {}
    exec(*blocks("docs/tutorial.md", "python"), scope)
    assert [round(each["value"], 3) for each in scope["left"].values()] == [0.692, 0.647]
    assert scope["left"]["ulam"]["error"] < 0.001
    assert round(scope["solvers"]["ulam"]["mixing_time"], -4) == 140_000


@pytest.mark.parametrize("script", blocks("docs/clusters.md", "sh"), ids=lambda x: x.split()[0])
def test_a_cluster_script(script):
    save("docs/studies.md", "mine.toml")
    *shards, last = calls(script)
    for shard in shards[:2] + shards[-1:]:
        run(shard)
    if "--scheduler" in last:
        with local_cluster() as nodes, Client(nodes) as client:
            client.write_scheduler_file("scheduler.json")
            assert run(last)["study"]["points"] == 6
    else:
        assert run(last)["study"]["points"] == 6


def test_the_dask_jobqueue_script(monkeypatch):
    @contextmanager
    def slurm(**options):
        job = dask_jobqueue.slurm.SLURMJob(**options)
        assert "--nthreads 1 " in job.job_script()
        with local_cluster() as nodes:
            yield SimpleNamespace(
                scale=lambda jobs: None, scheduler_address=nodes.scheduler_address
            )

    monkeypatch.setattr(dask_jobqueue, "SLURMCluster", slurm)
    monkeypatch.setattr(subprocess, "run", lambda command, check: run(command[1:]))
    save("docs/studies.md", "mine.toml")
    exec(*blocks("docs/clusters.md", "python"), {})
    assert Path("out/study.csv").exists()

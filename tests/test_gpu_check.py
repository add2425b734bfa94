"""`make gpu-check`: its verdicts, its arithmetic, and a rehearsal on the stand-in GPU."""

import re
import shutil
import signal
import sys
import time

import pandas as pd
import pytest
from filelock import FileLock

from benchmarks.gpu_check import __main__ as gpu_check
from benchmarks.gpu_check import comparison
from benchmarks.gpu_check.commands import Commands, Failure
from benchmarks.gpu_check.cost import shift_items
from benchmarks.gpu_check.parts import Parts, summarise_tests
from benchmarks.update import Timing
from deqlab.config.base import merge
from deqlab.config.yaml_file import read_yaml
from deqlab.core.project import DEFAULT_CONFIG, PRESETS, ROOT
from deqlab.io.files import write_json
from deqlab.planning.config_files import load_config
from tests.support.project import Project
from tests.support.slurm import wait_for

# Its child holds the lock for as long as it lives.
HANGS = """
import fcntl, os, time
print("so far", flush=True)
if os.fork() == 0:
    fcntl.flock(os.open("lock", os.O_CREAT), fcntl.LOCK_EX)
    open("locked", "w").close()
time.sleep(100)
"""
ON_THE_STAND_IN = """

from deqlab.stages.device import claim_device


def pytest_runtest_setup(item):
    if "device" not in item.fixturenames or "a_tangent" in item.name or "at_full_size" in item.name:
        pytest.skip("it names CUDA itself, or needs forward-mode derivatives or the preset that was shrunk")


@pytest.fixture(params=[pytest.param("standin", marks=pytest.mark.cuda)])
def device():
    with claim_device() as gpu:
        yield gpu
"""


def test_a_command_that_hangs_is_killed_with_its_children_and_keeps_its_output(tmp_path):
    (tmp_path / "hangs.py").write_text(HANGS)
    with Commands(tmp_path) as commands:
        command = commands.start("hangs", "hangs", folder=tmp_path, prints_markdown=True)
        wait_for((tmp_path / "locked").exists, 30)
        with pytest.raises(Failure, match=r"(?s)^so far.*time ran out"):
            command.output(time.monotonic())
    assert FileLock(tmp_path / "lock").acquire(timeout=30)


@pytest.mark.parametrize(
    ("failing", "error", "verdicts"),
    [
        (None, None, ["passed"] * 5),
        ("find_gpu", Failure("why"), ["FAILED", "FAILED", "NOT RUN", "NOT RUN", "NOT RUN"]),
        ("time_paper", OSError("why"), ["FAILED", "passed", "FAILED", "passed", "passed"]),
        ("run_tests", KeyboardInterrupt(), ["FAILED", "passed", "passed", "NOT RUN", "NOT RUN"]),
    ],
)
def test_the_file_is_written_whatever_fails(monkeypatch, tmp_path, failing, error, verdicts):
    deadlines = []

    def fail(*_):
        raise error

    for part in ("find_gpu", "time_paper", "run_tests", "compare_smoke"):
        monkeypatch.setattr(Parts, part, fail if part == failing else lambda _, time: deadlines.append(time) or "fine")
    monkeypatch.setattr(sys, "argv", ["gpu_check", f"--output={tmp_path / 'check.md'}"])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(gpu_check, "ROOT", tmp_path)
    with pytest.raises(SystemExit) as stop:
        gpu_check.main()
    text = (tmp_path / "check.md").read_text()
    assert re.findall(r"^#.*: (.*)$", text, re.MULTILINE) == verdicts
    assert stop.value.code == int(failing is not None)
    assert ("why" in text) == isinstance(error, Exception)
    assert all(deadline < time.monotonic() + 8 * 60 for deadline in deadlines)


def test_tests_that_were_all_skipped_have_not_passed(tmp_path):
    results = tmp_path / "tests.xml"
    results.write_text('<testsuites><testsuite tests="7" skipped="2"/></testsuites>')
    assert summarise_tests(results).startswith("5 passed")
    results.write_text('<testsuites><testsuite tests="7" skipped="7"/></testsuites>')
    with pytest.raises(Failure, match="all 7 were skipped"):
        summarise_tests(results)


def test_runs_agree_despite_rounding_but_not_with_one_experiment_wrong_or_on_one_device(tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, "_COLUMNS", {"metrics": "value"})

    def run(name, device, values):
        write_json(tmp_path / name / "jobs/train.json", {"device": device})
        (tmp_path / name / "tables").mkdir()
        table = pd.DataFrame({"experiment": ["a"] * 98 + ["b"] * 2, "value": values})
        table.to_parquet(tmp_path / name / "tables/metrics.parquet")
        return tmp_path / name

    cpu = run("cpu", "CPU", [1.0] * 100)
    assert "| a | 98 | 99% | 0.5 |" in comparison.compare_runs(run("rounded", "A100", [1.5] + [1.001] * 99), cpu)
    with pytest.raises(Failure, match=r"\| b \| 2 \| 50% "):
        comparison.compare_runs(run("wrong", "A100", [1.0] * 99 + [float("nan")]), cpu)
    with pytest.raises(Failure, match="nothing was compared"):
        comparison.compare_runs(run("fell back", "CPU", [1.0] * 100), cpu)


def test_the_cost_follows_the_presets_seeds_updates_and_depths():
    copy = {
        "seeds": [0, 1],
        "variants": ["deq", "fixed", "stochastic"],
        "solver": {"max_iter": 40},
        "backward": {"max_iter": 20},
        "pretrain": {"depth": 4, "train": {"steps": 900}},
        "train": {"steps": 1800},
    }
    mnist = {"seeds": [0], "variants": ["fixed"], "depth": 8, "task": {"validation_share": 0.1}}
    mnist["train"] = {"epochs": 10, "batch_size": 150}
    overrides = {"experiments": {"copy": copy, "blurry_mnist": mnist}}
    config = load_config([DEFAULT_CONFIG, PRESETS / "paper.yaml"], overrides)
    stack, deq = Timing("unrolled", 60, 2.0, 1, 4, None, None, None), Timing("DEQ", 60, 9.0, 1, 10, 20, 1, (0.1, 0))
    hours = [item.hours for item in shift_items(config, "copy", stack, deq)]
    assert hours == [(1, 1), (9, 18), (5, 20), (2.75, 10.25)]
    assert [item.hours for item in shift_items(config, "blurry_mnist", stack, deq)] == [(4, 4)]


@pytest.fixture
def checkout(tmp_path):
    project = Project(tmp_path / "project")
    for folder in ("benchmarks", "tests", "docs"):
        shutil.copytree(ROOT / folder, project.folder / folder)
    (project.folder / "results").mkdir()
    for name in ("pyproject.toml", "README.md", "results/published"):
        (project.folder / name).symlink_to(ROOT / name)
    return project


@pytest.mark.slow
def test_without_a_gpu_it_says_so_and_fails(checkout):
    output = checkout.run("benchmarks.gpu_check", succeeds=False, CUDA_VISIBLE_DEVICES="")
    assert "There is no GPU here" in output
    assert (checkout.folder / "results/gpu-check.md").read_text().count("NOT RUN") == 3


@pytest.mark.slow
def test_rehearsal_on_the_stand_in(checkout):
    """The preset's models are shrunk for a CPU. The limit is raised for a machine that has other work too."""
    narrow = {"cell": {"width": 12}, "train": {"batch_size": 2}, "solver": {"max_iter": 6}, "backward": {"max_iter": 4}}
    small = {"experiments": dict.fromkeys(["blurry_mnist", "copy", "rewrite"], narrow)}
    checkout.overlay(merge(read_yaml(PRESETS / "paper.yaml"), small), "workflow/presets/paper.yaml")
    with checkout.on_stand_in_gpu(), checkout.edited("tests/conftest.py", lambda text: text + ON_THE_STAND_IN):
        checkout.run("benchmarks.gpu_check", "--stack-updates=4", "--deq-updates=4", "--minutes=18")
    text = (checkout.folder / "results/gpu-check.md").read_text()
    assert re.findall(r"^### (.*)", text, re.MULTILINE) == ["float32", "tf32", "bfloat16"]
    assert len(re.findall(r"\*\*total\*\*.*\*\*[1-9][\d,.]+\*\*", text)) == 3
    assert int(re.search(r"(\d+) passed", text)[1]) > 100

import errno
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from deqlab.commands.status import status_of
from deqlab.core.errors import InputError
from deqlab.io import full_disk
from deqlab.io.files import write_text
from deqlab.planning.job import PlannedJob
from deqlab.planning.progress import reports
from deqlab.planning.progress.console import RunStatus
from deqlab.planning.progress.record import (
    SILENT_SECONDS,
    RunRecord,
    has_lost_controller,
    is_alive,
    lock_run,
    record_path,
)
from deqlab.planning.progress.reports import JobReport, TrainingProgress, read_report, report_path

RUN, PLAN = Path("results/mine"), Path("plan")


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def job(name, state="waiting", **facts):
    group, kind = name.split("/")[1], name.rpartition("/")[0]
    return PlannedJob(name=name, group=group, kind=kind, state=state, stage="a.stage", log=f"logs/{name}.log", **facts)


def record(*jobs, **facts):
    known = {"command": "deqlab run", "host": socket.gethostname(), "pid": 1, "started": time.time(), "slots": 2}
    return RunRecord(jobs=list(jobs), plan=PLAN, **known | facts)


def report(name, began=1, **training):
    write_text(report_path(PLAN, name), JobReport(began=began, training=TrainingProgress(**training)).model_dump_json())


def test_the_rate_of_training_leaves_out_the_first_update_of_each_network(monkeypatch):
    clock = iter([0, 60, 60, 60.5, 64, 64, 100, 100, 103, 103])
    monkeypatch.setattr(reports, "time", SimpleNamespace(monotonic=lambda: next(clock), time=time.time))
    reporter, rates = reports._Reporter(report_path(PLAN, "a")), []
    for step in (1, 2, 9, 1, 2):
        reporter.on_update(step, 80, 0.25)
        rates.append(read_report(PLAN, "a").training.seconds_per_update)
    assert rates == [None, None, 0.5, None, 3]


@pytest.mark.parametrize(
    ("body", "outcome", "message"),
    [
        ("pass", "done", ""),
        ("raise InputError('the code\\n\\033changed')", "refused", "the code changed"),
        ("print('deqlab: a decoy'); {}['key']", "crashed", "KeyError: 'key'"),
        ("signal.raise_signal(signal.SIGHUP)", "interrupted", "SIGHUP"),
        ("print('ValueError: a decoy'); signal.raise_signal(signal.SIGKILL)", "running", ""),
    ],
)
def test_a_job_reports_how_it_ended(body, outcome, message):
    script = f"""
import pathlib, signal
from deqlab.core.errors import InputError
from deqlab.planning.progress.reports import reporting
signal.signal(signal.SIGHUP, signal.SIG_DFL)
with reporting(pathlib.Path("plan"), "a"):
    {body}
"""
    status = subprocess.run([sys.executable, "-c", script], capture_output=True).returncode
    found = read_report(PLAN, "a")
    assert (found.outcome, bool(found.message), status == 0) == (outcome, bool(message), outcome == "done")
    assert message in found.message


def test_the_time_left_goes_by_kind_then_estimate_then_rule_then_all_rules():
    report("train/a/deq/0", step=100, total=400, loss=0.25, seconds_per_update=0.5)
    jobs = [
        job("train/a/deq/0", "started", product="model"),  # 150 of 200 s, by its report
        job("train/a/deq/1", expected=1),  # 200 s, like seed 0
        job("train/b/deq/0", expected=100),
        job("evaluate/a/deq/0", "done", seconds=10),
        job("evaluate/a/deq/1", "done", seconds=30),
        job("evaluate/a/deq/2", "done", seconds=0.1, diverged=True),
        job("evaluate/b/fixed/0"),  # 20 s, the mean of its rule
        job("gaps/c/0"),  # the geometric mean of 20 and 200 s
    ]
    assert RunStatus(record(*jobs)).seconds_left() == pytest.approx((470 + (20 * 200) ** 0.5) / 2)
    assert RunStatus(record(*jobs, slots=100)).seconds_left() == 200
    report("train/c/deq/0", began=7, step=1, total=9)
    retried = job("train/c/deq/0", "started", failed_attempt=7)
    line = RunStatus(record(*jobs, retried, is_local=False)).progress_line()
    for part in ("3 of 9", "1 running", "1 queued", "1 diverged", "6 min", "100 of 400", "loss 0.25"):
        assert part in line


def test_a_time_is_given_as_soon_as_one_training_reports_its_rate():
    jobs = [job("data/a/0", "done", seconds=1, product="data"), job("train/a/deq/0", "started", product="model")]
    jobs += [job(f"evaluate/b/deq/{seed}") for seed in range(150)]
    assert RunStatus(record(*jobs)).time_left() is None
    report("train/a/deq/0", step=2, total=400, seconds_per_update=0.5)
    assert RunStatus(record(*jobs)).time_left()


def test_the_record_of_an_earlier_release_is_read():
    old = {"name": "train/a/deq/0", "group": "a", "state": "failed", "trains": True, "old_log": 5, "note": "full"}
    facts = {"command": "deqlab run", "host": "h", "pid": 1, "started": 1, "ended": 2, "slots": 2, "jobs": [old]}
    write_text(record_path(RUN), json.dumps(facts))
    assert "  train/a/deq/0: full" in status_of(RUN)


def test_status_counts_by_experiment_and_lists_every_failure():
    failures = [job(f"train/b/deq/{seed}", "failed", note="ValueError") for seed in range(12)]
    record(
        job("train/a/deq/0", "done", diverged=True), job("train/a/deq/1", "left"), *failures, ended=time.time()
    ).write(RUN)
    lines = list(status_of(RUN))
    assert [line.split() for line in lines[3:7]] == [
        ["experiment", "done", "running", "queued", "waiting", "failed", "diverged"],
        ["a", "1", "0", "0", "1", "0", "1"],
        ["b", "0", "0", "0", "0", "12", "0"],
        ["total", "1", "0", "0", "1", "12", "1"],
    ]
    assert sum("ValueError" in line for line in lines) == 12


def test_one_controller_is_in_charge():
    lock_run(RUN, PLAN)
    record(pid=4321).write(RUN)
    with pytest.raises(InputError, match="4321"):
        lock_run(RUN, Path("another plan"))
    assert is_alive(record(), RUN)
    assert [has_lost_controller(RUN, plan) for plan in (PLAN, Path("another plan"))] == [False, True]


@pytest.mark.parametrize("silence", [0, SILENT_SECONDS + 1])
def test_a_controller_on_another_host_must_also_have_fallen_silent(silence):
    elsewhere = record(host="elsewhere")
    elsewhere.write(RUN)
    (RUN / "logs/controller.lock").touch()
    os.utime(record_path(RUN), (0, time.time() - silence))
    assert is_alive(elsewhere, RUN) == (not silence)
    with nullcontext() if silence else pytest.raises(InputError, match="elsewhere"):
        lock_run(RUN, PLAN)


@pytest.mark.parametrize(("number", "found"), [(errno.ENOSPC, RUN), (errno.EDQUOT, RUN), (errno.EIO, None)])
def test_a_disk_is_full_if_a_small_write_says_so(monkeypatch, number, found):
    assert full_disk.first_full(RUN) is None

    def fail(_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "fsync", fail)
    assert full_disk.first_full(RUN) == found

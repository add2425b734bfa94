import errno
import os
import socket
import time
from pathlib import Path

import pytest
from tqdm import tqdm

from deqlab.commands.status import status_of
from deqlab.io import full_disk
from deqlab.planning.progress import liveness
from deqlab.planning.progress.console import progress_line
from deqlab.planning.progress.job_log import Training, cause_in, training_in
from deqlab.planning.progress.outlook import Outlook
from deqlab.planning.progress.record import JobRecord, Record, record_path

RUN = Path("results/mine")


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def job(name, state="waiting", **facts):
    group, kind = name.split("/")[1], name.rpartition("/")[0]
    return JobRecord(name=name, group=group, kind=kind, state=state, log=f"logs/{name}.log", **facts)


def record(*jobs, **facts):
    known = {"command": "deqlab run", "host": socket.gethostname(), "pid": 1, "started": time.time(), "slots": 2}
    return Record(jobs=list(jobs), **known | facts)


def write_log(name, text):
    path = RUN / "logs" / f"{name}.log"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def bar(step, total, seconds, postfix="loss=0.25, iterations=6"):
    return "\r" + tqdm.format_meter(step, total, seconds, unit="update", postfix=postfix)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (bar(0, 80, 0, None), Training(0, 80, None, None)),
        (bar(10, 400, 5) * 200 + bar(100, 400, 50), Training(100, 400, 150, "0.25")),
        (bar(1, 1001, 20, "backward_loss=7, loss=1e-05") + "\nLevel 3\n", Training(1, 1001, 20_000, "1e-05")),
        ("Level 3", None),
    ],
    ids=["first", "latest", "slow", "none"],
)
def test_the_log_tells_how_far_training_is(text, found):
    assert training_in(write_log("a", text)) == found


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            'Traceback:\n  File "a", line 1\n    raise ValueError(x)\ntorch.OutOfMemoryError: full\nhint',
            "torch.OutOfMemoryError: full",
        ),
        (bar(1, 2, 1) + "deqlab: the code \033changed\n", "the code changed"),
        (bar(1, 2, 1), ""),
    ],
    ids=["exception", "ours", "killed"],
)
def test_the_log_tells_why_a_job_failed(text, cause):
    assert cause_in(write_log("a", text)) == cause


def test_the_time_left_goes_by_like_jobs_then_by_the_estimate_and_owns_up_to_the_rest():
    write_log("train/a/deq/0", bar(100, 400, 50))
    jobs = [
        job("train/a/deq/0", "started", trains=True),  # 150 s by its bar
        job("train/a/deq/1", expected=1),  # 200 s, like seed 0
        job("evaluate/a/deq/0", "done", seconds=30),
        job("evaluate/a/deq/1", "done", seconds=0.1, diverged=True),
        job("evaluate/a/fixed/0"),  # 30 s, like the experiment's other evaluation
        job("train/b/deq/0", expected=100),
    ]
    assert Outlook(record(*jobs), RUN).time_left() == "about 4 min left"
    assert Outlook(record(*jobs, slots=100), RUN).seconds_left() == (200, 0)
    queued = job("train/c/deq/0", "started", old_log=write_log("train/c/deq/0", bar(1, 9, 1)).stat().st_mtime_ns)
    outlook = Outlook(record(*jobs, queued), RUN)
    assert outlook.seconds_left() == (240, 1)
    assert progress_line(outlook).endswith(
        "2 of 7 jobs done, 1 running, 1 queued, 1 diverged | at least 4 min left | "
        "train/a/deq/0: update 100 of 400, loss 0.25"
    )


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


@pytest.fixture
def locks():
    """Snakemake's locks for this run and for another, and the file of a controller that is gone."""
    folder = Path(".snakemake/locks")
    folder.mkdir(parents=True)
    for number, name in enumerate(("mine", "mine2")):
        for kind in ("input", "output"):
            (folder / f"{number}.{kind}.lock").write_text(f"results/{name}/report.html\n")
    write_log("controller", "").rename(RUN / "logs/controller.lock")
    return lambda: sorted(path.name[0] for path in folder.iterdir())


def test_only_the_dead_controllers_locks_are_removed(locks):
    assert liveness.take_charge(RUN)
    assert locks() == ["1", "1"]
    assert liveness.is_alive(record(), RUN)


def test_a_controller_that_held_no_lock_of_ours_may_be_alive(locks):
    (RUN / "logs/controller.lock").unlink()
    assert not liveness.take_charge(RUN)
    assert not liveness.take_charge(RUN)
    assert len(locks()) == 4


@pytest.mark.parametrize("silence", [0, liveness.SILENT_SECONDS + 1])
def test_a_controller_on_another_host_must_also_have_fallen_silent(locks, silence):
    (elsewhere := record(host="another")).write(RUN)
    os.utime(record_path(RUN), (0, time.time() - silence))
    assert liveness.is_alive(elsewhere, RUN) == (not silence)
    assert liveness.take_charge(RUN) == bool(silence)


@pytest.mark.parametrize(("number", "found"), [(errno.ENOSPC, RUN), (errno.EDQUOT, RUN), (errno.EIO, None)])
def test_a_disk_is_full_if_a_small_write_says_so(monkeypatch, number, found):
    assert full_disk.first_full(RUN) is None

    def fail(_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "fsync", fail)
    assert full_disk.first_full(RUN) == found

"""Checkpoints take bounded memory, time and disk."""

import errno
import os
import resource
import subprocess
import sys

import pytest
import torch

from deqlab.io.tensors import read_tensors, write_tensors
from deqlab.stages.job import Job
from deqlab.stages.support.attempt import prune_checkpoints
from deqlab.training import checkpoint
from deqlab.training.checkpoint import Checkpoint


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory in Linux's unit")
def test_saving_copies_no_tensor(tmp_path):
    script = """
import sys, torch
from pathlib import Path
from deqlab.training.checkpoint import Checkpoint

state = {name: torch.ones(2**24) for name in "abc"}
peak = lambda: int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
before = peak()
Checkpoint(Path(sys.argv[1]), 0).save(state, {"step": 1})
print(peak() - before)
"""
    path = tmp_path / "state.safetensors"
    added_kb = int(subprocess.check_output([sys.executable, "-c", script, path]))
    assert added_kb * 1024 < 0.2 * path.stat().st_size


def test_tied_and_strided_tensors_are_stored_in_a_file_like_any_other(tmp_path):
    weight = torch.arange(12.0).view(3, 4)
    state = {"part": weight[1], "weight": weight, "tied": weight, "turned": weight.T, "none": weight[:0]}
    write_tensors(tmp_path / "state", state, {}, checked=True)
    torch.testing.assert_close(read_tensors(tmp_path / "state")[0], state)
    (tmp_path / "other").touch()
    assert (tmp_path / "state").stat().st_mode == (tmp_path / "other").stat().st_mode


def test_a_refused_write_is_the_systems_error_and_leaves_nothing(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=os.strerror(errno.EFBIG)):
            write_tensors(tmp_path / "state", {"weight": torch.ones(10_000)}, {})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("write_seconds", "pause"), [(1, 120), (60, 1200)])
def test_a_slow_write_is_made_less_often(tmp_path, monkeypatch, write_seconds, pause):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

        def write(self, *_, **__):
            self.now += write_seconds

    monkeypatch.setattr(checkpoint, "time", clock := Clock())
    monkeypatch.setattr(checkpoint, "write_tensors", clock.write)
    saver = Checkpoint(tmp_path / "state", every_seconds=120)
    saver.save({}, {})
    clock.now += pause - 1
    assert not saver.due()
    clock.now += 1
    assert saver.due()


def test_a_finished_part_of_a_job_keeps_no_checkpoint(tmp_path):
    job = Job("gaps", {}, {}, None, {}, None, tmp_path, tmp_path, {}, frozenset())

    def train(name):
        Checkpoint(tmp_path / f"{name}.safetensors", 0).save({}, {})
        return len(list(tmp_path.glob("*.safetensors")))

    assert [job.remembered(name, lambda name=name: train(name)) for name in ("r0.5", "r0.25", "n10")] == [1, 1, 1]


def test_half_written_files_and_all_but_the_last_other_configs_checkpoints_go(tmp_path):
    for age, digest in enumerate(["last", "ours", "older", "oldest"]):
        (tmp_path / digest).mkdir()
        for name in ("train.safetensors", ".1234.train.safetensors"):
            (tmp_path / digest / name).touch()
        os.utime(tmp_path / digest, (1000 - age, 1000 - age))
    prune_checkpoints(tmp_path / "ours")
    assert set(tmp_path.glob("*/*")) == {tmp_path / digest / "train.safetensors" for digest in ("last", "ours")}

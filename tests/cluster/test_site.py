"""Reading what a site says."""

import sys

import pytest
import torch

from deqlab.bridge.cluster import commands, queue, site
from deqlab.bridge.cluster.site import Limits, Partitions, TorchBuild
from deqlab.core.errors import InputError

CUDA_13 = TorchBuild("2.14.1+cu130", "13.0", None)


def test_partitions_give_their_limits(monkeypatch):
    listing = """\
batch*|2-00:00:00|190000|(null)
debug|30:00|64000+|(null)
gpu|4:00:00|380000|gpu:v100:4(S:0-1)
gpu|4:00:00|500000|gpu:a100:2(S:0),gpu:a100_1g.10gb:7
long|infinite|1000|gpu:2
"""
    monkeypatch.setattr(site, "call", lambda *_: listing)
    limits = Partitions(max_minutes=5000).limits
    assert limits(None) == limits("batch") == Limits(2880, 190000, frozenset())
    assert limits("debug") == Limits(30, 64000, frozenset())
    assert limits("gpu,debug") == Limits(240, 500000, frozenset({"v100", "a100", "a100_1g.10gb"}))
    assert limits("long") == Limits(5000, 1000, frozenset())
    assert limits("unknown") == Limits(5000, sys.maxsize, frozenset())


def test_a_missing_or_silent_slurm_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"(?s)Slurm does not answer: sinfo.*SLURM_CONF"):
        Partitions(60)
    (tmp_path / "sinfo").write_text("#!/bin/sh\nexec /bin/sleep 600\n")
    (tmp_path / "sinfo").chmod(0o755)
    monkeypatch.setattr(commands, "_TIMEOUT_SECONDS", 0.1)
    with pytest.raises(InputError, match="timed out"):
        Partitions(60)


def test_the_build_of_torch_is_read_without_it():
    assert TorchBuild.installed() == TorchBuild(torch.__version__, torch.version.cuda, torch.version.hip)


@pytest.mark.parametrize("model", ["v100", "V100S", "tesla_v100-sxm2-32gb", "teslaV100", "p100", "k80", "gtx1080ti"])
def test_cuda_13_cannot_use_older_gpus(model):
    (mistake,) = CUDA_13.mistakes(frozenset([model, "a100"]))
    assert f"cannot use the GPUs {model}. Set cluster.gpu_model to a newer model, or install a cu126" in mistake
    assert not list(TorchBuild("2.14.1+cu126", "12.6", None).mistakes(frozenset([model])))


def test_newer_gpus_pass_and_a_build_without_any_does_not():
    newer = frozenset(["a100", "h100", "gh200", "t4", "l40s", "rtx2080ti", "rtx4060", "titan_rtx", "a40", "b200"])
    assert not list(CUDA_13.mistakes(newer))
    assert "driver 580 or later" in CUDA_13.needs()
    assert not list(TorchBuild("2.14.1+rocm7.0", None, "7.0").mistakes(frozenset(["mi250"])))
    assert "without GPU support" in next(TorchBuild("2.14.1", None, None).mistakes(frozenset()))


def test_only_a_limit_on_one_job_is_hopeless():
    hopeless = ["PartitionTimeLimit", "QOSMaxWallDurationPerJobLimit", "AssocMaxGRESPerJob", "QOSMinGRES"]
    passing = ["Priority", "QOSMaxJobsPerUserLimit", "QOSMaxGRESPerUser", "AssocGrpGRES", "ReqNodeNotAvail, Reserved"]
    assert [reason for reason in hopeless + passing if queue.Status("PENDING", reason).never_starts] == hopeless

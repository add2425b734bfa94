"""Reading what a site says."""

import sys

import pytest
import torch

from deqlab.bridge.cluster import site, slurm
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
    monkeypatch.setattr(slurm, "_TIMEOUT_SECONDS", 0.1)
    with pytest.raises(InputError, match="timed out"):
        Partitions(60)


def test_the_build_of_torch_is_read_without_it():
    assert TorchBuild.installed() == TorchBuild(torch.__version__, torch.version.cuda, torch.version.hip)


def test_the_login_node_refuses_only_a_build_without_any_gpu():
    assert not list(CUDA_13.mistakes())
    assert "driver 580 or later" in CUDA_13.needs()
    assert not list(TorchBuild("2.14.1+rocm7.0", None, "7.0").mistakes())
    assert "without GPU support" in next(TorchBuild("2.14.1", None, None).mistakes())


def test_only_a_limit_on_one_job_in_its_only_partition_is_hopeless():
    hopeless = ["QOSMaxWallDurationPerJobLimit", "AssocMaxGRESPerJob", "QOSMinGRES"]
    passing = ["QOSMaxJobsPerUserLimit", "QOSMaxGRESPerUser", "AssocGrpGRES", "ReqNodeNotAvail, Reserved"]
    passing += ["InvalidAccount", "PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig", "BadConstraints"]
    assert [reason for reason in hopeless + passing if slurm.QueueStatus("PENDING", reason).exceeds_a_limit] == hopeless
    assert not any(slurm.QueueStatus("PENDING", reason, "gpu,short").exceeds_a_limit for reason in hopeless)
    assert all(reason in slurm.QueueStatus("PENDING", reason).why_it_waits() for reason in passing)
    assert slurm.QueueStatus("PENDING", "Priority").why_it_waits() is None


@pytest.mark.parametrize(
    ("reason", "is_full"),
    [
        *((reason, True) for reason in ("AssocGrpSubmitJobsLimit", "QOSGrpSubmitJobsLimit", "AssocMaxSubmitJobLimit")),
        *((reason, False) for reason in ("QOSMaxWallDurationPerJobLimit", "QOSMaxMemoryPerJob", "QOSMaxGRESPerUser")),
    ],
)
def test_a_full_queue_is_told_from_a_request_that_is_too_large(reason, is_full):
    policy = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
    refusal = f"sbatch: error: {reason}\nallocation failure: {policy}"
    assert (slurm.is_temporary(refusal), slurm.is_invalid_request(refusal)) == (is_full, not is_full)


def test_without_a_partition_the_limits_are_those_of_sbatchs_own_choice(monkeypatch):
    monkeypatch.setattr(site, "call", lambda *_: "debug*|30:00|1000|(null)\nlong|9:00:00|2000|(null)")
    monkeypatch.setenv("SBATCH_PARTITION", "long")
    assert Partitions(max_minutes=5000).limits(None).minutes == 540

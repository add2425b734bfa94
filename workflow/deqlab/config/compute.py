"""Settings that decide where and how long jobs run. None of them reruns a job."""

from pydantic import Field

from deqlab.config.base import Count, NonNegative, Settings


class Compute(Settings):
    threads: Count = 1
    gpus: bool = True
    jobs_per_gpu: Count = Field(default=1, le=64)
    allow_cpu: bool = False
    warm_start: bool = True
    checkpoint_seconds: NonNegative = 120


class Cluster(Settings):
    account: str | None = None
    cpu_partition: str | None = None
    gpu_partition: str | None = None
    gpu_model: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_.][A-Za-z0-9_.+-]*$")
    max_minutes: Count = 24 * 60
    pack_minutes: Count = 120


class Resources(Settings):
    """What one job of an experiment asks for at its first attempt."""

    train_minutes: Count = 15
    other_minutes: Count = 10
    memory_mb: Count = 4000
    gpus: bool = True

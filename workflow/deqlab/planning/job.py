"""The one record of a job: what its rule says, what the planner decided, and its state in the run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from deqlab.config.job import JobSettings, Product
from deqlab.planning.code import Code
from deqlab.planning.stamps import Stamp

# The group of the jobs that belong to no experiment.
SHARED = "(shared)"

# A job is `started` once it is handed to a core or a queue, and `left` if the latest command did not ask for it.
State = Literal["waiting", "started", "done", "failed", "left"]
_NOT_SAVED = Field(exclude=True)


@dataclass(eq=False, kw_only=True)
class PlannedJob:
    """A rule at some wildcards, named like its stamp: `train/copy/deq/0`.

    Paths are relative to the run's folder, or absolute if they lie outside it. A rule without a stamp, such as
    `download`, fills in only the first and the last group of fields.
    """

    name: str
    # See `group_of` and `kind_of`.
    group: str = SHARED
    kind: str = ""
    log: str | None = None

    # What the rule says. `stage` is the module that it runs.
    stage: str = ""
    wildcards: dict[str, str] = field(default_factory=dict)
    product: Product = "rows"
    settings: dict[str, Any] = field(default_factory=dict)
    # The columns that tell its rows from all others, or None if no table holds them.
    labels: dict[str, Any] | None = None
    # Files by their names in the rule.
    inputs: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    benchmark: str | None = None
    # The files that it reads, by the job that writes them, and those that no job with a stamp writes.
    reads: dict[str, list[str]] = field(default_factory=dict)
    other_inputs: list[str] = field(default_factory=list)
    # The settings of this job and of all that it is made from. Filled in only for a job that will start.
    lineage: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Many jobs share their code, so a saved plan holds it once, under this key.
    code_key: str = ""
    code: Annotated[Code, _NOT_SAVED] = field(default_factory=Code)
    typed_settings: Annotated[JobSettings | None, _NOT_SAVED] = None
    upstream: Annotated[list["PlannedJob"], _NOT_SAVED] = field(default_factory=list, repr=False)

    # What the planner decided. Later jobs' digests include `digest_for_readers`.
    digest: str = ""
    digest_for_readers: str = ""
    # The stamp of a finished result that serves for this job, and those of its files that can be had.
    result: Stamp | None = None
    result_files: list[str] = field(default_factory=list)
    # The place in `reuse` that has the result, and whether it is still to be copied from there.
    source: Path | None = None
    to_fetch: bool = False
    # The `execution` of its own earlier result, which it is started to replace.
    replaces: str | None = None

    # Its state. `expected` is the seconds that `deqlab estimate` predicted, and `started` is since the epoch.
    state: State = "waiting"
    started: float | None = None
    seconds: float | None = None
    expected: float | None = None
    diverged: bool = False
    # Why it failed, or why its model diverged.
    note: str = ""
    # When its last failed attempt began, so that the report of that one is not taken for a retry's.
    failed_attempt: float | None = None

    @property
    def rule(self) -> str:
        return self.name.partition("/")[0]

    @property
    def products(self) -> list[str]:
        """The outputs that the stage writes, which are all but the stamp."""
        return [path for role, path in self.outputs.items() if role != "stamp"]

    @cached_property
    def ancestry(self) -> dict[str, "PlannedJob"]:
        """This job and all that it is made from, each after its own sources."""
        jobs: dict[str, PlannedJob] = {}
        for source in self.upstream:
            jobs |= source.ancestry
        jobs[self.name] = self
        return jobs


def group_of(wildcards: Mapping[str, str]) -> str:
    """Return the experiment that a job belongs to."""
    if "experiment" in wildcards:
        return wildcards["experiment"]
    if "dataset" in wildcards or "certificate" in wildcards:
        return "bounds"
    return SHARED


def kind_of(name: str, wildcards: Mapping[str, str]) -> str:
    """Return a name that is shared by the jobs that take about equally long, such as the seeds of one variant."""
    values = (value for key, value in wildcards.items() if key not in ("seed", "trial", "part", "figure"))
    return "/".join([name.partition("/")[0], *values])

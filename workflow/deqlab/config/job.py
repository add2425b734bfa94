"""One job of the pipeline, and the files it writes below the run's folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from deqlab.engine.digests import digest_of
from deqlab.io.files import read_json


@dataclass(frozen=True, eq=False)
class Job:
    """All that a stage may use: its own `settings`, and the outputs of its `upstream` jobs.

    A finished job leaves a stamp with its digest. The digest covers the settings, the code and the
    upstream digests, so an output is up to date exactly when its stamp matches.
    """

    rule: str
    wildcards: Mapping[str, str]
    run_folder: Path
    outputs: Mapping[str, Path]
    settings: Mapping[str, Any]
    upstream: Mapping[str, "Job"]
    code_roots: tuple[str, ...]
    code_digest: str

    @property
    def name(self) -> str:
        return job_name(self.rule, self.wildcards)

    @property
    def stamp(self) -> Path:
        return self.run_folder / "jobs" / f"{self.name}.json"

    @property
    def checkpoints(self) -> Path:
        """Named by the digest, so that no other config, code, data or seed resumes from it."""
        return self.run_folder / "checkpoints" / self.name / self.digest

    @cached_property
    def digest(self) -> str:
        upstream = {role: job.digest for role, job in self.upstream.items()}
        return digest_of([self.name, self.settings, self.code_digest, upstream])

    @property
    def provenance(self) -> dict[str, str]:
        return {"digest": self.digest, "config_digest": digest_of(self.settings), "code_digest": self.code_digest}

    def input(self, role: str, output: str) -> Path:
        return self.upstream[role].outputs[output]

    def is_current(self) -> bool:
        try:
            return read_json(self.stamp)["digest"] == self.digest and all(map(Path.exists, self.outputs.values()))
        except FileNotFoundError:
            return False


def job_name(rule: str, wildcards: Mapping[str, str]) -> str:
    return "/".join([rule, *wildcards.values()])

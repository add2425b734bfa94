"""The set of jobs of one run, as it is being planned."""

from collections.abc import Iterable, Mapping
from typing import Any

from deqlab.config.job import Job, job_name
from deqlab.config.layout import RULES
from deqlab.config.resolve import Resolved, modules_of
from deqlab.engine.digests import code_digest


class Graph:
    def __init__(self, resolved: Resolved) -> None:
        self.resolved = resolved
        self.jobs: dict[str, Job] = {}

    def add(
        self,
        rule: str,
        wildcards: Iterable[str | int],
        settings: Mapping[str, Any],
        upstream: Mapping[str, Job] | None = None,
        files: Iterable[str] = (),
    ) -> Job:
        """Add a job, unless it is there. Its code is its stage, the classes its settings name, and `files`."""
        layout, folder = RULES[rule], self.resolved.config.folder
        named = dict(zip(layout.wildcards, map(str, wildcards), strict=True))
        name = job_name(rule, named)
        if name not in self.jobs:
            components = [settings[key] for key in ("task", "cell", "policy") if key in settings]
            roots = (f"deqlab.stages.{layout.stage}", *modules_of(components), *files)
            # A queued job must keep the digests that its controller computed.
            if (key := " ".join(roots)) not in self.resolved.code:
                self.resolved.code[key] = code_digest(roots)
            outputs = {role: folder / pattern.format(**named) for role, pattern in layout.outputs.items()}
            self.jobs[name] = Job(
                rule, named, folder, outputs, settings, upstream or {}, roots, self.resolved.code[key]
            )
        return self.jobs[name]

    def data_settings(self, task: Mapping[str, Any], facts_key: str) -> dict[str, Any]:
        facts = self.resolved.facts[facts_key]
        return {"task": task, "data_digest": facts.data_digest, "download": facts.download}

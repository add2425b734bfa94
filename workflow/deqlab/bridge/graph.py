"""Snakemake's rules, read as jobs. The rules alone say what a job reads and writes."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from deqlab.config.job import DataSettings, JobSettings
from deqlab.planning.code import Code, code_of


@dataclass(frozen=True, eq=False)
class Job:
    """A rule with a stamp, at some wildcards. It is named like its stamp: `train/copy/deq/0`.

    `outputs` and `named_inputs` go by their names in the rule. `reads` maps each input to the job
    that writes it, or to None.
    """

    name: str
    stage: str
    wildcards: Mapping[str, str]
    settings: JobSettings
    named_inputs: Mapping[str, Path]
    reads: Mapping[Path, "Job | None"]
    outputs: Mapping[str, Path]
    benchmark: Path | None

    @cached_property
    def upstream(self) -> list["Job"]:
        return list(dict.fromkeys(filter(None, self.reads.values())))

    @cached_property
    def stored_settings(self) -> dict[str, Any]:
        return self.settings.model_dump(mode="json")

    @cached_property
    def code_roots(self) -> tuple[str, ...]:
        return (self.stage, *self.settings.code())

    @property
    def code(self) -> Code:
        return code_of(self.code_roots, self.settings.uncovered)

    @cached_property
    def ancestry(self) -> dict[str, "Job"]:
        """This job and all that it is made from, each after its own sources."""
        found: dict[str, Job] = {}
        for source in self.upstream:
            found |= source.ancestry
        return found | {self.name: self}

    def lineage(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for name, job in self.ancestry.items() if self.settings.product != "summary" else ():
            sample = {"sample": job.settings.sample()} if isinstance(job.settings, DataSettings) else {}
            yield name, job.stored_settings | sample


class Graph:
    """`settings_of(rule)` is the function from wildcards to settings, or None for a rule without a stamp.

    `reading` is above 0 while this graph, and not Snakemake, calls a rule's input functions.
    """

    def __init__(self, workflow: Any, folder: Path, settings_of: Callable[[Any], Any]) -> None:
        self.workflow, self.folder, self.settings_of = workflow, folder, settings_of
        self.jobs: dict[str, Job] = {}
        self.reading = 0
        self._producers: dict[str, Job | None] = {}

    def rules(self) -> list[Any]:
        return [rule for rule in self.workflow.rules if self.settings_of(rule)]

    def producer(self, path: str | Path) -> Job | None:
        if (path := str(path)) not in self._producers:
            matches = ((rule, output.match(path)) for rule in self._stamped for output in rule.output)
            found = next(((rule, match.groupdict()) for rule, match in matches if match), None)
            self._producers[path] = self.job(*found) if found else None
        return self._producers[path]

    @cached_property
    def _stamped(self) -> list[Any]:
        return self.rules()

    def name(self, rule: Any, wildcards: Mapping[str, str]) -> str:
        stamp = Path(rule.output.stamp.apply_wildcards(dict(wildcards)))
        return stamp.relative_to(self.folder / "jobs").as_posix().removesuffix(".json")

    def job(self, rule: Any, wildcards: Mapping[str, str]) -> Job:
        if (name := self.name(rule, wildcards)) not in self.jobs:
            self.reading += 1
            try:
                self.jobs[name] = self._read(name, rule, dict(wildcards))
            finally:
                self.reading -= 1
        return self.jobs[name]

    def _read(self, name: str, rule: Any, wildcards: dict[str, str]) -> Job:
        settings = self.settings_of(rule)(wildcards)
        inputs, outputs = rule.expand_input(wildcards)[0], rule.expand_output(wildcards)[0]
        (stage,) = re.findall(r"python -m ([\w.]+)", rule.shellcmd)
        return Job(
            name,
            stage,
            wildcards,
            settings,
            {role: Path(path) for role, path in inputs.items() if isinstance(path, str)},
            {Path(path): self.producer(path) for path in inputs},
            {role: Path(path) for role, path in outputs.items()},
            Path(rule.expand_benchmark(wildcards)) if rule.benchmark else None,
        )

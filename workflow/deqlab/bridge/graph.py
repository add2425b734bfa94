"""Snakemake's rules, read as jobs. The rules alone say what a job reads and writes."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from snakemake.io import apply_wildcards

from deqlab.config.job import JobSettings
from deqlab.experiments.run_config import Resolved
from deqlab.planning.code import code_of
from deqlab.planning.job import PlannedJob, group_of, kind_of

Wildcards = Mapping[str, str]
# Larger than any rule's own priority.
_POSTPONED = 100


class JobName:
    """The `params.job` of a rule with a stamp. It names each job, marks the rule, and holds its settings' class."""

    def __init__(self, settings: type[JobSettings], graph: "Graph") -> None:
        self.settings, self.graph = settings, graph

    def __call__(self, wildcards: Wildcards) -> str:
        return self.graph.name(self._rule, wildcards)

    @cached_property
    def _rule(self) -> Any:
        return next(rule for rule in self.graph.rules if rule.params.job is self)


def has_stamp(rule: Any) -> bool:
    return isinstance(rule.params.get("job"), JobName)


class Graph:
    """`is_reading` is true while this graph, and not Snakemake, calls a rule's input functions."""

    def __init__(self, workflow: Any, run: Resolved) -> None:
        self.workflow, self.run, self.folder = workflow, run, run.config.folder
        self.jobs: dict[str, PlannedJob] = {}
        self.rule_of: dict[PlannedJob, Any] = {}
        self.is_reading = False
        self._first: Collection[str] = ()
        self._inside = f"{self.folder}/"
        self._by_wildcards: dict[tuple[str, frozenset[tuple[str, str]]], PlannedJob] = {}
        self._producers: dict[str, PlannedJob | None] = {}

    @cached_property
    def rules(self) -> list[Any]:
        """The rules with a stamp. Ask only once all of them are declared."""
        return [rule for rule in self.workflow.rules if has_stamp(rule)]

    def name(self, rule: Any, wildcards: Wildcards) -> str:
        stamp = self._fill(rule.output.stamp, dict(wildcards.items()))
        return stamp.removeprefix("jobs/").removesuffix(".json")

    def put_first(self, jobs: Collection[str]) -> None:
        """Have Snakemake start the `jobs` of these names before any other job with a stamp that is ready."""
        self._first = jobs
        # A user's function for the priority stays as it is.
        for rule in (rule for rule in self.rules if not callable(rule.priority)):
            rule.priority = partial(self._priority, rule, rule.priority)

    def is_first(self, rule: Any, wildcards: Wildcards) -> bool:
        return self.name(rule, wildcards) in self._first

    def _priority(self, rule: Any, usual: float, wildcards: Wildcards) -> float:
        return usual if self.is_first(rule, wildcards) else usual - _POSTPONED

    def _fill(self, pattern: Any, wildcards: dict[str, str]) -> str:
        return self.relative(apply_wildcards(str(pattern), wildcards))

    def job(self, rule: Any, wildcards: Wildcards) -> PlannedJob:
        key = rule.name, frozenset(wildcards.items())
        if key not in self._by_wildcards:
            was_reading, self.is_reading = self.is_reading, True
            try:
                job = self._read(rule, dict(wildcards.items()))
            finally:
                self.is_reading = was_reading
            self._by_wildcards[key] = self.jobs[job.name] = job
            self.rule_of[job] = rule
            self._producers |= dict.fromkeys(job.outputs.values(), job)
        return self._by_wildcards[key]

    def relative(self, path: str) -> str:
        """Return a rule's path as a `PlannedJob` holds it."""
        if path.startswith(self._inside):
            return path[len(self._inside) :]
        return str(Path(path).absolute())

    def _producer(self, path: str) -> PlannedJob | None:
        name = self.relative(path)
        if name not in self._producers:
            matches = ((rule, output.match(path)) for rule in self.rules for output in rule.output)
            producers = (self.job(rule, match.groupdict()) for rule, match in matches if match)
            self._producers[name] = next(producers, None)
        return self._producers[name]

    def _read(self, rule: Any, wildcards: dict[str, str]) -> PlannedJob:
        typed = rule.params.job.settings.of(self.run, **wildcards)
        inputs = rule.expand_input(wildcards)[0]
        name = self.name(rule, wildcards)
        (stage,) = re.findall(r"python -m ([\w.]+)", rule.shellcmd)
        code = code_of((stage, *typed.code()), *typed.code_coverage())
        job = PlannedJob(
            name=name,
            group=group_of(wildcards),
            kind=kind_of(name, wildcards),
            log=f"logs/{name}.log",
            stage=stage,
            wildcards=wildcards,
            product=typed.product,
            settings=typed.model_dump(mode="json"),
            typed_settings=typed,
            labels=typed.labels(wildcards),
            inputs={role: self.relative(path) for role, path in inputs.items() if isinstance(path, str)},
            outputs={role: self._fill(pattern, wildcards) for role, pattern in rule.output.items()},
            benchmark=self._fill(rule.benchmark, wildcards) if rule.benchmark else None,
            code=code,
            code_key=code.key,
        )
        for path in dict.fromkeys(map(str, inputs)):
            source = self._producer(path)
            if source is None:
                job.other_inputs.append(self.relative(path))
                continue
            if source.name not in job.reads:
                job.upstream.append(source)
            job.reads.setdefault(source.name, []).append(self.relative(path))
        return job

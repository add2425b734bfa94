"""The jobs of an experiment on distribution shift."""

import itertools
from typing import Any

from deqlab.config.experiment import Variant
from deqlab.config.graph import Graph
from deqlab.config.job import Job

EQUILIBRIUM = "deqlab.models.equilibrium:Equilibrium"
_UNROLLED = {"fixed": "deqlab.models.unrolled:FixedDepth", "stochastic": "deqlab.models.unrolled:StochasticDepth"}


class ShiftPlanner:
    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name
        self.experiment = graph.resolved.config.shift_experiments[name]
        self.variants = graph.resolved.config.variants
        source = graph.data_settings(self.experiment.task, name)
        self.train_data = graph.add("train_data", [name], source | {"levels": sorted(self.experiment.train_levels)})
        self.test_data = graph.add("test_data", [name], source | {"levels": self.experiment.all_levels()})

    def plan(self) -> None:
        for variant, seed in itertools.product(self.experiment.variants, self.experiment.seeds):
            self._evaluate(variant, seed)

    def _policy(self, variant: Variant) -> dict[str, Any]:
        if variant.policy != "equilibrium":
            return {"class": _UNROLLED[variant.policy], "depth": variant.depth or self.experiment.depth}
        return {
            "class": EQUILIBRIUM,
            "solver": self.experiment.solver_for(variant, "solver").model_dump(),
            "backward": self.experiment.solver_for(variant, "backward").model_dump(),
        }

    def _training(self, policy: dict[str, Any], train: dict[str, Any], seed: int) -> dict[str, Any]:
        return {
            "task": self.experiment.task,
            "cell": self.experiment.cell,
            "policy": policy,
            "train": train,
            "seed": seed,
        }

    def _add_training(
        self, rule: str, wildcards: list[str | int], variant: str, seed: int, point: dict[str, float] | Job | None
    ) -> Job:
        """Add a job that trains `variant`, at a point of the grid or at the one that a job chose."""
        policy, upstream = self._policy(self.variants[variant]), {"data": self.train_data}
        if pretrain := self.experiment.pretrain:
            stack = {"class": _UNROLLED["fixed"], "depth": pretrain.depth}
            settings = self._training(stack, pretrain.train.model_dump(), seed)
            upstream["start"] = self.graph.add("pretrain", [self.name, seed], settings, {"data": self.train_data})
        if policy.get("depth") == "auto":
            upstream["depth"] = self._train("deq", seed)
        train = self.experiment.train.model_dump()
        if isinstance(point, Job):
            upstream["choice"] = point
        else:
            train |= point or {}
        return self.graph.add(rule, [self.name, *wildcards], self._training(policy, train, seed), upstream)

    def _train(self, variant: str, seed: int) -> Job:
        choice = self._choose(variant) if self.experiment.search.enabled else None
        return self._add_training("train", [variant, seed], variant, seed, choice)

    def _choose(self, variant: str) -> Job:
        if planned := self.graph.jobs.get(f"choose/{self.name}/{variant}"):
            return planned
        search = self.experiment.search
        grid = search.grid.model_dump(exclude_none=True)
        trials = {}
        for values in itertools.product(*map(sorted, grid.values())):
            # Named by its values, so that widening the grid repeats no trial.
            trial = "".join(f"_{key}{value!r}" for key, value in zip(grid, values, strict=True)).replace("+", "")
            point = dict(zip(grid, values, strict=True))
            trials[trial] = self._add_training("search_trial", [variant, trial], variant, search.seed, point)
        return self.graph.add("choose", [self.name, variant], {"keys": list(grid)}, trials)

    def _evaluate(self, variant: str, seed: int) -> None:
        experiment = self.experiment
        solves = self.variants[variant].policy == "equilibrium"
        settings = {
            "task": experiment.task,
            "train_levels": sorted(experiment.train_levels),
            "test_levels": sorted(experiment.test_levels),
            "batch_size": experiment.eval_batch_size,
            "probes": sorted(experiment.probes),
            "swapped": self._policy(self.variants["fixed" if solves else "deq"]),
            "gram": experiment.gram.model_dump(include={"definition", "orders", "train_examples", "test_examples"}),
        }
        upstream = {"model": self._train(variant, seed), "train_data": self.train_data, "test_data": self.test_data}
        self.graph.add("evaluate", [self.name, variant, seed], settings, upstream)

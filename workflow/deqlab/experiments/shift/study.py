"""One experiment's config, read together with what the preflight found."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deqlab.config.base import merge
from deqlab.config.job import TaskFacts
from deqlab.experiments.run_config import PolicyFacts, Resolved
from deqlab.experiments.shift.levels import as_task_takes
from deqlab.experiments.shift.search import trial_name, variant_at
from deqlab.experiments.shift.settings import Experiment, Gram
from deqlab.experiments.shift.sweeps import points_of
from deqlab.experiments.shift.variants import POLICIES, Variant

_SHOWN_ELSEWHERE = (
    *("accuracy", "token_accuracy", "floor_accuracy", "floor_token_accuracy", "greedy_accuracy", "greedy_agreement"),
    *("lookup_accuracy", "converged", "alignment", "spectral_radius"),
)


@dataclass(frozen=True)
class Study:
    run: Resolved
    name: str

    @property
    def config(self) -> Experiment:
        return self.run.config.shift_experiments[self.name]

    @property
    def facts(self) -> TaskFacts:
        return self.run.tasks[self.name]

    @property
    def gram(self) -> Gram | None:
        has_a_cell = not all(self.variant(name).model for name in self.config.variants)
        return self.config.gram if has_a_cell and not self.facts.gram_obstacle else None

    def variant(self, name: str) -> Variant:
        return self.run.config.variants[name]

    def levels(self, levels: Iterable[Any], shift: str | None = None) -> list[Any]:
        return as_task_takes(list(levels), (self.run.tasks[f"{self.name}/{shift}"] if shift else self.facts).domains)

    def domains(self) -> list[str]:
        """Return the named levels in the order that numbers them: the training levels come first."""
        ordered = [*self.levels(self.config.train_levels), *self.levels(self.config.all_levels())]
        return [] if self.facts.domains is None else list(dict.fromkeys(ordered))

    def cell(self, variant: str | None) -> dict[str, Any]:
        model = self.variant(variant).model if variant else None
        if model:
            return self.run.cell(self.name, model)
        return self.run.cell(self.name, merge(self.config.cell or {}, self.variant(variant).cell if variant else {}))

    def policy(self, name: str) -> dict[str, Any]:
        variant = self.variant(name)
        return policy_of(variant, offered_to_policy(self.config, variant), self.run.policies.get(variant.policy))

    def solves(self, variant: str) -> bool:
        policy = self.variant(variant).policy
        return self.run.policies[policy].solves if policy in self.run.policies else policy == "equilibrium"

    def has_auto_depth(self, variant: str) -> bool:
        return self.policy(variant).get("depth") == "auto" and "depth" not in self.config.grid_for(
            self.variant(variant)
        )

    def own_metrics(self) -> list[str]:
        """Return the metrics that the task adds, or that a hypothesis is about, and that no other figure shows."""
        asked = (hypothesis.metric for hypothesis in self.config.hypotheses.values() if hypothesis.metric)
        return sorted({*self.facts.metrics, *asked} - {self.facts.headline, *_SHOWN_ELSEWHERE})

    def is_imported(self, variant: str) -> bool:
        return self.variant(variant).weights is not None

    def is_trained(self, variant: str) -> bool:
        return not self.is_imported(variant)

    def has_budgets(self, variant: str) -> bool:
        return bool(self.config.budgets) and self.variant(variant).runs_at_any_depth

    def has_snapshots(self, variant: str) -> bool:
        return bool(self.config.snapshots) and self.is_trained(variant)

    def trials(self, variant: str) -> dict[str, dict[str, Any]]:
        """Return the search's points, by the names of their trials."""
        return {trial_name(point): point for point in points_of(self.config.grid_for(self.variant(variant)))}

    def at(self, variant: str, point: Mapping[str, Any]) -> "Study":
        """Return this study with one variant at a point of the search."""
        variants = self.run.config.variants | {variant: variant_at(self.variant(variant), point)}
        config = self.run.config.model_copy(update={"variants": variants})
        return Study(self.run.model_copy(update={"config": config}), self.name)

    def made_variants(self) -> list[str]:
        """Return the variants that need a model. `deq` sets an `auto` depth even if it is not listed."""
        needs_deq = any(map(self.has_auto_depth, self.config.variants))
        return list(dict.fromkeys([*self.config.variants, *["deq"] * needs_deq]))


def weights_path(variant: Variant, seed: int | str) -> str:
    return str(Path((variant.weights or "").replace("{seed}", str(seed))).expanduser())


def offered_to_policy(experiment: Experiment, variant: Variant) -> dict[str, Any]:
    """Return the settings that a policy's constructor may take, by name."""
    offered = {key: experiment.solver_for(variant, key).model_dump() for key in ("solver", "backward")}
    gradient = experiment.gradient_for(variant)
    if gradient:
        offered["gradient"] = gradient.model_dump()
    return {**offered, "depth": variant.depth or experiment.depth}


def policy_of(variant: Variant, offered: Mapping[str, Any], facts: PolicyFacts | None) -> dict[str, Any]:
    """Return a policy's class and options. A user's class gets what the variant sets and what its constructor needs."""
    if variant.model:
        taken = []
    elif facts:
        taken = [key for key in offered if key in facts.needs or getattr(variant, key)]
    else:
        taken = [key for key in offered if key == "gradient" or (key == "depth") != (variant.policy == "equilibrium")]
    return {
        "class": POLICIES.get(variant.policy, variant.policy),
        **{key: offered[key] for key in taken},
        **variant.options,
    }

"""The settings of each job of the `bounds` experiment, and which jobs there are."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from deqlab.config.certificate import Certificate
from deqlab.config.job import DataSettings, JobSettings, code_of_loss
from deqlab.config.resolved import Resolved, TaskFacts
from deqlab.config.run import BOUNDS, RunConfig
from deqlab.config.training import Training
from deqlab.experiments.bounds.settings import Bounds

_EQUILIBRIUM = "deqlab.models.equilibrium:Equilibrium"
_ADMM = "deqlab.models.admm:Admm"


class Data(DataSettings):
    @classmethod
    def of(cls, run: Resolved, dataset: str) -> Self:
        task = run.config.experiments.bounds.group_of(dataset).datasets[dataset]
        return cls.from_task(task, run.tasks[f"{BOUNDS}/{dataset}"])

    def labels(self, wildcards: Mapping[str, str]) -> None:
        return None


class _OfANetwork(JobSettings):
    task: dict[str, Any]
    cell: dict[str, Any]
    cell_files: str | None = None
    policy: dict[str, Any]
    batch_size: int


def _policy(run: Resolved) -> dict[str, Any]:
    bounds = run.config.experiments.bounds
    return {"class": _EQUILIBRIUM, "solver": bounds.solver.model_dump(), "backward": bounds.backward.model_dump()}


def _network(run: Resolved, dataset: str, architecture: str) -> dict[str, Any]:
    bounds = run.config.experiments.bounds
    group = bounds.group_of(dataset)
    cell = run.cell(BOUNDS, group.architectures[architecture])
    return cell | {"task": group.datasets[dataset], "policy": _policy(run), "batch_size": bounds.eval_batch_size}


def _is_certified(run: Resolved, dataset: str, architecture: str) -> bool:
    return architecture not in run.tasks[f"{BOUNDS}/{dataset}"].uncertified


def _streamed_sizes(bounds: Bounds) -> list[int]:
    return sorted(bounds.streamed.n_samples) if bounds.streamed else []


class Constants(_OfANetwork):
    """The releases certified every pair. `certified` keeps `reuse` from taking such rows for a pair that has none."""

    certified: bool = True
    n_samples: list[int]
    n_params: list[int]
    delta: float
    draws: int
    examples: int | None

    @classmethod
    def of(cls, run: Resolved, dataset: str, architecture: str) -> Self:
        bounds = run.config.experiments.bounds
        return cls(
            **_network(run, dataset, architecture),
            **bounds.group_of(dataset).estimation.model_dump(),
            n_samples=sorted({*bounds.curves.n_samples, *bounds.n_samples, *_streamed_sizes(bounds)}),
            n_params=sorted(bounds.curves.n_params),
            delta=bounds.delta,
            certified=_is_certified(run, dataset, architecture),
        )


class Gaps(_OfANetwork):
    n_samples: list[int]
    subsamples: int
    train: Training
    seed: int

    @classmethod
    def of(cls, run: Resolved, dataset: str, architecture: str, seed: str) -> Self:
        bounds = run.config.experiments.bounds
        study: dict[str, Any] = {
            "n_samples": sorted(bounds.n_samples),
            "subsamples": bounds.subsamples,
            "train": bounds.train,
        }
        return cls(**_network(run, dataset, architecture) | study, seed=int(seed))

    def code(self) -> list[str]:
        return [*super().code(), *code_of_loss(self.train)]


class Reconstruct(_OfANetwork):
    certified: bool = True
    radii: list[float]
    train: Training
    delta: float

    @classmethod
    def of(cls, run: Resolved, dataset: str, architecture: str) -> Self:
        bounds = run.config.experiments.bounds
        assert bounds.reconstruction
        radii, train = sorted(bounds.reconstruction.radii[architecture]), bounds.reconstruction.train
        network, certified = _network(run, dataset, architecture), _is_certified(run, dataset, architecture)
        return cls(**network, radii=radii, train=train, delta=bounds.delta, certified=certified)

    def code(self) -> list[str]:
        return [*super().code(), *code_of_loss(self.train)]


class CtControls(JobSettings):
    task: dict[str, Any]
    delta: float

    @classmethod
    def of(cls, run: Resolved, dataset: str) -> Self:
        bounds = run.config.experiments.bounds
        return cls(task=bounds.datasets[dataset], delta=bounds.delta)


class Streaming(JobSettings):
    task: dict[str, Any]
    cell: dict[str, Any]
    cell_files: str | None = None
    policy: dict[str, Any]
    n_samples: list[int]
    train_size: int
    train: Training
    delta: float
    seed: int

    @classmethod
    def of(cls, run: Resolved, dataset: str, architecture: str, seed: str) -> Self:
        bounds = run.config.experiments.bounds
        streamed = bounds.streamed
        assert streamed
        return cls(
            **run.cell(BOUNDS, bounds.architectures[architecture]),
            task=bounds.datasets[dataset],
            policy={"class": _ADMM, "steps": streamed.admm_steps} if streamed.admm_steps else _policy(run),
            n_samples=_streamed_sizes(bounds),
            train_size=streamed.train_size,
            train=streamed.train,
            delta=bounds.delta,
            seed=int(seed),
        )

    def code(self) -> list[str]:
        return [*super().code(), *code_of_loss(self.train)]


class Certify(JobSettings):
    certificate: Certificate
    policy: dict[str, Any]
    task: dict[str, Any] = {}

    @classmethod
    def of(cls, run: Resolved, certificate: str) -> Self:
        bounds = run.config.experiments.bounds
        own = bounds.certificates[certificate]
        return cls(certificate=own, policy=_policy(run), task=bounds.datasets[own.dataset])

    def code(self) -> list[str]:
        return [*super().code(), *([self.certificate.cell["class"]] if self.certificate.cell else [])]

    def labels(self, wildcards: Mapping[str, str]) -> dict[str, Any]:
        return {"name": wildcards["certificate"]}


def pairs(run: Resolved, untrained: bool = False) -> list[dict[str, Any]]:
    """With `untrained`, add the pairs on which the bound is only evaluated."""
    bounds = run.config.bounds
    if not bounds:
        return []
    datasets = [*bounds.datasets, *(bounds.untrained.datasets if untrained else ())]
    return [{"dataset": name, "architecture": own} for name in datasets for own in bounds.group_of(name).architectures]


def gap_studies(run: Resolved) -> list[dict[str, Any]]:
    bounds = run.config.experiments.bounds
    return [pair | {"seed": seed} for pair in pairs(run) for seed in bounds.seeds if bounds.n_samples]


def reconstructions(run: Resolved) -> list[dict[str, Any]]:
    plan = run.config.experiments.bounds.reconstruction
    trained = [pair for pair in pairs(run) if plan and pair["architecture"] in plan.radii]
    return [pair for pair in trained if run.tasks[f"{BOUNDS}/{pair['dataset']}"].kind == "tomography"]


def streams(run: Resolved) -> list[dict[str, Any]]:
    bounds = run.config.experiments.bounds
    return [pair | {"seed": seed} for pair in pairs(run) for seed in bounds.seeds if bounds.streamed]


def ct_controls(run: Resolved) -> list[dict[str, Any]]:
    """The CT data sets on which a network's quality is measured."""
    measured = dict.fromkeys(job["dataset"] for job in (*reconstructions(run), *streams(run)))
    of_ct = [name for name in measured if run.tasks[f"{BOUNDS}/{name}"].kind == "tomography"]
    return [{"dataset": name} for name in of_ct if run.config.experiments.bounds.ct_controls]


def certificates(run: Resolved) -> list[dict[str, Any]]:
    return [{"certificate": name} for name in run.config.bounds.certificates] if run.config.bounds else []


def to_check(config: RunConfig, _: str) -> dict[str, Any]:
    bounds = config.experiments.bounds
    trainings = {
        "train": bounds.train,
        "reconstruction.train": bounds.reconstruction and bounds.reconstruction.train,
        "streamed.train": bounds.streamed and bounds.streamed.train,
    }
    untrained = bounds.untrained.model_dump(include={"datasets", "architectures"})
    certified = bounds.certificates.values()
    own_cells = {name: own for name, own in bounds.certificates.items() if own.cell}
    components = (bounds.datasets, bounds.architectures, *untrained.values())
    return {
        "losses": {key: training.extra_loss for key, training in trainings.items() if training and training.extra_loss},
        "datasets": bounds.datasets,
        "architectures": bounds.architectures,
        "untrained": untrained,
        "code": [component["class"] for named in components for component in named.values()]
        + [own.cell["class"] for own in certified if own.cell],
        "max_samples": max(bounds.n_samples, default=0),
        "certified": sorted({own.dataset for own in certified}),
        "certified_cells": {name: {"dataset": own.dataset, "cell": own.cell} for name, own in own_cells.items()},
        "convolved": sorted({own.dataset for own in certified if own.architecture == "convolutional"}),
        "of_images": sorted(
            {own.dataset for own in certified if own.architecture == "convolutional" or own.features == "edges"}
        ),
        "streamed": bounds.streamed and {"admm": bool(bounds.streamed.admm_steps)},
        "radii": bounds.reconstruction.radii if bounds.reconstruction else {},
    }


def mistakes(config: RunConfig, name: str, tasks: Mapping[str, TaskFacts]) -> Iterator[str]:
    """Yield what is wrong with the config, given the facts of its tasks."""
    for certificate, settings in config.experiments.bounds.certificates.items():
        recipes = filter(None, [settings, settings.tuned_control()])
        if any(training and code_of_loss(training) for own in recipes for training in (own.train, own.prior_train)):
            yield f"experiments.{name}.certificates.{certificate}: its loss takes no further term"


def plan(run: Resolved) -> dict[str, list[Any]] | None:
    bounds = run.config.bounds
    if not bounds:
        return None
    mnist = sorted(name for name, task in bounds.datasets.items() if task["class"] == "deqlab.tasks.mnist:Mnist")
    return {key: sorted(getattr(bounds, key)) for key in ("datasets", "architectures", "seeds", "n_samples")} | {
        "mnist": mnist,
        "streamed": _streamed_sizes(bounds),
    }

"""The settings of each job of the `bounds` experiment, and which jobs there are."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from deqlab.config.certificate import Certificate
from deqlab.config.job import DataSettings, JobSettings
from deqlab.config.training import Training
from deqlab.experiments.bounds.settings import Bounds, Group
from deqlab.experiments.run_config import BOUNDS, Resolved

_EQUILIBRIUM = "deqlab.models.equilibrium:Equilibrium"
_ADMM = "deqlab.models.admm:Admm"


class Data(DataSettings):
    @classmethod
    def of(cls, run: Resolved, dataset: str) -> Self:
        task = run.config.experiments.bounds.group_of(dataset).datasets[dataset]
        facts = run.tasks[f"{BOUNDS}/{dataset}"]
        return cls.from_task(task, facts, examples=facts.fingerprint_of(["train", "test"], ["unshifted"]))

    def labels(self, wildcards: Mapping[str, str]) -> None:
        return None


class _OfANetwork(JobSettings):
    task: dict[str, Any]
    cell: dict[str, Any]
    cell_files: str | None = None
    policy: dict[str, Any]
    batch_size: int


def _policy(run: Resolved, dataset: str) -> dict[str, Any]:
    bounds = run.config.experiments.bounds
    solver, backward = bounds.solvers_of(bounds.group_of(dataset))
    return {"class": _EQUILIBRIUM, "solver": solver.model_dump(), "backward": backward.model_dump()}


def _network(run: Resolved, dataset: str, architecture: str) -> dict[str, Any]:
    bounds = run.config.experiments.bounds
    group = bounds.group_of(dataset)
    cell = run.cell(BOUNDS, group.architectures[architecture])
    policy = _policy(run, dataset)
    return cell | {"task": group.datasets[dataset], "policy": policy, "batch_size": bounds.eval_batch_size}


def _is_certified(run: Resolved, dataset: str, architecture: str) -> bool:
    return architecture not in run.tasks[f"{BOUNDS}/{dataset}"].uncertified


def _streamed_sizes(bounds: Bounds, dataset: str) -> list[int]:
    return sorted(bounds.streamed.n_samples) if bounds.streamed and dataset in bounds.streamed_datasets() else []


class Draws(_OfANetwork):
    draws: list[int]
    examples: int | None

    @classmethod
    def of(cls, run: Resolved, dataset: str, architecture: str, part: str) -> Self:
        estimation = run.config.experiments.bounds.group_of(dataset).estimation
        draws = estimation.draws_of(int(part))
        return cls(**_network(run, dataset, architecture), draws=draws, examples=estimation.examples)

    def labels(self, wildcards: Mapping[str, str]) -> dict[str, Any]:
        return {**wildcards, "part": int(wildcards["part"])}


class Constants(_OfANetwork):
    certified: bool
    n_samples: list[int]
    n_params: list[int]
    delta: float
    draws: int
    examples: int | None

    @classmethod
    def of(cls, run: Resolved, dataset: str, architecture: str) -> Self:
        bounds = run.config.experiments.bounds
        measured = {*bounds.n_samples, *bounds.gap_sizes(dataset), *_streamed_sizes(bounds, dataset)}
        return cls(
            **_network(run, dataset, architecture),
            **bounds.group_of(dataset).estimation.model_dump(include={"draws", "examples"}),
            n_samples=sorted({*bounds.curves.n_samples, *measured}),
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
        group = bounds.group_of(dataset)
        assert isinstance(group, Bounds | Group)
        assert group.train
        return cls(
            **_network(run, dataset, architecture),
            n_samples=bounds.gap_sizes(dataset),
            subsamples=bounds.subsamples,
            train=group.train,
            seed=int(seed),
        )


class Reconstruct(_OfANetwork):
    certified: bool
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


class CtControls(JobSettings):
    task: dict[str, Any]
    delta: float

    @classmethod
    def of(cls, run: Resolved, dataset: str) -> Self:
        bounds = run.config.experiments.bounds
        return cls(task=bounds.group_of(dataset).datasets[dataset], delta=bounds.delta)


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
        streamed, group = bounds.streamed, bounds.group_of(dataset)
        assert streamed
        return cls(
            **run.cell(BOUNDS, group.architectures[architecture]),
            task=group.datasets[dataset],
            policy={"class": _ADMM, "steps": streamed.admm_steps} if streamed.admm_steps else _policy(run, dataset),
            n_samples=_streamed_sizes(bounds, dataset),
            train_size=streamed.train_size,
            train=streamed.train,
            delta=bounds.delta,
            seed=int(seed),
        )


class Certify(JobSettings):
    certificate: Certificate
    policy: dict[str, Any]
    task: dict[str, Any] = {}

    @classmethod
    def of(cls, run: Resolved, certificate: str) -> Self:
        bounds = run.config.experiments.bounds
        settings = bounds.certificates[certificate]
        return cls(certificate=settings, policy=_policy(run, settings.dataset), task=bounds.datasets[settings.dataset])

    def code(self) -> list[str]:
        return [*super().code(), *([self.certificate.cell["class"]] if self.certificate.cell else [])]

    def labels(self, wildcards: Mapping[str, str]) -> dict[str, Any]:
        return {"name": wildcards["certificate"]}


def _pairs_on(bounds: Bounds, datasets: Iterable[str]) -> list[dict[str, Any]]:
    return [
        {"dataset": dataset, "architecture": architecture}
        for dataset in datasets
        for architecture in bounds.group_of(dataset).architectures
    ]


def pairs(run: Resolved, further: bool = False) -> list[dict[str, Any]]:
    """With `further`, add the pairs that stand under `untrained`, `streamed` and `groups`."""
    bounds = run.config.bounds
    if not bounds:
        return []
    others = [name for group in bounds.further_pairs().values() for name in group.datasets if further]
    return _pairs_on(bounds, [*bounds.datasets, *others])


def parts_of_draws(run: Resolved, dataset: str) -> range:
    return range(run.config.experiments.bounds.group_of(dataset).estimation.n_parts())


def draws(run: Resolved) -> list[dict[str, Any]]:
    return [pair | {"part": part} for pair in pairs(run, further=True) for part in parts_of_draws(run, pair["dataset"])]


def gap_studies(run: Resolved) -> list[dict[str, Any]]:
    bounds = run.config.bounds
    if not bounds:
        return []
    return [
        pair | {"seed": seed}
        for group in bounds.groups_with_gaps()
        for pair in _pairs_on(bounds, group.datasets)
        for seed in group.running_seeds()
    ]


def reconstructions(run: Resolved) -> list[dict[str, Any]]:
    plan = run.config.experiments.bounds.reconstruction
    trained = [pair for pair in pairs(run) if plan and pair["architecture"] in plan.radii]
    return [pair for pair in trained if run.tasks[f"{BOUNDS}/{pair['dataset']}"].kind == "tomography"]


def streams(run: Resolved) -> list[dict[str, Any]]:
    bounds = run.config.bounds
    if not bounds:
        return []
    streamed = _pairs_on(bounds, bounds.streamed_datasets())
    return [pair | {"seed": seed} for pair in streamed for seed in bounds.streamed_seeds()]


def ct_controls(run: Resolved) -> list[dict[str, Any]]:
    """The CT data sets on which a network's quality is measured."""
    measured = dict.fromkeys(job["dataset"] for job in (*reconstructions(run), *streams(run)))
    of_ct = [name for name in measured if run.tasks[f"{BOUNDS}/{name}"].kind == "tomography"]
    return [{"dataset": name} for name in of_ct if run.config.experiments.bounds.ct_controls]


def certificates(run: Resolved) -> list[dict[str, Any]]:
    return [{"certificate": name} for name in run.config.bounds.certificates] if run.config.bounds else []

"""What the tables must know about the experiment on the bound, and which of its data sets stand for the paper's."""

from pydantic import BaseModel

from deqlab.experiments.bounds.settings import Bounds, FurtherPairs, Group
from deqlab.experiments.run_config import Resolved
from deqlab.reporting.notebooks import PAPER_ARCHITECTURES

_PAPER_DATA = {
    "deqlab.tasks.mnist:Mnist": "mnist",
    "deqlab.tasks.ellipses:Ellipses": "ellipses",
    "deqlab.tasks.lodopab:Lodopab": "lodopab",
}


class Dataset(BaseModel, frozen=True):
    """A data set's columns in the table `constants`.

    Attributes:
        paper_data: Which of the paper's three data sets it is, if any.
        side: That of its images in CT, in pixels.
        in_paper: Whether the replication of the paper rests on it.
    """

    paper_data: str | None = None
    side: int | None = None
    in_paper: bool = False


class BoundsPlan(BaseModel, frozen=True):
    """A network for each of the `datasets` and `architectures`. Without `planned_seeds`, they get no verdicts."""

    datasets: dict[str, Dataset]
    architectures: list[str]
    seeds: list[int]
    planned_seeds: list[int]
    has_gaps: bool
    is_streamed: bool


def plan(run: Resolved) -> list[BoundsPlan]:
    """Return a plan for the experiment's networks, and one for each further group of them."""
    bounds = run.config.bounds
    if not bounds:
        return []
    return [_plan(bounds, group) for group in bounds.all_groups() if group.datasets]


def _plan(bounds: Bounds, group: Bounds | FurtherPairs) -> BoundsPlan:
    if isinstance(group, Bounds | Group):
        seeds, planned = group.running_seeds(), group.seeds
    else:
        seeds = planned = bounds.streamed_seeds() if group is bounds.streamed else []
    described, first = datasets_of(bounds), min(group.datasets)
    return BoundsPlan(
        datasets={name: described[name] for name in sorted(group.datasets)},
        architectures=sorted(group.architectures),
        seeds=sorted(seeds),
        planned_seeds=sorted(planned),
        has_gaps=bool(bounds.gap_sizes(first)),
        is_streamed=first in bounds.streamed_datasets(),
    )


def datasets_of(bounds: Bounds) -> dict[str, Dataset]:
    """Describe every data set. Of several groups with the same data of the paper, the last stands for the paper."""
    described, standing = {}, {}
    for group in bounds.all_groups():
        has_papers_cells = any(name in PAPER_ARCHITECTURES for name in group.architectures)
        for name, task in group.datasets.items():
            data = None if group is bounds.streamed else _PAPER_DATA.get(task["class"])
            described[name] = data, task.get("size") if data else None
            # On MNIST, the paper's figure has gaps.
            if group is bounds or (has_papers_cells and (data != "mnist" or bounds.gap_sizes(name))):
                standing[data] = group.datasets
    return {
        name: Dataset(paper_data=data, side=side, in_paper=data is not None and name in standing.get(data, ()))
        for name, (data, side) in described.items()
    }

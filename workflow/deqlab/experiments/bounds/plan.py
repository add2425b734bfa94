"""What the tables must know about the experiment on the bound."""

from pydantic import BaseModel

from deqlab.experiments.bounds.settings import Bounds, FurtherPairs
from deqlab.experiments.run_config import Resolved


class BoundsPlan(BaseModel, frozen=True):
    """A network for each of the `datasets` and `architectures`. The paper measures gaps only on those in `mnist`."""

    datasets: list[str]
    architectures: list[str]
    seeds: list[int]
    mnist: list[str]
    has_gaps: bool
    is_streamed: bool


def plan(run: Resolved) -> list[BoundsPlan]:
    """Return a plan for the experiment's networks, and one for those that `streamed` adds."""
    bounds = run.config.bounds
    if not bounds:
        return []
    plans = [_plan(bounds, bounds, bounds.seeds, has_gaps=bool(bounds.n_samples))]
    if bounds.streamed and bounds.streamed.datasets:
        plans.append(_plan(bounds, bounds.streamed, bounds.streamed_seeds(), has_gaps=False))
    return plans


def _plan(bounds: Bounds, group: Bounds | FurtherPairs, seeds: list[int], has_gaps: bool) -> BoundsPlan:
    return BoundsPlan(
        datasets=sorted(group.datasets),
        architectures=sorted(group.architectures),
        seeds=sorted(seeds),
        mnist=sorted(name for name, task in group.datasets.items() if task["class"] == "deqlab.tasks.mnist:Mnist"),
        has_gaps=has_gaps,
        is_streamed=min(group.datasets) in bounds.streamed_datasets(),
    )

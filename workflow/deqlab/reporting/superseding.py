"""Which experiments a later one has replaced, and which stand for each task of Liang et al."""

from typing import Any

import pandas as pd

from deqlab.reporting.results import Results


def is_finished(results: Results, experiment: Any) -> bool:
    is_missing = len(results.table("runs", experiment=experiment.experiment, status="missing"))
    return len(experiment.seeds) == experiment.planned_seeds and not is_missing


def superseded(results: Results) -> dict[str, list[Any]]:
    """Return the experiments whose successors have all finished, by name, each with those successors."""
    successors: dict[str, list[Any]] = {}
    for experiment in results.table("experiments").itertuples():
        for older in experiment.supersedes:
            successors.setdefault(older, []).append(experiment)
    return {
        each.experiment: successors[each.experiment]
        for each in results.experiments()
        if each.experiment in successors and all(is_finished(results, later) for later in successors[each.experiment])
    }


def repeating(results: Results) -> list[Any]:
    """Return the experiments that judge the claims of Liang et al. on one of that paper's tasks."""
    return [each for each in results.experiments(having=results.table("claims", in_paper=True)) if each.repeats]


def closest(results: Results, task: str, having: pd.DataFrame) -> list[Any]:
    """Return those that repeat the paper's `task` most closely, of the ones that have some of the rows `having`.

    A finished experiment comes before an unfinished one, and then a successor before what it supersedes. Several are
    left where they read the paper in different ways.
    """
    measured = set(having.experiment)
    candidates = [each for each in repeating(results) if each.repeats == task and each.experiment in measured]
    finished = [each for each in candidates if is_finished(results, each)] or candidates
    return [each for each in finished if not any(each.experiment in other.supersedes for other in finished)]

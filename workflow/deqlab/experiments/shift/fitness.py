"""Whether the models behind a claim learnt enough to test it."""

from dataclasses import replace

from deqlab.analysis.claims import Evidence
from deqlab.experiments.shift.measured import Measured, variants_in
from deqlab.reporting.results import select


def with_fitness(measured: Measured, evidence: Evidence, is_own: bool) -> Evidence:
    """Add that a model diverged or did not learn. `is_own` says that the claim is a user's hypothesis."""
    variants, n_seeds = variants_in(evidence), len(measured.experiment["seeds"])
    diverged = {variant: seeds for variant in variants if (seeds := measured.diverged_seeds(variant))}
    notes = [f"{variant} diverged in {len(seeds)} of {n_seeds} seeds" for variant, seeds in diverged.items()]
    if not evidence.measure:
        evidence = replace(evidence, n_failed=len(set().union(*diverged.values())))
    obstacles = {variant: cause for variant in variants if (cause := _unfit(measured, variant, evidence))}
    if is_own and list(obstacles) == [evidence.variant]:
        # That a user's variant fails to learn is an answer. Beating a baseline that did not learn is none.
        notes.append(obstacles.pop(str(evidence.variant)))
    elif evidence.variant not in obstacles and _is_one_layer(measured, evidence.baseline):
        # That one layer cannot learn the task is what this control is there to find.
        notes += filter(None, [obstacles.pop(str(evidence.baseline), None)])
    obstacle = next(iter(obstacles.values()), evidence.obstacle)
    return replace(evidence, obstacle=obstacle, notes=[*notes, *evidence.notes])


def _is_one_layer(measured: Measured, variant: str | None) -> bool:
    """A DEQ whose solves all stop at once has that depth too, but has failed."""
    solves = select(measured.table("metrics"), variant=variant, metric="converged", probe="native")
    return solves.empty and select(measured.table("runs"), variant=variant).depth.max() == 1


def _unfit(measured: Measured, variant: str, evidence: Evidence) -> str | None:
    if variant not in measured.experiment["variants"]:
        return f"the variant {variant} is not part of this run"
    familiar = select(
        measured.table("metrics"), variant=variant, metric="accuracy", probe="native", in_distribution=True
    )
    scores = familiar.value if len(familiar) else select(measured.table("runs"), variant=variant).validation_accuracy
    if scores.mean() < (required := measured.experiment["min_accuracy"]):
        return f"{variant} reaches {scores.mean():.1%} in distribution, below the {required:.0%} required"
    return _as_good_as_a_constant(measured, variant, evidence.measure.get("metric"))


def _as_good_as_a_constant(measured: Measured, variant: str, claimed_metric: str | None) -> str | None:
    """A model that gives up accuracy for a rare class may still be tested in another metric, if its answers vary."""
    rows = select(measured.table("constant_control"), variant=variant)
    if rows.empty:
        return None
    metric, ours, constant = rows.metric.iloc[0], rows.value.mean(), rows.constant.mean()
    margin = ours - constant if metric == "accuracy" else constant - ours
    if margin > 1e-9 * constant:
        return None
    start = f"{variant} is no better than a constant in distribution"
    if (rows.commonest_share == 1).all():
        return f"{start}: it always gives the same answer"
    if claimed_metric != metric or measured.experiment["min_accuracy"] == 0:
        return None
    if metric == "accuracy":
        return f"{start}: {ours:.1%} against {constant:.1%}"
    return f"{start}: a squared error of {ours:.3g} against {constant:.3g}"

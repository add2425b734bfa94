"""What qualifies an experiment's verdicts and its hypotheses. Each remark appears only where the tables call for it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import pandas as pd

from deqlab.analysis.intervals import Interval, seed_means
from deqlab.experiments.shift.levels import shown
from deqlab.experiments.shift.measured import SCORES_IF_DIVERGED
from deqlab.experiments.shift.search import point_of
from deqlab.reporting.captions import (
    PROBES,
    counted,
    estimate,
    label_of,
    level_text,
    listing,
    number,
    percent,
    rounded,
    span,
)
from deqlab.reporting.comparisons import Comparison, contrasts, hypotheses
from deqlab.reporting.findings import Finding, claim_results
from deqlab.reporting.results import Results, converged_shares, select, shifted_accuracy, solvers_of
from deqlab.reporting.terms import plain

_FLOOR, _CONVERGED = 0.05, 0.9


def limits(results: Results, experiment: Any) -> Iterator[str]:
    """Yield what qualifies all of an experiment's verdicts."""
    name, count, label = experiment.experiment, len(experiment.variants), partial(label_of, experiment)
    curves = results.table("curves", experiment=name)
    shared, separate = curves.step[curves.variant.isna()].max(), select(curves, phase="train").step.max()
    if count > 1 and shared + separate > 0:
        yield f"Shared pretraining makes up {shared:,} of {shared + separate:,} updates."
    tuned = set(results.table("search", experiment=name).variant)
    untuned = [label(variant) for variant in experiment.variants if variant not in tuned]
    if count > 1 and untuned:
        yield f"No search tuned {listing(untuned) if tuned else 'the baselines, or any model'}."
    for edge, variants in _grid_edges(results, name).items():
        whose = "every model" if len(variants) == count else listing(map(label, variants))
        yield f"The search chose its grid's {edge} for {whose}."
    for variant, solves in _implicit_solves(results, name).iterrows():
        if low := [f"{percent(share, 0)}% of the {kind}" for kind, share in solves.items() if share < _CONVERGED]:
            yield f"In training, {listing(low)} solves of {label(variant)} converged."
    shares = converged_shares(results, name)
    few = shares[shares < _CONVERGED]
    if len(few):
        whose = f"for {listing(map(label, few.index))} " if len(few) < len(shares) else ""
        converging = span(few, partial(percent, decimals=0))
        yield f"Under shift, {whose}{converging}% of solves converge{_at_the_largest_budget(results, name, few.index)}."
    best = shifted_accuracy(results, name).groupby("level").mean().max(axis=1)
    at_floor = [level_text(experiment, level) for level in best.index[best < _FLOOR]]
    if at_floor:
        where = f"{experiment.level_name} {listing(at_floor)}"
        yield f"As trained, every model scores under {_FLOOR:.0%} at {where}, which shrinks their mean differences."


def with_limits(results: Results, finding: Finding, variants: Sequence[str] = ()) -> Finding:
    """Add the faults in training that concern a `finding`, which may rest on further `variants` than its pair."""
    result = finding.result
    if result.verdict == "untestable":
        return finding
    concerned, faults = {result.variant, result.baseline, *variants}, training_faults(results, result.experiment)
    return replace(finding, limits=[fault for fault in faults if concerned & faults[fault]])


@lru_cache(maxsize=32)
def training_faults(results: Results, experiment: str) -> dict[str, set[str]]:
    """Return why a verdict may be one on how its models were trained, with the variants that each fault affects."""
    faults: dict[str, set[str]] = {}
    for variant, shares in _implicit_solves(results, experiment).iterrows():
        if missed := list(shares.index[shares < 0.5]):
            faults.setdefault(f"most {listing(missed)} solves missed their tolerance", set()).add(variant)
    at_edge = {variant for chosen in _grid_edges(results, experiment).values() for variant in chosen}
    return faults | {"a search chose its grid's edge": at_edge}


def _implicit_solves(results: Results, experiment: str) -> pd.DataFrame:
    """Return the shares of forward and backward solves that converged in training, for each implicit gradient."""
    curves = results.table("curves", experiment=experiment, phase="train").groupby("variant")
    shares = pd.DataFrame({"forward": curves.converged.mean(), "backward": curves.backward_converged.mean()})
    return shares.dropna(subset="backward")


def _grid_edges(results: Results, experiment: str) -> dict[str, list[str]]:
    """Return the variants whose best setting may lie beyond the grid, by edge. Nothing lies below zero."""
    edges: dict[str, list[str]] = {}
    for variant, trials in results.table("search", experiment=experiment).groupby("variant"):
        points = pd.DataFrame(map(point_of, trials.to_dict("records")), trials.index).select_dtypes("number")
        for key in (key for key in points if points[key].nunique() > 1):
            chosen = points.loc[select(trials, chosen=True).index, key].max()
            for end, value in (("smallest", points[key].min()), ("largest", points[key].max())):
                if chosen == value > 0:
                    edges.setdefault(f"{end} {plain(key)}", []).append(variant)
    return edges


def _at_the_largest_budget(results: Results, experiment: str, variants: pd.Index) -> str:
    rows = results.table("budgets", experiment=experiment, metric="converged", probe="native", in_distribution=False)
    rows = select(rows[rows.variant.isin(variants)], budget=rows.budget.max())
    if rows.empty:
        return ""
    shares = span(rows.groupby("variant").value.mean(), partial(percent, decimals=0))
    return f" as trained, and {shares}% within {rows.budget.max():,} iterations"


def rival(hypothesis: Comparison, others: Sequence[Comparison]) -> str:
    """Name the baseline against which a supported primary hypothesis fails by most: beating a weak one says little."""

    def all_but_the_baseline(each: Comparison) -> tuple[Any, ...]:
        bounds = each.result.holds_above, each.result.holds_below
        return each.result.experiment, each.result.variant, each.variants[2:], each.conditions, bounds

    if not (hypothesis.result.primary and hypothesis.result.verdict == "supported"):
        return ""
    failed = (other for other in others if other.result.verdict == "contradicted")
    rivals = [other for other in failed if all_but_the_baseline(other) == all_but_the_baseline(hypothesis)]
    if not rivals:
        return ""
    worst = max(rivals, key=lambda other: abs(other.result.effect))
    word = "not" if worst.result.established else "probably not"
    return f"but {word} against {label_of(worst.experiment, worst.variants[1])}: {worst.finding().effect}"


def at_other_budgets(results: Results, hypothesis: Comparison) -> Iterator[str]:
    """A difference at one budget may only say which model gets there sooner."""
    row, pair = hypothesis.row, hypothesis.variants
    if pd.isna(row.budget) or pd.notna(row.baseline_budget) or len(pair) > 2:
        return
    budgets = select(_at_its_levels(results, "budgets", row), probe=row.probe)
    scores = budgets.groupby(["budget", "variant"]).value.mean().unstack()
    scores = scores.reindex(columns=pair).drop(row.budget, errors="ignore").dropna()
    if len(scores):
        effects = (100 if row.percent else 1) * (scores[pair[0]] - scores[pair[1]])
        sizes = listing(number(effect, 2) for effect in effects) + (" points" if row.percent else "")
        where = f", at {hypothesis.experiment.level_name} {listing(row.levels)}" if len(row.levels) else ""
        budgets_text = listing(map("{:,}".format, scores.index))
        yield f"Within {budgets_text} iterations{where}, {hypothesis.difference} is {sizes}."


def underlying_scores(results: Results, experiment: str) -> list[str]:
    """Give the scores behind each hypothesis's effect and a single layer's, and the effect at an equal budget."""
    return [
        f"“{each.text.rstrip('.')}” rests on {_scores_text(results, each)}{_at_an_equal_budget(results, each)}."
        for each in hypotheses(results, experiment=experiment)
        if each.result.n_seeds
    ]


def _scores_text(results: Results, hypothesis: Comparison) -> str:
    row, experiment, n_seeds = hypothesis.row, hypothesis.experiment, hypothesis.result.n_seeds
    if pd.notna(row.shift):
        rows = select(_at_its_levels(results, "shifts", row), shift=row.shift)
    elif pd.notna(row.budget):
        rows = _at_its_levels(results, "budgets", row)
    else:
        rows = _at_its_levels(results, "metrics", row)
    sides, parts = list(zip(hypothesis.variants, hypothesis.probes, hypothesis.budgets, strict=True)), []
    if len(select(rows, variant=experiment.depth_one, probe=row.probe)):
        sides.append((experiment.depth_one, row.probe, hypothesis.budgets[0]))
    for variant, probe, budget in dict.fromkeys(sides):
        means = seed_means(select(select(rows, budget=budget) if budget else rows, variant=variant, probe=probe))
        score = Interval.of(means.reindex(row.seeds, fill_value=SCORES_IF_DIVERGED.get(row.metric, math.nan)))
        mean = f"{percent(score.mean)}%" if row.percent else rounded(score.mean, score.low, score.high)[0]
        way = f" with {PROBES[probe]}" if len(set(hypothesis.probes)) > 1 else ""
        way += f" within {budget:,}" if pd.notna(row.baseline_budget) else ""
        parts.append(f"{mean if score.count else 'none'} for {label_of(experiment, variant)}{way}")
    seeds = f", in the {counted(n_seeds, 'seed')} with a result" if n_seeds < len(experiment.seeds) else ""
    return listing(parts) + seeds


def _at_an_equal_budget(results: Results, hypothesis: Comparison) -> str:
    row, pair = hypothesis.row, hypothesis.variants
    budgets = _at_its_levels(results, "budgets", row)
    if len(pair) > 2 or pd.notna(row.shift) or pd.notna(row.budget) or not set(pair) <= set(budgets.variant):
        return ""
    probe, budget = solvers_of(budgets)[0], budgets.budget.max()
    start = f"; if both may iterate {budget:,} times with {PROBES[probe]}, they differ by"
    rows = select(budgets, probe=probe, budget=budget)
    variant, baseline = (seed_means(select(rows, variant=name)) for name in pair)
    effect = Interval.of((100 if row.percent else 1) * (variant - baseline))
    # A claim or a contrast that judges this very difference has the interval that the page gives for it.
    judged = [finding.result for _, finding in contrasts(results)] + claim_results(results, experiment=row.experiment)
    for result in judged:
        is_pair = (result.experiment, result.variant, result.baseline) == (row.experiment, *pair)
        if is_pair and row.percent and result.n_seeds and math.isclose(100 * result.effect, effect.mean):
            return f"{start} {estimate(100 * result.effect, 100 * result.ci_low, 100 * result.ci_high, 'points')}"
    return f"{start} {estimate(effect.mean, effect.low, effect.high, 'points' * row.percent)}, over seeds alone"


def _at_its_levels(results: Results, table: str, hypothesis: Any) -> pd.DataFrame:
    """Return a table's scores in the metric and at the levels of a row of the table `hypotheses`."""
    rows = results.table(table, experiment=hypothesis.experiment, metric=hypothesis.metric)
    if not len(hypothesis.levels):
        return select(rows, in_distribution=hypothesis.scope == "training")
    return rows[rows.domain.where(rows.domain.notna(), rows.level.map(shown)).isin(hypothesis.levels)]

"""The tests of an experiment's hypotheses, of the built-in claims, and of what depth and the equilibrium add.

Each other file in this folder lists built-in claims in `CLAIMS`.
"""

import functools
import importlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from deqlab.analysis.claims import Claim, ClaimTest, Evidence, Reason, judge
from deqlab.analysis.primary_tests import ReportedScores
from deqlab.experiments.claims import BuiltIn, Gathered, Summary
from deqlab.experiments.shift.claim_names import claim_modules
from deqlab.experiments.shift.hypotheses import Hypothesis
from deqlab.experiments.shift.levels import shown
from deqlab.experiments.shift.measured import ExampleScores, Measured
from deqlab.experiments.shift.plan import ShiftPlan
from deqlab.experiments.shift.tables import CONTRASTS, EXPERIMENTS, HYPOTHESES, RUNS
from deqlab.io.tables import Row
from deqlab.reporting.captions import is_share
from deqlab.reporting.comparisons import DEPTH, EQUILIBRIUM

# Without `budgets`, a fixed depth has an equal budget if it is at least this share of the DEQ's mean iterations.
_EQUAL_BUDGET = 0.9


@functools.cache
def built_in() -> dict[str, BuiltIn[Measured]]:
    claims = [claim for module in claim_modules() for claim in importlib.import_module(module).CLAIMS]
    return {claim.name: claim for claim in sorted(claims, key=lambda claim: claim.order)}


def summarise(plans: Sequence[ShiftPlan], gathered: Gathered) -> Summary:
    runs = [row for plan in plans for row in _runs(plan, gathered)]
    tables = {"experiments": EXPERIMENTS.of(map(_experiment_row, plans)), "runs": RUNS.of(runs)}
    every = [Measured(plan, lambda name: tables[name] if name in tables else gathered.table(name)) for plan in plans]
    # The primary claims of an experiment that has yet to start are recorded, and count in the correction.
    tests = [test for measured in every for test in claim_tests(measured) if test.seeds or test.primary]
    contrasts = [test for measured in every for test in _contrast_tests(measured)]
    scores = ExampleScores(gathered, [*tests, *contrasts])
    tables["contrasts"] = CONTRASTS.of(_contrast_row(scores.with_sampling_variance(test), tests) for test in contrasts)
    hypotheses = {plan.experiment: plan.hypotheses for plan in plans}
    tables["hypotheses"] = HYPOTHESES.of(
        _hypothesis_row(test, hypotheses[test.experiment][test.claim.name]) for test in tests if test.is_hypothesis
    )
    reported = [scores for plan in plans for scores in _reported_scores(plan, runs)]
    return Summary(tables | scores.tables, list(map(scores.with_sampling_variance, tests)), reported)


def claim_tests(measured: Measured) -> Iterator[ClaimTest]:
    for name, hypothesis in measured.plan.hypotheses.items():
        percent = is_share(str(hypothesis.metric))
        claim = Claim(
            name=name,
            above=-math.inf if hypothesis.above is None else hypothesis.above,
            below=math.inf if hypothesis.below is None else hypothesis.below,
            half_width=hypothesis.half_width or (0.01 if percent else None),
            percent=percent,
        )
        yield _test(measured, claim, measured.compare(hypothesis), is_hypothesis=True)
    for claim in built_in().values() if measured.plan.paper_claims else ():
        for evidence in claim.evidence(measured):
            if evidence.variant and evidence.baseline and not evidence.measure:
                pair = Hypothesis(variant=evidence.variant, baseline=evidence.baseline, above=0)
                evidence = replace(evidence, notes=[*evidence.notes, *measured.unequal_compute(pair)])
            yield replace(_test(measured, claim, evidence), in_paper=measured.plan.repeats in claim.made_for)


def _test(measured: Measured, claim: Claim, evidence: Evidence, is_hypothesis: bool = False) -> ClaimTest:
    plan = measured.plan
    is_listed = claim.name in plan.primary or f"{claim.name}/{evidence.variant}" in plan.primary
    return ClaimTest(
        claim,
        measured.with_training_failures(evidence, is_hypothesis),
        plan.experiment,
        plan.seeds,
        plan.planned_seeds,
        is_hypothesis=is_hypothesis,
        primary=is_listed or (is_hypothesis and plan.hypotheses[claim.name].primary),
        models=[plan.models[variant] for variant in evidence.variants if variant in plan.models],
        leak=_leak(plan, evidence),
    )


def _leak(plan: ShiftPlan, evidence: Evidence) -> Reason | None:
    """Return a reason if it rests on test examples that were trained on. A claim that names no levels rests on all."""
    shift, levels = evidence.measure.get("shift"), evidence.measure.get("levels")
    leaks = [
        overlap
        for overlap in plan.overlaps
        if overlap.shift == shift
        and (overlap.level in levels if isinstance(levels, list) else levels in (None, overlap.scope))
    ]
    if not leaks:
        return None
    count, places = sum(leak.count for leak in leaks), ", ".join(shown(leak.level) for leak in leaks)
    return Reason("leak", "training has seen {count:,} of its test examples (at {levels})", count=count, levels=places)


def _contrast_tests(measured: Measured) -> Iterator[ClaimTest]:
    """Compare the first DEQ, the deepest fixed depth and depth 1, which share their cell and training, at each shift.

    What the equilibrium adds is taken from a pair that also shares its gradient, if there is one.
    """
    plan, single = measured.plan, measured.plan.depth_one
    depths = measured.table("runs").groupby("variant").depth.mean().dropna()
    deqs = [name for name, policy in plan.matched.items() if policy == "equilibrium"]
    unrolled = [name for name, policy in plan.matched.items() if policy == "fixed" and name != single]
    unrolled = sorted((name for name in unrolled if name in depths), key=lambda name: -depths[name])
    deep, pairs = next(iter([*deqs, *unrolled]), None), list(product(deqs, unrolled))
    alike = [(deq, fixed) for deq, fixed in pairs if plan.gradients[deq] == plan.gradients[fixed]]

    def gain(name: str, variant: str, baseline: str, obstacle: Reason | None, **where: Any) -> Iterator[ClaimTest]:
        for evidence in measured.accuracy_gains([variant], baseline, **where):
            if len(list(evidence.effects)):
                claim = Claim(name=name, above=0, percent=True)
                yield _test(measured, claim, replace(evidence, obstacle=obstacle or evidence.obstacle))

    for shift in (None, *plan.shifts):
        if single and deep:
            # A hypothesis on the pair shows how it is meant to run: as trained, both may be too shallow to score.
            stated = (each for each in plan.hypotheses.values() if (each.variant, each.baseline) == (deep, single))
            budget = None if shift else next((hypothesis.budget for hypothesis in stated), None)
            yield from gain(DEPTH, deep, single, None, shift=shift, budget=budget)
        if pairs:
            (deq, fixed), obstacle = (alike or pairs)[0], None
            if not alike:
                obstacle = Reason("other_gradient", "no fixed depth was trained with the DEQ's gradient")
            if plan.equal_budget and not shift:
                yield from gain(EQUILIBRIUM, deq, fixed, obstacle, budget=plan.equal_budget, probe="picard")
                continue
            if depths[fixed] < _EQUAL_BUDGET * depths.get(deq, 0):
                obstacle = Reason("unequal_budget", "the DEQ iterates longer, and no equal budget was measured")
            yield from gain(EQUILIBRIUM, deq, fixed, obstacle, shift=shift)


def _contrast_row(contrast: ClaimTest, tests: Sequence[ClaimTest]) -> Row:
    """Name the claim that makes the same comparison, if there is one: a primary one before any other."""

    def comparison(test: ClaimTest) -> tuple[Any, ...]:
        claim, evidence = test.claim, test.evidence
        return test.experiment, claim.above, claim.below, evidence.variant, evidence.baseline, evidence.measure

    alike = (test for test in tests if comparison(test) == comparison(contrast))
    same = max(alike, key=lambda test: test.primary, default=None)
    names = {"contrast": contrast.claim.name, "claim": same.claim.name if same else None}
    return CONTRASTS.pick({**judge(contrast).row(), **contrast.evidence.measure, **names})


def _experiment_row(plan: ShiftPlan) -> Row:
    caps = [plan.caps.get(variant, 0) for variant in plan.variants]
    return EXPERIMENTS.pick(vars(plan)) | {"planned_seeds": len(plan.planned_seeds), "caps": caps}


def _runs(plan: ShiftPlan, gathered: Gathered) -> Iterator[Row]:
    name, records = plan.experiment, gathered.records
    for variant, seed in product(plan.variants, plan.seeds):
        row, folder = {"experiment": name, "variant": variant, "seed": seed}, f"{name}/{variant}/seed{seed}"
        outcome = records.get(f"models/{folder}/outcome.json")
        if outcome and f"evaluate/{name}/{variant}/{seed}" in gathered.finished:
            validation = records.get(f"evaluations/{folder}/validation.json", outcome["validation"])
            yield row | RUNS.pick(outcome) | {"validation_accuracy": validation.get("accuracy")}
        else:
            yield row | {"status": "missing", "reason": f"{'evaluate' if outcome else 'train'} has not finished"}


def _reported_scores(plan: ShiftPlan, runs: Sequence[Row]) -> Iterator[ReportedScores]:
    name = plan.experiment
    finished = [run for run in runs if run["experiment"] == name and run["status"] != "missing"]
    for variant, shift in product(plan.variants, (None, *plan.shifts)):
        seeds = [run["seed"] for run in finished if run["variant"] == variant]
        yield ReportedScores(experiment=name, variant=variant, shift=shift, seeds=seeds, model=plan.models[variant])


def _hypothesis_row(test: ClaimTest, hypothesis: Hypothesis) -> Row:
    row = HYPOTHESES.pick(vars(hypothesis)) | {
        "experiment": test.experiment,
        "claim": test.claim.name,
        "statement": hypothesis.statement or test.claim.name,
        "effect": _effect_text(hypothesis) + (", in points" if test.claim.percent else ""),
        "percent": test.claim.percent,
        "seeds": list(test.evidence.effects_by_seed()),
    }
    if hypothesis.minus:
        row |= {f"minus_{key}": value for key, value in vars(hypothesis.minus).items()}
    if isinstance(hypothesis.levels, str):
        return row | {"scope": hypothesis.levels, "levels": []}
    return row | {"levels": list(map(shown, hypothesis.levels))}


def _effect_text(hypothesis: Hypothesis) -> str:
    levels = hypothesis.levels
    where = f"the {levels} levels" if isinstance(levels, str) else ", ".join(map(shown, levels))
    difference = f"{hypothesis.variant} − {hypothesis.baseline}"
    if hypothesis.minus:
        difference = f"({difference}) − ({hypothesis.minus.variant} − {hypothesis.minus.baseline})"
    parts = [f"{difference} {hypothesis.metric} over {where}"]
    if hypothesis.shift:
        parts.append(f"under the shift {hypothesis.shift}")
    if hypothesis.budget:
        parts.append(f"within {hypothesis.budget} iterations")
    if hypothesis.baseline_budget:
        parts.append(f"the baseline within {hypothesis.baseline_budget}")
    if hypothesis.probe != "native":
        parts.append(f"with the probe {hypothesis.probe}")
    if hypothesis.minus and hypothesis.minus.probe:
        parts.append(f"the second pair with the probe {hypothesis.minus.probe}")
    return ", ".join(parts)

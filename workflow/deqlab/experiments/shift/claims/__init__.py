"""Verdicts on an experiment's hypotheses and on the built-in claims.

Each other file in this folder is one claim: it has the claim's name, and lists it in `CLAIMS`.
"""

import functools
import importlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deqlab.analysis.claims import Claim, Evidence, judge
from deqlab.analysis.intervals import MIN_SEEDS
from deqlab.analysis.looks import look_at, shown_in
from deqlab.experiments.claims import BuiltIn, Gathered, Summary
from deqlab.experiments.shift.by_example import ExampleScores
from deqlab.experiments.shift.claim_names import claim_modules
from deqlab.experiments.shift.contrasts import contrasts
from deqlab.experiments.shift.fitness import with_fitness
from deqlab.experiments.shift.hypotheses import Hypothesis
from deqlab.experiments.shift.measured import Measured, variants_in
from deqlab.experiments.shift.own_claims import own_claims, stated_row
from deqlab.experiments.shift.tables import CONTRASTS, EXPERIMENTS, HYPOTHESES, RUNS
from deqlab.io.tables import Row


class _Test(NamedTuple):
    """One row of the table `claims`, before it is judged. Only a user's own claim has a `hypothesis`."""

    measured: Measured
    claim: Claim
    evidence: Evidence
    hypothesis: Hypothesis | None = None


@functools.cache
def built_in() -> dict[str, BuiltIn[Measured]]:
    claims = [claim for module in claim_modules() for claim in importlib.import_module(module).CLAIMS]
    return {claim.name: claim for claim in sorted(claims, key=lambda claim: claim.order)}


def summarise(plans: Sequence[Mapping[str, Any]], gathered: Gathered) -> Summary:
    experiments = [
        plan["row"]
        | {"depth_one": plan["depth_one"], "caps": [plan["caps"].get(name, 0) for name in plan["row"]["variants"]]}
        for plan in plans
    ]
    runs = [row for experiment in experiments for row in _runs(experiment, gathered)]
    added = {"experiments": EXPERIMENTS.of(experiments), "runs": RUNS.of(runs)}
    every = [Measured(plan, lambda name: added[name] if name in added else gathered.table(name)) for plan in plans]
    tests = [test for measured in every for test in _tests(measured)]
    compared = [_Test(measured, *found) for measured in every for found in contrasts(measured)]
    terms = (test.evidence.terms for test in (*tests, *compared))
    scores = ExampleScores(gathered, (rows for rows in terms if rows is not None))
    rows = [_judged(test, scores, gathered) for test in tests]
    added["contrasts"] = CONTRASTS.of(
        _contrast(test, _judged(test, scores, gathered), tests, rows) for test in compared
    )
    for shown in shown_in(experiments, runs):
        gathered.looks.show(shown)
    added["hypotheses"] = HYPOTHESES.of(
        stated_row(claim, hypothesis) | {"experiment": measured.name, "seeds": list(_by_seed(evidence))}
        for measured, claim, evidence, hypothesis in tests
        if hypothesis
    )
    return Summary(added | scores.tables, rows)


def _runs(experiment: Mapping[str, Any], gathered: Gathered) -> Iterator[Row]:
    name, records = experiment["experiment"], gathered.records
    for variant, seed in itertools.product(experiment["variants"], experiment["seeds"]):
        row, folder = {"experiment": name, "variant": variant, "seed": seed}, f"{name}/{variant}/seed{seed}"
        outcome = records.get(f"models/{folder}/outcome.json")
        if outcome and f"evaluate/{name}/{variant}/{seed}" in gathered.finished:
            validation = records.get(f"evaluations/{folder}/validation.json", outcome["validation"])
            yield row | RUNS.pick(outcome) | {"validation_accuracy": validation.get("accuracy")}
        else:
            yield row | {"status": "missing", "reason": f"{'evaluate' if outcome else 'train'} has not finished"}


def _tests(measured: Measured) -> Iterator[_Test]:
    for own, hypothesis in own_claims(measured.plan):
        yield _Test(measured, own, measured.compare(hypothesis), hypothesis)
    if measured.plan["paper_claims"]:
        for claim in built_in().values():
            yield from (_Test(measured, claim, evidence) for evidence in claim.evidence(measured))


def _judged(test: _Test, scores: ExampleScores, gathered: Gathered) -> Row:
    measured, claim, evidence, hypothesis = test
    experiment, listed = measured.experiment, measured.plan["primary"]
    is_listed = claim.name in listed or f"{claim.name}/{evidence.variant}" in listed
    labels = {
        "experiment": measured.name,
        "primary": is_listed or bool(hypothesis and hypothesis.primary),
        "interim": len(experiment["seeds"]) < experiment["planned_seeds"],
    }
    evidence = with_fitness(measured, evidence, is_own=hypothesis is not None)
    if evidence.terms is not None:
        evidence = replace(evidence, examples=scores.variances(evidence.terms))
    row = judge(claim, labels, evidence, experiment["seeds"])
    if row["primary"]:
        if objection := _take_look(test, row, gathered):
            row["withheld"] = objection
        elif gathered.is_partial:
            row["withheld"] = "the report is partial"
    return row


def _contrast(test: _Test, row: Row, tests: Sequence[_Test], judged: Sequence[Row]) -> Row:
    """Name the claim that makes the same comparison, if there is one: a primary one before any other."""

    def comparison(own: _Test) -> tuple[Any, ...]:
        measured, claim, evidence, _ = own
        return measured.name, claim.above, claim.below, evidence.variant, evidence.baseline, evidence.measure

    same = [theirs for other, theirs in zip(tests, judged, strict=True) if comparison(other) == comparison(test)]
    claim = max(same, key=lambda theirs: theirs["primary"], default={"claim": None})["claim"]
    return CONTRASTS.pick({**row, **test.evidence.measure}) | {"contrast": test.claim.name, "claim": claim}


def _take_look(test: _Test, row: Row, gathered: Gathered) -> str | None:
    measured, _, evidence, hypothesis = test
    planned, looks = measured.plan["planned_seeds"], gathered.looks
    is_complete = not row["interim"] and not gathered.is_partial
    look = look_at(row, hypothesis is not None, dict(evidence.measure), len(planned), planned, is_complete)
    if evidence.measure:
        # Other claims may choose their rows by all the seeds so far, so that a seed's effect can still change.
        look.effects = _by_seed(evidence)
    seen = set(planned)
    for variant in variants_in(evidence):
        seen &= looks.seen_seeds(measured.name, variant, evidence.measure.get("shift"))
    return looks.take(look, is_seen=len(seen) >= MIN_SEEDS)


def _by_seed(comparison: Evidence) -> dict[int, float]:
    effects = pd.Series(comparison.effects, dtype=float)
    return effects[np.isfinite(effects)].to_dict()

"""Verdicts on an experiment's hypotheses and on the built-in claims.

Each other file in this folder is one claim: it has the claim's name, and lists it in `CLAIMS`.
"""

import functools
import importlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from deqlab.analysis.claims import judge
from deqlab.analysis.primary_tests import shown_in
from deqlab.experiments.claims import BuiltIn, Gathered, Summary
from deqlab.experiments.shift.by_example import ExampleScores
from deqlab.experiments.shift.claim_names import claim_modules
from deqlab.experiments.shift.contrasts import contrasts
from deqlab.experiments.shift.fitness import with_fitness
from deqlab.experiments.shift.measured import Measured
from deqlab.experiments.shift.own_claims import own_claims, stated_row
from deqlab.experiments.shift.primary import ClaimTest, effects_by_seed
from deqlab.experiments.shift.tables import CONTRASTS, EXPERIMENTS, HYPOTHESES, RUNS
from deqlab.io.tables import Row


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
    tests = [test for measured in every for test in tests_of(measured)]
    compared = [ClaimTest(measured, *found) for measured in every for found in contrasts(measured)]
    terms = (test.evidence.terms for test in (*tests, *compared))
    scores = ExampleScores(gathered, (rows for rows in terms if rows is not None))
    rows = [_judged(test, scores, gathered) for test in tests]
    added["contrasts"] = CONTRASTS.of(
        _contrast(test, _judged(test, scores, gathered), tests, rows) for test in compared
    )
    for plan in plans:
        for shown in shown_in([plan["row"]], runs):
            gathered.looks.show(shown.model_copy(update={"model": plan["models"][shown.variant]}))
    added["hypotheses"] = HYPOTHESES.of(
        stated_row(claim, hypothesis) | {"experiment": measured.name, "seeds": list(effects_by_seed(evidence))}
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


def tests_of(measured: Measured) -> Iterator[ClaimTest]:
    for own, hypothesis in own_claims(measured.plan):
        yield ClaimTest(measured, own, measured.compare(hypothesis), hypothesis)
    if measured.plan["paper_claims"]:
        for claim in built_in().values():
            yield from (ClaimTest(measured, claim, evidence) for evidence in claim.evidence(measured))


def _judged(test: ClaimTest, scores: ExampleScores, gathered: Gathered) -> Row:
    measured, claim, evidence, hypothesis = test
    evidence = with_fitness(measured, evidence, is_own=hypothesis is not None)
    if evidence.terms is not None:
        evidence = replace(evidence, examples=scores.variances(evidence.terms))
    if leak := test.leak():
        evidence = replace(evidence, notes=[*evidence.notes, leak])
    row = judge(claim, test.labels(), evidence, measured.experiment["seeds"])
    if row["primary"]:
        objection = test.objection(test.look(row, gathered.is_partial), gathered.looks)
        if objection or gathered.is_partial:
            row["withheld"] = objection or "the report is partial"
    return row


def _contrast(test: ClaimTest, row: Row, tests: Sequence[ClaimTest], judged: Sequence[Row]) -> Row:
    """Name the claim that makes the same comparison, if there is one: a primary one before any other."""

    def comparison(own: ClaimTest) -> tuple[Any, ...]:
        measured, claim, evidence, _ = own
        return measured.name, claim.above, claim.below, evidence.variant, evidence.baseline, evidence.measure

    same = [theirs for other, theirs in zip(tests, judged, strict=True) if comparison(other) == comparison(test)]
    claim = max(same, key=lambda theirs: theirs["primary"], default={"claim": None})["claim"]
    return CONTRASTS.pick({**row, **test.evidence.measure}) | {"contrast": test.claim.name, "claim": claim}

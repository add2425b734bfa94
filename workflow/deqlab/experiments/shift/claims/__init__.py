"""Verdicts on an experiment's hypotheses and on the built-in claims.

Each other file in this folder is one claim: it has the claim's name, and lists it in `CLAIMS`.
"""

import functools
import importlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from deqlab.analysis.claims import Claim, Evidence, judge
from deqlab.experiments.claims import BuiltIn, Gathered, Summary
from deqlab.experiments.shift.claim_names import claim_modules
from deqlab.experiments.shift.measured import Measured
from deqlab.experiments.shift.own_claims import own_claims, stated_rows
from deqlab.experiments.shift.tables import EXPERIMENTS, HYPOTHESES, RUNS
from deqlab.io.tables import Row


@functools.cache
def built_in() -> dict[str, BuiltIn[Measured]]:
    claims = [claim for module in claim_modules() for claim in importlib.import_module(module).CLAIMS]
    return {claim.name: claim for claim in sorted(claims, key=lambda claim: claim.order)}


def summarise(plans: Sequence[Mapping[str, Any]], gathered: Gathered) -> Summary:
    added = {
        "experiments": EXPERIMENTS.of(plan["row"] | {"depth_one": plan["depth_one"]} for plan in plans),
        "runs": RUNS.of(row for plan in plans for row in _runs(plan["row"], gathered)),
        "hypotheses": HYPOTHESES.of(row for plan in plans for row in stated_rows(plan)),
    }
    rows = []
    for plan in plans:
        measured = Measured(plan, {**gathered.tables, **added})
        rows += [_judged(claim, evidence, measured) for claim, evidence in _tests(measured)]
    return Summary(added, rows)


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


def _tests(measured: Measured) -> Iterator[tuple[Claim, Evidence]]:
    for own, hypothesis in own_claims(measured.plan):
        yield own, measured.compare(hypothesis)
    if measured.plan["paper_claims"]:
        for claim in built_in().values():
            yield from ((claim, evidence) for evidence in claim.evidence(measured))


def _judged(claim: Claim, evidence: Evidence, measured: Measured) -> Row:
    experiment, plan = measured.experiment, measured.plan
    hypothesis = plan["hypotheses"].get(claim.name)
    is_listed = claim.name in plan["primary"] or f"{claim.name}/{evidence.variant}" in plan["primary"]
    labels = {
        "experiment": experiment["experiment"],
        "primary": is_listed or bool(hypothesis and hypothesis["primary"]),
        "interim": len(experiment["seeds"]) < experiment["planned_seeds"],
    }
    return judge(claim, labels, measured.with_fitness(evidence, is_own=bool(hypothesis)), experiment["seeds"])

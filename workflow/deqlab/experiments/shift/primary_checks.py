"""What is known of the primary claims before any job runs: from their record, and by testing them on empty tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from deqlab.analysis.claims import SEEDS_AND_EXAMPLES, ClaimTest, Reason, judge, pilot
from deqlab.analysis.intervals import SEEDS_TO_ESTABLISH
from deqlab.analysis.primary_tests import PlannedModels, PrimaryRecord, read_record
from deqlab.core.batches import reused_folders
from deqlab.core.errors import InputError
from deqlab.experiments.claims import TABLES
from deqlab.experiments.run_config import Resolved
from deqlab.experiments.shift.claims import claim_tests
from deqlab.experiments.shift.measured import NO_SHIFT, Measured
from deqlab.experiments.shift.plan import ShiftPlan, plan


def record_so_far(folder: Path, reuse: Iterable[str], plans: Sequence[ShiftPlan]) -> PrimaryRecord:
    """Return all that is recorded of the models in `plans`: in the run's `folder`, beside it, and under `reuse`."""
    has_primary = any(plan.primary or any(each.primary for each in plan.hypotheses.values()) for plan in plans)
    planned = {plan.experiment: PlannedModels(plan.models, plan.planned_seeds) for plan in plans}
    return read_record(folder, reused_folders(reuse), planned if has_primary else {})


def check_primary_claims(run: Resolved) -> list[str]:
    """Refuse a primary claim that would never be judged, and return a line on those that could establish nothing."""
    plans = plan(run)
    record = record_so_far(run.config.folder, run.config.reuse, plans)
    mistakes: list[str] = []
    withheld: dict[tuple[str, str], list[str]] = defaultdict(list)
    for experiment in plans:
        tests = _without_results(experiment)
        mistakes += _never_judged(experiment, tests)
        for test in tests:
            cause = _will_be_withheld(test, record) if test.primary else None
            if cause:
                withheld[test.experiment, cause.sentence()].append(test.claim.name)
    if mistakes:
        raise InputError.listing(mistakes)
    return [
        f"{experiment}: {', '.join(dict.fromkeys(claims))} will not be established, as {sentence}."
        for (experiment, sentence), claims in withheld.items()
    ]


def primary_variants(run: Resolved) -> set[tuple[str, str]]:
    """Return the experiment and the name of each variant that a primary claim rests on."""
    tests = (test for experiment in plan(run) for test in _without_results(experiment) if test.primary)
    return {(test.experiment, variant) for test in tests for variant in test.evidence.variants}


def _without_results(plan: ShiftPlan) -> list[ClaimTest]:
    return list(claim_tests(Measured(plan, lambda name: TABLES[name].of([]))))


def _never_judged(plan: ShiftPlan, tests: Sequence[ClaimTest]) -> Iterator[str]:
    possible = {
        f"{test.claim.name}/{test.evidence.variant}": test.claim.name
        for test in tests
        if test.evidence.obstacle != NO_SHIFT and set(test.evidence.variants) <= set(plan.variants)
    }
    for name in plan.primary:
        if name not in (*possible, *possible.values()):
            cause = (
                "it has no shifted level, or lacks a variant or a measurement that the claim needs"
                if plan.paper_claims or name.partition("/")[0] in plan.hypotheses
                else "`paper_claims` is false"
            )
            yield (
                f"experiments.{plan.experiment}.primary: this experiment would never judge {name!r}, as {cause}. "
                f"It judges: {', '.join(possible) or 'no claim'}."
            )


def _will_be_withheld(test: ClaimTest, record: PrimaryRecord) -> Reason | None:
    # Whether the examples' scores are there shows only after the run.
    result, n_seeds = replace(judge(test), covers=SEEDS_AND_EXAMPLES), len(test.planned_seeds)
    return record.admit(test, result) or test.leak or (pilot(n_seeds) if n_seeds < SEEDS_TO_ESTABLISH else None)

"""What can be told of the primary claims before any job runs, by judging them on empty tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from deqlab.analysis.claims import judge, too_few_seeds
from deqlab.analysis.primary_tests import Looks
from deqlab.config.resolved import Resolved
from deqlab.core.errors import InputError
from deqlab.experiments.schemas import from_rows
from deqlab.experiments.shift.claims import tests_of
from deqlab.experiments.shift.measured import NO_SHIFT, Measured, variants_in
from deqlab.experiments.shift.plan import plan
from deqlab.experiments.shift.primary import ClaimTest, looks_before


def check_primary_claims(run: Resolved) -> list[str]:
    """Refuse a primary claim that would never be judged, and return a line on those that could establish nothing."""
    plans = plan(run)
    looks = looks_before(run.config.folder, run.config.reuse, plans)
    mistakes: list[str] = []
    withheld: dict[tuple[str, str], list[str]] = defaultdict(list)
    for measured in (Measured(each, lambda name: from_rows(name, [])) for each in plans):
        tests = list(tests_of(measured))
        mistakes += _never_judged(measured, tests)
        for test in tests:
            if test.labels()["primary"] and (reason := _foreseen_objection(test, looks)):
                withheld[measured.name, reason].append(test.claim.name)
    if mistakes:
        raise InputError.listing(mistakes)
    return [
        f"{experiment}: {', '.join(dict.fromkeys(claims))} will not be established, as {reason}."
        for (experiment, reason), claims in withheld.items()
    ]


def _never_judged(measured: Measured, tests: Sequence[ClaimTest]) -> Iterator[str]:
    variants = set(measured.experiment["variants"])
    possible = [
        test for test in tests if test.evidence.obstacle != NO_SHIFT and variants.issuperset(variants_in(test.evidence))
    ]
    for name in measured.plan["primary"]:
        if not any(name in test.names() for test in possible):
            choices = dict.fromkeys(max(test.names(), key=len) for test in possible)
            cause = (
                "it has no shifted level, or lacks a variant or a measurement that the claim needs"
                if measured.plan["paper_claims"] or name.partition("/")[0] in measured.plan["hypotheses"]
                else "`paper_claims` is false"
            )
            yield (
                f"experiments.{measured.name}.primary: this experiment would never judge {name!r}, as {cause}. "
                f"It judges: {', '.join(choices) or 'no claim'}."
            )


def _foreseen_objection(test: ClaimTest, looks: Looks) -> str | None:
    look = test.look(judge(test.claim, test.labels(), test.evidence, test.measured.experiment["seeds"]))
    # Whether the examples' scores are there shows only after the run.
    look.covers_examples = True
    return test.objection(look, looks) or (too_few_seeds(look.n_planned) if look.is_pilot else None)

"""What a reader should know before quoting a verdict on the bound."""

from collections.abc import Iterator

from deqlab.experiments.bounds.claims import CLAIMS, guarantees
from deqlab.reporting.captions import number
from deqlab.reporting.results import Results, select


def caveats(results: Results, claim: str) -> list[str]:
    check = {"bound_holds": _vacuous_bound, "gap_decays_as_root_n": _decay}.get(claim)
    return list(check(results)) if check else []


def _vacuous_bound(results: Results) -> Iterator[str]:
    keys = ["dataset", "architecture", "n_samples"]
    paired = results.table("gaps").merge(guarantees(results.table("bounds")), on=keys)
    if len(paired) and (ratio := (paired.bound / paired.c_loss).min()) > 1:
        yield (
            f"Up to N = {paired.n_samples.max():,} the bound is at least {number(ratio)} times the largest possible "
            "loss, so no gap could exceed it."
        )


def _decay(results: Results) -> Iterator[str]:
    rows = results.table("claims", claim="gap_decays_as_root_n")
    if (select(rows, variant="random").verdict == "supported").any():
        yield "For weights that never saw the sample, 1/√N is the standard error of a mean."
    contradicted = select(rows, verdict="contradicted")
    if faster := (contradicted.effect < CLAIMS["gap_decays_as_root_n"].above).sum():
        yield (
            f"In {faster} of the {len(contradicted)} contradicted cases the gap falls faster, "
            "which an upper bound allows."
        )

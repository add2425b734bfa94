"""The notes on a verdict whose two sides did not get the same compute."""

from collections.abc import Callable, Iterator

import pandas as pd

from deqlab.analysis.claims import Reason
from deqlab.experiments.shift.hypotheses import Side

# Two sides count as equal in compute up to this ratio.
_EQUAL_UP_TO = 1.25


def unequal_compute(
    costs: pd.DataFrame, variant: Side, baseline: Side, iterations: Callable[[Side], float]
) -> Iterator[Reason]:
    """Yield a reason for training and one for testing, where the sides' FLOPs are known and differ.

    Args:
        costs: The experiment's rows of that table.
        variant: One side.
        baseline: The other.
        iterations: A side's mean iterations in the scores that are compared, or NaN if it has none. A shift, a budget
            or a probe changes them, and the cost of testing with them.
    """
    flops: dict[str, list[float]] = {"training": [], "test": []}
    for side in (variant, baseline):
        # A model without test costs has diverged. It has no score, and its training was cut short.
        rows = costs[(costs.variant == side.variant) & costs.test_flops.notna()]
        calls = iterations(side)
        further = (calls - rows.test_calls) * rows.call_flops if pd.notna(calls) else 0
        flops["training"].append(float(rows.train_flops.mean()))
        flops["test"].append(float((rows.test_flops + further).mean()))
    for phase, pair in flops.items():
        if all(each > 0 for each in pair) and max(pair) > _EQUAL_UP_TO * min(pair):
            more, less = ("{variant}", "{baseline}") if pair[0] > pair[1] else ("{baseline}", "{variant}")
            template = f"{more} has {{ratio:,.1f}} times the {phase} compute of {less}"
            names = {"variant": variant.variant, "baseline": baseline.variant}
            yield Reason(f"unequal_{phase}_compute", template, **names, flops=pair, ratio=max(pair) / min(pair))

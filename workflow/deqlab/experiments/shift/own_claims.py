"""A user's hypotheses as claims, and as rows of the table `hypotheses`."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from deqlab.analysis.claims import Claim, is_share
from deqlab.experiments.shift.hypotheses import Hypothesis
from deqlab.experiments.shift.levels import shown
from deqlab.experiments.shift.tables import HYPOTHESES
from deqlab.io.tables import Row


def own_claims(plan: Mapping[str, Any]) -> Iterator[tuple[Claim, Hypothesis]]:
    for name, stored in plan["hypotheses"].items():
        hypothesis = Hypothesis(**stored)
        percent = is_share(stored["metric"])
        claim = Claim(
            name=name,
            statement=hypothesis.statement or name,
            effect=_effect(hypothesis, percent),
            half_width=hypothesis.half_width or (0.01 if percent else None),
            above=-math.inf if hypothesis.above is None else hypothesis.above,
            below=math.inf if hypothesis.below is None else hypothesis.below,
            percent=percent,
        )
        yield claim, hypothesis


def _effect(hypothesis: Hypothesis, percent: bool) -> str:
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
    if hypothesis.probe != "native":
        parts.append(f"with the probe {hypothesis.probe}")
    if hypothesis.minus and hypothesis.minus.probe:
        parts.append(f"the second pair with the probe {hypothesis.minus.probe}")
    if percent:
        parts.append("in points")
    return ", ".join(parts)


def stated_row(claim: Claim, hypothesis: Hypothesis) -> Row:
    row = HYPOTHESES.pick(vars(hypothesis)) | HYPOTHESES.pick(vars(claim)) | {"claim": claim.name}
    if hypothesis.minus:
        row |= {f"minus_{key}": value for key, value in vars(hypothesis.minus).items()}
    if isinstance(hypothesis.levels, str):
        return row | {"scope": hypothesis.levels, "levels": []}
    return row | {"levels": list(map(shown, hypothesis.levels))}

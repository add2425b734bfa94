"""The rows of the tables `claims` and `contrasts`, in the page's words."""

import re
from collections import namedtuple
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from deqlab.analysis.claims import CLAIMS_TABLE, Claim
from deqlab.experiments.shift.caveats import training_faults
from deqlab.experiments.shift.claims import built_in
from deqlab.experiments.shift.contrasts import DEPTH, EQUILIBRIUM
from deqlab.reporting.captions import labels_of, words
from deqlab.reporting.results import Results
from deqlab.reporting.verdicts import Finding

_NAME_IN_REASON = re.compile(r"[\w.-]+(?= reaches | diverged in | is no better | is not part | has \d| [\d,]+(?:;|$))")
# The built-in claims name these even where the run lacks them.
_ABSENT = {"deq": "DEQ", "fixed": "fixed depth", "stochastic": "random depth"}
_Row = namedtuple("_Row", CLAIMS_TABLE.schema.names, defaults=[None] * len(CLAIMS_TABLE.schema))  # type: ignore[misc]


def finding(
    results: Results, claim: Claim, row: Any, text: str, unit: str, figure: str, variants: Sequence[str] = ()
) -> Finding:
    """`variants` are those that the effect rests on, if they are more than the row's own two."""
    experiment = results.experiment(row.experiment)
    labels = _ABSENT | labels_of(experiment)
    reason = _NAME_IN_REASON.sub(lambda name: labels.get(name[0], name[0]), row.reason)
    figure = f"scores/{experiment.experiment}" if figure == "scores" else figure
    is_tested = row.verdict != "untestable"
    limits = training_faults(results, experiment, [row.variant, row.baseline, *variants]) if is_tested else []
    return Finding(claim, row, text, experiment.title, reason, figure, unit, limits)


def built_in_findings(results: Results) -> dict[str, list[Finding]]:
    """Return the findings of each built-in claim that was tested, in the claims' order."""
    found: dict[str, list[Finding]] = {}
    for claim in built_in().values():
        for row in results.table("claims", claim=claim.name).itertuples():
            experiment = results.experiment(row.experiment)
            labels = _ABSENT | labels_of(experiment)
            names = {key: labels.get(getattr(row, key), "") for key in ("variant", "baseline")}
            text = claim.short.format(**names) if claim.short else f"{claim.statement} ({names['variant']})"
            unit = claim.unit.format(level=experiment.level_name) or ("points" if claim.percent else "")
            found.setdefault(claim.name, []).append(finding(results, claim, row, text, unit, claim.figure))
    return found


def contrast_findings(results: Results, further_shifts: bool = True) -> list[Finding]:
    """Where a claim makes the same comparison, its row stands for the contrast, since only that can be established."""
    found, rows = [], results.table("contrasts")
    for own in (rows if further_shifts else rows[rows["shift"].isna()]).itertuples():
        experiment, labels = results.experiment(own.experiment), labels_of(results.experiment(own.experiment))
        row: Any = _Row(**CLAIMS_TABLE.pick(own._asdict()))
        if pd.notna(own.claim) and own.verdict != "untestable":
            row = next(
                results.table("claims", experiment=own.experiment, claim=own.claim, variant=own.variant).itertuples()
            )
        place = experiment.title
        if pd.notna(own.shift):
            place += f" ({words(own.shift)})"
        elif (
            pd.notna(experiment.same_data_as)
            and own.variant not in results.experiment(experiment.same_data_as).variants
        ):
            place += f" ({labels[own.variant]})"
        text = f"{labels[own.variant]} beats {labels[own.baseline]}"
        text += f" within {own.budget:,.0f} iterations" if pd.notna(own.budget) else ""
        claim = DEPTH if own.contrast == DEPTH.name else EQUILIBRIUM
        found.append(replace(finding(results, claim, row, text, "points", "effects"), place=place))
    return found

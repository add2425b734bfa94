"""The bounds' part of the report."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from deqlab.analysis.claims import Claim
from deqlab.experiments.bounds.caveats import caveats
from deqlab.experiments.bounds.claims import CLAIMS, guarantees
from deqlab.reporting import verdicts
from deqlab.reporting.verdicts import VERDICTS, Context, Finding, Group, labelled


class Section(verdicts.Section):
    def is_present(self) -> bool:
        return not self.results.table("claims", experiment="bounds").empty

    def groups(self) -> list[Group]:
        datasets = self.results.table("claims", experiment="bounds").dataset.unique()
        summaries = [
            self.summary(claim, caveats(self.results, name), experiment="bounds") for name, claim in CLAIMS.items()
        ]
        credit, places = (
            "Wu Fung and Berkels (2024), on a generalization bound",
            [(name, name, "") for name in datasets],
        )
        return [Group("Wu Fung and Berkels: the generalization bound", credit, places, summaries)]

    def titles(self) -> dict[str, str]:
        return {"bounds": "the bounds"}

    def context(self, claim: Claim, row: Any) -> Context:
        subject = ", ".join(part for part in (row.dataset, row.architecture, row.variant) if pd.notna(part))
        gaps, constants = (
            self.results.table(name, dataset=row.dataset, architecture=row.architecture)
            for name in ("gaps", "constants")
        )
        scale = [f"{constants.n_params.max():,} weights"] if len(constants) else []
        scale += [f"N ≤ {gaps.n_samples.max():,}"] if len(gaps) else []
        return Context(row.dataset, row.variant if pd.notna(row.variant) else "", subject, scale)

    def overview(self, findings: Sequence[Finding]) -> list[tuple[str, str]]:
        """Count the architectures that reach each verdict."""
        totals = Counter(finding.variant for finding in findings)
        reached = Counter((finding.variant, finding.verdict) for finding in findings)
        return [
            (verdict, labelled(variant and f"{variant} weights", f"{count} of {total} architectures"))
            for variant, total in totals.items()
            for verdict in VERDICTS
            if (count := reached[variant, verdict])
        ]

    def vacuity(self) -> pd.DataFrame:
        """Return each network's guarantee at the largest measured N, beside the paper's kind of bound and the gap."""
        bounds, gaps = self.results.table("bounds", actual_params=True), self.results.table("gaps", weights="trained")
        keys = ["dataset", "architecture", "n_samples"]
        measured = gaps[gaps.n_samples == gaps.n_samples.max()].groupby(keys, as_index=False).gap.mean()
        published = bounds[(bounds.constants == "estimated") & (bounds.form == "published")]
        return guarantees(bounds).merge(measured, on=keys).merge(published, on=keys, suffixes=("", "_published"))

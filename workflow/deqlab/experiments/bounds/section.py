"""The bounds' part of the report."""

import math
from functools import cached_property
from typing import Any

import pandas as pd

from deqlab.analysis.claims import Claim
from deqlab.experiments.bounds import certificates
from deqlab.experiments.bounds.claims import CLAIMS, guarantees
from deqlab.reporting import section
from deqlab.reporting.answers import Clause, Question
from deqlab.reporting.captions import dataset_text, number, span, words
from deqlab.reporting.sheets import Sheet
from deqlab.reporting.verdicts import ClaimSummary, Context


class Section(section.Section):
    paper = "Wu Fung and Berkels (2024) prove a bound on how much worse a DEQ can do on new data."
    places = ("bounds", "bound_details", "reconstructions")

    def is_present(self) -> bool:
        return not self.results.table("claims", experiment="bounds").empty

    def titles(self) -> dict[str, str]:
        return {"bounds": "the bound"}

    def references(self) -> list[str]:
        return [
            "S. Wu Fung and B. Berkels (2024). A Generalization Bound for a Family of Implicit Networks. "
            "arXiv:2410.07427."
        ]

    def summaries(self) -> dict[str, ClaimSummary]:
        return {
            name: self.summary(claim, claim.notes(self.results, claim.caveats), experiment="bounds")
            for name, claim in CLAIMS.items()
            if len(self.results.table("claims", claim=name))
        }

    def questions(self) -> dict[str, Question]:
        found = {"bound": Question("bound", "Does the bound say anything about new data?", [self._vacuity()])}
        if len(rows := self.results.table("certificates")):
            found["certificates"] = certificates.question(rows)
        return found

    def _vacuity(self) -> Clause:
        if (rows := self._at_largest_n).empty:
            return Clause("Not testable", "untestable", "", "no network has a certified bound")
        if len(refuted := self.results.table("claims", claim="bound_holds", verdict="contradicted")):
            return Clause(
                "It fails", "contradicted", f"for {len(refuted)} of {len(rows)} networks", "the gap is larger"
            )
        ratios = rows.bound / rows.c_loss
        times = span(ratios, lambda ratio: number(ratio, 3 if ratio >= 100 else 2))
        size = f"with {rows.n_samples.max():,} examples it is {times} times the largest possible loss"
        if (useful := (ratios < 1).sum()) == 0:
            return Clause("Not at this size", "contradicted", "", f"{size}, so it is vacuous: true, but empty")
        return Clause("It does", "supported", f"for {useful} of {len(rows)} networks", size)

    def scale(self) -> str:
        sizes = self.results.table("constants").n_params
        return f"The bound's networks have {span(sizes, '{:,}'.format)} weights." if len(sizes) else ""

    def context(self, claim: Claim, row: Any) -> Context:
        model = words(row.architecture) + (f", {row.variant} weights" if pd.notna(row.variant) else "")
        gaps, constants = (
            self.results.table(name, dataset=row.dataset, architecture=row.architecture)
            for name in ("gaps", "constants")
        )
        scale = [f"{constants.n_params.max():,} weights"] if len(constants) else []
        scale += [f"N ≤ {gaps.n_samples.max():,}"] if len(gaps) else []
        return Context(dataset_text(row.dataset), model, scale, row.reason)

    @cached_property
    def _at_largest_n(self) -> pd.DataFrame:
        """Each network's guarantee at the largest measured N, beside the paper's kind of bound and the gap."""
        bounds, gaps = self.results.table("bounds", actual_params=True), self.results.table("gaps", weights="trained")
        keys = ["dataset", "architecture", "n_samples"]
        measured = gaps[gaps.n_samples == gaps.n_samples.max()].groupby(keys, as_index=False).gap.mean()
        if self.results.table("gaps").empty:
            measured = guarantees(bounds[bounds.n_samples == bounds.n_samples.max()])[keys].assign(gap=math.nan)
        published = bounds[(bounds.constants == "estimated") & (bounds.form == "published")]
        rows = guarantees(bounds).merge(measured, on=keys).merge(published, on=keys, suffixes=("", "_published"))
        return rows[[*keys, "n_params", "gap", "bound", "c_loss", "bound_published", "c_loss_published"]]

    def bound_sheet(self) -> Sheet | None:
        if (rows := self._at_largest_n).empty:
            return None
        cells = _network(rows) | {"Weights": _counts(rows.n_params)}
        cells |= _numbers(
            {
                "Measured gap": rows.gap,
                "Bound, as in the paper": rows.bound_published,
                "That ÷ largest loss seen": rows.bound_published / rows.c_loss_published,
                "Certified bound": rows.bound,
                "That ÷ largest possible loss": rows.bound / rows.c_loss,
            }
        )
        cells["Vacuous"] = ["yes" if vacuous else "no" for vacuous in rows.bound > rows.c_loss]
        return Sheet.of("bound", f"The bound for N = {rows.n_samples.max():,} examples", cells, rows, 2)

    @cached_property
    def _mean_image(self) -> pd.Series:
        """The PSNR, by data set, of answering every measurement with the mean training image."""
        return self.results.table("reconstructions", method="mean image").groupby("dataset").psnr.mean()

    def ct_quality(self) -> str:
        """Say whether the CT networks whose gaps were measured learnt anything."""
        gaps = self.results.table("gaps", weights="trained")
        means = gaps.groupby(["dataset", "architecture", "n_samples"], as_index=False).psnr.mean()
        gains = (means.psnr - means.dataset.map(self._mean_image).astype(float)).dropna()
        if gains.empty:
            return ""
        gain = span(gains, lambda gain: number(gain, 2))
        return f"Over all N, the CT networks whose gaps are measured are {gain} dB above the mean training image."

    def radius_sheet(self) -> Sheet | None:
        if (rows := self.results.table("reconstructions", method="network")).empty:
            return None
        rows = rows.assign(gain=rows.psnr - rows.dataset.map(self._mean_image))
        cells = _network(rows) | {"N": _counts(rows.n_samples)}
        cells |= _numbers(
            {"Radius": rows.radius, "PSNR (dB)": rows.psnr, "Above the mean image": rows.gain, "Measured gap": rows.gap}
        )
        cells |= _numbers({"Certified bound": rows.bound, "That ÷ largest possible loss": rows.bound / rows.c_loss})
        return Sheet.of(
            "radius", "What larger weights buy, and what they cost in the bound, from one seed", cells, rows, 2
        )

    def certificate_sheets(self) -> list[Sheet]:
        return certificates.sheets(self.results.table("certificates"))


def _network(rows: pd.DataFrame) -> dict[str, list[str]]:
    return {"Data": list(map(dataset_text, rows.dataset)), "Network": list(map(words, rows.architecture))}


def _counts(values: pd.Series) -> list[str]:
    return [f"{value:,.0f}" for value in values]


def _numbers(columns: dict[str, pd.Series]) -> dict[str, list[str]]:
    return {heading: list(map(number, values)) for heading, values in columns.items()}

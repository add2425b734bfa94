"""The bounds' part of the report."""

import math
from functools import cached_property
from typing import Any

import pandas as pd

from deqlab.analysis.claims import Claim
from deqlab.experiments.bounds.caveats import caveats
from deqlab.experiments.bounds.claims import CLAIMS, guarantees
from deqlab.reporting import section
from deqlab.reporting.answers import Clause, Question
from deqlab.reporting.captions import dataset_text, listing, number, span, words
from deqlab.reporting.sheets import Sheet
from deqlab.reporting.verdicts import ClaimSummary, Context

# A certificate above this allows more wrong answers than right ones.
_WEAK = 0.5
_FEATURES = {"pixels": "pixels", "edges": "edge features"}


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
            name: self.summary(claim, caveats(self.results, name), experiment="bounds")
            for name, claim in CLAIMS.items()
        }

    def questions(self) -> dict[str, Question]:
        found = {"bound": Question("bound", "Does the bound say anything about new data?", [self._vacuity()])}
        if len(self.results.table("certificates")):
            found["certificates"] = Question(
                "certificates", "Can another method give a guarantee?", [self._certified()]
            )
        return found

    def _vacuity(self) -> Clause:
        if (rows := self._at_largest_n).empty:
            return Clause("Not testable", "untestable", "", "no network has both a bound and a measured gap")
        ratios = rows.bound / rows.c_loss
        times = span(ratios, lambda ratio: number(ratio, 3 if ratio >= 100 else 2))
        size = f"with {rows.n_samples.max():,} examples it is {times} times the largest possible loss"
        if (useful := (ratios < 1).sum()) == 0:
            return Clause("Not at this size", "contradicted", "", f"{size}, so it is vacuous: true, but empty")
        return Clause("It does", "supported", f"for {useful} of {len(rows)} networks", size)

    def _certified(self) -> Clause:
        rows = self.results.table("certificates")
        best = rows.loc[rows.groupby(["dataset", "features"], sort=False).certificate.idxmin()]
        limits = [
            f"{_at_most(row.certificate)} from {_FEATURES.get(row.features, row.features)}"
            + f" on {dataset_text(row.dataset)}" * (best.dataset.nunique() > 1)
            for row in best.itertuples()
        ]
        where = f" on {dataset_text(best.dataset.iloc[0])}" * (best.dataset.nunique() == 1)
        confidence = f"{'each ' * (len(best) > 1)}with {100 * (1 - best.delta.max()):g}% confidence"
        numbers = f"PAC-Bayes certifies an error{where} of at most {listing(limits)}, {confidence}"
        if best.certificate.min() < _WEAK:
            return Clause("It can", "supported", "", numbers)
        return Clause("Only a weak one" if best.certificate.min() < 1 else "Not here", "inconclusive", "", numbers)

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
        return Sheet.of(
            "bound", f"The bound for networks trained on N = {rows.n_samples.max():,} examples", cells, rows, 2
        )

    def radius_sheet(self) -> Sheet | None:
        if (rows := self.results.table("reconstructions", method="network")).empty:
            return None
        cells = _network(rows) | {"N": _counts(rows.n_samples)}
        cells |= _numbers({"Radius": rows.radius, "PSNR (dB)": rows.psnr, "Measured gap": rows.gap})
        cells |= _numbers({"Certified bound": rows.bound, "That ÷ largest possible loss": rows.bound / rows.c_loss})
        return Sheet.of(
            "radius", "What larger weights buy, and what they cost in the bound, from one seed", cells, rows, 2
        )

    def certificate_sheet(self) -> Sheet:
        rows = self.results.table("certificates")
        cells = {
            "Data": [
                f"{dataset_text(row.dataset)}, {_FEATURES.get(row.features, row.features)}" for row in rows.itertuples()
            ],
            "Prior": [prior.replace("_", "-") for prior in rows.prior],
            "Examples": _counts(rows.n_samples),
            "Draws": _counts(rows.draws),
            "KL": list(map(number, rows.kl)),
            "Error on the examples": [f"{error:.2%}" for error in rows.empirical_error],
            "Test error": [f"{error:.2%}" for error in rows.test_error],
            "Confidence": [f"{100 * (1 - delta):g}%" for delta in rows.delta],
            "Certificate": [f"error at most {_at_most(certificate)}" for certificate in rows.certificate],
        }
        if "depth_one_certificate" in rows and rows.depth_one_certificate.notna().any():
            cells["Control: one layer"] = [
                f"at most {_at_most(control)}" if pd.notna(control) else "–" for control in rows.depth_one_certificate
            ]
        return Sheet.of("certificates", "PAC-Bayes certificates", cells, rows, 2)


def _at_most(share: float) -> str:
    return f"{math.ceil(10_000 * share) / 10_000:.2%}"


def _network(rows: pd.DataFrame) -> dict[str, list[str]]:
    return {"Data": list(map(dataset_text, rows.dataset)), "Network": list(map(words, rows.architecture))}


def _counts(values: pd.Series) -> list[str]:
    return [f"{value:,.0f}" for value in values]


def _numbers(columns: dict[str, pd.Series]) -> dict[str, list[str]]:
    return {heading: list(map(number, values)) for heading, values in columns.items()}

"""The bounds' part of the report."""

import math
from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from deqlab.config.resolved import Resolved
from deqlab.experiments.bounds import certificates, ct_sheets
from deqlab.experiments.bounds.claims import CLAIMS, guarantees, trained_gaps
from deqlab.experiments.bounds.ct_sheets import NETWORK
from deqlab.reporting import section
from deqlab.reporting.answers import Question, stressed
from deqlab.reporting.captions import counted, dataset_text, listing, number, span, words
from deqlab.reporting.results import select
from deqlab.reporting.section import Block
from deqlab.reporting.sheets import Sheet
from deqlab.reporting.terms import plain, training_text
from deqlab.reporting.verdicts import Finding, Verdicts


class Section(section.Section):
    paper = "Wu Fung and Berkels (2024) bound how much worse a DEQ can do on new examples."
    departures = (
        "The gradient-descent network has a small ridge, without which it need not contract. The monotone one is the "
        "paper's operator, whose fixed point depends slightly on its step size when the ReLU is leaky."
    )

    def is_present(self) -> bool:
        return not self.results.table("claims", experiment="bounds").empty

    def titles(self) -> dict[str, str]:
        return {"bounds": "the bound"}

    def references(self) -> list[str]:
        return [
            "S. Wu Fung and B. Berkels (2024). A Generalization Bound for a Family of Implicit Networks. "
            "arXiv:2410.07427. We have not seen its later version, in Neurocomputing (2026)."
        ]

    def methods(self, run: Resolved) -> Iterator[tuple[str, str]]:
        if not (config := run.config.bounds):
            return
        text = (
            f"The bound was evaluated for {listing(map(dataset_text, config.datasets))}, with a failure probability of "
            f"{config.delta:g} and {counted(len(config.seeds), 'seed')}, on these networks: "
            f"{plain(config.architectures)}."
        )
        if config.n_samples:
            text += (
                f" Gaps were measured at N = {plain(config.n_samples)}. Training used {training_text(config.train)}."
            )
        if streamed := config.streamed:
            text += f" Risks were certified from fresh examples, at N = {plain(streamed.n_samples)}"
            if streamed.datasets:
                data, seeds = listing(map(dataset_text, streamed.datasets)), len(config.streamed_seeds())
                text += (
                    f", on {data}, with {counted(seeds, 'seed')} and these networks: {plain(streamed.architectures)}"
                )
            text += f". Those trained on the first {streamed.train_size:,}, using {training_text(streamed.train)}."
        yield "The bound", text
        for name, own in config.certificates.items():
            yield f"The certificate “{plain(name)}”", f"It had: {plain(own.model_dump(exclude_defaults=True))}."

    def questions(self) -> Iterator[Question]:
        rows = self._at_largest_n
        is_useful = rows.bound < rows.c_loss
        if rows.empty:
            said = stressed("Not testable", "untestable") + ": no network has a certified bound"
        elif len(refuted := self.results.table("claims", claim="bound_holds", verdict="contradicted")):
            said = (
                stressed("It fails", "contradicted") + f" for {len(refuted)} of {len(rows)} networks: the gap is larger"
            )
        elif is_useful.any() and not is_useful.all():
            useful = rows[is_useful]
            said = stressed(f"For {len(useful)} of {len(rows)} networks", "inconclusive")
            said += f", of {span(useful.n_params, '{:,}'.format)} weights: {_size(useful)} the largest possible loss"
            said += f". For the rest, {_size(rows[~is_useful])} that loss"
        else:
            said = stressed("It does", "supported") if is_useful.all() else stressed("Not at this size", "contradicted")
            said += f": {_size(rows)} the largest possible loss{ct_sheets.risk_text(self.results)}"
        yield Question("bound", "Does our form of the bound say anything about new examples?", said)
        if len(rows := self.results.table("certificates")):
            yield certificates.question(rows)

    @cached_property
    def _findings(self) -> list[Finding]:
        return [
            Finding(
                claim,
                row,
                claim.statement.removesuffix(".") + (f", with {row.variant} weights" if pd.notna(row.variant) else ""),
                f"{dataset_text(row.dataset)}, {words(row.architecture)}",
                row.reason,
                claim.figure,
                claim.unit,
            )
            for claim in CLAIMS.values()
            for row in self.results.table("claims", claim=claim.name, experiment="bounds").itertuples()
        ]

    def blocks(self) -> Iterator[Block]:
        claims, gaps = self.results.table("claims", experiment="bounds"), self.results.table("gaps")
        limits = ["We have not seen the paper's formula, and derived ours from its proof outline.", *self._theirs()]
        limits += [note for own in CLAIMS.values() for note in own.notes(self.results, select(claims, claim=own.name))]
        limits += ct_sheets.beaten_by_a_control(self.results)
        if diverged := gaps.gap.isna().sum():
            limits.append(f"{diverged} of the trained networks diverged, and have no gap.")
        counts = claims.groupby(NETWORK).n_seeds.max()
        seeds = counted(counts.max(), "seed")
        if 0 < counts.min() < counts.max():
            seeds = f"{counts.min()} to {seeds}"
        yield Block(
            name="bound",
            title="The bound",
            about="The loss measures how wrong an output is, and the gap is how much it differs between new examples "
            "and the N training examples. The paper bounds the gap. We test "
            f"{counted(len(counts), 'network')} on "
            f"{listing(map(dataset_text, claims.dataset.unique()))}, with {seeds}.",
            verdicts=Verdicts("bounds-verdicts", "The bound: verdicts", self._findings),
            sheets=list(ct_sheets.risk_sheets(self.results)),
            limits=limits,
            places=["bounds"],
            files={"bounds-seeds.csv": gaps if len(gaps) else self.results.table("risks")},
            more="bound-details",
        )
        if len(rows := self.results.table("certificates")):
            yield certificates.block(rows)

    def appendix(self) -> Iterator[Block]:
        yield Block(
            name="bound-details",
            title="The bound: all verdicts and sizes",
            verdicts=Verdicts("bounds-all-verdicts", "The bound: all verdicts", self._findings, whole=True),
            sheets=list(self._bound_sheets()),
            places=["bound_details"],
        )
        yield Block(
            name="reconstructions",
            title="How good are the CT networks?",
            about="The bound needs a limit on the norm of each block of weights, its radius. A larger radius allows a "
            f"better network, and gives a larger bound. {self._ct_quality()}",
            sheets=list(ct_sheets.radius_sheets(self.results)),
            places=["reconstructions"],
        )
        if len(rows := self.results.table("certificates")):
            yield Block(name="certificate-details", title="All certificates", sheets=certificates.sheets(rows))

    @cached_property
    def _at_largest_n(self) -> pd.DataFrame:
        """Each network's guarantee at its largest measured N, beside the paper's kind of bound and the gap."""
        bounds, gaps = self.results.table("bounds", actual_params=True), trained_gaps(self.results)
        keys = [*NETWORK, "n_samples"]
        sizes = gaps if len(gaps) else guarantees(bounds).assign(gap=math.nan)
        measured = sizes.groupby(keys, as_index=False).gap.mean().drop_duplicates(NETWORK, keep="last")
        published = bounds[(bounds.constants == "estimated") & (bounds.form == "published")]
        rows = (
            guarantees(bounds).merge(measured, on=keys).merge(published, "left", on=keys, suffixes=("", "_published"))
        )
        return rows[[*keys, "n_params", "gap", "bound", "c_loss", "bound_published", "c_loss_published"]]

    def _theirs(self) -> Iterator[str]:
        rows = self._at_largest_n
        rows = rows[(rows.bound > rows.c_loss) & rows.bound_published.notna()]
        if len(rows):
            ratios = span(rows.bound_published / rows.c_loss_published)
            yield f"Where ours says nothing, our reading of theirs is {ratios} times the largest loss seen."

    def _bound_sheets(self) -> Iterator[Sheet]:
        if len(rows := self._at_largest_n):
            cells = {
                "Data": list(map(dataset_text, rows.dataset)),
                "Network": list(map(words, rows.architecture)),
                "N": list(map("{:,.0f}".format, rows.n_samples)),
                "Weights": list(map("{:,}".format, rows.n_params)),
            }
            numbers = {
                "Measured gap": rows.gap,
                "Our reading of the paper's bound": rows.bound_published,
                "That ÷ largest loss seen": rows.bound_published / rows.c_loss_published,
                "Certified bound": rows.bound,
                "That ÷ largest possible loss": rows.bound / rows.c_loss,
            }
            cells |= {heading: list(map(number, values)) for heading, values in numbers.items()}
            yield Sheet.of("bound", "Each network's bound, at its largest N", cells, rows, 2)

    def _ct_quality(self) -> str:
        """Say whether the CT networks whose gaps were measured learnt anything."""
        mean_image = self.results.table("reconstructions", method="mean image").groupby("dataset").psnr.mean()
        trained = self.results.table("gaps", weights="trained")
        means = trained.groupby([*NETWORK, "n_samples"], as_index=False).psnr.mean()
        if (gains := (means.psnr - means.dataset.map(mean_image).astype(float)).dropna()).empty:
            return ""
        return f"Over all N, the networks whose gaps are measured are {span(gains)} dB above the mean training image."


def _size(rows: pd.DataFrame) -> str:
    return f"with {span(rows.n_samples, '{:,}'.format)} examples it is {span(rows.bound / rows.c_loss)} times"

"""The part of the report on the bound."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from deqlab.experiments.bounds.claims import CLAIMS
from deqlab.experiments.bounds.report import certificates, ct
from deqlab.experiments.bounds.report.ct import NETWORK
from deqlab.experiments.run_config import Resolved
from deqlab.reporting.captions import counted, dataset_text, listing, loss_text, number, span, words
from deqlab.reporting.exports import PageTable
from deqlab.reporting.findings import Finding, Question, VerdictTable, claim_results, stressed
from deqlab.reporting.notebooks import PAPER_ARCHITECTURES
from deqlab.reporting.page import Block, Section
from deqlab.reporting.results import Results, guarantees, trained_gaps
from deqlab.reporting.terms import plain, training_text


def section(results: Results) -> Section | None:
    every = list(findings(results))
    if not every:
        return None
    networks, certified = _at_largest_n(results), results.table("certificates")
    blocks = [_block(results, networks, every)]
    appendix = [
        Block(
            name="bound-details",
            title="The bound: all verdicts and sizes",
            verdicts=VerdictTable("bounds-all-verdicts", "The bound: all verdicts", every, whole=True),
            tables=[_bound_table(networks)] if len(networks) else [],
            limits=[note for claim in CLAIMS.values() for note in claim.notes(results, "bounds")],
            places=["bound_details"],
        ),
        Block(
            name="reconstructions",
            title="How good are the CT networks?",
            about="The bound needs a limit on the norm of each block of weights, its radius. A larger radius allows a "
            f"better network, and gives a larger bound. {ct.quality_text(results)}",
            tables=list(ct.radius_tables(results)),
            limits=list(ct.beaten_by_a_control(results)),
            places=["reconstructions"],
        ),
    ]
    if len(certified):
        # Like any other block that lacks a primary claim where some have one.
        blocks.append(replace(certificates.block(certified), is_folded=bool(results.table("claims").primary.any())))
        appendix.append(
            Block(name="certificate-details", title="All certificates", tables=certificates.tables(certified))
        )
    return Section(
        paper="Wu Fung and Berkels (2024) bound how much worse a DEQ can do on new examples.",
        departures="The gradient-descent network has a small ridge, without which it need not contract. The monotone "
        "one is the operator of Wu Fung and Berkels, whose fixed point depends slightly on its step size when the "
        "ReLU is leaky.",
        titles={"bounds": "the bound"},
        questions=[],
        blocks=blocks,
        appendix=appendix,
        references=[
            "S. Wu Fung and B. Berkels (2024). A Generalization Bound for a Family of Implicit Networks. "
            "arXiv:2410.07427. We have not seen its later version, in Neurocomputing (2026)."
        ],
    )


def methods(run: Resolved) -> Iterator[tuple[str, str]]:
    """Yield a title and a paragraph for the bound and for each certificate, written from the config."""
    config = run.config.bounds
    if not config:
        return
    text = (
        f"The bound was evaluated for {listing(map(dataset_text, config.datasets))}, with a failure probability of "
        f"{config.delta:g} and {counted(len(config.seeds), 'seed')}, on these networks: "
        f"{plain(config.architectures)}."
    )
    if config.n_samples:
        text += f" Gaps were measured at N = {plain(config.n_samples)}. Training used {training_text(config.train)}."
    for group in config.groups.values():
        data = listing(map(dataset_text, group.datasets))
        text += f" It was also evaluated for {data}, on these networks: {plain(group.architectures)}."
        if group.train:
            text += (
                f" There gaps were measured at N = {plain(group.n_samples)}, with "
                f"{counted(len(group.running_seeds()), 'seed')} and {training_text(group.train)}."
            )
    streamed = config.streamed
    if streamed:
        text += f" Risks were certified from fresh examples, at N = {plain(streamed.n_samples)}"
        if streamed.datasets:
            data, seeds = listing(map(dataset_text, streamed.datasets)), len(config.streamed_seeds())
            text += f", on {data}, with {counted(seeds, 'seed')} and these networks: {plain(streamed.architectures)}"
        text += f". Those trained on the first {streamed.train_size:,}, using {training_text(streamed.train)}."
    yield "The bound", text
    for name, certificate in config.certificates.items():
        yield f"The certificate “{plain(name)}”", f"It had: {plain(certificate.model_dump(exclude_defaults=True))}."


def findings(results: Results) -> Iterator[Finding]:
    for claim in CLAIMS.values():
        for result in claim_results(results, claim=claim.name, experiment="bounds"):
            is_redrawn = result.in_paper and result.architecture in PAPER_ARCHITECTURES
            yield Finding(
                result=result,
                text=claim.statement.removesuffix(".") + (f", with {result.variant} weights" if result.variant else ""),
                place=f"{dataset_text(str(result.dataset))}, {words(str(result.architecture))}",
                measure=claim.effect,
                unit=claim.unit.format(loss=loss_text(str(result.dataset))),
                percent=claim.percent,
                reason=result.reason(),
                figure="wu_fung_2" if claim.figure == "gaps" and is_redrawn else claim.figure,
                is_beyond_the_paper=not result.in_paper,
            )


def _at_largest_n(results: Results) -> pd.DataFrame:
    """Return each network's guarantee at its largest measured N, beside the paper's kind of bound and the gap."""
    bounds, gaps = results.table("bounds", actual_params=True), trained_gaps(results)
    keys = [*NETWORK, "n_samples"]
    sizes = gaps if len(gaps) else guarantees(bounds).assign(gap=math.nan)
    measured = sizes.groupby(keys, as_index=False).gap.mean().drop_duplicates(NETWORK, keep="last")
    published = bounds[(bounds.constants == "estimated") & (bounds.form == "published")]
    rows = guarantees(bounds).merge(measured, on=keys).merge(published, "left", on=keys, suffixes=("", "_published"))
    return rows[[*keys, "n_params", "gap", "bound", "c_loss", "bound_published", "c_loss_published"]]


def _question(results: Results, networks: pd.DataFrame) -> Question:
    def size(rows: pd.DataFrame) -> str:
        return f"with {span(rows.n_samples, '{:,}'.format)} examples it is {span(rows.bound / rows.c_loss)} times"

    is_useful, count = networks.bound < networks.c_loss, len(networks)
    refuted = results.table("claims", claim="bound_holds", verdict="contradicted")
    if networks.empty:
        said = stressed("Not testable", "untestable") + ": no network has a certified bound"
    elif len(refuted):
        said = stressed("It fails", "contradicted") + f" for {len(refuted)} of {count} networks: the gap is larger"
    elif is_useful.any() and not is_useful.all():
        useful = networks[is_useful]
        said = stressed(f"For {len(useful)} of {count} networks", "inconclusive")
        said += f", of {span(useful.n_params, '{:,}'.format)} weights: {size(useful)} the largest possible loss"
        said += f". For the rest, {size(networks[~is_useful])} that loss"
    else:
        said = stressed("It does", "supported") if is_useful.all() else stressed("Not at this size", "contradicted")
        said += f": {size(networks)} the largest possible loss{ct.risk_text(results)}"
    return Question("bound-details", "", said)


def _block(results: Results, networks: pd.DataFrame, every: Sequence[Finding]) -> Block:
    claims, gaps = results.table("claims", experiment="bounds"), results.table("gaps")
    limits = ["We have not seen the formula of Wu Fung and Berkels, and derived ours from their proof outline."]
    if gaps.gap.isna().any():
        limits.append(f"{gaps.gap.isna().sum()} of the trained networks diverged, and have no gap.")
    counts = claims.groupby(NETWORK).n_seeds.max()
    seeds = counted(counts.max(), "seed")
    if 0 < counts.min() < counts.max():
        seeds = f"{counts.min()} to {seeds}"
    tested = [each for each in every if each.result.claim == "bound_holds" and each.result.verdict != "untestable"]
    return Block(
        name="bound",
        title="The bound: Does our form say anything about new examples?",
        answers=[_question(results, networks)],
        about="We test "
        f"{counted(len(counts), 'network')} on "
        f"{listing(map(dataset_text, claims.dataset.unique()))}, with {seeds}.",
        verdicts=VerdictTable("bounds-verdicts", "The bound: verdicts", tested) if tested else None,
        tables=list(ct.risk_tables(results)),
        limits=limits,
        places=["bounds"],
        files={"bounds-seeds.csv": _by_seed(results)},
        more="bound-details",
    )


def _by_seed(results: Results) -> pd.DataFrame:
    """Return every network's rows, from stored and from streamed samples."""
    stored, streamed = results.table("gaps"), results.table("risks").assign(weights="trained")
    return pd.concat([stored, streamed], ignore_index=True) if len(streamed) else stored


def _bound_table(rows: pd.DataFrame) -> PageTable:
    cells = {
        "Data": list(map(dataset_text, rows.dataset)),
        "Network": list(map(words, rows.architecture)),
        "N": list(map("{:,.0f}".format, rows.n_samples)),
        "Weights": list(map("{:,}".format, rows.n_params)),
    }
    numbers = {
        "Measured gap": rows.gap,
        "Wu Fung and Berkels' bound, as we read it": rows.bound_published,
        "That ÷ largest loss seen": rows.bound_published / rows.c_loss_published,
        "Certified bound": rows.bound,
        "That ÷ largest possible loss": rows.bound / rows.c_loss,
    }
    cells |= {heading: list(map(number, values)) for heading, values in numbers.items()}
    return PageTable.of("bound", "Each network's bound, at its largest N", cells, rows, 2)

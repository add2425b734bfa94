"""Each figure and claim of Wu Fung and Berkels, beside the run's findings on that paper's data and architectures."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from deqlab.experiments.bounds.claims import CLAIMS
from deqlab.experiments.bounds.report import findings
from deqlab.reporting.captions import counted, span, words
from deqlab.reporting.findings import Finding
from deqlab.reporting.notebooks import PAPER_ARCHITECTURES
from deqlab.reporting.replication import Item
from deqlab.reporting.results import Results, select

PAPER = "Wu Fung and Berkels (2024)"
_ROOT_N = "the 1/√N decay of the bound and of untrained gaps"


def items(results: Results) -> Iterator[Item]:
    every = [each for each in findings(results) if each.result.n_seeds]
    on_mnist = [each for each in every if each.result.in_paper and each.result.architecture in PAPER_ARCHITECTURES]
    theirs = results.table("bounds", constants="estimated", form="published")
    theirs = theirs[theirs.architecture.isin(PAPER_ARCHITECTURES)]
    estimated = results.table("constants", constants="estimated", in_paper=True)
    estimated = estimated[estimated.architecture.isin(PAPER_ARCHITECTURES)]
    gaps = results.table("gaps", weights="trained")
    gaps = gaps[gaps.dataset.isin([each.result.dataset for each in on_mnist])]
    gaps = gaps[gaps.architecture.isin(PAPER_ARCHITECTURES)]
    shared: dict[str, Any] = {"figure": "wu_fung_2", "lacks": "" if len(gaps) else "measured gaps on MNIST"}
    if len(gaps):
        shared["scale"] = _mnist_scale(estimated[estimated.dataset.isin(gaps.dataset)], gaps)
        shared["cannot_show"] = "what other networks do"

    def parts(claim: str, weights: str | None = None) -> dict[str, Finding]:
        chosen = (each for each in on_mnist if (each.result.claim, each.result.variant) == (claim, weights))
        return {words(str(each.result.architecture)): each for each in chosen}

    yield _theorem(parts("bound_holds"), every, shared["lacks"])
    says = "For CT of ellipses, it falls with N and rises with size."
    yield _on_ct("ellipses", says, "bounds on ellipses", theirs, select(estimated, paper_data="ellipses"))
    says, lacks = "Likewise for real CT images.", "bounds on these images, which are a separate download"
    yield _on_ct("LoDoPaB", says, lacks, theirs, select(estimated, paper_data="lodopab"))
    bounds = select(theirs, actual_params=True).merge(gaps[["dataset", "architecture", "n_samples"]].drop_duplicates())
    powers, decay = _powers(bounds, "n_samples", "n_params"), CLAIMS["gap_decays_as_root_n"]
    yield Item(
        name="Figure 2, bound",
        says="On MNIST, the bound falls as 1/√N.",
        topic=_ROOT_N,
        holds=bool(powers.between(decay.above, decay.below).all()) if len(powers) else None,
        remark=f"Power of N: {span(powers, _two_decimals)}." if len(powers) else "",
        **shared,
    )
    for weights, topic in (("random", _ROOT_N), ("trained", "that decay after training")):
        yield Item(
            name=f"Figure 2, {weights}",
            says=f"So does the gap of {weights} weights.",
            topic=topic,
            measure="Power of N",
            parts=parts("gap_decays_as_root_n", weights),
            **shared,
        )
    yield Item(
        name="Figure 2, order",
        says="Trained weights have the larger gap.",
        topic="a larger gap after training",
        measure="Trained − random, in cross-entropy",
        parts=parts("trained_gap_larger"),
        **shared,
    )
    last = select(bounds, n_samples=bounds.n_samples.max())
    yield Item(
        name="Figure 2, looseness",
        says="The bound is not tight.",
        topic="a loose bound",
        measure="Bound ÷ gap at its smallest, in powers of ten",
        parts=parts("bound_is_loose"),
        remark=_looseness(last) if len(last) else "",
        **shared,
    )


def _theorem(parts: dict[str, Finding], every: list[Finding], lacks: str) -> Item:
    remarks = []
    if parts and all("vacuous" in (reason.code for reason in each.result.reasons) for each in parts.values()):
        remarks = ["On MNIST our form is vacuous, so no gap could exceed it."]
        parts = {label: replace(each, reason="") for label, each in parts.items()}
    held = [each for each in every if (each.result.claim, each.result.verdict) == ("bound_holds", "supported")]
    held = [each for each in held if each not in parts.values()]
    if held:
        remarks.append(f"It probably holds for {counted(len(held), 'other network')}.")
    return Item(
        name="Theorem 3",
        says="A contractive DEQ's gap is below a bound.",
        topic="its theorem",
        figure="bound",
        measure="Our bound − the gap",
        parts=parts,
        remark=" ".join(remarks),
        lacks=lacks,
        scale="Our derivation (a formula that we have not seen)",
        cannot_show="that theirs holds",
    )


def _mnist_scale(constants: pd.DataFrame, gaps: pd.DataFrame) -> str:
    sizes = [f"N up to {gaps.n_samples.max():,}", counted(gaps.seed.nunique(), "seed")]
    if len(constants):  # a partial run may have gaps without them
        # The paper's largest network has five blocks of norm 1, so its weights' norm is √5.
        sizes.append(f"weights of norm {span(constants.c_params)} (at most 2.24)")
    return f"{', '.join([*sizes, *_effort(constants)])}; our widths and training"


def _effort(constants: pd.DataFrame) -> list[str]:
    """Say what the estimates rest on, unless they come from a release that did not record it."""
    known = constants.dropna(subset="draws")
    if known.empty:
        return []
    return [f"{counted(int(known.draws.min()), 'draw')} (100)", f"{known.n_examples.min():,.0f} inputs (all)"]


def _on_ct(name: str, says: str, lacks: str, bounds: pd.DataFrame, constants: pd.DataFrame) -> Item:
    item = Item(name=f"Figure 1, {name}", says=says, figure="wu_fung_1")
    bounds = bounds[bounds.dataset.isin(constants.dataset)]
    of_n, of_p = _powers(bounds, "n_samples", "n_params"), _powers(bounds, "n_params", "n_samples")
    if of_n.empty or of_p.empty:
        return replace(item, lacks=lacks)
    return replace(
        item,
        holds=bool(of_n.max() < 0 < of_p.min()),
        remark=f"Power of N: {span(of_n, _two_decimals)}; of the weights' number: {span(of_p, _two_decimals)}.",
        scale=", ".join([f"{constants.side.min():.0f} pixels a side (128)", *_effort(constants)]),
        cannot_show="the curves' height",
    )


def _powers(bounds: pd.DataFrame, of: str, at: str) -> pd.Series:
    """Return the slope of each curve of the bound against the column `of` on log axes, with the column `at` fixed."""
    curves = (rows for _, rows in bounds.groupby(["dataset", "architecture", at]) if rows[of].nunique() > 1)
    return pd.Series([np.polyfit(np.log(rows[of]), np.log(rows.bound), 1)[0] for rows in curves], dtype=float)


def _looseness(rows: pd.DataFrame) -> str:
    return f"At N = {rows.n_samples.max():,} it is {span(rows.bound / rows.c_loss)} times the largest loss seen."


def _two_decimals(value: float) -> str:
    return f"{value:.2f}".replace("-", "−")

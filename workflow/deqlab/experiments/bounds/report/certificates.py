"""The report's answer and tables on PAC-Bayes certificates, each beside its controls."""

import math
from collections.abc import Iterator

import pandas as pd

from deqlab.reporting.captions import dataset_text, listing, number, percent
from deqlab.reporting.exports import PageTable
from deqlab.reporting.findings import Question, stressed
from deqlab.reporting.page import Block

# A certificate above this allows more wrong answers than right ones.
_WEAK = 0.5
_FEATURES = {"pixels": "", "edges": " from edge features"}
_NETWORKS = {"contractive": "dense"}


def question(rows: pd.DataFrame) -> Question:
    """Answer with the best certificate on each data set, among those with a data-free prior if there are any."""
    best = _best(rows).sort_values("prior").drop_duplicates("dataset")
    if (best.test_error > best.certificate).any():
        word = stressed("Not on the test examples", "inconclusive")
    elif best.certificate.min() < _WEAK:
        word = stressed("It can", "supported")
    else:
        word = stressed("Only a weak one" if best.certificate.min() < 1 else "Not here", "inconclusive")
    limits = listing(f"{at_most(row.certificate)} on {dataset_text(row.dataset)}" for row in best.itertuples())
    single = best[["depth_one_certificate", "tuned_depth_one_certificate"]].min(axis=1)
    control = f", where a single layer gets {listing(map(at_most, single))}" if single.notna().all() else ""
    said = word + f": a DEQ's error is at most {limits}{control}"
    return Question("certificate-details", "", said)


def block(rows: pd.DataFrame) -> Block:
    best = _best(rows)
    return Block(
        name="certificates",
        title="Certificates: Can another method give a guarantee?",
        answers=[question(rows)],
        about="A PAC-Bayes certificate limits a classifier's error on new examples, if it "
        "draws its weights at random from a learned distribution.",
        tables=[_limits_table("best-certificates", "The error is at most", best)],
        limits=list(_limits(rows, best)),
        more="certificate-details",
    )


def _best(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the best certificate for each kind of prior. Edge features count only where pixels have none."""
    rows = rows[(rows.features == "pixels") | ~rows.dataset.isin(rows.dataset[rows.features == "pixels"])]
    return rows.loc[rows.groupby(["dataset", "prior"]).certificate.idxmin()]


def _limits(rows: pd.DataFrame, best: pd.DataFrame) -> Iterator[str]:
    """Yield what the observed data say against a certificate's assumptions. `best` were chosen among `rows`."""
    for row in best[best.test_error > best.certificate].itertuples():
        yield (
            f"The test error, {percent(row.test_error, 2)}%, is above the certificate of {at_most(row.certificate)}: "
            "the test examples are too few, or they are not drawn like the training examples, as a certificate assumes."
        )
    copies = best.get("n_copies", pd.Series()).max()
    if copies > 0:
        yield f"Up to {copies:,.0f} certifying images repeat another one, and count as errors."
    if len(rows) > len(best):
        together = max(0, 100 * (1 - rows.delta.sum()))
        yield f"These are the best of {len(rows)} certificates, which all hold at once with {together:g}% confidence."


def tables(rows: pd.DataFrame) -> list[PageTable]:
    terms = {
        "Examples": [f"{count:,}" for count in rows.n_samples],
        "Draws of weights": [f"{count:,}" for count in rows.draws],
        "KL": list(map(number, rows.kl)),
        "Error on the examples": _shares(rows.empirical_error),
        "Test error": _shares(rows.test_error),
        "Solves that converge": _shares(rows.converged),
    }
    return [
        _limits_table("certificates", "Each certificate and its controls: the error is at most", rows),
        PageTable.of("certificate-terms", "What each certificate rests on", _names(rows) | terms, rows),
    ]


def _limits_table(name: str, title: str, rows: pd.DataFrame) -> PageTable:
    bounds = {
        "DEQ": rows.certificate,
        "One layer, same settings": rows.depth_one_certificate,
        "One layer, its own settings": rows.tuned_depth_one_certificate,
        "Hold-out bound": rows.hold_out_bound,
    }
    limits = {
        heading: [at_most(value) if pd.notna(value) else "–" for value in values]
        for heading, values in bounds.items()
        if values.notna().any()
    }
    confidence = {"Confidence": [f"{100 * (1 - delta):g}%" for delta in rows.delta]}
    return PageTable.of(name, title, _names(rows) | limits | confidence, rows)


def _names(rows: pd.DataFrame) -> dict[str, list[str]]:
    names = [
        f"{dataset_text(row.dataset)}{_FEATURES[row.features]}, {_NETWORKS.get(row.architecture, row.architecture)}, "
        f"{str(row.prior).replace('_', '-')}"
        for row in rows.itertuples()
    ]
    return {"Data, network and prior": names}


def at_most(share: float) -> str:
    return f"{math.ceil(10_000 * share) / 10_000:.2%}"


def _shares(values: pd.Series) -> list[str]:
    return [f"{percent(value, 2)}%" if pd.notna(value) else "–" for value in values]

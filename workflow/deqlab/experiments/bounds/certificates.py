"""The report's answer and tables on PAC-Bayes certificates, each beside its controls."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from deqlab.reporting.answers import Clause, Question
from deqlab.reporting.captions import dataset_text, listing, number
from deqlab.reporting.sheets import Sheet

# A certificate above this allows more wrong answers than right ones.
_WEAK = 0.5
_FEATURES = {"pixels": "pixels", "edges": "edge features"}
_NETWORKS = {"contractive": "dense"}


def question(rows: pd.DataFrame) -> Question:
    """Answer with the best certificate for each kind of prior. Edge features count only where pixels have none."""
    rows = rows[(rows.features == "pixels") | ~rows.dataset.isin(rows.dataset[rows.features == "pixels"])]
    best = rows.loc[rows.groupby(["dataset", "prior"]).certificate.idxmin()]
    several = best.dataset.nunique() > 1
    limits = [
        f"{at_most(row.certificate)} with a {_prior(row)} prior"
        + f" on {dataset_text(row.dataset)}" * several
        + f" from {_FEATURES[row.features]}" * (row.features != "pixels")
        for row in best.itertuples()
    ]
    where = "" if several else f" of {dataset_text(best.dataset.iloc[0])}"
    confidence = f"{'each ' * (len(best) > 1)}with {100 * (1 - best.delta.max()):g}% confidence"
    numbers = (
        f"a PAC-Bayes certificate limits the error of randomly drawn weights on new examples{where} "
        f"to {listing(limits)}, {confidence}"
    )
    if (best.test_error > best.certificate).any():
        clause = Clause("Not on the test examples", "inconclusive", "", numbers)
    elif best.certificate.min() < _WEAK:
        clause = Clause("It can", "supported", "", numbers)
    else:
        clause = Clause("Only a weak one" if best.certificate.min() < 1 else "Not here", "inconclusive", "", numbers)
    controls = [Question("certificates", text, []) for text in (*_controls(best), *_limits(rows, best))]
    return Question("certificates", "Can another method give a guarantee?", [clause], controls)


def _controls(best: pd.DataFrame) -> Iterator[str]:
    single = best[["depth_one_certificate", "tuned_depth_one_certificate"]].min(axis=1)
    if single.notna().all():
        lead = 100 * (single - best.certificate).max()
        verdict = f"the equilibrium gains at most {number(lead, 2)} points" if lead > 0 else "it needs no equilibrium"
        yield f"Applying the layer only once certifies {listing(map(at_most, single))}, so {verdict}."
    if len(held := best.hold_out_bound.dropna()):
        yield f"A plain hold-out set gives {listing(map(at_most, held))}."


def _limits(rows: pd.DataFrame, best: pd.DataFrame) -> Iterator[str]:
    """Yield what the observed data say against a certificate's assumptions. `best` were chosen among `rows`."""
    for row in best[best.test_error > best.certificate].itertuples():
        yield (
            f"The test error, {row.test_error:.2%}, is above the certificate of {at_most(row.certificate)}: "
            "the test examples are too few, or they are not drawn like the training examples, as a certificate assumes."
        )
    if (copies := best.get("n_copies", pd.Series()).max()) > 0:
        yield f"Up to {copies:,.0f} certifying images repeat another one, and count as errors."
    if len(rows) > len(best):
        together = max(0, 100 * (1 - rows.delta.sum()))
        yield f"These are the best of {len(rows)} certificates, which all hold at once with {together:g}% confidence."


def sheets(rows: pd.DataFrame) -> list[Sheet]:
    keys = {
        "Data": [f"{dataset_text(row.dataset)}, {_FEATURES[row.features]}" for row in rows.itertuples()],
        "Network and prior": [
            f"{_NETWORKS.get(row.architecture, row.architecture)}, {_prior(row)}" for row in rows.itertuples()
        ],
    }
    bounds = {
        "Certificate": rows.certificate,
        "Same recipe, one layer": rows.depth_one_certificate,
        "Tuned for one layer": rows.tuned_depth_one_certificate,
        "Hold-out bound": rows.hold_out_bound,
    }
    limits = {
        heading: [f"error at most {at_most(value)}" if pd.notna(value) else "–" for value in values]
        for heading, values in bounds.items()
        if values.notna().any()
    }
    terms = {
        "Examples": [f"{count:,}" for count in rows.n_samples],
        "Draws": [f"{count:,}" for count in rows.draws],
        "KL": list(map(number, rows.kl)),
        "Error on the examples": _shares(rows.empirical_error),
        "Test error": _shares(rows.test_error),
        "Solves that converge": _shares(rows.converged),
        "Confidence": [f"{100 * (1 - delta):g}%" for delta in rows.delta],
    }
    return [
        Sheet.of("certificates", "PAC-Bayes certificates, and their controls", keys | limits, rows, 2),
        Sheet.of("certificate-terms", "What each certificate rests on", keys | terms, rows, 2),
    ]


def at_most(share: float) -> str:
    return f"{math.ceil(10_000 * share) / 10_000:.2%}"


def _prior(row: Any) -> str:
    return str(row.prior).replace("_", "-")


def _shares(values: pd.Series) -> list[str]:
    return [f"{value:.2%}" if pd.notna(value) else "–" for value in values]

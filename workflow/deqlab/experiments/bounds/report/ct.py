"""The report's tables on CT: what the networks reach and what is certified, each beside the methods without weights."""

from collections.abc import Iterator

import pandas as pd

from deqlab.reporting.captions import dataset_text, listing, number, span, words
from deqlab.reporting.exports import PageTable
from deqlab.reporting.results import Results

NETWORK = ["dataset", "architecture"]


def _largest_risks(results: Results) -> pd.DataFrame:
    """Return each network's streamed result at its largest N. It is the worst seed's, so that its risk limits all."""
    rows = results.table("risks").sort_values([*NETWORK, "n_samples", "certified_risk"])
    return rows.drop_duplicates(NETWORK, keep="last").astype({"n_samples": int})


def risk_text(results: Results) -> str:
    """Go on from a sentence about the bound, with what it certifies and what needs no network."""
    risks = _largest_risks(results)
    if risks.empty:
        return ""
    text = f", and certifies a CT loss of at most {span(risks.certified_risk)}"
    controls = results.table("ct_controls", dataset=risks.dataset.iloc[0])
    if risks.dataset.nunique() == 1 and len(controls):
        text += f"; without weights, {listing(f'{row.method} has {number(row.loss)}' for row in controls.itertuples())}"
    return text


def risk_tables(results: Results) -> Iterator[PageTable]:
    risks = _largest_risks(results)
    if len(risks):
        rows = _with_controls(results, risks.assign(method="network", loss=risks.held_out_loss))
        columns = {"CT loss": "loss", "Hold-out bound": "hold_out_bound", "Bound on the gap": "bound"}
        columns |= {"Solver's error": "solver_error", "Certified risk": "certified_risk"}
        examples = span(risks.n_samples, "{:,}".format)
        title = f"The loss on new examples, and what N = {examples} certifies, in the worst seed"
        yield PageTable.of("risks", title, _cells(rows, columns), rows, 2)


def radius_tables(results: Results) -> Iterator[PageTable]:
    networks = results.table("reconstructions", method="network")
    if len(networks):
        rows = _with_controls(results, networks.assign(ratio=networks.bound / networks.c_loss))
        columns = {"Radius": "radius", "N": "n_samples", "PSNR (dB)": "psnr", "CT loss": "loss"}
        columns |= {"Hold-out bound": "hold_out_bound", "Gap": "gap", "Certified bound": "bound"}
        columns |= {"That ÷ largest possible loss": "ratio"}
        title = "What larger weights buy, and cost in the bound, from one seed"
        yield PageTable.of("radius", title, _cells(rows, columns), rows, 2)


def beaten_by_a_control(results: Results) -> Iterator[str]:
    """Say where a method without weights reconstructs better than every network."""
    networks = results.table("reconstructions", method="network").groupby("dataset").psnr.max()
    for dataset, controls in results.table("ct_controls").dropna(subset="psnr").groupby("dataset"):
        best = controls.loc[controls.psnr.idxmax()]
        if dataset in networks and best.psnr > networks[dataset]:
            yield (
                f"On {dataset_text(dataset)}, {best.method} has no weights and beats every network: a PSNR of "
                f"{number(best.psnr)} against {number(networks[dataset])}."
            )


def _with_controls(results: Results, networks: pd.DataFrame) -> pd.DataFrame:
    controls = results.table("ct_controls")
    controls = controls[controls.dataset.isin(networks.dataset)]
    rows = pd.concat([networks, controls], ignore_index=True) if len(controls) else networks
    return rows.sort_values("dataset", kind="stable")


def _cells(rows: pd.DataFrame, columns: dict[str, str]) -> dict[str, list[str]]:
    methods = [
        f"{words(row.architecture)} network" if row.method == "network" else row.method for row in rows.itertuples()
    ]
    names = {"Data": list(map(dataset_text, rows.dataset)), "Method": methods}
    return names | {
        heading: [_count(value) if name == "n_samples" else number(value) for value in rows[name]]
        for heading, name in columns.items()
        if rows[name].notna().any()
    }


def _count(value: float) -> str:
    return f"{value:,.0f}" if pd.notna(value) else "–"


def quality_text(results: Results) -> str:
    """Say whether the CT networks whose gaps were measured learnt anything."""
    mean_image = results.table("reconstructions", method="mean image").groupby("dataset").psnr.mean()
    means = results.table("gaps", weights="trained").groupby([*NETWORK, "n_samples"], as_index=False).psnr.mean()
    gains = (means.psnr - means.dataset.map(mean_image).astype(float)).dropna()
    if gains.empty:
        return ""
    return f"Over all N, the networks whose gaps are measured are {span(gains)} dB above the mean training image."

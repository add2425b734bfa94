"""The published tables, and their figures as the docs write them."""

import json

from deqlab.analysis.intervals import Interval
from deqlab.core.project import ROOT
from deqlab.experiments.bounds.claims import guarantees
from deqlab.experiments.shift.paper import CLAIMS
from deqlab.reporting.captions import estimate, number, span
from deqlab.reporting.results import Results

PUBLISHED = ROOT / "results/published"
RESULTS = Results(PUBLISHED / "tables")
PROVENANCE = json.loads((PUBLISHED / "provenance.json").read_text())


def claim(name, variant, experiment="blurry_mnist"):
    (row,) = RESULTS.table("claims", claim=name, variant=variant, experiment=experiment).itertuples()
    return row


def interval(row, sign=1):
    scale = sign * (100 if CLAIMS[row.claim].percent else 1)
    return estimate(scale * row.effect, *sorted([scale * row.ci_low, scale * row.ci_high]))


def verdict_cells(row):
    """Return a claim's effect and verdict, and for a primary one its corrected p-value."""
    if row.interim:
        return ["", "not finished", ""][: 2 + row.primary]
    corrected = "< 0.001" if row.p_adjusted < 0.001 else number(row.p_adjusted, 2)
    verdict = row.verdict + ", not established" * (row.p_value < 0.05 <= row.p_adjusted)
    return [interval(row), f"**{verdict}**", corrected][: 2 + row.primary]


def progress_cells(name):
    """Return an experiment's seeds, and the commits and processors that ran them."""
    if name == "bounds":
        done = planned = RESULTS.table("gaps").seed.nunique()
    else:
        done, planned = len(RESULTS.experiment(name).seeds), RESULTS.experiment(name).planned_seeds
    jobs = {
        job: stamp
        for job, stamp in PROVENANCE["jobs"].items()
        if (job.startswith("gaps/") if name == "bounds" else job.split("/")[1:2] == [name]) and stamp["device"]
    }
    commits = ", ".join(sorted({f"`{stamp['commit']}`" for stamp in jobs.values()}))
    processors = ", ".join(sorted({stamp["device"].split()[2].rstrip(",") for stamp in jobs.values()}))
    return [f"{done} of {planned}", commits, processors]


def mnist(metric, variant, familiar=False, probe="native"):
    labels = {"metric": metric, "variant": variant, "in_distribution": familiar, "probe": probe}
    return RESULTS.table("metrics", experiment="blurry_mnist", **labels).value.mean()


def gain_with(probe):
    """Return the DEQ's paired gain over fixed depth under blur, when both are run under a probe."""
    rows = RESULTS.table("metrics", experiment="blurry_mnist", metric="accuracy", in_distribution=False, probe=probe)
    means = 100 * rows.groupby(["variant", "seed"]).value.mean()
    gain = Interval.of(means["deq"] - means["fixed"])
    return estimate(gain.mean, gain.low, gain.high)


def auroc(table, variant, metric="gram_auroc"):
    return (
        f"{RESULTS.table(table, experiment='blurry_mnist', variant=variant, metric=metric, level=6).value.mean():.2f}"
    )


def vacuity(n_samples, *datasets):
    rows = guarantees(RESULTS.table("bounds", n_samples=n_samples))
    rows = rows[rows.dataset.isin(datasets)]
    return span(rows.bound / rows.c_loss, lambda ratio: number(ratio, 3 if ratio >= 100 else 2))

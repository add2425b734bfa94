"""The published tables, and their figures as the docs write them."""

import json

from deqlab.analysis.intervals import Interval
from deqlab.core.project import ROOT
from deqlab.experiments.bounds.claims import guarantees
from deqlab.experiments.shift import extrapolation
from deqlab.experiments.shift.claims import built_in
from deqlab.reporting.captions import estimate, number, span
from deqlab.reporting.results import Results

PUBLISHED = ROOT / "results/published"
BATCHES = ROOT / "results/batches"
RESULTS = Results(PUBLISHED / "tables")
PROVENANCE = json.loads((PUBLISHED / "provenance.json").read_text())
PAPER = "docs/results/results.md"


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def prose(name):
    return " ".join(page(name).split())


def table_rows(name):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in page(name).splitlines() if line[:2] == "| "]


def cells(name, label, first=1):
    """Return the filled cells from the index `first` on, in the first table row whose first cell holds `label`."""
    return [cell for cell in next(row for row in table_rows(name) if label in row[0] + " ")[first:] if cell]


def claim(name, variant, experiment="blurry_mnist"):
    (row,) = RESULTS.table("claims", claim=name, variant=variant, experiment=experiment).itertuples()
    return row


def interval(row, sign=1):
    # The study's own hypotheses are all on accuracy.
    scale = sign * (100 if row.claim not in built_in() or built_in()[row.claim].percent else 1)
    return estimate(scale * row.effect, *sorted([scale * row.ci_low, scale * row.ci_high]))


def half_width(row):
    return f"±{100 * (row.ci_high - row.effect):.1f}"


def verdict_cells(row):
    """Return a claim's effect and verdict, and for a primary one its corrected p-value."""
    corrected = "< 0.001" if row.p_adjusted < 0.001 else number(row.p_adjusted, 2)
    verdict = row.verdict + ", not established" * (row.p_value < 0.05 <= row.p_adjusted)
    return [interval(row), f"**{verdict}**", corrected][: 2 + row.primary]


def origin_cells(name):
    """Return an experiment's seeds, and the commits and processors that ran them."""
    seeds = (RESULTS.table("gaps") if name == "bounds" else RESULTS.table("runs", experiment=name, status="ok")).seed
    jobs = {
        job: stamp
        for job, stamp in PROVENANCE["jobs"].items()
        if (job.startswith("gaps/") if name == "bounds" else job.split("/")[1:2] == [name]) and stamp["device"]
    }
    commits = ", ".join(sorted({f"`{stamp['commit']}`" for stamp in jobs.values()}))
    processors = ", ".join(sorted({stamp["device"].split()[2].rstrip(",") for stamp in jobs.values()}))
    return [f"{seeds.min()} to {seeds.max()}", commits, processors]


def mean(experiment, variant, metric="accuracy", table="metrics", probe="native", **equal):
    """Return a mean over seeds, at the shifted levels unless others are named."""
    equal = equal if "level" in equal else {"in_distribution": False} | equal
    return RESULTS.table(
        table, experiment=experiment, variant=variant, metric=metric, probe=probe, **equal
    ).value.mean()


def accuracies(experiment, variants=None, **where):
    variants = variants or RESULTS.experiment(experiment).variants
    return [f"{100 * mean(experiment, name, **where):.1f}" for name in variants]


def paired_gain(experiment, variant, baseline, probe="native", **equal):
    """Return a gain in points at the shifted levels that is not among the claims."""
    equal |= {"experiment": experiment, "probe": probe}
    rows = RESULTS.table("metrics", metric="accuracy", in_distribution=False, **equal)
    means = 100 * rows.groupby(["variant", "seed"]).value.mean()
    gain = Interval.of(means[variant] - means[baseline])
    return estimate(gain.mean, gain.low, gain.high)


def at_256_bits(variant):
    """Return the accuracy within 256 and 512 plain iterations, the seeds that succeed, and path independence."""
    (sheet,) = extrapolation.sheets(RESULTS, RESULTS.experiment("prefix_sums"))
    successes, independence = sheet.rows[list(RESULTS.experiment("prefix_sums").variants).index(variant)][2:]
    within = [
        accuracies("prefix_sums", [variant], table="budgets", level=256, budget=budget, probe=probe)[0]
        for probe, budget in (("picard", 256), ("picard", 512), ("anderson", 512))
    ]
    return [*within[:2], successes, independence.partition(" ")[0], within[2]]


def auroc(table, variant, metric="gram_auroc", experiment="blurry_mnist", **equal):
    rows = RESULTS.table(table, experiment=experiment, variant=variant, metric=metric, level=6, **equal)
    return f"{rows.value.mean():.2f}"


def vacuity(n_samples, *datasets):
    rows = guarantees(RESULTS.table("bounds", n_samples=n_samples))
    rows = rows[rows.dataset.isin(datasets)]
    return span(rows.bound / rows.c_loss, lambda ratio: number(ratio, 3 if ratio >= 100 else 2))

"""The published tables, and their figures as the docs write them."""

import re

from deqlab.core.project import DEFAULT_CONFIG, PRESETS, ROOT
from deqlab.experiments.shift.claims import built_in
from deqlab.planning.config_files import load_config
from deqlab.planning.publication import read_manifest
from deqlab.reporting.captions import estimate, number, span
from deqlab.reporting.results import Results, guarantees

PUBLISHED = ROOT / "results/published"
RESULTS = Results(PUBLISHED / "tables")
PROVENANCE = read_manifest(PUBLISHED)
PAPER = "docs/results/results.md"
CONDUCT = "docs/results/conduct.md"
BOUNDS = "docs/reference/bounds.md"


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


def effect(key, sign=1):
    """Return the effect and interval of the claim `experiment/claim/variant`."""
    return interval(keyed(key), sign)


def keyed(key):
    experiment, name, variant = key.split("/")
    return claim(name, variant, experiment)


def _half_width(row):
    return (row.ci_high - row.ci_low) / 2


def half_width(row):
    return f"±{100 * _half_width(row):.1f}"


def study_design():
    return load_config([DEFAULT_CONFIG, PRESETS / "study.yaml"])


def precisions():
    """Return the half-widths that the design plans for primary claims, and the claims whose interval is wider."""
    design, planned, missed = study_design().shift_experiments, [], []
    for row in RESULTS.table("claims", primary=True).itertuples():
        stated = design[row.experiment].hypotheses.get(row.claim)
        # A built-in claim has no setting for it, so the preset of Copy gives it in a comment.
        if target := 0.04 if row.experiment.startswith("paper_copy") else stated and stated.half_width:
            planned.append(target)
            if _half_width(row) > target:
                missed.append((row, target))
    return planned, missed


def verdict_cells(row):
    """Return a primary claim's effect, and its verdict, which is bold if it is established."""
    return interval(row), f"**{row.verdict}**" if row.established else row.verdict


def origin_cells(name):
    """Return an experiment's seeds, and the processors that ran them. `gaps` and `stream` are the bound's two parts."""
    tables = {"gaps": "gaps", "stream": "risks"}
    seeds = (
        RESULTS.table(tables[name]) if name in tables else RESULTS.table("runs", experiment=name, status="ok")
    ).seed
    devices = [stamp["device"] for job, stamp in PROVENANCE["jobs"].items() if name in job.split("/")[:2]]
    generations = {re.search(r"znver(\d)", device)[1] for device in devices if device}
    # Each part of the study starts its seeds at a new hundred.
    spans = (f"{part.min()}–{part.max()}" for _, part in seeds.groupby(seeds // 100))
    return [", ".join(spans), ", ".join(sorted(generations))]


def mean(experiment, variant, metric="accuracy", table="metrics", probe="native", **equal):
    """Return a mean over seeds, at the shifted levels unless others are named."""
    equal = equal if "level" in equal else {"in_distribution": False} | equal
    return RESULTS.table(
        table, experiment=experiment, variant=variant, metric=metric, probe=probe, **equal
    ).value.mean()


def accuracies(experiment, variants=None, **where):
    variants = variants or RESULTS.experiment(experiment).variants
    return [f"{100 * mean(experiment, name, **where):.1f}" for name in variants]


def auroc(table, variant, metric="gram_auroc", experiment="paper_mnist", **equal):
    rows = RESULTS.table(table, experiment=experiment, variant=variant, metric=metric, level=6, **equal)
    return f"{rows.value.mean():.2f}"


def vacuity(n_samples, *datasets):
    rows = guarantees(RESULTS.table("bounds", n_samples=n_samples))
    rows = rows[rows.dataset.isin(datasets)]
    return span(rows.bound / rows.c_loss, lambda ratio: number(ratio, 3 if ratio >= 100 else 2))

"""The committed results, and the figures that the README and docs quote from them."""

import hashlib
import json
import math
import re

import pytest
from scipy import stats

from deqlab.config.loading import load_config
from deqlab.core.project import DEFAULT_CONFIG, ROOT
from deqlab.experiments.bounds.claims import guarantees
from deqlab.experiments.shift.paper import CLAIMS
from deqlab.reporting.captions import estimate
from deqlab.reporting.results import Results

PUBLISHED = ROOT / "results/published"
RESULTS = Results(PUBLISHED / "tables")
README_ROWS = {
    "more accurate under shift": ("deq_better_ood", "deq"),
    "our change to the solver": ("deq_better_ood", "deq_scaled"),
    "as accurate in distribution": ("equal_in_distribution", "deq"),
    "iterates more": ("iterations_grow", "deq"),
}


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def cells(name, label, first=1):
    """Return the filled cells from the index `first` on, in the first table row whose first cell holds `label`."""
    rows = (line.split("|")[1:-1] for line in page(name).splitlines() if line.startswith("| "))
    return [cell.strip() for cell in next(row for row in rows if label in row[0])[first:] if cell.strip()]


def findings(claim):
    """Return a claim's rows, each with its interval as the report writes it."""
    rows, scale = RESULTS.table("claims", claim=claim), 100 if CLAIMS[claim].percent else 1
    intervals = [estimate(*scale * row) for row in rows[["effect", "ci_low", "ci_high"]].to_numpy()]
    return list(rows.assign(interval=intervals).itertuples())


def test_the_files_are_those_of_the_named_commits_small_and_free_of_machine_paths():
    provenance = json.loads((PUBLISHED / "provenance.json").read_text())
    files = {path.relative_to(PUBLISHED).as_posix(): path.read_bytes() for path in PUBLISHED.rglob("*.*")}
    assert sum(map(len, files.values())) < 10_000_000
    assert [name for name, content in files.items() if re.search(rb"""[\s"'=>]/(home|root|tmp|work)/""", content)] == []
    del files["provenance.json"]
    assert {name: hashlib.sha256(content).hexdigest() for name, content in files.items()} == provenance["sha256"]
    # The verdicts, the figures and the page may be made again later, from the same rows.
    commits = set(RESULTS.table("sources").commit)
    assert commits <= set(provenance["table_commits"])
    assert commits == set(re.findall(r"at commit `(\w+)`", page("docs/results.md")))


def test_the_published_config_still_loads():
    config = load_config([DEFAULT_CONFIG, PUBLISHED / "config.yaml"])
    assert config.shift_experiments["blurry_mnist"].seeds == list(RESULTS.experiments()[0].seeds)


@pytest.mark.parametrize("label", README_ROWS)
def test_the_readmes_verdicts(label):
    claim, variant = README_ROWS[label]
    expected = [finding for finding in findings(claim) if finding.variant == variant]
    for cell, finding in zip(cells("README.md", label), expected, strict=True):
        assert cell.startswith(f"**{finding.verdict}**")
        assert finding.verdict == "untestable" or cell.endswith(f" {finding.interval}")


def test_the_results_pages_verdicts_and_accuracies():
    claims = re.findall(r"^\| `(\w+)` \|.*\*\*", page("docs/results.md"), re.MULTILINE)
    assert claims
    for claim in claims:
        expected = [f"**{row.verdict}** {row.interval}" for row in findings(claim) if row.experiment == "blurry_mnist"]
        assert cells("docs/results.md", f"`{claim}`") == expected
    for experiment in RESULTS.experiments():
        rows = RESULTS.table("metrics", experiment=experiment.experiment, probe="native", metric="accuracy")
        means = 100 * rows.groupby(["variant", "in_distribution"]).value.mean()
        quoted = [float(part) for cell in cells("docs/results.md", experiment.title) for part in cell.split("→")]
        expected = [means[variant, inside] for variant in experiment.variants for inside in (True, False)]
        assert quoted == pytest.approx(expected, abs=0.0501)


def test_the_quoted_correction():
    rows = RESULTS.table("claims", claim="deq_better_ood")
    errors = (rows.ci_high - rows.effect) / stats.t.ppf(0.975, rows.n_seeds - 1)
    smallest = min(2 * stats.t.sf(abs(rows.effect) / errors, rows.n_seeds - 1))
    assert len(rows) == 4
    assert len(rows) * smallest > 0.05
    assert f"has p = {len(rows) * smallest:.3f}" in page("docs/results.md")


def test_the_quoted_bounds_and_certificates():
    bounds = guarantees(RESULTS.table("bounds", n_samples=3000))
    ratios = bounds.bound / bounds.c_loss
    for name in ("README.md", "docs/results.md"):
        assert f"{ratios.min():.0f} to {ratios.max():.0f} times the largest possible loss" in page(name)
    for row in RESULTS.table("certificates").itertuples():
        limits = [row.certificate, row.depth_one_certificate, row.tuned_depth_one_certificate, row.hold_out_bound]
        own, *controls = (math.ceil(10_000 * limit) / 10_000 for limit in limits if not math.isnan(limit))
        expected = [f"{row.empirical_error:.4f}", f"{row.test_error:.3f}", f"**{own:.4f}**"]
        assert cells("docs/bounds.md", f"`{row.name}` ", 4) == expected + [f"{limit:.4f}" for limit in controls]
        assert row.converged == 1
        if row.name == "data_free_conv":
            assert all(f"at most {limit:.2%}" in page("README.md") for limit in (own, min(controls)))


def test_the_ct_networks_whose_gaps_are_measured_beat_the_mean_image_by_3_db():
    psnr = (
        RESULTS.table("gaps", dataset="ellipses", weights="trained").groupby(["architecture", "n_samples"]).psnr.mean()
    )
    assert psnr.min() > RESULTS.table("reconstructions", method="mean image").psnr.max() + 3
    assert f"reach {psnr.min():.0f} to {psnr.max():.0f} dB" in page("docs/results.md")

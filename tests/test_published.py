"""The committed results, and the figures that the README and docs quote from them."""

import hashlib
import math
import re

import pytest

from deqlab.config.loading import load_config
from deqlab.core.project import DEFAULT_CONFIG, PRESETS, ROOT
from tests.support.published import (
    PROVENANCE,
    PUBLISHED,
    RESULTS,
    auroc,
    claim,
    gain_with,
    interval,
    mnist,
    progress_cells,
    vacuity,
    verdict_cells,
)

PAPER = "docs/results.md"


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def prose(name):
    return " ".join(page(name).split())


def table_rows(name):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in page(name).splitlines() if line[:2] == "| "]


def cells(name, label, first=1):
    """Return the filled cells from the index `first` on, in the first table row whose first cell holds `label`."""
    return [cell for cell in next(row for row in table_rows(name) if label in row[0] + " ")[first:] if cell]


def test_the_files_are_those_of_the_named_commits_small_and_free_of_machine_paths():
    files = {path.relative_to(PUBLISHED).as_posix(): path.read_bytes() for path in PUBLISHED.rglob("*.*")}
    assert sum(map(len, files.values())) < 25_000_000
    assert [name for name, content in files.items() if re.search(rb"""[\s"'=>]/(home|root|tmp|work)/""", content)] == []
    del files["provenance.json"]
    assert {name: hashlib.sha256(content).hexdigest() for name, content in files.items()} == PROVENANCE["sha256"]
    # The verdicts, the figures and the page may be made again later, from the same rows.
    commits = set(RESULTS.table("sources").query("rule != 'test_data'").commit)
    assert commits <= set(PROVENANCE["table_commits"])
    assert commits == set(re.findall(r"`([0-9a-f]{12})`", page(PAPER)))


def test_the_publication_follows_the_design():
    design, run = (load_config([DEFAULT_CONFIG, path]) for path in (PRESETS / "study.yaml", PUBLISHED / "config.yaml"))
    assert run.run == design.run
    assert run.bounds.seeds == design.bounds.seeds
    for name, planned in design.shift_experiments.items():
        # A publication's tasks and cells also spell out their defaults.
        ours, theirs = (
            own.model_dump(exclude={"seeds_so_far", "task", "cell"}) for own in (run.experiment(name), planned)
        )
        assert ours == theirs
        assert set(RESULTS.table("runs", experiment=name).seed) == set(run.experiment(name).running_seeds())


def test_the_progress_and_whether_the_study_is_called_incomplete():
    for name in (*RESULTS.table("experiments").experiment, "bounds"):
        assert cells(PAPER, f"`{name}`") == progress_cells(name)
    incomplete = RESULTS.table("claims").interim.any()
    for name in ("README.md", PAPER, "results/published/report.html"):
        assert ("study is incomplete" in prose(name)) == incomplete


def test_every_primary_verdict_and_each_other_one_that_is_quoted():
    quoted = set()
    for words, key, *found in (row for row in table_rows(PAPER) if re.fullmatch(r"`\w+/\w+/\w+`", row[1])):
        experiment, name, variant = key.strip("`").split("/")
        assert found == verdict_cells(claim(name, variant, experiment)), words
        quoted.add((experiment, name, variant))
    assert quoted >= {
        (row.experiment, row.claim, row.variant) for row in RESULTS.table("claims", primary=True).itertuples()
    }


@pytest.mark.parametrize("name", ["README.md", PAPER])
def test_the_answers(name):
    gain, depth = claim("deq_better_ood", "deq"), claim("beats_depth_one", "deq")
    refuted = [depth, claim("deq_deviation_falls_per_step", "deq"), claim("gram_contrast_per_step", "deq")]
    assert [row.verdict for row in refuted] == ["contradicted"] * 3
    assert ("none of this is established" in prose(name)) != all(row.p_adjusted < 0.05 for row in refuted)
    assert ("a DEQ beats the same layer" in prose(name)) == (gain.verdict == "supported" and gain.p_adjusted < 0.05)
    assert f"by {interval(gain)} points" in prose(name)
    assert f"rules out a gain above {100 * gain.ci_high:.1f}." in prose(name)
    assert f"beats that DEQ by {interval(depth, -1)} points" in prose(name)
    assert f"{vacuity(3000, 'mnist', 'ellipses')} times the largest possible loss" in prose(name)


def test_the_figures_on_blurry_mnist():
    variants = RESULTS.experiment("blurry_mnist").variants
    for label, familiar in (("training levels", True), ("shifted levels", False)):
        assert cells(PAPER, label) == [f"{100 * mnist('accuracy', name, familiar):.1f}" for name in variants]
    for label, table, metric in (
        ("Gram, pooled", "detection", "gram_auroc"),
        ("Gram, per step", "detection_readings", "gram_auroc"),
        ("the state's norm", "detection_readings", "norm_auroc"),
        ("top softmax", "detection", "softmax_auroc"),
    ):
        assert cells(PAPER, label) == [auroc(table, variant, metric) for variant in ("deq", "fixed")]
    gain = claim("deq_better_ood", "deq")
    for phrase in (
        f"wider than planned**: ±{100 * (gain.ci_high - gain.effect):.1f} points",
        f"only {mnist('converged', 'deq'):.0%} of the DEQ's solves converge",
        f"{mnist('converged', 'deq', probe='long'):.0%} do, and the gain is {gain_with('long')}",
        f"the DEQ's cell leads by {gain_with('swapped')}",
    ):
        assert phrase in prose(PAPER)


def test_the_quoted_bounds_and_certificates():
    assert f"it is {vacuity(10_000, 'ellipses_128')} times that loss" in prose(PAPER)
    for row in RESULTS.table("certificates").itertuples():
        limits = [row.certificate, row.depth_one_certificate, row.tuned_depth_one_certificate, row.hold_out_bound]
        own, *controls = (math.ceil(10_000 * limit) / 10_000 for limit in limits if not math.isnan(limit))
        expected = [f"{row.empirical_error:.4f}", f"{row.test_error:.3f}", f"**{own:.4f}**"]
        assert cells("docs/bounds.md", f"`{row.name}` ", 4) == expected + [f"{limit:.4f}" for limit in controls]
        assert row.converged == 1
        if row.name == "data_free_conv":
            assert all(
                f"at most {limit:.2%}" in prose(name) for name in ("README.md", PAPER) for limit in (own, min(controls))
            )


def test_the_ct_networks_whose_gaps_are_measured_beat_the_mean_image_by_3_db():
    psnr = (
        RESULTS.table("gaps", dataset="ellipses", weights="trained").groupby(["architecture", "n_samples"]).psnr.mean()
    )
    assert psnr.min() > RESULTS.table("reconstructions", method="mean image").psnr.max() + 3
    assert f"reach {psnr.min():.0f} to {psnr.max():.0f} dB" in prose(PAPER)

"""The committed results: their files, their design, and the verdicts that the README and docs quote."""

import hashlib
import re

from deqlab.config.loading import load_config
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.experiments.bounds.certificates import at_most
from deqlab.experiments.shift.claims.beats_depth_one import STUDY_DIGITS, STUDY_LOSS
from deqlab.reporting.results import Results
from tests.support.published import (
    BATCHES,
    PAPER,
    PROVENANCE,
    PUBLISHED,
    RESULTS,
    accuracies,
    cells,
    claim,
    interval,
    mean,
    origin_cells,
    page,
    paired_gain,
    prose,
    table_rows,
    vacuity,
    verdict_cells,
)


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


def test_the_publication_and_the_batches_follow_the_design():
    design, found = load_config([DEFAULT_CONFIG, PRESETS / "study.yaml"]), set()
    for folder in (PUBLISHED, BATCHES):
        run, runs = load_config([DEFAULT_CONFIG, folder / "config.yaml"]), Results(folder / "tables").table("runs")
        found |= set(run.run)
        assert run.bounds.seeds == design.bounds.seeds
        for name, own in run.shift_experiments.items():
            # A publication's tasks and cells also spell out their defaults.
            planned, varying = design.experiment(name), {"task", "cell", "seeds_so_far"}
            assert own.model_dump(exclude=varying) == planned.model_dump(exclude=varying)
            count = own.seeds_so_far if folder == BATCHES else None
            assert set(runs.seed[runs.experiment == name]) == set(planned.seeds[:count])
    assert found == set(design.run)


def test_each_experiments_seeds_commits_and_processors():
    for name in (*RESULTS.table("experiments").experiment, "bounds"):
        assert cells(PAPER, f"`{name}`") == origin_cells(name)


def test_whether_the_study_is_called_incomplete():
    incomplete = RESULTS.table("claims").interim.any()
    for name in ("README.md", PAPER, "results/published/report.html"):
        assert ("study is incomplete" in prose(name)) == incomplete


def test_the_variants_of_a_seed_share_a_processor():
    devices = {}
    for job, stamp in PROVENANCE["jobs"].items():
        if job.startswith("train/"):
            _, experiment, _, seed = job.split("/")
            devices.setdefault((experiment, seed), set()).add(stamp["device"])
    assert {len(own) for own in devices.values()} == {1}


def test_every_primary_verdict_and_each_other_one_that_is_quoted():
    quoted = set()
    for words, key, *found in (row for row in table_rows(PAPER) if re.fullmatch(r"`\w+/\w+/\w+`", row[1])):
        experiment, name, variant = key.strip("`").split("/")
        assert found == verdict_cells(claim(name, variant, experiment)), words
        quoted.add((experiment, name, variant))
    assert quoted >= {
        (row.experiment, row.claim, row.variant) for row in RESULTS.table("claims", primary=True).itertuples()
    }


def test_the_readme_gives_the_secondary_result_that_favours_deqs():
    lead = claim("deq_better_ood", "deq_scaled", "depth_ladder")
    assert (lead.verdict, lead.primary) == ("supported", False)
    assert f"the lead under blur is {interval(lead)} points" in prose("README.md")


def test_what_a_smaller_runs_page_quotes_of_the_study():
    assert round(-100 * claim("beats_depth_one", "deq").effect, 1) == STUDY_LOSS
    assert set(RESULTS.table("runs", experiment="blurry_mnist").n_train) == {STUDY_DIGITS}


def test_the_readmes_answers():
    text, depth = prose("README.md"), claim("beats_depth_one", "deq")
    assert depth.established
    assert f"beats the DEQ by {interval(depth, -1)} points" in text
    assert f"by {interval(claim('deq_better_ood', 'deq'))} points" in text
    gains = [100 * claim("beats_depth_one", "deq", task).effect for task in ("copy", "rewrite", "prefix_sums")]
    assert f"gains {min(gains):.1f} to {max(gains):.1f}" in text
    assert set(RESULTS.table("claims", claim="iterations_grow").verdict) == {"supported"}
    assert f"only {mean('blurry_mnist', 'deq', 'converged'):.0%} of the solves converge" in text
    assert f"{vacuity(3000, 'mnist', 'ellipses')} times the largest possible loss" in text
    best = next(RESULTS.table("certificates").query("name == 'data_free_conv'").itertuples())
    assert f"{at_most(best.certificate)}, at {1 - best.delta:.1%} confidence" in text
    assert f"one layer to {at_most(best.tuned_depth_one_certificate)}" in text


def test_the_papers_answers():
    name = PAPER
    gain, depth = claim("deq_better_ood", "deq"), claim("beats_depth_one", "deq")
    refuted = [depth, claim("deq_deviation_falls_per_step", "deq"), claim("gram_contrast_per_step", "deq")]
    assert [row.verdict for row in refuted] == ["contradicted"] * 3
    assert ("none of this is established" in prose(name)) != all(row.p_adjusted < 0.05 for row in refuted)
    assert ("DEQ beats the same layer" in prose(name)) == (gain.verdict == "supported" and gain.p_adjusted < 0.05)
    assert f"by {interval(gain)} points" in prose(name)
    assert paired_gain("blurry_mnist", "deq", "fixed", level=5.5) in prose(name)
    assert claim("deq_deviation_falls", "deq").verdict == "untestable"
    assert f"only {mean('blurry_mnist', 'deq', 'converged'):.0%} of the solves converge" in prose(name)
    assert f"equilibrium: {claim('few_spurious_equilibria_per_step', 'deq').effect:.1%}" in prose(name)
    (delta,) = RESULTS.table("certificates").query("name == 'data_free_conv'").delta
    assert f"{1 - delta:.1%} confidence" in prose(name)
    assert f"beats that DEQ by {interval(depth, -1)} points" in prose(name)
    assert f"{vacuity(3000, 'mnist', 'ellipses')} times the largest possible loss" in prose(name)
    sequences = [claim("deq_better_ood", "deq", task) for task in ("copy", "rewrite")]
    assert f"mean gain above {100 * max(row.ci_high for row in sequences):.1f} points is ruled out" in prose(name)
    lead = [claim(own, "deq", "prefix_sums").effect for own in ("deq_better_ood", "deq_better_at_equal_budget")]
    assert ("lead comes from iterating longer" in prose(name)) == (lead[0] > 0 >= lead[1])
    (repeated,) = accuracies("prefix_sums", ["fixed"], table="budgets", probe="picard", budget=512)
    assert f"repeated 512 times, gets {repeated}% right" in prose(name)


def test_the_control_without_weights():
    control = RESULTS.table("ct_controls", method="constrained least squares").psnr.item()
    best = RESULTS.table("reconstructions", method="network").psnr.max()
    assert f"reaches {control:.1f} dB, and the best CT network {best:.1f}" in prose(PAPER)

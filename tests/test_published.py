"""The committed results: their files, their design, and the answers that the README and the paper give."""

import hashlib
import re

import pytest

from deqlab.config.loading import load_config
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.experiments.shift.claims.beats_depth_one import STUDY_DIGITS, STUDY_LOSS
from tests.support.published import (
    PAPER,
    PROVENANCE,
    PUBLISHED,
    RESULTS,
    cells,
    claim,
    effect,
    keyed,
    origin_cells,
    page,
    prose,
    study_design,
    table_rows,
    vacuity,
    verdict_cells,
)

FIRST_PART = {"blurry_mnist", "depth_ladder", "copy", "rewrite", "prefix_sums"}


def test_the_files_are_those_of_the_named_commits_small_and_free_of_machine_paths():
    files = {path.relative_to(PUBLISHED).as_posix(): path.read_bytes() for path in PUBLISHED.rglob("*.*")}
    assert sum(map(len, files.values())) < 30_000_000
    assert [name for name, content in files.items() if re.search(rb"""[\s"'=>]/(home|root|tmp|work)/""", content)] == []
    del files["provenance.json"]
    assert {name: hashlib.sha256(content).hexdigest() for name, content in files.items()} == PROVENANCE["sha256"]
    # The verdicts, the figures and the page may be made again later, from the same rows.
    assert set(RESULTS.table("sources").query("rule != 'test_data'").commit) <= set(PROVENANCE["table_commits"])


def test_the_publication_is_the_whole_design():
    design = study_design()
    run, runs = load_config([DEFAULT_CONFIG, PUBLISHED / "config.yaml"]), RESULTS.table("runs", status="ok")
    assert run.run == design.run
    assert set(RESULTS.table("gaps").seed) == set(design.bounds.seeds)
    assert set(RESULTS.table("risks").seed) == set(design.bounds.streamed.seeds)
    for name, own in run.shift_experiments.items():
        # A publication's tasks and cells also spell out their defaults.
        planned, varying = design.experiment(name), {"task", "cell"}
        assert own.model_dump(exclude=varying) == planned.model_dump(exclude=varying)
        assert len(runs[runs.experiment == name]) == len(planned.seeds) * len(planned.variants)
    assert not RESULTS.table("claims").interim.any()


def test_each_experiments_seeds_and_processors():
    for name in (*RESULTS.table("experiments").experiment, "gaps", "stream"):
        assert cells(PAPER, f"`{name}`") == origin_cells(name)


def test_the_variants_of_a_seed_share_a_processor():
    devices = {}
    for job, stamp in PROVENANCE["jobs"].items():
        if job.startswith("train/"):
            _, experiment, _, seed = job.split("/")
            devices.setdefault((experiment, seed), set()).add(stamp["device"])
    assert {len(own) for own in devices.values()} == {1}


def test_the_paper_has_every_primary_claim_and_what_its_interval_covers():
    quoted = {row[1].strip("`"): row[2:] for row in table_rows(PAPER) if re.fullmatch(r"`\w+/\w+/\w+`", row[1])}
    primary = list(RESULTS.table("claims", primary=True).itertuples())
    assert quoted == {f"{row.experiment}/{row.claim}/{row.variant}": verdict_cells(row) for row in primary}
    for row in primary:
        assert row.covers == ("seeds" if row.experiment in FIRST_PART else "seeds and examples")


def test_the_paper_is_short():
    assert len(page(PAPER).split()) <= 2500


def test_what_a_smaller_runs_page_quotes_of_the_study():
    assert round(-100 * claim("beats_depth_one", "deq").effect, 1) == STUDY_LOSS
    assert set(RESULTS.table("runs", experiment="blurry_mnist").n_train) == {STUDY_DIGITS}


@pytest.mark.parametrize("name", ["README.md", PAPER])
def test_the_answers(name):
    text = prose(name)
    for phrase, key, sign, is_established in (
        (
            "one-step filter** by " if name == PAPER else "filter by ",
            "deblurring/equilibrium_beats_wiener/deq",
            1,
            True,
        ),
        ("its own tenth step by ", "deblurring/equilibrium_beats_ten_steps/deq", 1, False),
        (
            "one layer beats it by " if name == PAPER else "one layer beats that DEQ by ",
            "mixup/deq_beats_depth_one/deq_scaled",
            -1,
            False,
        ),
        ("costs ", "mazes/truncated_beats_full/truncated", -1, True),
        ("", "long_copy/deq_beats_twin/deq", 1, False),
        ("", "mixup/deq_beats_depth_30/deq_scaled", 1, True),
    ):
        assert phrase + effect(key, sign) in text
        assert (keyed(key).established, keyed(key).covers) == (is_established, "seeds and examples")
    assert f"{vacuity(3000, 'mnist', 'ellipses')} times the largest possible loss" in text


def test_how_often_a_learnt_equilibrium_beat_a_fixed_depth():
    primary = RESULTS.table("claims", primary=True)
    compared = primary[primary.claim.str.match("deq_better|deq_beats")]
    won = compared[compared.established & (compared.verdict == "supported")]
    assert (list(won.experiment), len(compared)) == (["mixup"], 6)
    assert all("a fixed depth in one of six planned comparisons" in prose(name) for name in ("README.md", PAPER))

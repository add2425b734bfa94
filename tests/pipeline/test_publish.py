"""The `publish` rule."""

import json
import shutil

import pandas as pd
import pytest

from deqlab.core.project import DEFAULT_CONFIG
from deqlab.io.files import write_json, write_text
from deqlab.planning.config_files import load_config
from deqlab.planning.stamps import Stamp
from deqlab.stages.publish import _posteriors
from tests.support.project import SMOKE


@pytest.fixture
def published(smoke):
    yield smoke.results("published")
    shutil.rmtree(smoke.results("published"), ignore_errors=True)


def test_it_replaces_an_earlier_publication_and_names_no_path_or_account(smoke, published):
    (published / "figures").mkdir(parents=True)
    (published / "figures/dropped.png").write_text("from the earlier publication")
    (published / "notes.md").write_text("the user's own")
    (published / "provenance.json").write_text(
        json.dumps({"name": "smoke", "jobs": {}, "sha256": {"figures/dropped.png": ""}})
    )
    site = smoke.overlay({"lodopab": {"source": "/scratch/me/ct"}, "cluster": {"account": "a-lab"}})

    assert "Published smoke in results/published" in smoke.snakemake("publish", overlays=[SMOKE, site])

    provenance = json.loads((published / "provenance.json").read_text())
    files = {path.relative_to(published).as_posix() for path in published.rglob("*") if path.is_file()}
    assert files == {*provenance["sha256"], "provenance.json", "notes.md"}
    assert "figures/dropped.png" not in files
    for name in (
        "report.html",
        "tables/metrics.parquet",
        "figures/liang_1.pdf",
        "looks.json",
        "certificates/learned/posterior.safetensors",
    ):
        assert (published / name).read_bytes() == (smoke.results() / name).read_bytes()
    assert pd.read_csv(published / "tables/claims.csv").verdict.tolist() == smoke.table("claims").verdict.tolist()
    stamp = json.loads((smoke.results() / "jobs/train/copy/deq/0.json").read_text())
    assert provenance["jobs"]["train/copy/deq/0"]["digest"] == stamp["digest"]

    saved, original = (load_config([DEFAULT_CONFIG, folder / "config.yaml"]) for folder in (published, smoke.results()))
    assert (saved.lodopab.source, saved.cluster.account) == ("ct", None)
    assert saved.experiments == original.experiments


@pytest.mark.parametrize(("finished", "is_kept"), [("then", True), ("since", False)])
def test_a_reused_certificate_keeps_its_published_posterior(tmp_path, finished, is_kept):
    name = "certificates/mine/posterior.safetensors"
    write_text(tmp_path / name, "weights")
    write_json(tmp_path / "provenance.json", {"jobs": {"certificate/mine": {"digest": "0", "finished": "then"}}})
    stamps = {"certificate/mine": Stamp(job="certificate/mine", digest="0", finished=finished)}
    assert _posteriors(tmp_path / "run", stamps, tmp_path) == ({name: b"weights"} if is_kept else {})

"""The `publish` rule."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from deqlab.core.project import DEFAULT_CONFIG
from deqlab.io.files import write_json, write_text
from deqlab.planning.config_files import load_config
from deqlab.planning.publication import read_manifest
from deqlab.planning.stamps import Stamp
from deqlab.stages.publish import posteriors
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

    provenance = read_manifest(published)
    files = {path.relative_to(published).as_posix() for path in published.rglob("*") if path.is_file()}
    assert files == {*provenance["sha256"], "provenance.json", "notes.md"}
    assert "figures/dropped.png" not in files
    for name in (
        "report.html",
        "figures/liang_1.pdf",
        "looks.json",
        "certificates/learned/posterior.safetensors",
    ):
        assert (published / name).read_bytes() == (smoke.results() / name).read_bytes()
    pd.testing.assert_frame_equal(smoke.table("metrics", "published"), smoke.table("metrics"))
    packed, drawn = (
        Image.open(folder / "figures/liang_1.png").convert("RGB") for folder in (published, smoke.results())
    )
    assert np.abs(np.asarray(packed, int) - np.asarray(drawn, int)).max() < 32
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
    assert posteriors(tmp_path / "run", stamps, [tmp_path]) == ({name: b"weights"} if is_kept else {})

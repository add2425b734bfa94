"""The recipes of docs/reference/architecture.md, followed to the letter."""

import pandas as pd
import pytest
from safetensors.numpy import load_file

from tests.support.project import SMOKE, TINY, before_the_summaries, code_blocks


def test_a_users_stage_and_rules_join_the_run_and_rerun_alone(project):
    page = "architecture.md"
    (*_, stage), (settings,), rules = (code_blocks(page, language) for language in ("python", "yaml", "snakemake"))
    for name, text in zip(("norms.py", "norms.smk", "best.smk"), (stage, *rules[:2]), strict=True):
        project.write(name, text)
    overlays = [SMOKE, project.overlay(TINY), project.write("mine.yaml", settings)]
    project.snakemake("best", overlays=overlays)

    weights = load_file(project.results("tiny") / "models/blurry_mnist/deq/seed0/model.safetensors")
    norms = project.table("norms", "tiny")
    assert sorted(norms.norm) == pytest.approx(sorted((array**2).sum() ** 0.5 for array in weights.values()), rel=1e-5)
    assert set(zip(norms.experiment, norms.variant, norms.seed, strict=True)) == {("blurry_mnist", "deq", 0)}
    assert pd.read_csv(project.results("tiny") / "best.csv").variant.tolist() == ["deq"]
    with project.edited("norms.py", lambda source: source.replace("norm()", "norm(1)")):
        assert before_the_summaries(project.planned(overlays=overlays)) == {"norms/blurry_mnist/deq/0"}

"""The study in examples/: equal compute, a sweep, a recipe and a plain model together, run from Python."""

import re
import shutil
from typing import get_args

import pytest
import torch

import deqlab
from deqlab.core.project import ROOT
from deqlab.tasks.targets import UNSCORED
from deqlab.tasks.task import Split
from examples.sudoku import Sudoku, solved_grids
from tests.support.project import page


def test_it_is_short_and_uses_only_documented_names():
    code, config = ((ROOT / f"examples/sudoku.{suffix}").read_text("utf-8") for suffix in ("py", "yaml"))
    assert len(code.splitlines()) <= 70
    assert len(config.splitlines()) <= 30
    imports = re.findall(r"^from deqlab\.(\S+) import (.*)", code, re.MULTILINE)
    used = {f"{module}.{name}" for module, names in imports for name in names.split(", ")}
    assert used <= set(re.findall(r"`([\w.]+)`", page("python.md").read_text("utf-8")))


def test_the_grids_are_the_288_that_follow_the_rules():
    grids = solved_grids().reshape(-1, 4, 4)
    boxes = grids.reshape(-1, 2, 2, 2, 2).transpose(2, 3).reshape(-1, 4, 4)
    assert len(grids.unique(dim=0)) == 288
    assert all((units.sort().values == torch.arange(1, 5)).all() for units in (grids, grids.mT, boxes))


@pytest.mark.parametrize("blanks", [4, 11])
def test_a_puzzle_has_its_blanks_one_solution_and_one_split(blanks):
    splits = [Sudoku(train_size=300).examples(split, blanks) for split in get_args(Split)]
    for examples in splits:
        is_blank = examples.targets != UNSCORED
        fits = ((examples.inputs[:, None] == solved_grids()) | is_blank[:, None]).all(2)
        assert is_blank.sum(1).tolist() == [blanks] * 300
        assert fits.sum(1).tolist() == [1] * 300
        assert torch.equal(solved_grids()[fits.int().argmax(1)][is_blank], examples.targets[is_blank])
    puzzles = [set(map(tuple, examples.inputs.tolist())) for examples in splits]
    assert len(set.union(*puzzles)) == sum(map(len, puzzles))


@pytest.mark.slow
def test_a_tiny_study_spends_the_same_on_each_model(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    tiny = {"seeds": [0], "task": {"train_size": 100, "test_size": 20}, "train": {"flops": 1e9, "batch_size": 16}}
    results = deqlab.run("examples/sudoku.yaml", {"experiments": {"sudoku": tiny}}, cores=1)
    runs = results.table("runs", status="ok").merge(results.table("costs")).set_index("variant")
    assert len(runs) == 8
    assert runs.train_flops.between(1e9, 1.1e9).all()
    assert runs.updates["looped-16"] > runs.updates["unrolled-16"] > runs.updates["unrolled-32"]
    assert not any("unequal_training_compute" in reasons for reasons in results.table("claims").reason_data)
    assert "4 × 4 Sudoku" in (tmp_path / "results/sudoku/report.html").read_text("utf-8")

"""Names of domains, from the config to the levels that jobs get."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors.torch import save_file

from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.experiments.shift.study import Study
from deqlab.models.dense import DenseCell
from deqlab.planning import preflight
from deqlab.planning.config_files import as_overlay, load_config
from deqlab.problem import Problem
from tests.support.preflight import run_preflight_in_process

SITES = ["02700", "1234567", "1.1", "1.10", "12345678901234567890", "12345678901234567891"]
TABLE = '{class: "deqlab.tasks.table:Table", source: t.csv, target: y, domain: site}'


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_preflight_in_process(monkeypatch)
    rows = np.arange(30 * len(SITES))
    labels = np.where(rows == rows[-1], "ant", np.array(["bee", "cat"])[rows % 2])
    pd.DataFrame({"x": rows, "y": labels, "site": np.repeat(SITES, 30)}).to_csv("t.csv", index=False)

    def resolve(settings, task=TABLE, more=""):
        experiment = f"{{task: {task}, gram: null, paper_claims: false, {settings}}}"
        (tmp_path / "mine.yaml").write_text(f"run: [e]\nexperiments:\n  e: {experiment}\n{more}")
        return Study(preflight.resolve(load_config([DEFAULT_CONFIG, tmp_path / "mine.yaml"])), "e")

    return resolve


def test_names_in_quotes_stay_text_also_in_the_saved_config(study, tmp_path):
    resolved = study(f"train_levels: {SITES[:3]}, test_levels: {SITES}")
    assert resolved.config.task["train_levels"] == sorted(SITES[:3])
    assert resolved.levels(resolved.config.shifted_levels()) == SITES[3:]
    (tmp_path / "saved.yaml").write_text(as_overlay(resolved.run.config))
    assert load_config([DEFAULT_CONFIG, tmp_path / "saved.yaml"]).experiment("e").test_levels == SITES


def test_a_number_finds_the_one_domain_that_it_can_mean(study):
    hypothesis = "{variant: deq, baseline: fixed, levels: [1234567], above: 0}"
    resolved = study(
        'train_levels: [02700, 1234567], test_levels: ["02700", "1234567", 12345678901234567891], '
        f"hypotheses: {{h: {hypothesis}}}"
    )
    assert resolved.config.task["train_levels"] == SITES[:2]
    assert resolved.levels(resolved.config.shifted_levels()) == SITES[-1:]
    with pytest.raises(InputError, match=r"test_levels.*1\.1, 1\.10.*quotes"):
        study("train_levels: [1234567], test_levels: [1.10]")


def test_numbers_in_quotes_still_grade_a_shift(study):
    task = '{class: "deqlab.tasks.prefix_sums:PrefixSums"}'
    resolved = study('train_levels: ["8.0"], test_levels: [8, "16", "1e1"]', task)
    assert resolved.levels(resolved.config.shifted_levels()) == [10, 16]
    with pytest.raises(InputError, match=r"'8\.0' and '8'"):
        study('train_levels: ["8.0"], test_levels: ["8"]', task)


def test_imported_weights_are_refused_until_the_order_of_the_classes_is_clear(study):
    save_file(DenseCell(Problem("classification", (1,), 3), width=4).state_dict(), "w.safetensors")
    settings = (
        'train_levels: ["02700"], test_levels: ["02700"], variants: [theirs], seeds: [0], '
        'cell: {class: "deqlab.models.dense:DenseCell", width: 4}'
    )
    variant = "variants: {theirs: {policy: equilibrium, weights: w.safetensors}}"
    with pytest.raises(InputError, match=r"variants\.theirs\.weights.*bee, cat, ant.*`classes`"):
        study(settings, more=variant)
    assert study(settings, TABLE.replace("}", ", classes: [ant, bee, cat]}"), variant).is_imported("theirs")


def test_a_shift_to_other_image_folders_cannot_renumber_a_class(study, tmp_path):
    for folder in ("home/cat", "home/dog", "away/ant", "away/cat"):
        (tmp_path / folder).mkdir(parents=True)
        for index in range(5):
            Image.effect_noise((4, 4), 50).save(tmp_path / folder / f"{index}.png")
    task = '{class: "deqlab.tasks.own_images:OwnImages", source: home, size: 4}'
    settings = "train_levels: [0], test_levels: [0], shifts: {away: {task: {source: away}, levels: [0]}}"
    with pytest.raises(InputError, match=r"shifts\.away.*'cat'.*`classes`"):
        study(settings, task)
    assert study(settings, task.replace("}", ", classes: [ant, cat, dog]}")).run.tasks["e/away"]

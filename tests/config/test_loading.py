import functools
import json
import subprocess
import sys

import pytest

from deqlab.config.base import merge
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.planning.config_files import load_config
from tests.support.messages import says


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "mine.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config([DEFAULT_CONFIG, tmp_path / "mine.yaml"])

    return load


@pytest.mark.parametrize("preset", sorted(path.stem for path in PRESETS.glob("*.yaml")))
def test_presets_are_valid(preset):
    assert load_config([DEFAULT_CONFIG, PRESETS / f"{preset}.yaml"]).name == preset


def test_planning_imports_no_torch():
    # Snakemake's Slurm plugin, which the pipeline extends, brings pandas along.
    script = (
        "import sys, deqlab.experiments.summaries, deqlab.experiments.shift.jobs; assert 'pandas' not in sys.modules; "
        "import deqlab.bridge.pipeline; assert not {'torch', 'numba'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    "spelling",
    [
        b"experiments:\r\n  copy:\r\n    train: {lr: 0.004}\r\n",
        "\ufeffexperiments: {copy: {train: {lr: 4e-3}}} # скорость 学习率",
        'experiments: {copy: {train: {lr: "4e-3"}, seeds: ["0", 1.0, 2]}}',
        '{"experiments": {"copy": {"train": {"lr": 4E-3}}}}',
        "experiments: {copy: {train: {lr: 0.004}}}".encode("utf-16"),
        "experiments:\n\xa0 copy:\xa0{train: {lr:\xa00.004}}",
        "compute:\n  # threads: 2\nexperiments: {copy: {train: {lr: 0.004}}}",
    ],
)
def test_any_spelling_gives_the_same_run(load, spelling):
    config = load(spelling)
    assert config == load("experiments: {copy: {train: {lr: 0.004}}}")
    # The two experiments share a YAML anchor.
    assert (config.experiment("copy").train.lr, config.experiment("rewrite").train.lr) == (0.004, 0.001)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("nmae: x", "nmae: … unknown"),
        ("experiments: {copy: {train: {learning_rate: 1}}}", "experiments.copy.train.learning_rate: … unknown"),
        ("experiments: {copy: {train: {lr: fast}}}", "experiments.copy.train.lr: … number … fast"),
        ("experiments: {copy: {train: {lr: .nan}}}", "experiments.copy.train.lr: … finite"),
        ("experiments: {copy: {train: {lr: true}}}", "experiments.copy.train.lr: … number … true"),
        ("experiments: {copy: {train: 3}}", "experiments.copy.train: … mapping"),
        ("experiments: {copy: {train: {steps: 1, epochs: 1}}}", "experiments.copy.train: … steps"),
        ("experiments: {copy: {seeds: [1, 1]}}", "experiments.copy.seeds: … 1 … once"),
        ("experiments: {copy: {seeds: []}}", "experiments.copy.seeds: "),
        ("experiments: {copy: {depth: 0}}", "experiments.copy.depth: … auto"),
        ("experiments: {copy: {variants: [dq]}}", "experiments.copy.variants: … 'dq'"),
        ("experiments: {copy: {cell: {class: cell.py}}}", "experiments.copy.cell: … `class`"),
        ("experiments: {copy: {solver: {method: picard, mixing: 0.5}}}", "experiments.copy.solver: … `mixing`"),
        ("experiments: {bounds: {delta: 2}}", "experiments.bounds.delta: … less than 1"),
        ("experiments: {bounds: {datasets: {mnist: null}}}", "experiments.bounds: certificates.data_free.dataset"),
        ("experiments: {a: {like: b}, b: {like: a}}", "experiments.b.like: … 'a'"),
        ("experiments: {'a<b': {like: copy}}", "experiments.a<b: … folder"),
        ("experiments: {'../up': {like: copy}}", "experiments.../up: … folder"),
        ("name: it's", 'name: … "it\'s" … folder'),
        ("run: [mnist]", "run: … 'mnist'"),
        ("variants: {deq: {solver: {toll: 1}}}", "variants.deq.solver.toll: … unknown"),
        ("name: a\nname: b", 'mine.yaml, line 2: … duplicate … "name"'),
        ("name: [a", "mine.yaml, line 1: expected"),
        ("run: [copy,\nname: a\n", "sequence … line 1"),
        ("compute:\n\tthreads: 2", "mine.yaml, line 2: … tab"),
        ("name: café".encode("latin-1"), "mine.yaml: … position 9 … UTF-8"),
        ("name: !!int a", "mine.yaml, line 1: … 'a'"),
        ("```yaml\nname: a\n```", "mine.yaml, line 1: … backticks"),
        ("{[a]: b}", "mine.yaml, line 1: … key"),
        ("- name", "mine.yaml: … mapping"),
    ],
)
def test_a_mistake_is_one_short_line_with_its_path(load, content, message):
    with pytest.raises(InputError) as caught:
        load(content)
    assert says(caught.value, message)
    assert "\n" not in str(caught.value)


def test_overlays_merge_but_another_class_starts_afresh(load):
    config = load(
        """
        experiments:
          copy: {cell: {width: 8}, train: {epochs: 2}}
          rewrite: {cell: {class: "mine:Cell", size: 3}}
          mine: {like: copy, seeds: [9]}
        """
    )
    copy, mine = config.experiment("copy"), config.experiment("mine")
    assert (copy.cell["width"], copy.cell["heads"], copy.train.epochs, copy.train.steps) == (8, 4, 2, None)
    assert config.experiment("rewrite").cell == {"class": "mine:Cell", "size": 3}
    assert (mine.cell, mine.seeds, mine.title) == (copy.cell, [9], None)


def test_a_date_is_a_name_and_a_file_of_comments_changes_nothing(load):
    assert load("name: 2026-03-01").name == "2026-03-01"
    assert load("# name: mine\n") == load_config([DEFAULT_CONFIG])


def test_the_paper_preset_has_the_controls_and_hypotheses_of_the_studys_first_part():
    study, paper = (load_config([DEFAULT_CONFIG, PRESETS / f"{name}.yaml"]) for name in ("study", "paper"))
    first_part = {name: own for name, own in study.shift_experiments.items() if max(own.seeds) < 300}
    assert paper.run == [*first_part, "bounds"]
    # The study keeps the default that it was run with.
    but_for_that = {"gradient": {"advance"}}
    for name, variant in paper.variants.items():
        assert variant.model_dump(exclude=but_for_that) == study.variants[name].model_dump(exclude=but_for_that)
    for name, ours in first_part.items():
        theirs = paper.shift_experiments[name]
        assert set(theirs.variants) >= set(ours.variants)
        assert (theirs.hypotheses, theirs.shifts) == (ours.hypotheses, ours.shifts)
        assert {key.partition("/")[0] for key in theirs.primary} == {key.partition("/")[0] for key in ours.primary}


def test_a_built_in_experiment_is_merged_with_however_many_keys_are_laid_over_it(load):
    keys = "task: {test_size: 7}, cell: {width: 8}, train: {steps: 50}, train_levels: [2], test_levels: [4]"
    experiment = load(f"experiments: {{prefix_sums: {{{keys}}}}}").experiment("prefix_sums")
    assert (experiment.task["train_size"], experiment.task["test_size"], experiment.depth) == (4000, 7, 10)


def test_like_starts_afresh_even_under_a_built_in_name(load):
    config = load("experiments: {prefix_sums: {like: copy, title: Sequence Copy}}")
    assert config.experiment("prefix_sums") == config.experiment("copy")


def test_a_full_bounds_overlay_keeps_the_ct_controls(load):
    bounds = load("").model_dump(mode="json")["experiments"]["bounds"]
    del bounds["ct_controls"]
    assert load(json.dumps({"experiments": {"bounds": bounds}})).bounds.ct_controls


@pytest.mark.parametrize("key", ["policy", "steps", "optimizer", "method", "model", "like"])
@pytest.mark.parametrize(
    "place",
    [
        "experiments.copy.task",
        "experiments.copy.cell.train",
        "experiments.copy.train.recipe",
        "experiments.copy.train.optimizer_options",
        "experiments.copy.shifts.train.task",
        "experiments.bounds.datasets.train",
        "experiments.copy.hypotheses",
        "variants.train.options",
        "variants.mine.cell",
        "variants",
    ],
)
def test_an_option_or_a_name_that_is_spelt_like_one_of_our_keys_drops_nothing(place, key):
    def at_place(options):
        return functools.reduce(lambda below, part: {part: below}, reversed(place.split(".")), options)

    base = {"epochs": 1, "optimizer_options": 2, "memory": 3, "method": 4}
    assert merge(at_place(base), at_place({key: "new"}), "run") == at_place(base | {key: "new"})


@pytest.mark.parametrize(
    ("kind", "base", "overlay", "kept"),
    [
        ("gradient", {"method": "phantom", "steps": 3}, {"method": "jacobian_free"}, {}),
        ("solver", {"method": "anderson", "memory": 5, "tol": 1}, {"method": "broyden"}, {"tol": 1}),
        ("variant", {"policy": "fixed", "depth": 3}, {"policy": "equilibrium"}, {}),
        ("variant", {"policy": "fixed", "depth": 3}, {"model": {"class": "mine:Net"}}, {}),
        ("train", {"optimizer_options": {"eps": 1}, "lr": 1}, {"optimizer": "torch.optim:SGD"}, {"lr": 1}),
        ("train", {"steps": 3, "epochs": None, "lr": 1}, {"epochs": 1}, {"lr": 1}),
    ],
)
def test_a_new_choice_drops_what_belonged_to_the_old_one(kind, base, overlay, kept):
    assert merge(base, overlay, kind) == kept | overlay

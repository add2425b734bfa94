"""Reading, merging and saving config files."""

import functools
import json
import subprocess
import sys
from importlib import import_module
from inspect import getmembers, isclass
from pkgutil import iter_modules

import pytest

from deqlab import tasks
from deqlab.config.base import merge
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.planning.config_files import as_overlay, load_config, run_folder
from deqlab.tasks.task import Task
from tests.support.messages import says


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "mine.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config([DEFAULT_CONFIG, tmp_path / "mine.yaml"])

    return load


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
        ("experiments: {copy: {supersedes: [cpy]}}", "experiments.copy.supersedes: … 'cpy' … rewrite"),
        ("experiments: {copy: {supersedes: [copy]}}", "experiments.copy.supersedes: … itself"),
        ("run: [copy]\nexperiments: {copy: {supersedes: [a]}, a: {like: copy, supersedes: [copy]}}", "copy … itself"),
        ("include: mazes", "mine.yaml: include: … list"),
        ("include: [{name: a}]", "mine.yaml: include: … list"),
        ("include: [mases]", "mine.yaml: include: … 'mases' … mazes"),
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


def test_included_files_lie_under_the_one_that_names_them_and_are_read_once(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fewer.yaml").write_text("include: [mazes]\nexperiments: {mazes: {seeds: [1], depth: 2}}")
    config = load("include: [fewer.yaml, mazes]\nexperiments: {mazes: {depth: 3}}")
    by_hand = {"experiments": {"mazes": {"seeds": [1], "depth": 3}}}
    assert config == load_config([DEFAULT_CONFIG, PRESETS / "mazes.yaml"], by_hand)
    assert config == load_config([DEFAULT_CONFIG], {"include": ["mine.yaml"]})
    assert run_folder([tmp_path / "mine.yaml"], []) == config.folder
    assert "include" not in as_overlay(config)


def test_files_that_include_each_other_are_named(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.yaml").write_text("include: [mine.yaml]")
    with pytest.raises(InputError, match=r"^other\.yaml: include: mine\.yaml would include itself"):
        load("include: [other.yaml]")


def test_only_an_experiment_that_runs_supersedes_another_and_like_does_not_pass_that_on(load):
    experiments = "experiments: {new: {like: copy, supersedes: [copy]}, newer: {like: new}}"
    assert load(f"run: [copy, new, newer]\n{experiments}").superseding("copy") == ["new"]
    assert load(f"run: [copy, newer]\n{experiments}").superseding("copy") == []


def test_like_passes_on_the_count_of_seeds_only_with_the_seeds(load):
    config = load("experiments: {copy: {seeds_so_far: 1}, same: {like: copy}, own: {like: copy, seeds: [7, 8]}}")
    assert list(config.experiment("same").running_seeds()) == [0]
    assert list(config.experiment("own").running_seeds()) == [7, 8]


def test_a_date_is_a_name_and_a_file_of_comments_changes_nothing(load):
    assert load("name: 2026-03-01").name == "2026-03-01"
    assert load("# name: mine\n") == load_config([DEFAULT_CONFIG])


@pytest.mark.parametrize(
    ("preset", "name", "reading"),
    [
        ("paper", "copy", "independent"),
        ("paper_copy", "paper_copy", "independent"),
        ("paper_copy", "paper_copy_shared", "shared"),
    ],
)
def test_copy_is_tested_between_its_training_lengths_but_its_claim_is_on_longer_ones(preset, name, reading):
    copy = load_config([DEFAULT_CONFIG, PRESETS / f"{preset}.yaml"]).experiment(name)
    assert copy.cell["target_positions"] == reading
    assert (copy.shifts["between"].levels, copy.shifted_levels()) == ([15, 25, 35], [50, 60, 70, 80])


def test_the_paper_preset_trains_only_what_the_papers_train():
    paper = load_config([DEFAULT_CONFIG, PRESETS / "paper.yaml"])
    variants = {name: experiment.variants for name, experiment in paper.shift_experiments.items()}
    assert variants == {
        "blurry_mnist": ["deq", "fixed", "stochastic"],
        "copy": ["deq", "fixed"],
        "rewrite": ["deq", "fixed"],
    }
    assert (list(paper.bounds.datasets), list(paper.bounds.untrained.datasets)) == (["mnist"], ["ellipses", "lodopab"])
    assert not (paper.bounds.certificates or paper.bounds.reconstruction or paper.bounds.streamed)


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
def test_an_option_or_a_name_that_is_spelt_like_one_of_our_keys_drops_nothing(place):
    def at_place(options):
        return functools.reduce(lambda below, part: {part: below}, reversed(place.split(".")), options)

    base = {"epochs": 1, "optimizer_options": 2, "memory": 3, "method": 4}
    overlay = dict.fromkeys(["policy", "steps", "optimizer", "method", "model", "like"], "new")
    assert merge(at_place(base), at_place(overlay), "run") == at_place(base | overlay)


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


@pytest.fixture
def saved_and_loaded(tmp_path):
    def saved_and_loaded(config, *earlier):
        (tmp_path / "saved.yaml").write_text(as_overlay(config), encoding="utf-8")
        return load_config([DEFAULT_CONFIG, *earlier, tmp_path / "saved.yaml"])

    return saved_and_loaded


def with_task(task, **settings):
    return load_config([DEFAULT_CONFIG], {"experiments": {"blurry_mnist": {"task": task}}, **settings})


@pytest.mark.parametrize(
    "preset", sorted(set(PRESETS.glob("*.yaml")) - {PRESETS / "rehearsal.yaml"}), ids=lambda path: path.stem
)
def test_a_saved_config_gives_the_same_run(saved_and_loaded, preset):
    config = load_config([DEFAULT_CONFIG, preset])
    assert (config.name, saved_and_loaded(config)) == (preset.stem, config)


def test_a_saved_configs_experiments_inherit_nothing_from_earlier_files(saved_and_loaded, tmp_path):
    (tmp_path / "earlier.yaml").write_text("experiments: {copy: {task: {symbols: 3}, shifts: {more: {levels: [9]}}}}")
    config = load_config([DEFAULT_CONFIG], {"variants": {"cnn": None}})
    assert saved_and_loaded(config, tmp_path / "earlier.yaml") == config


@pytest.mark.parametrize(
    ("section", "own", "kept"),
    [("digits", "digits", False), ("download", "data/mnist", False), ("digits", "other", True)],
)
def test_a_saved_configs_tasks_follow_their_data_set_again(saved_and_loaded, section, own, kept):
    config = saved_and_loaded(with_task({"source": own}, mnist={"source": section}))
    assert config.shift_experiments["blurry_mnist"].task.get("source") == (own if kept else None)


def test_so_does_every_built_in_task_on_a_public_data_set(saved_and_loaded):
    modules = [import_module(f"deqlab.tasks.{module.name}") for module in iter_modules(tasks.__path__)]
    classes = {kind for module in modules for _, kind in getmembers(module, isclass) if issubclass(kind, Task)}
    public = [kind for kind in classes if kind.dataset]
    assert len(public) >= 3
    for kind in public:
        task = {"class": f"{kind.__module__}:{kind.__name__}", "source": "files"}
        config = saved_and_loaded(with_task(task, **{kind.dataset: {"source": "files"}}))
        assert "source" not in config.shift_experiments["blurry_mnist"].task, kind


def test_an_ordinary_overlay_keeps_a_source_that_it_names():
    config = with_task({"source": "digits"}, mnist={"source": "digits"})
    assert config.shift_experiments["blurry_mnist"].task["source"] == "digits"


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "later.yaml").write_text("format_version: 3")
    with pytest.raises(InputError, match=r"later\.yaml has format version 3"):
        load_config([DEFAULT_CONFIG, tmp_path / "later.yaml"])

from importlib import import_module
from inspect import getmembers, isclass
from pkgutil import iter_modules

import pytest

from deqlab import tasks
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.planning.config_files import as_overlay, load_config
from deqlab.tasks.task import Task


@pytest.fixture
def saved_and_loaded(tmp_path):
    def saved_and_loaded(config, *earlier):
        (tmp_path / "saved.yaml").write_text(as_overlay(config), encoding="utf-8")
        return load_config([DEFAULT_CONFIG, *earlier, tmp_path / "saved.yaml"])

    return saved_and_loaded


def with_task(task, **settings):
    return load_config([DEFAULT_CONFIG], {"experiments": {"blurry_mnist": {"task": task}}, **settings})


@pytest.mark.parametrize("preset", sorted(PRESETS.glob("*.yaml")), ids=lambda path: path.stem)
def test_a_saved_config_gives_the_same_run(saved_and_loaded, preset):
    config = load_config([DEFAULT_CONFIG, preset])
    assert saved_and_loaded(config) == config


def test_its_experiments_inherit_nothing_from_earlier_files(saved_and_loaded, tmp_path):
    (tmp_path / "earlier.yaml").write_text("experiments: {copy: {task: {symbols: 3}, shifts: {more: {levels: [9]}}}}")
    config = load_config([DEFAULT_CONFIG], {"variants": {"cnn": None}})
    assert saved_and_loaded(config, tmp_path / "earlier.yaml") == config


@pytest.mark.parametrize(
    ("section", "own", "kept"),
    [("digits", "digits", False), ("download", "data/mnist", False), ("digits", "other", True)],
)
def test_its_tasks_follow_their_data_set_again(saved_and_loaded, section, own, kept):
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

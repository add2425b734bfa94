"""The preflight of an experiment on distribution shift: first its tasks, here, and then its models."""

from collections.abc import Mapping
from typing import Any

from deqlab.config.base import merge
from deqlab.experiments.preflight import BuiltTask, Preflight
from deqlab.experiments.run_config import PreflightResult, RunConfig
from deqlab.experiments.shift.levels import among, as_task_takes, shown
from deqlab.experiments.shift.preflight.models import ModelChecks, TaskData
from deqlab.problem import PADDING
from deqlab.tasks.checks import Overlap, Seen, describe_overlap
from deqlab.tasks.examples import Examples
from deqlab.tasks.images import ImageTask
from deqlab.tasks.task import Split, Task, seeded_examples, seeded_mixture

# Validation examples choose a model's settings, so a score on them is flattered too.
_SEEN_SPLITS: tuple[Split, ...] = ("train", "validation")
_COLLATED_AT_ONCE = 1_000


def check_shift(config: RunConfig, name: str) -> PreflightResult:
    preflight = Preflight(config, name)
    ModelChecks(preflight, _TaskChecks(preflight).run()).run()
    return preflight.result


class _TaskChecks:
    """Builds and probes the experiment's task and those of its shifts. Each whole set is made at most once."""

    def __init__(self, preflight: Preflight) -> None:
        self.preflight, self.check, self.data = preflight, preflight.check, TaskData()
        self.experiment = preflight.config.shift_experiments[preflight.name]
        self._seen: Seen | None = None
        # Of the sets of tokens that were made: their lengths, and whether any is padded or was not made.
        self._lengths: set[int] = set()
        self._may_have_padding = False

    def run(self) -> TaskData:
        experiment, name = self.experiment, self.preflight.name
        only_gram = set(experiment.all_levels()) - {*experiment.train_levels, *experiment.test_levels}
        levels = {"train_levels": experiment.train_levels, "test_levels": experiment.test_levels}
        self._task("task", name, experiment.task, levels | {"gram": sorted(only_gram, key=str)})
        if self.data.tasks:
            self.preflight.complete(["task"], self.data.tasks[0].facts.component)
            for key, shift in experiment.shifts.items():
                component = merge(experiment.task, shift.task)
                self._task(f"shifts.{key}.task", f"{name}/{key}", component, {f"shifts.{key}.levels": shift.levels})
        # After a mistake in a task, its examples are unknown, and a cell is not blamed for what they might be.
        self.data.is_padded = self.preflight.has_passed and (self._may_have_padding or len(self._lengths) != 1)
        probes = (built.task.collate(batch) for built in self.data.tasks for batch in built.batches.values())
        lengths = (batch.inputs.shape[1] for batch in probes if batch.inputs.ndim == 2)
        self.data.longest = max([*self._lengths, *lengths], default=0)
        return self.data

    def _task(self, key: str, name: str, component: Mapping[str, Any], levels: Mapping[str, list[Any]]) -> None:
        """`levels` has each list of the task's levels, by its key in the config."""
        built = self._build(key, name, component)
        if built is None:
            return
        self.data.tasks.append(built)
        task, trained, training = built.task, self.data.tasks[0], []
        for levels_key, listed in levels.items():
            with self.check(levels_key, "looking them up among the task's domains()"):
                for level in as_task_takes(listed, task.domains()):
                    batch = self.preflight.probe(built, levels_key, level, shifted=levels_key != "train_levels")
                    if batch:
                        built.batches[f"{key} at level {shown(level)}"] = batch
                        training += [batch] if levels_key == "train_levels" else []
        if built is not trained:
            with self.check(key, "comparing it with the experiment's task"):
                _check_same_problem(task, trained.task)
        if training:
            self.data.training, self.data.typical = training[0], training[len(training) // 2]
            with self.check("train_levels", "joining the examples of all training levels"):
                if type(task).mixture is Task.mixture:
                    Examples.concatenate(training)
        if self.preflight.has_passed:
            with self.check(key, "making all its examples"):
                # This also refuses a level that two of the lists spell differently.
                every_level = as_task_takes([level for listed in levels.values() for level in listed], task.domains())
                self._read(built, trained, every_level)

    def _build(self, key: str, name: str, component: Mapping[str, Any]) -> BuiltTask | None:
        train_levels = sorted(map(shown, self.experiment.train_levels))
        built = self.preflight.build_task(key, name, component, train_levels=train_levels)
        if built and built.facts.domains is not None:
            with self.check("train_levels", "looking them up among the task's domains()"):
                # YAML reads 02700 as 2700, and the task is told the domain's real name.
                names = as_task_takes(self.experiment.train_levels, built.facts.domains)
                if names != train_levels:
                    return self.preflight.build_task(key, name, component, train_levels=names)
        return built

    def _read(self, built: BuiltTask, trained: BuiltTask, levels: list[Any]) -> None:
        """Fingerprint the sets that jobs will make, and count the test examples that also occur in training."""
        # Most built-in generators keep their splits apart by construction, and some take a minute to run.
        may_overlap = built.must_be_read or trained.must_be_read or built.task.splits_can_overlap
        may_overlap = may_overlap and not built.facts.download and not trained.facts.download
        unshifted = _unshifted_overlap(trained.task, built.task) if may_overlap else None
        seen = None
        if (may_overlap and not unshifted) or (built is trained and built.needs_fingerprints):
            seen = self._read_training(trained)
        overlaps = dict.fromkeys(levels, unshifted) if unshifted else {}
        if seen or built.needs_fingerprints:
            for level in levels:
                test = seeded_examples(built.task, "test", level)
                self._note(built, f"test {level}", test)
                if seen and not unshifted:
                    overlaps[level] = _overlap(seen, test, trained.task, built.task)
        else:
            self._may_have_padding = True
        built.facts.overlap = {str(level): overlap.seen for level, overlap in overlaps.items() if overlap.seen}
        built.facts.add_to_summary(describe_overlap(overlaps))

    def _read_training(self, trained: BuiltTask) -> Seen:
        if self._seen is None:
            sets = []
            for levels in self._mixtures(trained):
                for split in _SEEN_SPLITS:
                    sets.append(seeded_mixture(trained.task, split, levels))
                    self._note(trained, f"{split} {levels}", sets[-1])
                self.data.train_counts[tuple(levels)] = len(sets[-len(_SEEN_SPLITS)])
            self._seen = Seen(sets)
        return self._seen

    def _mixtures(self, trained: BuiltTask) -> list[list[Any]]:
        """Return the experiment's training levels, and those of each variant that trains on others."""
        mixtures = [as_task_takes(self.experiment.train_levels, trained.facts.domains)]
        known = as_task_takes(self.experiment.all_levels(), trained.facts.domains)
        for variant in self.experiment.variants_to_check(self.preflight.config.variants).values():
            # A domain, or a level that the experiment lacks, is named as a mistake later.
            levels = [level for level in known if among(level, variant.train_levels or [])]
            if levels and levels not in mixtures and trained.facts.domains is None:
                mixtures.append(levels)
        return mixtures

    def _note(self, built: BuiltTask, name: str, examples: Examples) -> None:
        built.note_examples(name, examples)
        for batch in examples.batches(_COLLATED_AT_ONCE) if built.task.problem().per_position else ():
            tokens = built.task.collate(batch).inputs
            self._lengths.add(tokens.shape[1])
            self._may_have_padding |= bool((tokens == PADDING).any())


def _overlap(seen: Seen, test: Examples, trained: Task, tested: Task) -> Overlap:
    # Another source numbers its groups for itself.
    shares_groups = type(trained) is type(tested) and trained.files() == tested.files()
    return seen.overlap(test if shares_groups else Examples(test.inputs, test.targets))


def _unshifted_overlap(trained: Task, tested: Task) -> Overlap | None:
    """Compare images before their shift, whose noise would hide that two are one. Return None for other tasks."""
    if not isinstance(trained, ImageTask) or not isinstance(tested, ImageTask):
        return None
    if any(type(task).examples is not ImageTask.examples for task in (trained, tested)):
        return None
    return _overlap(Seen([trained.splits[split] for split in _SEEN_SPLITS]), tested.splits["test"], trained, tested)


def _check_same_problem(shifted: Task, trained: Task) -> None:
    """Raise ValueError unless the models can be tested on a shift's task."""
    if shifted.domains() is not None and shifted.model_dump() != trained.model_dump():
        raise ValueError("a task with domains fits its scaling to its own rows, so a shift can only name other levels")
    problem, expected = shifted.problem(), trained.problem()
    if (problem.kind, problem.n_outputs) != (expected.kind, expected.n_outputs):
        raise ValueError(f"the models are trained for {expected}, and cannot be tested on {problem}")
    # Two folders of images number their classes each for itself.
    if isinstance(shifted, ImageTask) and isinstance(trained, ImageTask):
        outputs = {name.casefold(): output for output, name in enumerate(trained.class_names())}
        for output, name in enumerate(shifted.class_names()):
            if outputs.get(name.casefold(), output) != output:
                raise ValueError(
                    f"the class {name!r} is output {output} here, and {outputs[name.casefold()]} in training. "
                    "Give both tasks the same `classes`."
                )

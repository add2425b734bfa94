"""What the checks of both kinds of experiment share: building tasks and cells, and collecting every mistake."""

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import torch
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from deqlab.config.base import describe_errors
from deqlab.config.job import ComponentFacts, TaskFacts
from deqlab.core.fingerprints import fingerprint
from deqlab.core.plugins import import_class, is_library, options_of
from deqlab.experiments.run_config import PreflightResult, RunConfig, cell_key
from deqlab.migrations.tasks import batch_to_compare
from deqlab.models.ball import BallCell
from deqlab.models.cell import Cell, build_cell, cell_options
from deqlab.models.checks.interface import check_cell, check_linearize, check_plain
from deqlab.models.network import Network
from deqlab.models.plain import PlainCell
from deqlab.models.unrolled import FixedDepth
from deqlab.problem import Problem
from deqlab.seeding import seeded
from deqlab.tasks.arrays import Arrays
from deqlab.tasks.checks import check_same_in_every_job, check_tensors, checked_probe
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task, build_task

# The policy under which a cell is tried by itself.
TWO_STEPS = {"class": "deqlab.models.unrolled:FixedDepth", "depth": 2}
# Float32 weights, their gradient, Adam's two moments, and as much again for temporaries.
_BYTES_PER_WEIGHT = 32
# The weights, and twice as much for temporaries.
_BYTES_PER_UNTRAINED_WEIGHT = 12
_MAX_TRIED_WEIGHTS = 5_000_000
_READ_BY_COMPILED_CODE = (".safetensors", ".parquet", ".h5", ".hdf5")


class BuiltTask(NamedTuple):
    """A task, or its stand-in if it awaits a download, with its `key` in the experiment's config.

    `batches` holds a few stored examples from each place where the task is used, by a description of that place.
    """

    key: str
    task: Task
    facts: TaskFacts
    batches: dict[str, Examples]

    @property
    def must_be_read(self) -> bool:
        """Say whether the data is a user's and is here. A built-in CT task's is too large to read at every start."""
        is_built_in_ct = self.facts.is_built_in and self.facts.kind == "tomography"
        return self.facts.is_users_data and not self.facts.download and not is_built_in_ct

    @property
    def needs_fingerprints(self) -> bool:
        """Nothing else shows a change in a file that a user's class reads through a compiled library."""
        return not self.facts.is_built_in and not self.facts.download

    def note_examples(self, name: str, examples: Examples) -> None:
        """Check a whole set, and keep its fingerprint under the `name` by which its job's settings ask for it."""
        check_tensors(examples)
        if self.needs_fingerprints:
            self.facts.fingerprints[name] = fingerprint(part for part in vars(examples).values() if part is not None)


class Preflight:
    """The checks of one experiment. A method that finds a mistake notes it in `result`, and returns None."""

    def __init__(self, config: RunConfig, name: str) -> None:
        self.config, self.name, self.result = config, name, PreflightResult()

    @property
    def has_passed(self) -> bool:
        """Say whether no mistake is known. Running a model that has one would only repeat it in other words."""
        return not self.result.mistakes

    @contextmanager
    def check(self, key: str, action: str, context: str = "") -> Iterator[None]:
        """Note whatever the block raises as a mistake, and go on.

        Args:
            key: the setting at fault, in the experiment or under `variants`.
            action: what the block does, and with which input. It explains an error that deqlab did not word.
            context: goes before any error's text.
        """
        path = self.path_of(key)
        try:
            yield
        except ValidationError as error:
            self.result.mistakes += describe_errors(error, path)
        except Exception as error:
            self.result.mistakes.append(f"{path}: {context}{explain(error, action)}")

    def path_of(self, key: str) -> str:
        return key if key.startswith("variants.") else f"experiments.{self.name}.{key}"

    def note_call_flops(self, flops: float) -> None:
        self.result.call_flops.setdefault(self.name, []).append(flops)

    def complete(self, keys: Sequence[str], component: dict[str, Any]) -> None:
        """Have `component` written into the experiment's config, under these nested keys."""
        self.result.completed.append((list(keys), component))

    def build_task(self, key: str, name: str, component: Mapping[str, Any], **filled_in: Any) -> BuiltTask | None:
        """Build a task, and note its facts under `name`. A task with domains takes the options `filled_in`."""
        with self.check(key, "building the task and asking for its problem(), files() and summary()"):
            with seeded("import"):
                kind = import_class(component["class"], Task)
            options, download = options_of(component), None
            if kind.domains is not Task.domains:
                options |= {option: value for option, value in filled_in.items() if option in kind.model_fields}
            if kind.dataset and options.setdefault("source", getattr(self.config, kind.dataset).source) == "download":
                options["source"], download = str(Path(self.config.data_dir) / kind.dataset), kind.dataset
            task = build_task({"class": component["class"], **options})
            completed = {"class": component["class"], **task.model_dump(mode="json"), **task.settled_options()}
            files = self._file_facts(completed, [] if download else task.files())
            if download:
                task, files.path_options = task.stand_in(), ["source"]
            facts = self.result.tasks[name] = TaskFacts(
                **dict(files),
                kind=task.problem().kind,
                level_name=task.level_name(),
                download=download,
                public=download or task.public_name(),
                domains=task.domains(),
                headline=task.headline(),
                gram_obstacle=task.gram_obstacle(),
                summary=None if download else task.summary(),
            )
            fields = {option: field for option, field in kind.model_fields.items() if not field.is_required()}
            self._note_defaults(component, {option: field.get_default() for option, field in fields.items()})
            return BuiltTask(key, task, facts, {})
        return None

    def probe(self, built: BuiltTask, levels_key: str, level: Any, shifted: bool) -> Examples | None:
        """Return a few stored examples. A level that the task refuses is the fault of `levels_key`."""
        task, facts, stored = built.task, built.facts, None
        with self.check(levels_key, f"making the task's examples at level {level}"), seeded("probe", level):
            stored = task.probe_batch(level)
        if stored is None:
            return None
        with self.check(built.key, f"collating two examples of level {level} and comparing them with problem()"):
            if built.needs_fingerprints and not facts.samples:
                check_same_in_every_job(facts.component, level)
            batch = task.collate(checked_probe(task, task.problem(), level, shifted=shifted))
            facts.has_pictures = task.picture(batch.inputs[0]) is not None
            if not facts.download:
                sample = batch_to_compare(task, level, stored)
                facts.samples[str(level)] = [_weighted_mean(sample.inputs), _weighted_mean(sample.targets)]
            return stored
        return None

    def complete_cell(
        self, key: str, component: Mapping[str, Any], base: type[torch.nn.Module] = Cell
    ) -> dict[str, Any] | None:
        """Return a cell's `class` with all its options, typed."""
        with self.check(key, "reading the options of its constructor"):
            if "class" not in component:
                raise ValueError("needs a `class`")
            kind = import_class(component["class"], base)
            parameters = inspect.signature(kind).parameters.values()
            self._note_defaults(
                component, {each.name: each.default for each in parameters if each.default is not each.empty}
            )
            return {"class": component["class"], **cell_options(kind, options_of(component)).model_dump(mode="json")}
        return None

    def build_cell(
        self,
        key: str,
        component: dict[str, Any],
        problem: Problem,
        context: str = "",
        build: Callable[..., Cell] = build_cell,
        is_trained: bool = True,
    ) -> Cell | None:
        """Build a completed cell, and note its facts. Return None also if it fits a job but is too large to try."""
        with self.check(key, f"building it for {problem}", context):
            # Only cells whose size grows with the square of the image are worth sizing without memory.
            sized_first = issubclass(import_class(component["class"], torch.nn.Module), BallCell)
            with torch.device("meta" if sized_first else "cpu"):
                cell = build(component, problem)
            weights = sum(weight.numel() for weight in cell.parameters())
            needed = weights * (_BYTES_PER_WEIGHT if is_trained else _BYTES_PER_UNTRAINED_WEIGHT) // 10**6
            allowed = self.config.experiment(self.name).resources.memory_mb
            if needed > allowed:
                raise ValueError(
                    f"its {weights:,} weights need about {needed:,} MB, and a job has {allowed:,} MB. "
                    "Shrink the problem, or raise resources.memory_mb."
                )
            files: list[str | Path] = [*cell.files(), *_files_named_by_options(component)]
            self.result.cells[cell_key(self.name, component)] = self._file_facts(component, files)
            if not sized_first:
                return cell
            return build(component, problem) if weights <= _MAX_TRIED_WEIGHTS else None
        return None

    def try_cell(self, key: str, cell: Cell, built: BuiltTask, is_padded: bool = True) -> set[str] | None:
        """Pass each of the task's batches through the cell and the task's scores. Return the scores' names."""
        task, names = built.task, set()
        with self.check(built.key, "comparing its options with the cell's"):
            _check_mask(cell, task)
        for index, (place, stored) in enumerate(built.batches.items()):
            batch, before = task.collate(stored), len(self.result.mistakes)
            with self.check(key, f"passing {describe_batch(batch)} through it", f"on {place}, "):
                check = check_plain if isinstance(cell, PlainCell) else check_cell
                outputs = check(cell, task.problem(), batch.inputs, padded=is_padded)
                if index == 0:
                    with torch.no_grad():
                        network = Network(cell, FixedDepth(2)).eval()
                        state, injected = network.settle(batch.inputs).state, network.inject(batch.inputs)
                    check_linearize(cell, state, injected)
                with self.check(built.key, f"calling loss() and score() on outputs of shape {tuple(outputs.shape)}"):
                    names |= _check_scores(task, outputs, batch)
            if len(self.result.mistakes) > before:
                return None
        return names

    def _note_defaults(self, component: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
        self.result.defaults[component["class"]] = to_jsonable_python(defaults, fallback=str)

    def _file_facts(self, component: dict[str, Any], listed: Sequence[str | Path]) -> ComponentFacts:
        """Find the options that name the `listed` files, or a folder above them."""
        files = [Path(file).expanduser() for file in listed]
        for file in files:
            if not file.exists():
                raise ValueError(f"files() lists {file}, which does not exist")
        places = {place for file in files for place in (file.absolute(), *file.absolute().parents)}
        texts = {option: value for option, value in options_of(component).items() if value and isinstance(value, str)}
        paths = {option: Path(text).expanduser() for option, text in texts.items()}
        paths = {option: path for option, path in paths.items() if path.absolute() in places}
        self.result.folders += [str(path) for path in paths.values() if path.is_dir() and path.absolute() != Path.cwd()]
        return ComponentFacts(component=component, files=list(map(str, files)), path_options=list(paths))


def describe_batch(batch: Examples) -> str:
    return f"a batch of {batch.inputs.dtype} inputs of shape {tuple(batch.inputs.shape)}"


def explain(error: Exception, action: str) -> str:
    """Return an error's text. Unless deqlab raised it on purpose, add the check that ran and the line to look at."""
    frames = list(traceback.walk_tb(error.__traceback__))
    if isinstance(error, ValueError) and _is_deqlab(frames[-1][0]):
        return str(error)
    text = f"{action} failed with {type(error).__name__}: {str(error).strip().removesuffix('.')}."
    for frame, line in reversed(frames):
        file = Path(frame.f_code.co_filename)
        if not _is_deqlab(frame) and file.is_file() and not is_library(file):
            return f"{text} Correct {frame.f_code.co_name}() at line {line} of {file}, or the settings of this key."
    return f"{text} Check that the settings of this key fit the task, the cell and the policy."


def _is_deqlab(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("deqlab.")


def _check_mask(cell: Cell, task: Task) -> None:
    if getattr(cell, "mask_channel", None) is not None and isinstance(task, Arrays) and task.standardise != "none":
        raise ValueError(
            "the cell's `mask_channel` masks the pixels that are 0, and standardising would leave none at 0. "
            "Set `standardise: none`, and scale the other channels in the file."
        )


def _check_scores(task: Task, outputs: torch.Tensor, batch: Examples) -> set[str]:
    scores = task.score(outputs, batch)
    for name, values in (scores | {"loss": task.loss(outputs, batch.targets)}).items():
        if values.shape != (len(batch),):
            raise ValueError(f"`{name}` must have one value per example, but has shape {tuple(values.shape)}")
    return set(scores)


def _weighted_mean(values: torch.Tensor) -> float:
    """The weights make it notice a change of order too."""
    flat = values.flatten().double().nan_to_num(0, 0, 0)
    return float((flat * (2 + torch.arange(len(flat)).sin())).mean())


def _files_named_by_options(component: Mapping[str, Any]) -> list[str]:
    """Return the files that options name, of the kinds which compiled libraries open, unseen by Python."""
    names = (value for value in options_of(component).values() if isinstance(value, str))
    return [name for name in names if name.endswith(_READ_BY_COMPILED_CODE) and Path(name).expanduser().is_file()]

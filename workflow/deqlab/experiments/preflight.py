"""What the preflight's checks share: building tasks and cells, and collecting every mistake."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from deqlab.config.base import describe_errors
from deqlab.config.resolved import cell_key
from deqlab.core.fingerprints import fingerprint
from deqlab.core.plugins import import_class, options_of
from deqlab.models.ball import BallCell
from deqlab.models.cell import Cell, build_cell, cell_options
from deqlab.models.checks.interface import check_cell, check_linearize, check_plain
from deqlab.models.network import Network
from deqlab.models.plain import PlainCell
from deqlab.models.unrolled import FixedDepth
from deqlab.problem import Problem
from deqlab.seeding import seeded
from deqlab.tasks.arrays import Arrays
from deqlab.tasks.checks import check_same_in_every_job, checked_probe
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task, build_task

# Float32 weights, their gradient, Adam's two moments, and as much again for temporaries.
_BYTES_PER_WEIGHT = 32
_MAX_TRIED_WEIGHTS = 5_000_000
_OPENED_UNSEEN = (".safetensors", ".parquet", ".h5", ".hdf5")


class Inspection:
    """The checks of one experiment. A method that finds a mistake notes it in `answer`, and returns None."""

    def __init__(self, request: Mapping[str, Any]) -> None:
        self.request = request
        self.answer: dict[str, Any] = {key: {} for key in ("tasks", "cells", "policies", "defaults")}
        self.answer |= {"completed": [], "mistakes": []}

    @contextmanager
    def blame(self, key: str, context: str = "") -> Iterator[None]:
        """Turn whatever a user's code raises into a message that starts with the config key, and go on."""
        path = key if key.startswith("variants.") else f"experiments.{self.request['experiment']}.{key}"
        try:
            yield
        except ValidationError as error:
            self.answer["mistakes"] += describe_errors(error, path)
        except Exception as error:
            cause = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
            self.answer["mistakes"].append(f"{path}: {context}{cause}")

    def complete(self, path: Sequence[str], component: Mapping[str, Any]) -> None:
        """Have `component` written into the experiment's config at `path`."""
        self.answer["completed"].append([list(path), component])

    def task(self, key: str, name: str, component: Mapping[str, Any], **filled_in: Any) -> Task | None:
        """Build a task, or its stand-in if it awaits a download, and note its facts under `name`."""
        with self.blame(key):
            with seeded("import"):
                kind = import_class(component["class"], Task)
            options, download = options_of(component), None
            has_domains = kind.domains is not Task.domains
            options |= {
                option: value for option, value in filled_in.items() if option in kind.model_fields and has_domains
            }
            if kind.dataset and options.setdefault("source", self.request["sources"][kind.dataset]) == "download":
                options["source"], download = str(Path(self.request["data_dir"]) / kind.dataset), kind.dataset
            task = build_task({"class": component["class"], **options})
            completed = {"class": component["class"], **task.model_dump(mode="json"), **task.settled_options()}
            files = _file_facts([] if download else task.files(), completed)
            task = task.stand_in() if download else task
            self.answer["tasks"][name] = files | {
                "component": completed,
                "kind": task.problem().kind,
                "level_name": task.level_name(),
                "has_pictures": False,
                "download": download,
                "public": download or task.public_name(),
                "path_options": ["source"] if download else files["path_options"],
                "samples": {},
                "domains": task.domains(),
                "headline": task.headline(),
                "gram_obstacle": task.gram_obstacle(),
                "summary": None if download else task.summary(),
            }
            fields = {option: field for option, field in kind.model_fields.items() if not field.is_required()}
            self._note_defaults(component, {option: field.get_default() for option, field in fields.items()})
            return task
        return None

    def batch(self, key: str, task_key: str, name: str, task: Task, level: Any, shifted: bool) -> Examples | None:
        """Return a few stored examples. A level that the task refuses is the fault of `key`."""
        facts, stored = self.answer["tasks"][name], None
        with self.blame(key), seeded("probe", level):
            stored = task.probe_batch(level)
        with self.blame(task_key):
            if stored is not None:
                if not facts["samples"] and not facts["download"] and not _is_built_in(task):
                    check_same_in_every_job(facts["component"], level)
                batch = task.collate(checked_probe(task, task.problem(), level, shifted=shifted))
                facts["has_pictures"] = task.picture(batch.inputs[0]) is not None
                if not facts["download"]:
                    facts["samples"][str(level)] = [_weighted_mean(stored.inputs), _weighted_mean(stored.targets)]
                return stored
        return None

    def has_unknown_data(self, name: str, task: Task) -> bool:
        """Say whether a task's data is here and is a user's, so that only reading all of it shows what it holds."""
        facts = self.answer["tasks"][name]
        if facts["download"] or (_is_built_in(task) and facts["kind"] == "tomography"):
            return False
        return not _is_built_in(task) or bool(facts["files"] and not facts["public"])

    def fingerprint(self, name: str, task: Task, key: str, make: Callable[[], Examples]) -> None:
        """Note what a user's own task makes. Nothing else shows a change in a file that a compiled library reads."""
        facts = self.answer["tasks"][name]
        if not _is_built_in(task) and not facts["download"]:
            examples = make()
            tensors = [tensor for tensor in vars(examples).values() if tensor is not None]
            facts.setdefault("fingerprints", {})[key] = fingerprint(tensors)

    def note(self, name: str, line: str | None) -> None:
        """Add a line to what start-up prints about a task."""
        facts = self.answer["tasks"][name]
        facts["summary"] = "\n".join(filter(None, [facts["summary"], line])) or None

    def cell_options(
        self, key: str, component: Mapping[str, Any], base: type[torch.nn.Module] = Cell
    ) -> dict[str, Any] | None:
        with self.blame(key):
            if "class" not in component:
                raise ValueError("needs a `class`")
            kind = import_class(component["class"], base)
            parameters = inspect.signature(kind).parameters.values()
            self._note_defaults(
                component, {each.name: each.default for each in parameters if each.default is not each.empty}
            )
            return {"class": component["class"], **cell_options(kind, options_of(component)).model_dump(mode="json")}
        return None

    def cell(
        self,
        key: str,
        component: Mapping[str, Any],
        problem: Problem,
        context: str = "",
        build: Callable[..., Cell] = build_cell,
    ) -> Cell | None:
        """Build a completed cell, and note its facts. Return None also if it fits a job but is too large to try."""
        with self.blame(key, context):
            # Only cells whose size grows with the square of the image are worth sizing without memory.
            sized_first = issubclass(import_class(component["class"], torch.nn.Module), BallCell)
            with torch.device("meta" if sized_first else "cpu"):
                cell = build(component, problem)
            weights, allowed = sum(weight.numel() for weight in cell.parameters()), self.request["memory_mb"]
            if (needed := weights * _BYTES_PER_WEIGHT // 10**6) > allowed:
                raise ValueError(
                    f"its {weights:,} weights need about {needed:,} MB to train, and a job has {allowed:,} MB. "
                    "Shrink the problem, or raise resources.memory_mb."
                )
            facts = _file_facts([*cell.files(), *_files_named_by_options(component)], component) | {
                "component": component
            }
            self.answer["cells"][cell_key(self.request["experiment"], component)] = facts
            if not sized_first:
                return cell
            return build(component, problem) if weights <= _MAX_TRIED_WEIGHTS else None
        return None

    def try_cell(
        self, key: str, task_key: str, cell: Cell, task: Task, batches: Mapping[str, Examples]
    ) -> set[str] | None:
        """Pass each batch, named by its place, through the cell and the task's scores. Return the scores' names."""
        names: set[str] = set()
        with self.blame(task_key):
            _check_mask(cell, task)
        for index, (place, stored) in enumerate(batches.items()):
            batch, before = task.collate(stored), len(self.answer["mistakes"])
            with self.blame(key, f"on {place}, "):
                check = check_plain if isinstance(cell, PlainCell) else check_cell
                outputs = check(cell, task.problem(), batch.inputs)
                if index == 0:
                    with torch.no_grad():
                        network = Network(cell, FixedDepth(2)).eval()
                        state, injected = network.settle(batch.inputs).state, network.inject(batch.inputs)
                    check_linearize(cell, state, injected)
                with self.blame(task_key):
                    names |= _check_scores(task, outputs, batch)
            if len(self.answer["mistakes"]) > before:
                return None
        return names

    def _note_defaults(self, component: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
        self.answer["defaults"][component["class"]] = to_jsonable_python(defaults, fallback=str)


def _is_built_in(task: Task) -> bool:
    return type(task).__module__.startswith("deqlab.")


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
    return [name for name in names if name.endswith(_OPENED_UNSEEN) and Path(name).expanduser().is_file()]


def _file_facts(listed: Sequence[str | Path], component: Mapping[str, Any]) -> dict[str, Any]:
    files = [Path(file).expanduser() for file in listed]
    for file in files:
        if not file.exists():
            raise ValueError(f"files() lists {file}, which does not exist")
    places = {place for file in files for place in (file.absolute(), *file.absolute().parents)}
    paths = {
        option: Path(value).expanduser()
        for option, value in options_of(component).items()
        if value and isinstance(value, str)
    }
    paths = {option: path for option, path in paths.items() if path.absolute() in places}
    folders = [str(path) for path in paths.values() if path.is_dir() and path.absolute() != Path.cwd()]
    return {"files": list(map(str, files)), "path_options": list(paths), "folders": folders}

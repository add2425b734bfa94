"""Timing one job for `deqlab estimate`: its real stage runs on growing shares of the work, and that is extrapolated.

A job's time is about linear in the share of its updates, draws or examples, plus a fixed cost. Two runs give both.
"""

import math
import os
import runpy
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from deqlab.config.training import Training
from deqlab.io.files import write_json
from deqlab.planning import saved_plan
from deqlab.planning.job import PlannedJob
from deqlab.planning.stamps import read_stamp, stamp_path

# The settings that count repetitions, with their value in the first timed run, and the sections that hold them.
_FIRST_COUNTS = {"steps": 1, "epochs": 1, "draws": 2, "flops": 10**8}
_SECTIONS = ("train", "prior_train", "certificate", "tuned_depth_one", "gram")
# Test examples in the first timed run. The costliest metrics take no more than this many, so they are a fixed cost.
_FIRST_EXAMPLES = 32
_FEWEST_EXAMPLES = 8
# The share grows by this factor, until the run takes this much longer than the first: in seconds, and relatively.
_GROWTH, _CLEAR_SECONDS, _CLEAR_SHARE = 3, 0.4, 0.4
# An untrained DEQ converges at once, and a trained one takes up to its cap. So every solve takes this many iterations.
_SHARE_OF_CAP, _MOST_ITERATIONS = 1 / 2, 30
_MOST_GENERATED_EXAMPLES = 10_000
_LARGEST_BUDGET = 64


@dataclass(frozen=True)
class Cost:
    """What one whole job needs."""

    seconds: float
    memory_mb: float
    disk_mb: float
    device: str | None = None


def extrapolate(measure: Callable[[float], Cost], first_share: float) -> Cost:
    """Return the cost at share 1, from runs at `first_share` and above."""
    share = first_share
    first = last = measure(share)
    while share < 1 and last.seconds - first.seconds < max(_CLEAR_SECONDS, _CLEAR_SHARE * first.seconds):
        share = min(_GROWTH * share, 1)
        last = measure(share)
    rest = (1 - share) / (share - first_share) if share < 1 else 0
    return replace(
        last,
        seconds=last.seconds + rest * (last.seconds - first.seconds),
        disk_mb=last.disk_mb + rest * max(last.disk_mb - first.disk_mb, 0),
    )


def shortened(settings: Mapping[str, Any], share: float) -> dict[str, Any]:
    """Return a job's settings with `share` of its updates and draws, and of the examples for Gram statistics."""
    fewest = {"steps": settings.get("segments", 1), "epochs": 1, "draws": 2, "flops": 1}
    fewest |= dict.fromkeys(("train_examples", "test_examples"), _FEWEST_EXAMPLES)
    short = dict(settings)
    for key, value in settings.items():
        if value and key in _SECTIONS:
            short[key] = shortened(value, share)
        elif value and key in fewest:
            short[key] = _part(value, share, fewest[key])
        elif key == "warmup_steps":
            short[key] = 0
    return short


def _part(count: int, share: float, fewest: int) -> int:
    return min(max(round(count * share), fewest), count)


def _first_shares(settings: Mapping[str, Any]) -> Iterator[float]:
    for key, value in settings.items():
        if value and key in _SECTIONS:
            yield from _first_shares(value)
        elif value and key in _FIRST_COUNTS:
            yield _FIRST_COUNTS[key] * settings.get("segments", 1) / value


def data_scale(job: PlannedJob) -> float:
    """Return how many times more training examples a job generates than its timed run does."""
    size = job.settings.get("task", {}).get("train_size")
    is_generated = job.rule.startswith("train_data") and isinstance(size, int)
    return max(size / _MOST_GENERATED_EXAMPLES, 1) if is_generated else 1


def time_job(name: str, folder: Path, input_scale: float, by_cpu_time: bool) -> None:
    """Run a job of the saved plan in the scratch `folder`, and write its cost there. This needs a process of its own.

    `input_scale` is the `data_scale` of the training data that the job is given.
    """
    log = cost_path(folder, name).with_suffix(".log")
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    # The default lock is a semaphore, which leaks with a warning if this process is killed.
    tqdm.set_lock(threading.RLock())
    # As under `python -m`.
    sys.path.insert(0, str(Path.cwd()))
    job = ShortenedJob(saved_plan.read_job(name), folder, input_scale)
    clock = time.process_time if by_cpu_time else time.perf_counter
    if job.planned.product != "data":
        # The first run also imports modules and compiles kernels.
        job.measure(0, clock)
    cost = extrapolate(lambda share: job.measure(share, clock), job.first_share())
    shutil.rmtree(job.copies, ignore_errors=True)
    write_json(cost_path(folder, name), asdict(cost))


def cost_path(folder: Path, job: str) -> Path:
    return folder / "costs" / f"{job}.json"


class ShortenedJob:
    """`settings` are the job's, with any limits applied. The real job does `scale` times the work of those."""

    def __init__(self, planned: PlannedJob, folder: Path, input_scale: float) -> None:
        # Only this process needs torch.
        from deqlab.tasks.examples import read_examples
        from deqlab.training.batches import count_updates

        self.planned, self.folder, self.input_scale = planned, folder, input_scale
        self.settings, self.scale = dict(planned.settings), data_scale(planned)
        self.copies = folder / "inputs" / planned.name
        # The number of examples in each set of the experiment's data files, by the file's name in the rule.
        self.sizes = {
            role: {name: len(examples) for name, examples in read_examples(Path(path)).items()}
            for role, path in planned.inputs.items()
            if "experiment" in planned.wildcards and role.endswith("data") and path.endswith(".safetensors")
        }
        if self.settings.get("candidates"):
            # The search has not chosen yet.
            self.settings = next(iter(self.settings["candidates"].values()))
        settings = self.settings
        if self.scale > 1:
            settings["task"] = settings["task"] | {"train_size": _MOST_GENERATED_EXAMPLES}
        if settings.get("budgets"):
            # Each budget continues from the one before, so the largest sets the cost.
            budgets = sorted({min(budget, _LARGEST_BUDGET) for budget in settings["budgets"]})
            self.scale, settings["budgets"] = max(settings["budgets"]) / budgets[-1], budgets
        if planned.stage == "deqlab.stages.train":
            updates, _ = count_updates(Training(**settings["train"]), round(self.sizes["data"]["train"] * input_scale))
            settings["train"] = settings["train"] | {"steps": updates or None, "epochs": None}
            # Their number would grow with the first few updates, and pass for the cost of those.
            settings["validations"] = 0
            policy = settings["policy"]
            settings["policy"] = policy | {
                key: _with_fixed_iterations(policy[key]) for key in ("solver", "backward") if key in policy
            }

    def first_share(self) -> float:
        """Return the smallest share that leaves enough of each count, or of the test examples if there is no count."""
        tests = [size for sets in self.sizes.values() if "train" not in sets for size in sets.values()]
        of_examples = _FIRST_EXAMPLES / max(tests) if tests else 1
        return min(max(_first_shares(self.settings), default=of_examples), 1)

    def measure(self, share: float, clock: Callable[[], float]) -> Cost:
        """Run the stage on `share` of the work."""
        job = replace(self.planned, settings=shortened(self.settings, share))
        job.inputs = job.inputs | {role: str(self._fewer_examples(role, share)) for role in self.sizes}
        if job.rule == "stream":
            job.settings["n_samples"] = sorted({_part(n, share, _FEWEST_EXAMPLES) for n in job.settings["n_samples"]})
        saved_plan.write_job(job)
        stamp_path(self.folder, job.name).unlink(missing_ok=True)
        sys.argv, started = [job.stage, job.name], clock()
        runpy.run_module(job.stage, run_name="__main__", alter_sys=True)
        seconds, stamp = clock() - started, read_stamp(self.folder, job.name)
        assert stamp
        written = sum((self.folder / name).stat().st_size for name in stamp.outputs) / 2**20
        # The real job also holds the training examples that were not generated here.
        read = sum(Path(self.planned.inputs[role]).stat().st_size for role in self.sizes) / 2**20
        missing = (self.input_scale - 1) * read + (data_scale(self.planned) - 1) * written
        return Cost(seconds * self.scale, stamp.peak_mb + missing, written * self.scale, stamp.device)

    def _fewer_examples(self, role: str, share: float) -> Path:
        """Return a copy of a data file with `share` of each set, unless the job trains on that set."""
        import torch

        from deqlab.io.tensors import read_header
        from deqlab.tasks.examples import read_examples, write_examples

        original, sizes = Path(self.planned.inputs[role]), self.sizes[role]
        kept = {name: _part(size, share, _FEWEST_EXAMPLES) for name, size in sizes.items()}
        if self.planned.product == "model" and "train" in sizes:
            kept["train"] = sizes["train"]
        if kept == sizes:
            return original
        # The examples are ordered by level, so the first few would not stand for all.
        rows = {name: torch.arange(kept[name]) * size // kept[name] for name, size in sizes.items()}
        sets = read_examples(original)
        sets |= {name: sets[name][rows[name]] for name in sets if kept[name] < sizes[name]}
        path = self.copies / f"{role}.safetensors"
        write_examples(path, sets, read_header(original))
        return path


def _with_fixed_iterations(solver: dict[str, Any]) -> dict[str, Any]:
    if not solver["tol"]:
        return solver
    return solver | {"tol": 0.0, "max_iter": min(math.ceil(_SHARE_OF_CAP * solver["max_iter"]), _MOST_ITERATIONS)}

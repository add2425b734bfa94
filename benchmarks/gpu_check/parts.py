"""The parts of the check. Each takes a deadline on `time.monotonic`, and returns Markdown or raises Failure."""

import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.gpu_check.commands import Command, Commands, Failure
from benchmarks.gpu_check.comparison import compare_runs
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.io.files import write_json
from deqlab.planning.config_files import load_config

# Each takes about a gigabyte of the GPU's memory, and spends most of its time in starting up.
_MOST_PROCESSES = 4


class Parts:
    def __init__(self, commands: Commands, stack_updates: int, deq_updates: int) -> None:
        self.commands, self.updates = commands, (str(stack_updates), str(deq_updates))
        self.processes = 1
        self._on_cpu: Command | None = None

    def find_gpu(self, deadline: float) -> str:
        description = self.commands.start("gpu", "benchmarks.gpu_check.describe", prints_markdown=True).output(deadline)
        if not _admits_one_process():
            self.processes = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
        return description

    def time_paper(self, deadline: float) -> str:
        timing = self.commands.start("cost", "benchmarks.gpu_check.cost", *self.updates, prints_markdown=True)
        return timing.output(deadline)

    def run_tests(self, deadline: float) -> str:
        # Nothing is timed from here on, so this can run meanwhile.
        self._on_cpu = self._start_smoke("cpu", gpus=False)
        results = self.commands.scratch / "tests.xml"
        options = ["-q", "--tb=line", "-rfE", "--disable-warnings", "-p", "no:cacheprovider", f"--junitxml={results}"]
        workers = f"--numprocesses={self.processes if self.processes > 1 else 0}"
        self.commands.start("tests", "pytest", "-m", "cuda and not slow", workers, *options).output(deadline)
        return summarise_tests(results)

    def compare_smoke(self, deadline: float) -> str:
        self._start_smoke("gpu", gpus=True).output(deadline)
        assert self._on_cpu
        self._on_cpu.output(deadline)
        return compare_runs(*(self.commands.scratch / name / "results" / "smoke" for name in ("gpu", "cpu")))

    def _start_smoke(self, name: str, gpus: bool) -> Command:
        """Run the preset up to its tables, whatever config.yaml says of devices, downloads and earlier results."""
        folder, preset = self.commands.scratch / name, PRESETS / "smoke.yaml"
        overlay = {
            "results_dir": "results",
            "reuse": [],
            "mnist": {"source": "bundled"},
            "compute": {"gpus": gpus, "allow_cpu": False, "threads": 1, "jobs_per_gpu": self.processes},
            "experiments": {name: {"resources": {"gpus": True}} for name in load_config([DEFAULT_CONFIG, preset]).run},
        }
        write_json(folder / "devices.yaml", overlay)
        arguments = ("deqlab", "run", "tables", "--configfile", str(preset), "devices.yaml")
        return self.commands.start(f"smoke-{name}", *arguments, folder=folder)


def summarise_tests(results: Path) -> str:
    """Read pytest's JUnit file of a run in which no test failed. Pytest also succeeds if it skips them all."""
    (suite,) = ElementTree.parse(results).getroot()
    skipped = int(suite.attrib["skipped"])
    passed = int(suite.attrib["tests"]) - skipped
    if not passed:
        raise Failure(f"No test ran on the GPU: all {skipped} were skipped.")
    return f"{passed} passed, and {skipped} were skipped."


def _admits_one_process() -> bool:
    """Some sites set their GPUs to an exclusive mode."""
    if not shutil.which("nvidia-smi"):
        return False
    query = ["nvidia-smi", "--query-gpu=compute_mode", "--format=csv,noheader"]
    return "Exclusive" in subprocess.run(query, capture_output=True, text=True, timeout=10, check=False).stdout

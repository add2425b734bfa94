"""A private copy of the project, driven as a user would drive it."""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML

from deqlab.core.project import ROOT

SMOKE = "workflow/presets/smoke.yaml"
SUMMARIES = {"tables", "figure", "report"}
_PARTS = ("Snakefile", "config.yaml", "envs", "examples", "profiles", "slurm", "workflow")

# On top of the smoke preset: a single model.
TINY = {
    "name": "tiny",
    "run": ["blurry_mnist"],
    "experiments": {"blurry_mnist": {"seeds": [0], "variants": ["deq"], "probes": []}},
}
# Loading the libraries for the warm start takes longer than a job or two.
COLD = {"compute": {"warm_start": False}}


class Project:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True)
        for part in _PARTS:
            (shutil.copytree if (ROOT / part).is_dir() else shutil.copy2)(ROOT / part, folder / part)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")
        return name

    def overlay(self, settings, name="overlay.yaml"):
        YAML(typ="safe").dump(settings, self.folder / name)
        return name

    def run(self, *command, succeeds=True, **environment):
        process = subprocess.run(
            [sys.executable, "-m", *command],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.folder / "workflow")} | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
        assert (process.returncode == 0) == succeeds, process.stdout[-6000:]
        return process.stdout

    def snakemake(self, *arguments, overlays=(SMOKE,), **options):
        return self.run("snakemake", *arguments, "--cores", "all", "--configfile", *overlays, **options)

    def deqlab(self, command, *arguments, overlays=(SMOKE,), **options):
        return self.run("deqlab", command, *arguments, "--configfile", *overlays, **options)

    def planned(self, settings=None, overlays=(SMOKE,)):
        """Return the names of the jobs that a run would start."""
        return jobs_in(self.snakemake("-n", overlays=[*overlays, *([self.overlay(settings)] if settings else [])]))

    @contextmanager
    def edited(self, path, change):
        file = self.folder / path
        before = file.read_text(encoding="utf-8")
        assert change(before) != before
        file.write_text(change(before), encoding="utf-8")
        try:
            yield
        finally:
            file.write_text(before, encoding="utf-8")

    def on_stand_in_gpu(self):
        """Return a context in which each job that may use a GPU gets the stand-in."""
        shutil.copy(ROOT / "tests/support/stand_in_gpu.py", self.folder / "workflow/deqlab/stages")
        stand_in = "from deqlab.stages.stand_in_gpu import claim_device, device_name\n"
        return self.edited("workflow/deqlab/stages/device.py", lambda source: source + stand_in)

    @contextmanager
    def without(self, path):
        aside = self.folder / "set aside"
        (self.folder / path).rename(aside)
        try:
            yield
        finally:
            shutil.rmtree(self.folder / path, ignore_errors=True)
            aside.rename(self.folder / path)

    def results(self, name="smoke") -> Path:
        return self.folder / "results" / name

    def table(self, table, name="smoke"):
        return pd.read_parquet(self.results(name) / "tables" / f"{table}.parquet")


def jobs_in(output):
    """Return the names of the jobs that Snakemake's output lists."""
    return set(re.findall(r"^ +log: .*?/logs/(.*)\.log$", output, re.MULTILINE))


def page(name):
    """Return the path of a page of the docs, in whichever folder it lies."""
    (path,) = (ROOT / "docs").rglob(name)
    return path


def code_blocks(name, language):
    text = page(name).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def rules_of(jobs):
    return Counter(job.partition("/")[0] for job in jobs)


def before_the_summaries(jobs):
    assert rules_of(jobs).keys() >= SUMMARIES
    return {job for job in jobs if job.partition("/")[0] not in SUMMARIES}

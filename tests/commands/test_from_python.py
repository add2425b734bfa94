"""`deqlab.run`, in a script and in a notebook."""

import os
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import deqlab
from deqlab import cli
from deqlab.commands import from_python
from deqlab.config.yaml_file import read_yaml
from deqlab.core.project import IMPORT_ROOT, ROOT
from deqlab.models.dense import DenseCell
from deqlab.planning.config_files import config_files, load_config
from deqlab.planning.progress import caller
from deqlab.planning.progress.record import RunRecord

OWN_CODE = """
from pathlib import Path
from deqlab.training.recipe import Recipe

class Watched(Recipe):
    def after_update(self, update):
        if update.number == 5:
            Path("training").touch()
            assert not Path("broken").exists(), "my own fault"
"""


def study(steps):
    train = {"steps": steps, "recipe": "mine:Watched"}
    return {"experiments": {"noisy_digits": {"seeds": [0], "variants": ["deq", "shallow"], "train": train}}}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(IMPORT_ROOT))


def test_the_version_is_the_projects(monkeypatch, capsys):
    assert deqlab.__version__ == tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    monkeypatch.setattr(sys, "argv", ["deqlab", "--version"])
    with pytest.raises(SystemExit):
        cli.main()
    assert capsys.readouterr().out == f"deqlab {deqlab.__version__}\n"


def test_a_mapping_becomes_a_file_with_its_keys_in_their_order():
    given = {"z": range(2), "b": (np.float64(1e-3), np.arange(2)), "c": DenseCell, "d": Path("a/b"), "e": "1e3"}
    stored = {"z": [0, 1], "b": [1e-3, [0, 1]], "c": "deqlab.models.dense:DenseCell", "d": "a/b", "e": "1e3"}
    assert list(read_yaml(Path(from_python._as_file(given))).items()) == list(stored.items())


@pytest.mark.parametrize(
    ("config", "cores", "message"),
    [
        ({"a": {"b": object()}}, 1, "a.b: a config holds numbers"),
        ({"a": [lambda: 0]}, 1, "a: jobs cannot import <lambda>"),
        (["question"], 1, "a mapping or the path of a file, not a list"),
        ("absent.yaml", 1, "absent.yaml: No such file"),
        ("question", 0, "cores: must be a whole number"),
    ],
)
def test_what_cannot_be_run_is_refused(config, cores, message):
    with pytest.raises(ValueError, match=message):
        deqlab.run(config, cores=cores)


def test_a_class_from_a_notebook_is_refused_with_the_way_out():
    config = {"experiments": {"copy": {"cell": {"class": type("Mine", (), {"__module__": "__main__"})}}}}
    with pytest.raises(ValueError, match=r"^experiments.copy.cell.class: Mine is defined in a notebook.*mine:Mine"):
        load_config(config_files([Path(from_python._as_file(config))]))


def test_a_script_that_its_own_run_imports_starts_no_further_run(monkeypatch):
    monkeypatch.setenv(caller.VARIABLE, "")
    with pytest.raises(ValueError, match="if __name__"):
        deqlab.run("question")


def test_a_mistake_raises_what_the_command_prints(capsys):
    Path("wrong.yaml").write_text("experiments: {copy: {sedes: [1], depth: 0}}")
    command = [sys.executable, "-m", "deqlab", "run", "--configfile", "wrong.yaml"]
    printed = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    with pytest.raises(ValueError, match="2 mistakes") as raised:
        deqlab.run({"experiments": {"copy": {"sedes": [1], "depth": 0}}})
    assert (f"deqlab: {raised.value}\n", capsys.readouterr().err) == (printed, "")


@pytest.mark.slow
def test_a_notebook_sees_a_failed_job_and_then_progress_and_results():
    cells = [
        f"%%writefile mine.py\n{OWN_CODE}",
        f"import deqlab, pathlib\npathlib.Path('broken').touch()\nconfig = {study(30)}",
        "deqlab.run('question', config, cores=1)",
        "pathlib.Path('broken').unlink()\nresults = deqlab.run('question', config, cores=1)",
        "!rm -r results\nprint(*results.table('runs').status)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    *_, failed, finished, shown = NotebookClient(notebook, allow_errors=True).execute().cells
    assert failed.outputs[-1].ename == "RuntimeError"
    assert "train/noisy_digits/deq/0: AssertionError: my own fault" in failed.outputs[-1].evalue
    progress = "".join(output.text for output in finished.outputs)
    assert progress.count("\r[") > 1
    assert progress.endswith("Report: results/question/report.html\n")
    assert shown.outputs[-1].text == "ok ok\n"


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_script_that_is_stopped_stops_its_run_with_the_training_saved(stop):
    Path("scripts").mkdir()
    Path("scripts/mine.py").write_text(OWN_CODE)
    Path("scripts/study.py").write_text(f"import deqlab\ndeqlab.run('question', {study(10**6)}, cores=1)")
    folder = Path("results/question")
    with subprocess.Popen([sys.executable, "scripts/study.py"], stderr=subprocess.PIPE, text=True) as script:
        while not Path("training").exists() and script.poll() is None:
            time.sleep(0.1)
        os.kill(script.pid, stop)
        printed = script.communicate(timeout=60)[1]
    if stop == signal.SIGINT:
        assert "The same command resumes the run" in printed
        assert printed.endswith("KeyboardInterrupt\n")
    deadline = time.monotonic() + 30 * (stop == signal.SIGKILL)
    while not RunRecord.read(folder).ended and time.monotonic() < deadline:
        time.sleep(0.1)
    assert RunRecord.read(folder).ended
    assert list(folder.glob("checkpoints/train/**/*.safetensors"))

"""The installed package, outside any checkout, and the conda environment."""

import os
import shutil
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from deqlab.cli import snakemake_arguments
from deqlab.core.project import DEFAULT_CONFIG, PRESETS, ROOT
from tests.support.project import SMOKE, TINY


def test_init_writes_the_commented_config_and_overwrites_nothing(tmp_path):
    command, config = (
        [sys.executable, "-m", "deqlab", "init", tmp_path / "new study"],
        tmp_path / "new study/config.yaml",
    )
    subprocess.run(command, check=True)
    assert config.read_bytes() == DEFAULT_CONFIG.read_bytes()
    config.write_text("name: mine")
    assert subprocess.run(command).returncode == 1
    assert config.read_text() == "name: mine"


def test_init_writes_a_short_question_that_plans_nothing_else(tmp_path):
    subprocess.run([sys.executable, "-m", "deqlab", "init", tmp_path, "--question"], check=True)
    assert len((tmp_path / "config.yaml").read_text().splitlines()) <= 20
    planned = subprocess.run(
        [sys.executable, "-m", "deqlab", "run", "-n"], cwd=tmp_path, capture_output=True, text=True
    )
    said = planned.stdout + planned.stderr
    assert planned.returncode == 0, said
    assert "noisy_digits" in said
    assert "blurry_mnist" not in said


def test_run_finds_packaged_presets_and_the_profile_unless_the_folder_has_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "paper.yaml").touch()
    arguments = snakemake_arguments(["--configfile", "smoke", "paper.yaml", "--profile=slurm", "--until", "smoke"])
    assert arguments[2:] == [
        *(
            "--configfile",
            str(PRESETS / "smoke.yaml"),
            "paper.yaml",
            "--profile",
            str(ROOT / "slurm"),
            "--until",
            "smoke",
        )
    ]


def test_the_conda_environment_lists_the_pinned_requirements():
    pins = [line for line in (ROOT / "envs/requirements.txt").read_text().splitlines() if not line.startswith("#")]
    assert YAML(typ="safe").load(ROOT / "envs/deqlab.yaml")["dependencies"][-1]["pip"] == pins


@pytest.fixture(scope="module")
def new_environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed") / "venv"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    yield folder / "bin"
    shutil.rmtree(folder)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_smoke_preset(source, new_environment, tmp_path):
    pip, deqlab, study = new_environment / "pip", new_environment / "deqlab", tmp_path / "my study"
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    subprocess.run([pip, "uninstall", "--quiet", "--yes", "deqlab"], check=True)
    subprocess.run([pip, "install", "--quiet", "--constraint", ROOT / "envs/requirements.txt", package], check=True)
    subprocess.run([deqlab, "init", study], check=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([deqlab, "run", "--cores", "all", "--configfile", "smoke"], cwd=study, env=environment, check=True)
    assert "Do the papers" in (study / "results/smoke/report.html").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("conda"), reason="conda is not on PATH")
def test_a_run_in_the_conda_environment(project):
    rule = "rule which_python:\n    output: 'python.txt'\n    conda: ENVIRONMENT\n"
    rule += "    shell: 'python -c \"import torch; print(torch.__file__)\" > {output}'\n"
    overlay = project.overlay(TINY | {"rules": [project.write("own.smk", rule)]})
    output = project.snakemake("all", "python.txt", "--sdm", "conda", overlays=[SMOKE, overlay])
    assert "Activating conda environment" in output
    assert project.table("runs", "tiny").status.tolist() == ["ok"]
    assert (project.results("tiny") / "report.html").exists()
    assert "/.snakemake/conda/" in (project.folder / "python.txt").read_text()
    shutil.rmtree(project.folder / ".snakemake" / "conda")

"""The publication of a user's own study: their code and config, and their images only on request."""

import copy
import json
import shutil

import pandas as pd
import pytest

from deqlab.config.yaml_file import read_yaml
from deqlab.planning.publication import read_manifest
from examples.draw_shapes import draw_shapes
from tests.support.project import Project, jobs_in, rules_of

pytestmark = pytest.mark.xdist_group("own publication")

CODE = {
    "lab/__init__.py": "",
    "lab/cell.py": """
from deqlab.models.dense import DenseCell
from gain import GAIN

class Scaled(DenseCell):
    def readout(self, z):
        return GAIN * super().readout(z)
""",
    "gain.py": "GAIN = 2",
}
CLASSES = ["/m/01", "/n/01"]
SMALL = {"cell": {"class": "lab.cell:Scaled", "width": 4}, "variants": ["shallow"], "seeds": [0], "train": {"steps": 5}}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    outside = tmp_path_factory.mktemp("own publication")
    project = Project(outside / "project")
    for name, text in (CODE | {"unused.py": ""}).items():
        project.write(name, text)
    draw_shapes(outside / "scans", per_class=40)
    rows = (f"{index * 7 % 31 / 3:.3f},{index * 5 % 37 / 7:.3f},{CLASSES[index % 2]}" for index in range(60))
    project.write("data/rows.csv", "\n".join(["a,b,label", *rows]))
    images = {"class": "deqlab.tasks.own_images:OwnImages", "source": str(outside / "scans"), "size": 8}
    table = {"class": "deqlab.tasks.table:Table", "source": "data/rows.csv", "target": "label", "classes": CLASSES}
    experiments = {
        "scans": SMALL | {"task": images, "train_levels": [0], "test_levels": [0, 1]},
        "rows": SMALL | {"task": table, "train_levels": ["all"], "test_levels": ["all"]},
    }
    project.overlay({"name": "mine", "run": list(experiments), "experiments": experiments}, "mine.yaml")
    project.snakemake("publish", overlays=["mine.yaml"])
    return project


def in_an_empty_folder(study, folder):
    folder.mkdir(exist_ok=True)
    other = copy.copy(study)
    other.folder = folder
    return other, {"PYTHONPATH": str(study.folder / "workflow")}


def test_no_input_is_published_unasked(study):
    published, own = study.results("published"), study.results("mine")
    assert (len(study.table("samples", "mine")), len(study.table("samples", "published"))) == (6, 0)
    assert not [path for path in published.rglob("*") if path.stem == "samples" and path.parent.name != "tables"]
    assert [study.table("mistakes", name).empty for name in ("mine", "published")] == [False, True]
    assert [(folder / "figures/mistakes").exists() for folder in (own, published)] == [True, False]
    assert not {"scans", "data"} & {path.name for path in published.iterdir()}
    caption = (own / "figures/samples.txt").read_text("utf-8")[:25]
    assert [caption in (folder / "report.html").read_text("utf-8") for folder in (own, published)] == [True, False]


def test_it_holds_the_code_and_the_config_of_what_ran_with_only_paths_shortened(study):
    published = study.results("published")
    assert {path.relative_to(published).as_posix(): path.read_text() for path in published.rglob("*.py")} == CODE
    config, provenance = read_yaml(published / "config.yaml"), read_manifest(published)
    assert (config["experiments"].keys(), "cnn" in config["variants"]) == ({"scans", "rows"}, False)
    assert config["experiments"]["scans"]["task"]["source"] == "scans"
    assert config["experiments"]["rows"]["task"]["classes"] == CLASSES
    assert provenance["settings"]["train_data/rows"]["task"]["classes"] == CLASSES
    assert str(study.folder.parent) not in json.dumps(provenance)
    assert not [path for path in published.rglob("*.*") if bytes(study.folder.parent) in path.read_bytes()]


def test_a_coauthor_with_the_data_redraws_it_and_trains_nothing(study, tmp_path):
    shutil.copytree(study.results("published"), tmp_path / "theirs")
    shutil.copytree(study.folder.parent / "scans", tmp_path / "scans")
    shutil.copytree(study.folder / "data", tmp_path / "data")
    coauthor, environment = in_an_empty_folder(study, tmp_path)
    overlays = ["theirs/config.yaml", coauthor.overlay({"reuse": ["theirs"]})]
    planned = jobs_in(coauthor.deqlab("run", "-n", overlays=overlays, **environment))
    assert rules_of(planned).keys() == {"reuse", "test_data", "tables", "figure", "report"}


def test_with_its_inputs_it_is_repeated_from_that_folder_alone(study, tmp_path):
    study.snakemake(
        "publish", "--config", f"publish_to={tmp_path / 'whole'}", "publish_inputs=true", overlays=["mine.yaml"]
    )
    assert (tmp_path / "whole/figures/samples.png").exists()
    stranger, environment = in_an_empty_folder(study, tmp_path / "whole")
    command = json.loads((tmp_path / "whole/provenance.json").read_text())["command"].split()
    stranger.run(*command, "--until", "tables", **environment)
    for name in ("metrics", "runs", "samples", "curves"):
        published = pd.read_parquet(tmp_path / f"whole/tables/{name}.parquet")
        assert len(published)
        pd.testing.assert_frame_equal(stranger.table(name, "mine"), published)


def test_another_run_cannot_replace_it_and_starts_no_job(study):
    before = (study.results("published") / "provenance.json").read_bytes()
    output = study.snakemake("publish", succeeds=False)
    assert "the run 'mine'" in output
    assert not (study.results() / "jobs").exists()
    assert (study.results("published") / "provenance.json").read_bytes() == before

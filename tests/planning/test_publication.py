"""Which run may replace a publication, and that a kill leaves the old one or the new one."""

import os
import signal
from pathlib import Path

import pytest

from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.planning.config_files import load_config
from deqlab.planning.job import PlannedJob
from deqlab.planning.publication import (
    JOBS,
    MANIFEST,
    check_batch,
    check_publishable,
    read_manifest,
    recover_publication,
    replace_publication,
)
from deqlab.planning.stamps import Stamp

SEEDS = ["train/x/deq/0", "evaluate/x/deq/0", "train/x/deq/1", "evaluate/x/deq/1"]


def publish(folder, text, names=("report.html", "tables/a.parquet")):
    jobs = {name: {"digest": "0", "finished": "then"} for name in (*SEEDS, "figure/gram", "train_data/x")}
    replace_publication(folder, dict.fromkeys(names, text.encode()), {"name": "study", "jobs": jobs})


def check(tmp_path, names=SEEDS, finished="since", **settings):
    jobs = {name: PlannedJob(name=name, result=Stamp(job=name, digest="0", finished=finished)) for name in names}
    check_publishable(load_config([DEFAULT_CONFIG], {"name": "study", "results_dir": str(tmp_path)} | settings), jobs)


def files_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in (MANIFEST, JOBS))
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        ({"name": "toy", "names": ["train/y/deq/0"]}, "the run 'study'.* 4 of its jobs.*publish_to"),
        ({"name": "toy"}, "the run 'study'.* 4 of its jobs"),
        ({"names": SEEDS[:2]}, "this run.* 2 of its jobs, such as evaluate/x/deq/1.*publish_to"),
        ({"partial": True}, "^partial:"),
        ({"name": "published"}, "published .*a run"),
        ({"publish_to": "."}, "a folder of its own"),
    ],
)
def test_what_cannot_be_published(tmp_path, run, cause):
    publish(tmp_path / "published", "old")
    with pytest.raises(InputError, match=cause):
        check(tmp_path, **run)


def test_another_runs_folder_is_not_overwritten(tmp_path):
    (tmp_path / "published/jobs").mkdir(parents=True)
    with pytest.raises(InputError, match="published is the folder of a run"):
        check(tmp_path)


def test_what_loses_nothing_can_be(tmp_path):
    publish(tmp_path / "published", "old")
    assert check(tmp_path, [*SEEDS, "train/x/deq/2"]) is None
    assert check(tmp_path, name="extended", finished="then") is None
    assert check(tmp_path, [], name="toy", publish_to=str(tmp_path / "elsewhere")) is None


@pytest.mark.parametrize("name", ["report.html", "provenance.json"])
def test_a_folder_of_unknown_contents_is_left_alone(tmp_path, name):
    (tmp_path / "published").mkdir()
    (tmp_path / "published" / name).write_text("{")
    with pytest.raises(InputError, match=name):
        check(tmp_path)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_damaged_provenance_is_named(tmp_path, damage):
    publish(tmp_path / "published", "old")
    damage(tmp_path / "published" / JOBS)
    with pytest.raises(InputError, match=r"jobs\.json\.gz is damaged"):
        check(tmp_path)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"reuse": []}, "^reuse: .*batches first"), ({"partial": True}, "^partial:"), ({"name": "batches"}, "of a run")],
)
def test_what_cannot_be_saved_as_a_batch(settings, cause):
    with pytest.raises(InputError, match=cause):
        check_batch(load_config([DEFAULT_CONFIG], {"reuse": ["results/batches"]} | settings))


def test_a_users_own_files_stay_and_the_old_publications_go(tmp_path):
    folder = tmp_path / "published"
    publish(folder, "old")
    (folder / "tables/notes.md").write_text("mine")
    publish(folder, "new", ["report.html"])
    assert files_of(folder) == {"report.html": "new", "tables/notes.md": "mine"}
    with pytest.raises(InputError, match=r"notes\.md is not of the publication"):
        publish(folder, "newer", ["report.html", "tables/notes.md"])
    assert files_of(folder) == {"report.html": "new", "tables/notes.md": "mine"}


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("renames", range(1, 7))
def test_a_kill_after_any_rename_leaves_one_whole_publication(tmp_path, renames):
    """Two files and the manifest's two are put in place, and then two folders."""
    folder = tmp_path / "published"
    publish(folder, "old")
    if (child := os.fork()) == 0:
        done = []

        def rename_and_die(path, target):
            os.rename(path, target)  # noqa: PTH104
            done.append(target)
            if len(done) == renames:
                os.kill(os.getpid(), signal.SIGKILL)

        Path.rename = Path.replace = rename_and_die
        try:
            publish(folder, "new")
        finally:
            os._exit(0)
    assert os.WIFSIGNALED(os.waitpid(child, 0)[1])
    recover_publication(folder)
    whole = "old" if renames <= 4 else "new"
    assert files_of(folder) == {"report.html": whole, "tables/a.parquet": whole}
    assert read_manifest(folder)["sha256"].keys() == {*files_of(folder), JOBS}
    publish(folder, "newer")
    assert set(files_of(folder).values()) == {"newer"}
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["published"]

"""The backup that keeps a job's result until a newer one is in place."""

import pytest

from deqlab.io.files import write_text
from deqlab.planning import backups
from deqlab.planning.digests import checksum
from deqlab.planning.job import PlannedJob
from deqlab.planning.stamps import Stamp, job_lock, read_stamp, stamp_path

# An experiment may be named like the folder of stamps.
JOB, MODEL = "train/jobs/deq/0", "models/jobs/deq/seed0/outcome.json"


def finish(folder, text):
    write_text(folder / MODEL, text)
    stamp = Stamp(job=JOB, digest="0", finished=text, outputs={MODEL: checksum(folder / MODEL)})
    stamp.write(folder)
    return stamp


@pytest.fixture
def cleared(tmp_path):
    """A folder in which Snakemake has cleared the way for a finished job to run again."""
    finish(tmp_path, "old")
    backups.keep(tmp_path, JOB)
    for path in (tmp_path / MODEL, stamp_path(tmp_path, JOB)):
        path.unlink()
    return tmp_path


@pytest.mark.parametrize("replaced", [False, True])
def test_a_result_comes_back_unless_a_newer_one_is_in_place(cleared, replaced):
    finish(cleared, "new") if replaced else write_text(cleared / MODEL, "half of a new result")
    backups.put_back(cleared)
    assert (cleared / MODEL).read_text() == read_stamp(cleared, JOB).finished == ("new" if replaced else "old")
    assert not (cleared / "spares").exists()


def test_it_waits_for_a_job_that_outlived_its_controller(cleared):
    with job_lock(cleared, JOB):
        backups.put_back(cleared)
    assert not (cleared / MODEL).exists()
    backups.put_back(cleared)
    assert (cleared / MODEL).read_text() == "old"


@pytest.mark.parametrize(("job", "takes"), [({}, True), ({"replaces": "0 old"}, False), ({"digest": "1"}, False)])
def test_a_job_takes_over_only_what_it_would_make_and_is_not_meant_to_replace(cleared, job, takes):
    assert backups.take_over(PlannedJob(**{"name": JOB, "digest": "0"} | job), cleared, {}) == takes
    assert (cleared / MODEL).exists() == takes

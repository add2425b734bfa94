import pytest
import torch

from deqlab.core.errors import InputError
from deqlab.planning.digests import Checksums, differing, fingerprint
from deqlab.planning.stamps import Stamp
from deqlab.stages.support.attempt import check_test_data
from deqlab.tasks.examples import Examples, write_examples

CHANGES = {
    "rounding": lambda x, y: (x * (1 + 3e-7 * torch.randn_like(x)), y),
    "one label": lambda x, y: (x, y.index_fill(0, torch.tensor([4321]), 10)),
    "one example": lambda x, y: (x.index_fill(0, torch.tensor([4321]), 0), y),
    "the order of the labels": lambda x, y: (x, y.flip(0)),
    "the scale": lambda x, y: (x * 1.01, y),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_fingerprint_notices_all_but_rounding(tmp_path, change):
    inputs, targets = torch.rand(10_000, 1, 8, 8), torch.randint(10, (10_000,))
    found = []
    for examples in (Examples(inputs, targets), Examples(*CHANGES[change](inputs, targets))):
        write_examples(tmp_path / "test.safetensors", {"1.0": Examples(inputs, targets), "2.0": examples}, {})
        found.append({"test_data/a": fingerprint(tmp_path / "test.safetensors")})
    assert bool(differing(*found)) == (change != "rounding")


def test_a_job_refuses_to_compare_scores_from_two_test_sets():
    stamps = [
        Stamp(job=name, digest="", test_data={"test_data/x": [value]}) for name, value in (("a", 1.0), ("b", 1.1))
    ]
    with pytest.raises(InputError, match="test_data/x now makes other test data"):
        check_test_data({stamp.job: stamp for stamp in stamps})


def test_data_counts_by_content_and_by_name_within_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("here/a/1", "here/b/2", "there/a/1", "there/b/2"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name[-1])
    checksums = Checksums()
    before = checksums.of_data(["here"])
    assert checksums.of_data(["there/a/1", "there/b/2"]) == before
    (tmp_path / "here/a/1").write_text("3")
    (tmp_path / "there/b/2").rename(tmp_path / "there/a/2")
    assert before not in (checksums.of_data(["here"]), checksums.of_data(["there"]))

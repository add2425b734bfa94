import tracemalloc

import h5py
import numpy as np
import pytest
import torch
from scipy.sparse.linalg import svds

from deqlab.core.errors import InputError
from deqlab.core.radon import Geometry, Radon, radon
from deqlab.tasks.ellipses import Ellipses
from deqlab.tasks.lodopab import Lodopab

PAPER = Geometry(128, 30, 183)
SMALL = {"size": 12, "angles": 5, "beams": 17}


def ellipse(geometry, a=0.5, b=0.25, x0=0.2, y0=-0.3, turn=0.4):
    """Return an ellipse's image and its projections in closed form."""
    x, y = geometry.pixel_centres() - x0, -geometry.pixel_centres()[:, None] - y0
    image = ((x * np.cos(turn) + y * np.sin(turn)) / a) ** 2 + ((y * np.cos(turn) - x * np.sin(turn)) / b) ** 2 <= 1
    theta = geometry.thetas()[:, None]
    reach = (a * np.cos(theta - turn)) ** 2 + (b * np.sin(theta - turn)) ** 2
    offset = geometry.offsets() - x0 * np.cos(theta) - y0 * np.sin(theta)
    return torch.tensor(image).double().view(1, -1), torch.tensor(
        2 * a * b / reach * np.sqrt((reach - offset**2).clip(0))
    )


def test_the_papers_operator_has_its_shape_and_norm_one_and_is_light():
    tracemalloc.start()
    matrix = Radon(PAPER).matrix
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert matrix.shape == (5_490, 16_384)
    assert peak < 200e6
    assert 1 - 1e-6 < svds(matrix, k=1, return_singular_vectors=False, random_state=0)[0] <= 1 + 1e-12


def test_adjoint_and_gradient(device):
    operator = radon(Geometry(9, 7, 14))
    x, y = torch.randn(3, 81).double().to(device).requires_grad_(), torch.randn(3, 98).double().to(device)
    torch.testing.assert_close((operator.project(x) * y).sum(1), (x * operator.adjoint(y)).sum(1))
    assert torch.autograd.gradcheck(operator.project, (x,), fast_mode=True)


def test_projects_an_ellipse_as_the_closed_form_does():
    image, expected = ellipse(PAPER)
    found = radon(PAPER).scale * radon(PAPER).project(image).reshape(30, 183)
    assert (found - expected).norm() < 0.02 * expected.norm()


def test_filtered_back_projection_inverts_a_dense_scan():
    geometry = Geometry(64, 120, 91)
    image, sinogram = ellipse(geometry)
    found = radon(geometry).filtered_back_projection(sinogram[None] / radon(geometry).scale)
    assert found[image > 0].median() == pytest.approx(1, abs=0.03)
    assert (found - image).abs().mean() < 0.03


def test_ellipses_are_seeded_and_measured_with_proportional_noise():
    task = Ellipses(**SMALL, train_size=200, test_size=200)
    train, test = task.examples("train", 0), task.examples("test", 0)
    assert torch.equal(train.inputs, task.examples("train", 0).inputs)
    assert torch.cdist(train.targets, test.targets).min() > 0.1
    assert (train.targets.min(), train.targets.max()) == (0, 1)
    clean = task.operator().project(train.targets)
    assert (train.inputs.flatten(1) / clean)[clean > 0].std() == pytest.approx(0.015, rel=0.05)
    assert train.inputs.flatten(1).norm(dim=1).max() < task.input_bound()


@pytest.fixture
def lodopab(tmp_path):
    """Files in LoDoPaB-CT's layout, with slices of constant brightness."""
    for name, values in {"train_000": [0.1, 0.2], "train_001": [0.3, 0.4], "test_000": [0.8, 0.9]}.items():
        (folder := tmp_path / name.partition("_")[0]).mkdir(exist_ok=True)
        with h5py.File(folder / f"ground_truth_{name}.hdf5", "w") as file:
            file["data"] = np.float32(values)[:, None, None] * np.ones((362, 362), np.float32)
    return Lodopab(source=str(tmp_path), **SMALL, train_size=3, test_size=2)


def test_lodopab_reads_slices_in_order_across_files(lodopab):
    assert lodopab.examples("train", 0).targets.mean(1).tolist() == pytest.approx([0.1, 0.2, 0.3])
    assert lodopab.examples("test", 0).inputs.shape == (2, 5, 17)


def test_lodopab_names_a_missing_or_damaged_file(lodopab, tmp_path):
    with pytest.raises(InputError, match=r"train_002\.hdf5 is missing.* 4 of the 5"):
        lodopab.model_copy(update={"train_size": 5}).files()
    (tmp_path / "test" / "ground_truth_test_000.hdf5").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"test_000\.hdf5 is damaged"):
        lodopab.files()


def test_lodopab_is_turned_upright(lodopab, tmp_path):
    with h5py.File(tmp_path / "test" / "ground_truth_test_000.hdf5", "r+") as file:
        file["data"][0] = np.linspace(0, 1, 362)[:, None] * np.ones(362)
    image = lodopab.images("test", 1)[0]
    assert (image.diff(dim=1) > 0).all()
    assert image.diff(dim=0).abs().max() < 1e-6


@pytest.mark.parametrize(("key", "slices"), [("train_size", 35_820), ("test_size", 3_553)])
def test_lodopab_never_reads_the_padding_of_its_last_files(key, slices):
    assert getattr(Lodopab(source="anywhere", **{key: slices}), key) == slices
    with pytest.raises(ValueError, match=f"(?s){key}.*{slices}"):
        Lodopab(source="anywhere", **{key: slices + 1})

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

from deqlab.core.errors import InputError
from deqlab.tasks import images as shifts
from deqlab.tasks.own_images import OwnImages
from tests.support.idx_files import write_idx_folder


def write_classes(folder, names=("Cats", "dogs"), count=12):
    for label, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        for index in range(count):
            suffix, mode = [(".png", "RGBA"), (".JPG", "RGB"), (".Bmp", "L")][index % 3]
            Image.new("L", (10 + index, 30 - index), 200 * label).convert(mode).save(folder / name / f"{index}{suffix}")
    return folder


@pytest.mark.parametrize("sigma", [0, 0.5, 2, 3.5, 8])
def test_blur_is_scipys_gaussian_filter(sigma):
    images = torch.rand(2, 1, 28, 20, dtype=torch.float64)
    expected = ndimage.gaussian_filter(images.numpy(), (0, 0, sigma, sigma), mode="constant", truncate=4)
    np.testing.assert_allclose(shifts.blur(images, sigma), expected, atol=1e-12)


def test_rotation_is_scipys_in_either_direction():
    image = torch.rand(15, 21)
    turns = [ndimage.rotate(image, angle, reshape=False, order=1, mode="grid-constant") for angle in (30, -30)]
    found = shifts.rotation(image.expand(20, 1, 15, 21), 30, torch.Generator().manual_seed(0))
    matches = [tuple(np.allclose(one[0], turn, atol=1e-4) for turn in turns) for one in found]
    assert set(matches) == {(True, False), (False, True)}


def test_noise_and_contrast_have_the_stated_size():
    grey, images = torch.full((1, 1, 100, 100), 0.5), torch.rand(1, 1, 9, 9)
    assert shifts.noise(grey, 0.1, torch.Generator()).std() == pytest.approx(0.1, rel=0.05)
    assert shifts.contrast(images, 0.75, torch.Generator()).std() == pytest.approx(images.std() / 4)


@pytest.mark.parametrize("colour", [False, True])
def test_mixed_sizes_cases_and_stray_files_load(tmp_path, colour):
    write_classes(tmp_path)
    for stray in (
        "README.txt",
        "Cats/Thumbs.db",
        "Cats/._0.png",
        "dogs/.ipynb_checkpoints/1.png",
        "__MACOSX/a.png",
        "notes/a.md",
    ):
        (tmp_path / stray).parent.mkdir(exist_ok=True)
        (tmp_path / stray).write_text("not an image")
    task = OwnImages(source=str(tmp_path), size=8, colour=colour)
    assert (task.problem().input_shape, task.problem().n_outputs) == ((3 if colour else 1, 8, 8), 2)
    assert sum(map(len, task.splits.values())) == 24
    for split in task.splits.values():
        torch.testing.assert_close(split.inputs.float().mean((1, 2, 3)), 200.0 * split.targets, atol=2, rtol=0)


def test_a_test_folder_is_kept_apart_whatever_its_letter_case(tmp_path):
    write_classes(tmp_path / "Train"), write_classes(tmp_path / "TEST", ("cats", "Dogs"), count=3)
    assert OwnImages(source=str(tmp_path)).splits["test"].targets.bincount().tolist() == [3, 3]


def test_idx_files_load_in_torchvisions_layout(tmp_path):
    write_idx_folder(tmp_path / "FashionMNIST" / "raw", ".gz")
    assert OwnImages(source=str(tmp_path), shift="noise").examples("test", 0.2).inputs.shape == (40, 1, 28, 28)


def test_a_bad_image_or_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="two class folders"):
        OwnImages(source=str(tmp_path)).problem()
    (write_classes(tmp_path) / "dogs" / "cut.png").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match=r"cut\.png.*readable"):
        OwnImages(source=str(tmp_path)).problem()

import numpy as np
import pytest
import torch

from deqlab.core.errors import InputError
from deqlab.models.baselines import CNN
from deqlab.problem import Problem
from deqlab.tasks.arrays import Arrays
from deqlab.tasks.checks import check_examples
from deqlab.tasks.task import unshifted_examples

RNG = np.random.default_rng(0)
CLEAN = {"x": RNG.normal([1.7e9, 0], [1, 50], (60, 2)), "y": np.arange(60) % 3, "year": np.repeat([2019, 2020], 30)}


@pytest.fixture
def arrays(tmp_path):
    def build(changes, **options):
        np.savez(tmp_path / "a.npz", **CLEAN | changes)
        task = Arrays(source=str(tmp_path / "a.npz"), domain="year", train_levels=["2019"], **options)
        check_examples(task.probe_batch("2020"), task.problem())
        return task

    return build


def test_inputs_are_standardised_by_the_training_rows_alone(arrays):
    task = arrays({"x": CLEAN["x"] + [0, 1000] * (CLEAN["year"][:, None] - 2019)})
    train, shifted = task.examples("train", "2019"), task.examples("test", "2020")
    assert task.problem() == Problem("classification", (2,), 3)
    np.testing.assert_allclose([train.inputs.mean(0), train.inputs.std(0, correction=0)], [[0, 0], [1, 1]], atol=1e-5)
    assert torch.equal(train.inputs, arrays({}).examples("train", "2019").inputs)
    assert shifted.inputs[:, 1].mean() > 10
    assert shifted.targets.tolist() == CLEAN["y"][30:].tolist()


def test_images_keep_their_shape_and_their_contrast_between_pixels(arrays):
    images = RNG.integers(0, 100, (60, 1, 2, 2), dtype=np.uint8)
    images[:, :, 0] += 150
    found = arrays({"x": images}).examples("test", "2020").inputs
    assert found.shape == (30, 1, 2, 2)
    assert np.corrcoef(found.flatten(), images[30:].flatten())[0, 1] == pytest.approx(1)
    np.testing.assert_array_equal(
        arrays({"x": images}, standardise="none").examples("test", "2020").inputs, images[30:]
    )


def test_nan_becomes_the_training_mean(arrays):
    inputs = CLEAN["x"].copy()
    inputs[30, 1] = np.nan
    assert arrays({"x": inputs}).examples("test", "2020").inputs[0, 1] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    "labels", [np.eye(3)[CLEAN["y"]], CLEAN["y"][:, None] + 1.0, np.array([b"a", b"b", b"c"])[CLEAN["y"]]]
)
def test_classes_may_be_one_hot_a_column_or_text(arrays, labels):
    assert arrays({"y": labels}).examples("test", "2020").targets.tolist() == CLEAN["y"][30:].tolist()


def test_several_numbers_make_a_regression(arrays):
    assert arrays({"y": RNG.normal(size=(60, 4))}).problem() == Problem("regression", (2,), 4)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"y": CLEAN["y"].astype(object)}, {}, "'y'.*Pickles"),
        ({"y": CLEAN["y"][:50]}, {}, "'y'.*50.*'x'.*60"),
        ({"y": np.where(np.arange(60) == 7, np.nan, 1)}, {}, r"y\[7\].*NaN"),
        ({"y": np.ones((60, 2))}, {}, "'y'.*one class.*`kind`"),
        ({"x": np.full((60, 2), np.inf)}, {}, r"x\[0\].*infinite"),
        ({"x": CLEAN["x"] * 1j}, {}, "'x'.*complex128"),
        ({}, {"inputs": "X"}, "'X'.*`inputs`.*x, y, year"),
    ],
)
def test_a_fault_is_named(arrays, changes, options, message):
    with pytest.raises(InputError, match=message):
        arrays(changes, **options)


def test_another_kind_of_file_is_named(tmp_path):
    np.save(tmp_path / "a.npy", CLEAN["x"])
    with pytest.raises(InputError, match=r"a\.npy.*\.npz"):
        Arrays(source=str(tmp_path / "a.npy")).problem()


@pytest.mark.parametrize("standardise", ["each", "together", "none"])
@pytest.mark.parametrize("row", [0, 2, 40])
def test_an_extreme_input_is_refused_with_its_row(arrays, row, standardise):
    inputs = CLEAN["x"].copy()
    inputs[row, 1] = 1e300
    with pytest.raises(InputError, match=rf"x\[{row}\b"):
        arrays({"x": inputs}, standardise=standardise)


def test_rounding_noise_is_not_scaled_up(arrays):
    inputs = np.c_[CLEAN["x"], [0.3, 0.1 + 0.2] * 30]
    assert arrays({"x": inputs}).examples("test", "2020").inputs[:, 2].abs().max() < 1e-9


@pytest.mark.parametrize("shape", [(8, 6, 3), (8, 8, 1), (12, 12, 6)], ids=str)
def test_the_cnn_never_takes_an_images_rows_for_its_channels(shape):
    with pytest.raises(ValueError, match="`channels: last`"):
        CNN(Problem("classification", shape, 2))
    last = CNN(Problem("classification", shape, 2), channels="last")
    first, images = CNN(Problem("classification", (shape[2], *shape[:2]), 2)), torch.randn(4, *shape)
    first.load_state_dict(last.state_dict())
    torch.testing.assert_close(last(images), first(images.permute(0, 3, 1, 2)))
    assert CNN(Problem("classification", shape, 2), channels="first").blocks[0].in_channels == shape[0]


def saved(tmp_path, inputs, **options):
    np.savez(tmp_path / "a.npz", x=inputs, y=np.arange(len(inputs)) % 2, site=np.repeat(["a", "b"], len(inputs) // 2))
    return Arrays(source=str(tmp_path / "a.npz"), **options)


def test_arrays_keep_to_the_norm_that_they_state(tmp_path):
    inputs = np.random.default_rng(0).normal(size=(200, 2, 3))
    task = saved(tmp_path, inputs, standardise="none", max_norm=2.5)
    plain = unshifted_examples(saved(tmp_path, inputs, standardise="none"))
    assert task.input_bound() == 2.5
    for limited, original in zip(unshifted_examples(task), plain, strict=True):
        torch.testing.assert_close(limited.inputs, torch.renorm(original.inputs, 2, 0, 2.5))
        assert not torch.equal(limited.inputs, original.inputs)


def test_what_was_fitted_to_the_examples_gets_no_bound(tmp_path):
    inputs = np.random.default_rng(0).normal(size=(200, 3))
    for options in ({"max_norm": 2}, {"standardise": "none"}):
        with pytest.raises(ValueError, match="max_norm"):
            saved(tmp_path, inputs, **options).input_bound()
    with pytest.raises(ValueError, match="one distribution"):
        saved(tmp_path, inputs, domain="site").unshifted_level()
    assert saved(tmp_path, inputs, domain="site", train_levels=["b"]).unshifted_level() == "b"
    inputs[3, 1] = np.nan
    with pytest.raises(InputError, match=r"x\[3\] is NaN"):
        saved(tmp_path, inputs, standardise="none", max_norm=2).input_bound()

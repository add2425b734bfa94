import itertools

import pytest
from torch.nn import functional

from deqlab.tasks.prefix_sums import PrefixSums

TASK = PrefixSums(train_size=3000, validation_size=500, test_size=500)


def strings(split, length):
    return set(map(tuple, TASK.examples(split, length).inputs.tolist()))


@pytest.mark.parametrize("length", [1, 5, 40])
def test_each_label_is_the_parity_so_far(length):
    examples = TASK.examples("test", length)
    bits = examples.inputs - 1
    assert examples.targets.tolist() == [[sum(row[: end + 1]) % 2 for end in range(length)] for row in bits.tolist()]
    assert bits.float().mean() == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize("length", [2, 3, 8, 17])
def test_the_splits_are_disjoint(length):
    splits = [strings(split, length) for split in ("train", "validation", "test")]
    assert not any(first & second for first, second in itertools.combinations(splits, 2))
    assert length > 8 or sum(map(len, splits)) == 2**length


def test_length_one_shares_its_two_strings():
    assert strings("train", 1) == strings("test", 1) == {(1,), (2,)}


def test_a_padded_example_is_described_in_bits():
    example = TASK.collate(TASK.mixture("test", [2, 4]))[:1]
    source, target, answer = TASK.describe(example, lambda inputs: functional.one_hot(inputs * 0 + 1))
    assert (target, answer) == ({"00": "00", "01": "01", "10": "11", "11": "10"}[source], "11")


@pytest.mark.parametrize("level", [0, 2.5, 10**9, "oslo"])
def test_a_level_is_a_length(level):
    with pytest.raises(ValueError, match=r"whole number.* 1"):
        TASK.probe_batch(level)

import pytest
import torch
from torch import nn

from deqlab.models.checks.interface import check_cell, check_plain
from deqlab.models.convolution1d import Convolution1dCell
from deqlab.models.dense import DenseCell
from deqlab.models.plain import PlainCell
from deqlab.problem import Problem

TAGS, NUMBERS = Problem("tagging", (3,), 2), Problem("regression", (4,), 1)
TOKENS = torch.tensor([[1, 2, 1], [2, 2, 0]])


class Unmasked(Convolution1dCell):
    def forward(self, z, embedding, real):
        return self.norm(self.outer(z + embedding)) * real


def test_outputs_have_the_shape_of_their_kind():
    assert check_cell(Convolution1dCell(TAGS), TAGS, TOKENS).shape == (2, 3, 2)
    assert check_cell(DenseCell(NUMBERS), NUMBERS, torch.randn(2, 4)).shape == (2, 1)


def test_a_cell_that_reads_the_padding_is_refused():
    with pytest.raises(ValueError, match=r"depend.*padding"):
        check_cell(Unmasked(TAGS), TAGS, TOKENS)


def test_a_dense_cell_refuses_tokens_and_names_integer_inputs():
    with pytest.raises(ValueError, match="one fixed shape"):
        DenseCell(TAGS)
    with pytest.raises(ValueError, match=r"the task's torch\.int64 inputs"):
        check_cell(DenseCell(NUMBERS), NUMBERS, torch.ones(2, 4, dtype=torch.int64))


class MixesSixteenPositions(Convolution1dCell):
    def __init__(self, problem):
        super().__init__(problem)
        self.mix = nn.Linear(16, 16)

    def forward(self, z, embedding, real):
        return self.norm(self.mix((z + embedding).mT).mT)


class Transposed(nn.Linear):
    def forward(self, values):
        return super().forward(values.mT).mT


SUDOKU, GRIDS = Problem("tagging", (6,), 4), torch.randint(1, 6, (2, 16))


@pytest.mark.parametrize(
    ("check", "cell"),
    [
        (check_cell, MixesSixteenPositions(SUDOKU)),
        (check_plain, PlainCell(nn.Sequential(nn.Embedding(6, 4), Transposed(16, 16)))),
    ],
)
def test_a_model_of_one_length_fails_only_the_padding_check_which_names_itself(check, cell):
    with pytest.raises(ValueError, match=r"x17 and 16x16.*check that padding.*\(2, 16\).*17 positions"):
        check(cell, SUDOKU, GRIDS)
    assert check(cell, SUDOKU, GRIDS, padded=False).shape == (2, 16, 4)


def test_an_exception_on_a_single_example_names_the_check_of_independence():
    class Pairs(DenseCell):
        def forward(self, z, drive):
            return (z + drive).view(2, -1).tanh().view(2, 90)

    with pytest.raises(ValueError, match=r"RuntimeError.*independently, on the first example"):
        check_cell(Pairs(NUMBERS), NUMBERS, torch.randn(2, 4))

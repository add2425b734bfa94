import pytest
import torch

from deqlab.models.checks.interface import check_cell
from deqlab.models.convolution1d import Convolution1dCell
from deqlab.models.dense import DenseCell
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

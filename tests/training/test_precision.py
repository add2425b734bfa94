import pytest
import torch
from torch.nn import functional

from deqlab.config.training import Training
from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective
from deqlab.training.precision import gpu_precision
from examples.rings import Rings


def tf32_allowed():
    return torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize(("settings", "allowed"), [({}, False), ({"precision": "tf32"}, True)])
def test_the_precision_holds_during_training_only(settings, allowed):
    task, before, seen = Rings(size=10), tf32_allowed(), set()
    network = Network(DenseCell(task.problem(), width=4), FixedDepth(1))
    objective, training = task_objective(network, task, 0), Training(steps=2, **settings)
    fit(network, lambda batch: seen.add(tf32_allowed()) or objective(batch), task.examples("train", 0.05), training, 0)
    assert seen == {(allowed, allowed)}
    assert tf32_allowed() == before


@pytest.mark.skipif(not torch.cuda.is_available() or torch.cuda.get_device_capability() < (8, 0), reason="no TF32 GPU")
@pytest.mark.parametrize(
    ("product", "shapes"), [(torch.matmul, [(256, 256)] * 2), (functional.conv2d, [(32, 64, 16, 16), (64, 64, 3, 3)])]
)
def test_only_tf32_rounds_coarsely_on_cuda(product, shapes):
    factors = [torch.randn(shape) for shape in shapes]
    exact = product(*(factor.double() for factor in factors))

    def error(precision):
        with gpu_precision(precision):
            return (product(*(factor.cuda() for factor in factors)).cpu() - exact).norm() / exact.norm()

    assert error("float32") < 1e-5 < error("tf32") < 1e-2

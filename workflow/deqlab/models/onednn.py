"""A pass for torch.compile that gives large matrix products on the CPU to oneDNN.

torch leaves them to MKL, which reaches half of oneDNN's speed on AMD's processors with AVX-512.
"""

import torch
from torch import Tensor
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch.fx import Graph, Node

aten = torch.ops.aten
# A call of oneDNN costs ten microseconds more than one of MKL.
_MIN_MULTIPLY_ADDS = 2_000_000


# An operator of our own, since the compiler takes oneDNN's only with constant weights.
@torch.library.custom_op("deqlab::product", mutates_args=())
def _product(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(left, right.t(), bias, "none", [], "")


@_product.register_fake
def _(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    return left.new_empty(len(left), right.shape[1])


class ProductsByOneDNN(CustomGraphPass):
    def __call__(self, graph: Graph) -> None:
        if not torch.backends.mkldnn.is_available() or torch.backends.cpu.get_cpu_capability() != "AVX512":
            return
        for node in list(filter(_is_faster, graph.nodes)):
            node.target = torch.ops.deqlab.product.default
            node.args = (*node.args[-2:], node.args[0] if len(node.args) == 3 else None)

    def uuid(self) -> bytes:
        return get_hash_for_files((__file__,))


def _is_faster(node: Node) -> bool:
    if node.target not in (aten.mm.default, aten.addmm.default) or node.kwargs:
        return False
    *bias, left, right = (argument.meta["val"] for argument in node.args if isinstance(argument, Node))
    sizes = *left.shape, right.shape[1]
    # oneDNN takes up to a millisecond to generate code for a new shape, and a solver's batch shrinks call by call.
    if not all(isinstance(size, int) for size in sizes):
        return False
    return (
        (left.device.type, left.dtype) == ("cpu", torch.float32)
        # It would copy a transposed operand, as in a weight's gradient.
        and left.is_contiguous()
        and all(each.shape == right.shape[1:] for each in bias)
        and left.numel() * right.shape[1] >= _MIN_MULTIPLY_ADDS
    )

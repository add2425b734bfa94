"""Small fixed-point problems and networks."""

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from deqlab.models.equilibrium import Equilibrium
from deqlab.solvers import Anderson, Broyden, Picard

METHODS = [Anderson, Broyden, Picard]


def contraction(size, factor=0.8, dtype=torch.float64, device="cpu"):
    matrix = torch.randn(size, size, dtype=dtype)
    return (matrix * factor / torch.linalg.matrix_norm(matrix, 2)).to(device)


def tanh_layer(weight):
    return lambda z, u: torch.tanh(z @ weight.T + u)


def unrolled(f, z, inputs=(), depth=150, per_sample=None):
    """The independent answer to a solve: autograd through many layers."""
    for _ in range(depth):
        z = f(z, *inputs)
    return z


def equilibrium(tol=1e-10, max_iter=300, **more):
    settings = {"method": "anderson", "tol": tol, "max_iter": max_iter, **more}
    return Equilibrium(settings, {"stop": "residual", **settings})


class PeakMemory(TorchDispatchMode):
    """Tracks the most bytes that tensors made inside the block hold at once."""

    def __init__(self):
        super().__init__()
        self.live, self.peak = {}, 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        given = {StorageWeakRef(t.untyped_storage()) for t in tree_leaves((args, kwargs)) if torch.is_tensor(t)}
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            if (storage := StorageWeakRef(tensor.untyped_storage())) not in given:
                self.live[storage] = tensor.untyped_storage().nbytes()
        self.peak = max(self.peak, self.held())
        return result

    def held(self):
        self.live = {storage: size for storage, size in self.live.items() if not storage.expired()}
        return sum(self.live.values())

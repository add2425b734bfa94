"""Buffers that are derived from the weights, and no longer fit once other weights take their place."""

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase
from torch.nn.utils.parametrizations import _SpectralNorm
from torch.nn.utils.parametrize import ParametrizationList
from torch.nn.utils.spectral_norm import SpectralNorm


def running_statistics(network: nn.Module) -> list[Tensor]:
    """Return the means and variances that BatchNorm and its kin keep up to date."""
    norms = [module for module in network.modules() if isinstance(module, _NormBase) and module.training]
    return [buffer for norm in norms for buffer in (norm.running_mean, norm.running_var) if buffer is not None]


@torch.no_grad()
def refit_spectral_norms(network: nn.Module) -> None:
    """Give both kinds of torch's `spectral_norm` the singular vectors of the weights that they now have.

    In eval mode they trust the vectors that they hold. Any but the true ones underestimate the norm.
    """
    for module in network.modules():
        if not module.training:
            continue
        for hook in module._forward_pre_hooks.values():
            if isinstance(hook, SpectralNorm):
                weight, left, right = (getattr(module, f"{hook.name}_{part}") for part in ("orig", "u", "v"))
                _write_singular_vectors(hook.reshape_weight_to_matrix(weight), left, right)
        if isinstance(module, ParametrizationList) and any(isinstance(each, _SpectralNorm) for each in module):
            _refit_chain(module)


def _refit_chain(chain: ParametrizationList) -> None:
    """Each parametrisation receives what the one before gives."""
    names = ["original"] if chain.is_tensor else [f"original{index}" for index in range(chain.ntensors)]
    arguments = [getattr(chain, name) for name in names]
    for parametrisation in chain:
        if isinstance(parametrisation, _SpectralNorm) and arguments[0].ndim > 1:
            matrix = parametrisation._reshape_weight_to_matrix(arguments[0])
            _write_singular_vectors(matrix, parametrisation._u, parametrisation._v)
        arguments = [parametrisation(*arguments)]


def _write_singular_vectors(matrix: Tensor, left: Tensor, right: Tensor) -> None:
    # The weights of a training that diverged have none.
    if matrix.isfinite().all():
        lefts, _, rights = torch.linalg.svd(matrix.double(), full_matrices=False)
        left.copy_(lefts[:, 0])
        right.copy_(rights[0])

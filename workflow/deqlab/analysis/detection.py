"""How well a score, higher for stranger inputs, tells shifted examples from familiar ones."""

import torch
from torch import Tensor


def auroc(familiar: Tensor, shifted: Tensor) -> float:
    """Return the chance that a shifted example outscores a familiar one, ties counting half."""
    # Importing scikit-learn for this would add a second to every evaluation job.
    ordered = familiar.sort().values
    ranks = torch.searchsorted(ordered, shifted) + torch.searchsorted(ordered, shifted, right=True)
    return ranks.double().mean().item() / (2 * len(familiar))


def tnr_at_95_tpr(familiar: Tensor, shifted: Tensor) -> float:
    """Return the share of shifted examples flagged by a threshold that passes 95% of familiar ones."""
    return (shifted > familiar.quantile(0.95, interpolation="higher")).double().mean().item()

"""A certificate's `posterior.safetensors`, and how to check the certificate from it.

Tensors are named `<part>/<block>.<tensor>`. The parts are `equilibrium` and the controls. The blocks are `U`, `W`,
`head` and, if convolutional, `b`.

- `mean` and `prior_mean`: the means of the posterior and the prior.
- `log_ratio`: ln(the posterior's standard deviation / the prior's). The prior's is `prior_scale`, or 1 for a
  data-free convolutional one.
- `log_scales`, if convolutional: each frequency's scale before rounding. It multiplies prior and posterior alike.

The metadata `deqlab` is JSON: each part's `settings` and `result`, the solver, and a fingerprint of the training set.
"""

import hashlib
import math
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from deqlab.bounds.certificate import Posterior, Result, initial_cell, measure, policy_of, split_examples
from deqlab.config.certificate import Certificate
from deqlab.core.errors import InputError
from deqlab.io.tensors import read_tensors, write_tensors
from deqlab.models.network import Network
from deqlab.models.policy import build_policy
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task, unshifted_examples


def write_posteriors(
    path: Path,
    posteriors: Mapping[str, Posterior],
    pool: Examples,
    n_classes: int,
    solver: Mapping[str, Any],
    provenance: Mapping[str, str],
) -> None:
    """Write a certificate's posterior and those of its controls. `solver` is the component of the DEQ's policy."""
    tensors = {
        f"{part}/{name}": tensor for part, posterior in posteriors.items() for name, tensor in posterior.weights.items()
    }
    parts = {
        part: {"settings": posterior.settings.model_dump(mode="json"), "result": posterior.result}
        for part, posterior in posteriors.items()
    }
    header = {"parts": parts, "pool": _fingerprint(pool), "n_classes": n_classes, "policy": solver, **provenance}
    write_tensors(path, tensors, header, checked=True)


def recheck(path: str | PathLike[str], task: Task, part: str = "equilibrium", seed: int | None = None) -> Result:
    """Compute a certificate again, on the CPU, from its stored posterior and the data. Nothing is trained.

    Other data is refused, and so is a data-free prior that is not the one which the settings give. A learned prior is
    taken from the file.

    Args:
        path: A run's `certificates/<name>/posterior.safetensors`.
        task: The task, with the source and the options that the run had.
        part: `equilibrium`, or one of the controls `depth_one` and `tuned_depth_one`.
        seed: With a number, other networks are drawn from the posterior than in the run.

    Returns:
        The columns of the table `certificates`, and the run's figure as `stored_certificate`.
    """
    tensors, header = read_tensors(Path(path))
    if part not in header.get("parts", {}):
        raise InputError(f"{path} holds no posterior {part!r}. It has: {', '.join(header.get('parts', ['none']))}")
    stored = header["parts"][part]
    settings = Certificate(**stored["settings"])
    pool, test = map(task.collate, unshifted_examples(task))
    given, certified = _fingerprint(pool), header["pool"]
    if given["labels"] != certified["labels"] or not math.isclose(
        given["mean_square"], certified["mean_square"], rel_tol=1e-4
    ):
        raise InputError(
            f"{path} was certified on other data ({certified['count']:,} training examples, and this task has "
            f"{given['count']:,}). Give the task the source and the options that the run's config has."
        )

    policy = policy_of(part, build_policy(header["policy"]))
    split = split_examples(settings, pool, test, header["n_classes"])
    cell = initial_cell(settings, split.certifying, header["n_classes"], policy)
    weights = {name.partition("/")[2]: tensor for name, tensor in tensors.items() if name.startswith(f"{part}/")}
    for name, block in cell.blocks.items() if settings.prior == "data_free" else ():
        if not torch.allclose(weights[f"{name}.prior_mean"], block.prior_mean, atol=1e-5):
            raise InputError(f"{path}: the prior of {name} is not the data-free one that its settings give")
    cell.registered.load_state_dict(weights)
    stream = "certify" if seed is None else f"recheck {seed}"
    result = measure(settings, Network(cell, policy).eval(), cell, split, stream)
    return result | {"stored_certificate": stored["result"]["certificate"]}


def _fingerprint(pool: Examples) -> dict[str, Any]:
    """Tell one pool from another, in any rounding. The order counts, since it decides what a learned prior saw."""
    squares = pool.inputs.flatten(1).square().mean(1, dtype=torch.float64)
    return {
        "count": len(pool),
        "labels": hashlib.sha256(pool.targets.long().numpy().tobytes()).hexdigest(),
        "mean_square": float((squares * (2 + torch.arange(len(pool)).sin())).mean() / 2),
    }

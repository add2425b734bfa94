"""Model files: the weights, and all that is needed to rebuild the network around them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from deqlab.core.errors import InputError
from deqlab.io.tensors import read_tensors, write_tensors
from deqlab.migrations.defaults import model_from_format_1
from deqlab.models.cell import build_cell, made_up_inputs
from deqlab.models.network import Network
from deqlab.models.passes import Iteration
from deqlab.models.plain import Plain, build_plain
from deqlab.models.policy import build_policy
from deqlab.problem import Problem
from deqlab.seeding import seed_globals, seeded


@dataclass(frozen=True)
class Blueprint:
    """A network without its weights. `cell` and `policy` are mappings of a `class` and its options.

    `iteration` holds the fields of an `Iteration` that differ from their defaults.
    """

    problem: Problem
    cell: Mapping[str, Any]
    policy: Mapping[str, Any]
    iteration: Mapping[str, Any] = field(default_factory=dict)

    def build(self) -> Network:
        is_plain = self.policy["class"] == f"{Plain.__module__}:{Plain.__name__}"
        cell = (build_plain if is_plain else build_cell)(self.cell, self.problem)
        network = Network(cell, build_policy(self.policy), Iteration(**self.iteration))
        # A cell may need other inputs than these made-up ones. Its policy then adapts to the first real batch.
        with suppress(Exception):
            network.policy.adapt(network.cell, made_up_inputs(self.problem))
        return network

    def initialise(self, seed: int) -> Network:
        """Build the network with the initial weights that every variant of `seed` shares."""
        seed_globals("weights", seed)
        return self.build()


def save_network(path: Path, network: Network, blueprint: Blueprint, provenance: Mapping[str, Any]) -> None:
    write_tensors(
        path, network.state_dict(), {**asdict(blueprint), "iteration": asdict(network.iteration), **provenance}
    )


def load_network(path: str | PathLike[str]) -> Network:
    weights, header = read_tensors(Path(path))
    if "cell" not in header:
        raise InputError(f"{path} holds no model")
    if header["format_version"] == 1:
        header = model_from_format_1(header)
    problem = Problem.from_json(header["problem"])
    with seeded("loading"):
        network = Blueprint(problem, header["cell"], header["policy"], header.get("iteration", {})).build()
    network.load_state_dict(weights)
    return network.eval()

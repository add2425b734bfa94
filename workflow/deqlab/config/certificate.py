"""Settings of a PAC-Bayes certificate."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from deqlab.config.base import Count, Positive, Probability, Settings
from deqlab.config.training import Training


class Certificate(Settings):
    """The total failure probability is `delta` + `delta_monte_carlo`.

    `delta` is divided among `priors_tried`, which must count every prior that was compared on the
    certifying examples. A `learned` prior is trained on `prior_share` of the examples, and the
    certificate uses only the rest.
    """

    dataset: str = "mnist"
    prior: Literal["data_free", "learned"]
    features: Literal["pixels", "edges"] = "pixels"
    width: Count = 128
    prior_scale: Positive = 0.03
    prior_share: Probability = 0.5
    prior_train: Training | None = None
    train: Training
    draws: Annotated[Count, Field(ge=2)] = 5_000
    examples_per_draw: Count = 64
    delta: Probability = 0.025
    delta_monte_carlo: Probability = 0.01
    priors_tried: Count = 100

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.prior == "learned") != (self.prior_train is not None):
            raise ValueError("a `learned` prior needs `prior_train`, and a `data_free` one cannot have it")
        if self.delta + self.delta_monte_carlo >= 1:
            raise ValueError("delta + delta_monte_carlo must be below 1")
        return self

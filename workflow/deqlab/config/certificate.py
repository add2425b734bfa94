"""Settings of a PAC-Bayes certificate."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from deqlab.config.base import Component, Count, Natural, Positive, Probability, Settings, Share, errors_under, merge
from deqlab.config.training import UnvalidatedTraining

_SHARED_WITH_CONTROLS = {"dataset", "prior", "features", "delta", "delta_monte_carlo", "tuned_depth_one", "cell"}


class Convolution(Settings):
    """Shapes of the `convolutional` classifier. Frequencies are the highest sum of a cosine pattern's two.

    A learned prior trains on images under random affine maps, whose entries are within `jitter` of the identity's.
    """

    kernel: Literal[2, 4, 6, 8, 10] = 6
    frequencies: Natural = 5
    head_frequencies: Natural = 4
    rotations: Literal[1, 2, 4] = 1
    jitter: Share = 0


class Certificate(Settings):
    """The total failure probability is `delta` + `delta_monte_carlo`.

    `delta` is divided among `priors_tried`, which must count every prior that was compared on the
    certifying examples. A `learned` prior is trained on `prior_share` of the examples, and the
    certificate uses only the rest. `tuned_depth_one` is laid over the other settings, to give a second
    control without recurrence. A `cell` takes the place of `architecture` and `width`.
    """

    dataset: str = "mnist"
    architecture: Literal["contractive", "convolutional"] = "contractive"
    convolution: Convolution = Convolution()
    cell: Component | None = None
    prior: Literal["data_free", "learned"]
    features: Literal["pixels", "edges"] = "pixels"
    width: Count = 128
    prior_scale: Positive = 0.03
    prior_share: Probability = 0.5
    prior_train: UnvalidatedTraining | None = None
    train: UnvalidatedTraining
    draws: Annotated[Count, Field(ge=2)] = 5_000
    examples_per_draw: Count = 64
    delta: Probability = 0.025
    delta_monte_carlo: Probability = 0.01
    priors_tried: Count = 100
    tuned_depth_one: dict[str, Any] = {}

    def tuned_control(self) -> "Certificate | None":
        shared = self.model_dump(exclude={"tuned_depth_one"})
        return Certificate(**merge(shared, self.tuned_depth_one, "certificate")) if self.tuned_depth_one else None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.prior == "learned") != (self.prior_train is not None):
            raise ValueError("a `learned` prior needs `prior_train`, and a `data_free` one cannot have it")
        if self.delta + self.delta_monte_carlo >= 1:
            raise ValueError("delta + delta_monte_carlo must be below 1")
        if self.cell and (self.architecture, self.features) != ("contractive", "pixels"):
            raise ValueError("a `cell` is the whole classifier: leave out `architecture` and `features`")
        if self.architecture == "convolutional" and self.features != "pixels":
            raise ValueError("a `convolutional` classifier takes pixels, not other `features`")
        if self.architecture == "convolutional" and self.width % self.convolution.rotations:
            raise ValueError("`width` must be a multiple of convolution.rotations")
        for key in sorted(self.tuned_depth_one.keys() & _SHARED_WITH_CONTROLS):
            raise ValueError(f"tuned_depth_one.{key}: a control with another {key} would not be comparable")
        with errors_under("tuned_depth_one"):
            self.tuned_control()
        return self

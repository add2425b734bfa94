"""The recipe that gives the linear MMSE filter, and the equilibrium that shares it, their prior."""

from deqlab.core.errors import InputError
from deqlab.models.deblurring import LinearMmse
from deqlab.models.network import Network
from deqlab.tasks.known_blur import KnownBlur
from deqlab.tasks.task import Task
from deqlab.training.recipe import Recipe


class ImagePrior(Recipe):
    """Fits the prior to the sharp training images. It lies in buffers, so the model's file keeps it."""

    def begin(self, network: Network, task: Task) -> None:
        filters = [module for module in network.modules() if isinstance(module, LinearMmse)]
        if not filters or not isinstance(task, KnownBlur):
            raise InputError("the recipe ImagePrior is for LinearMmse, ClippedMmse or PosteriorCell on KnownBlur")
        for model in filters:
            model.fit_prior(task.sharp_training_images(), task.noise)

"""Picture one trained model's state over the iterations, on the first test example of each level."""

from pathlib import Path

from deqlab.analysis.pictures import state_pictures
from deqlab.experiments.shift.jobs import PictureStates
from deqlab.experiments.shift.tables import STATES
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.support.measured_model import MeasuredModel


def picture_states(
    job: Job[PictureStates], worker: Worker, *, model: Path, outcome: Path, data: Path, states: Path
) -> None:
    rows = []
    measured = MeasuredModel.open(job.settings, worker, model, outcome, data)
    if measured:
        network = measured.network.eval()
        for level in job.settings.test_levels:
            example = measured.tests[level][:1].to(worker.device)
            for iteration, picture in state_pictures(network, measured.task, example, job.settings.iterations):
                pixels = {"shape": list(picture.shape), "pixels": picture.flatten().tolist()}
                rows.append(measured.place(level) | {"iteration": iteration, **pixels})
    job.write_rows(states, STATES, rows)


if __name__ == "__main__":
    run_on_device(picture_states)

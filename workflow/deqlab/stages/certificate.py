"""Compute one PAC-Bayes certificate, and its controls, and store their posteriors."""

from pathlib import Path

from deqlab.bounds.certificate import Posterior, certify_with_controls
from deqlab.bounds.stored import write_posteriors
from deqlab.experiments.bounds.jobs import Certify
from deqlab.experiments.bounds.tables import CERTIFICATES
from deqlab.models.policy import build_policy
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.support.problem_file import read_problem
from deqlab.tasks.examples import read_examples
from deqlab.tasks.task import build_task


def compute_certificate(
    job: Job[Certify], worker: Worker, *, data: Path, problem: Path, certificates: Path, posterior: Path
) -> None:
    settings, task, sets = job.settings.certificate, build_task(job.settings.task), read_examples(data)
    pool, test = (task.collate(sets[split]) for split in ("train", "test"))
    policy, n_classes = build_policy(job.settings.policy), read_problem(problem).n_outputs
    parts: dict[str, Posterior] = {}
    result = certify_with_controls(
        settings, pool, test, n_classes, policy, worker.device, worker.checkpoint, job.remembered, parts.__setitem__
    )
    write_posteriors(posterior, parts, pool, n_classes, job.settings.policy, job.provenance)
    print(result)
    labels = settings.model_dump(include={"dataset", "architecture", "prior", "features"})
    if settings.cell:
        labels["architecture"] = settings.cell["class"].rpartition(":")[2]
    job.write_rows(certificates, CERTIFICATES, [result], **labels)


if __name__ == "__main__":
    run_on_device(compute_certificate)

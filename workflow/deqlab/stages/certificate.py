"""Compute one PAC-Bayes certificate, and its controls."""

from pathlib import Path

from deqlab.bounds.certificate import certify_with_controls
from deqlab.experiments.bounds.jobs import Certify
from deqlab.experiments.bounds.tables import CERTIFICATES
from deqlab.models.policy import build_policy
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.problem_file import read_problem
from deqlab.tasks.examples import read_examples


def compute_certificate(job: Job[Certify], worker: Worker, *, data: Path, problem: Path, certificates: Path) -> None:
    settings, sets = job.settings.certificate, read_examples(data)
    policy, n_classes = build_policy(job.settings.policy), read_problem(problem).n_outputs
    result = certify_with_controls(
        settings, sets["train"], sets["test"], n_classes, policy, worker.device, worker.checkpoint, job.remembered
    )
    print(result)
    labels = settings.model_dump(include={"dataset", "architecture", "prior", "features"})
    job.write_rows(certificates, CERTIFICATES, [result], **labels)


if __name__ == "__main__":
    run_on_device(compute_certificate)

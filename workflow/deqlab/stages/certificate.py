"""Compute one PAC-Bayes certificate."""

from deqlab.bounds.certificate import certify
from deqlab.config.certificate import Certificate
from deqlab.config.job import Job
from deqlab.models.policy import build_policy
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job_files import read_problem, write_rows
from deqlab.tasks.examples import read_examples


def compute_certificate(job: Job, worker: Worker) -> None:
    settings, data = Certificate(**job.settings["certificate"]), read_examples(job.input("data", "data"))
    policy, n_classes = build_policy(job.settings["policy"]), read_problem(job).n_outputs
    result = certify(settings, data["train"], data["test"], n_classes, policy, worker.device, worker.checkpoint)
    print(result)
    labels = settings.model_dump(include={"dataset", "prior", "features"})
    write_rows(job, "certificates", [result], name=job.wildcards["certificate"], architecture="contractive", **labels)


if __name__ == "__main__":
    run_on_device("certificate", compute_certificate)

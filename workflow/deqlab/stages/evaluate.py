"""Measure one trained model at every level: scores, probes, path independence and Gram statistics."""

from collections.abc import Iterator

import torch

from deqlab.analysis.alignment import alignment
from deqlab.analysis.deviations import DeviationStudy
from deqlab.analysis.gram import GramRanges
from deqlab.analysis.probes import probe_policies
from deqlab.analysis.scoring import device_of, score_examples
from deqlab.config.job import Job
from deqlab.core.seeding import torch_stream
from deqlab.io.files import read_json
from deqlab.io.tables import Row
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.storage import load_network
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job_files import write_rows
from deqlab.tasks.examples import Examples, read_examples
from deqlab.tasks.task import Task, build_task


@torch.no_grad()
def evaluate(job: Job, worker: Worker) -> None:
    rows: dict[str, list[Row]] = {table: [] for table in job.outputs}
    outcome = read_json(job.input("model", "outcome"))
    if outcome["status"] == "ok":
        task, network = build_task(job.settings["task"]), load_network(job.input("model", "model")).to(worker.device)
        tests = {float(level): examples for level, examples in read_examples(job.input("test_data", "data")).items()}
        probes = probe_policies(network.policy, job.settings["probes"], job.settings["swapped"], outcome["validation"])
        probed = {"native": network} | {name: Network(network.cell, policy) for name, policy in probes.items()}
        for level in job.settings["test_levels"]:
            print(f"Level {level:g}", flush=True)
            rows["metrics"] += [row | {"level": level} for row in _metrics(job, probed, task, tests[level])]
            rows["examples"] += [row | {"level": level} for row in _worked_example(network, task, tests[level])]
        rows["gram"], rows["detection"] = _gram_tables(job, network, task, tests)
    for table, content in rows.items():
        labelled = (row | {"in_distribution": row["level"] in job.settings["train_levels"]} for row in content)
        write_rows(job, table, labelled, definition=job.settings["gram"]["definition"])


def _metrics(job: Job, probed: dict[str, Network], task: Task, examples: Examples) -> Iterator[Row]:
    batch_size = job.settings["batch_size"]
    for probe, network in probed.items():
        scores = score_examples(network, task, examples, batch_size)
        if probe == "native":
            scores |= task.score_with_model(network, examples.to(device_of(network)))
            if isinstance(network.policy, Equilibrium):
                scores["alignment"] = alignment(
                    network, task, examples[: job.settings["gram"]["test_examples"]], batch_size
                )
        for metric, values in scores.items():
            yield {"probe": probe, "metric": metric, "value": values.double().mean().item(), "n": len(values)}


def _worked_example(network: Network, task: Task, examples: Examples) -> Iterator[Row]:
    first = task.collate(examples[:1].to(device_of(network)))
    if text := task.describe(first, network):
        yield dict(zip(("source", "target", "output"), text, strict=True))


def _gram_tables(job: Job, network: Network, task: Task, tests: dict[float, Examples]) -> tuple[list[Row], list[Row]]:
    gram, data = job.settings["gram"], read_examples(job.input("train_data", "data"))
    # The training set is ordered by level, so a subset has to be drawn at random.
    subset = torch.randperm(len(data["train"]), generator=torch_stream("gram"))[: gram["train_examples"]]
    study = DeviationStudy(network, task, GramRanges(gram["definition"], gram["orders"]), job.settings["batch_size"])
    study.fit(data["train"][subset], data["validation"])
    subsets = {level: examples[: gram["test_examples"]] for level, examples in tests.items()}
    return study.tabulate(subsets, job.settings["train_levels"])


if __name__ == "__main__":
    run_on_device("evaluate", evaluate)

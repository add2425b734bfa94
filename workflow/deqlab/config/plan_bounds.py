"""The jobs of the `bounds` experiment."""

from deqlab.config.bounds import Bounds
from deqlab.config.graph import Graph
from deqlab.config.plan_shift import EQUILIBRIUM
from deqlab.config.run import BOUNDS


def plan_bounds(graph: Graph, bounds: Bounds) -> None:
    policy = {"class": EQUILIBRIUM, "solver": bounds.solver.model_dump(), "backward": bounds.backward.model_dump()}
    data = {}
    for dataset, task in bounds.datasets.items():
        facts_key = f"{BOUNDS}/{dataset}"
        data[dataset] = {"data": graph.add("bounds_data", [dataset], graph.data_settings(task, facts_key))}
        for architecture, cell in bounds.architectures.items():
            pair = [dataset, architecture]
            model = {"task": task, "cell": cell, "policy": policy, "batch_size": bounds.eval_batch_size}
            grid = {
                "n_samples": sorted({*bounds.curves.n_samples, *bounds.n_samples}),
                "n_params": sorted(bounds.curves.n_params),
                "delta": bounds.delta,
            }
            graph.add("constants", pair, model | grid | bounds.estimation.model_dump(), data[dataset])
            study = {"n_samples": sorted(bounds.n_samples), "subsamples": bounds.subsamples}
            for seed in bounds.seeds:
                settings = model | study | {"train": bounds.train.model_dump(), "seed": seed}
                graph.add("gaps", [*pair, seed], settings, data[dataset])
            plan = bounds.reconstruction
            if plan and architecture in plan.radii and graph.resolved.facts[facts_key].kind == "tomography":
                settings = {"radii": sorted(plan.radii[architecture]), "train": plan.train.model_dump()}
                graph.add("reconstruct", pair, model | settings | {"delta": bounds.delta}, data[dataset])
    for name, certificate in bounds.certificates.items():
        settings = {"certificate": certificate.model_dump(), "policy": policy}
        graph.add("certificate", [name], settings, data[certificate.dataset])

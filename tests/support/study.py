"""The tables of a made-up study that uses every kind of result, judged by the real code."""

from itertools import product

import numpy as np

from deqlab.experiments.shift.hypotheses import Hypothesis
from tests.support.judging import judged, plan_of
from tests.support.tables import write_tables

TITLE = "<b>数字</b> & $5 to $6, Привет"
SEEDS = [0, 1, 2, 3]
LABELS = {
    "deq": "DEQ",
    "_mine": "_mine",
    "jfb": "Jacobian-free DEQ",
    "phantom": "phantom-gradient DEQ",
    "truncated": "truncated fixed depth",
    "untied": "untied depth 4",
    "gated": "gated 100% #1",
    "shallow": "depth 1",
}
GAINS = {
    "deq": 0,
    "_mine": 0.1,
    "jfb": 0,
    "phantom": -0.05,
    "truncated": 0.02,
    "untied": -0.1,
    "gated": 0.04,
    "shallow": -0.2,
}
SITES = ["oslo", "lima", "a site whose name is very long", "pune", "cairo", "quito"]
HYPOTHESES = {
    "digits": {
        "untying_helps": Hypothesis(variant="untied", baseline="deq", metric="accuracy", above=0),
        "mine_wins": Hypothesis(variant="_mine", baseline="deq", metric="accuracy", above=0, primary=True),
        "turned": Hypothesis(variant="phantom", baseline="deq", metric="accuracy", shift="turned", above=-0.01),
    },
    "sites": {
        "lima": Hypothesis(
            variant="deq",
            baseline="_mine",
            metric="squared_error",
            levels=["lima"],
            below=0,
            statement="DEQs <i>err</i> less.",
        )
    },
}


def own_study(folder, finished=SEEDS):
    """`digits` has eight variants and a metric of its own, and `sites` is a regression over named domains."""
    noise = np.random.default_rng(0)
    rows = {name: [] for name in ("metrics", "shifts", "budgets", "snapshots", "curves")}
    plans = [_plan("digits", LABELS), _plan("sites", {"deq": "DEQ", "_mine": "_mine"})]

    def measure(table, run, level, metric, value, **more):
        labels = {"probe": "native", "level": level, "in_distribution": level == 0 and table != "shifts"}
        rows[table].append(run | labels | {"metric": metric, "value": value + noise.normal(0, 0.005), **more})

    for name, variant, seed in ((plan.experiment, *run) for plan in plans for run in product(plan.variants, finished)):
        run = {"experiment": name, "variant": variant, "seed": seed}
        backward = {"backward_iterations": 8, "backward_converged": 0.9} if (name, variant) == ("digits", "deq") else {}
        rows["curves"] += [
            run | backward | {"phase": "train", "step": 25_000 * step, "loss": 1 / step} for step in (1, 2, 4)
        ]
        for level, site in enumerate(SITES) if name == "sites" else ():
            measure("metrics", run, level, "squared_error", 1 + level + GAINS[variant], domain=site)
        for level in range(3) if name == "digits" else ():
            accuracy = 0.8 - 0.2 * level + GAINS[variant]
            measure("metrics", run, level, "accuracy", accuracy)
            measure("metrics", run, level, "top_margin", 3 * accuracy)
            measure("shifts", run, 15 * (level + 1), "accuracy", accuracy, shift="turned")
            for step in (1, 16, 256):
                measure("budgets", run, level, "accuracy", accuracy * min(1, step / 16), budget=step, probe="picard")
                measure("snapshots", run, level, "accuracy", accuracy * step / 256, update=step)
    jobs = {f"evaluate/{row['experiment']}/{row['variant']}/{row['seed']}" for row in rows["curves"]}
    outcomes = {variant: {"n_params": 4000 if variant == "untied" else 1000, "n_train": 500} for variant in LABELS}
    sources = [{"job": job, "commit": "abc", "source": "elsewhere" if "sites" in job else None} for job in sorted(jobs)]
    return write_tables(
        folder, rows | judged(plans, rows, outcomes=outcomes, finished_seeds=finished) | {"sources": sources}
    )


def _plan(name, labels):
    digits = name == "digits"
    row = {
        "experiment": name,
        "title": TITLE if digits else "Prices by site",
        "level_name": "noise σ" if digits else "site",
        "labels": list(labels.values()),
        "policies": ["equilibrium"] * len(labels),
        "descriptions": ["Solves for the cell's fixed point"] * len(labels),
        "train_levels": [0],
        "shifted_levels": [1, 2] if digits else list(range(1, len(SITES))),
        "domains": [] if digits else SITES,
        "min_accuracy": 0.5,
        "headline": "accuracy" if digits else "squared_error",
        "own_metrics": ["top_margin"] * digits,
        "baseline": "deq",
        "shifts": ["turned"] * digits,
        "shift_level_names": ["rotation (degrees)"] * digits,
    }
    return plan_of(labels, SEEDS, hypotheses=HYPOTHESES[name], depth_one="shallow" if digits else None, **row)

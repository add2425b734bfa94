"""Made-up measurements, put through the real judge."""

from itertools import product

import numpy as np

from deqlab.analysis.claims import corrected
from deqlab.experiments.claims import Gathered
from deqlab.experiments.shift.claims import summarise
from deqlab.experiments.shift.hypotheses import Hypothesis
from tests.support.tables import TABLES


def plan_of(variants, seeds, **row):
    """Return the plan of an experiment without claims. `row` goes into its row of the table `experiments`."""
    usual = {"experiment": "x", "shifted_levels": [1], "min_accuracy": 0, "domains": [], "headline": "accuracy"}
    return {
        "row": usual | {"variants": list(variants), "seeds": list(seeds), "planned_seeds": len(seeds)} | row,
        "planned_seeds": list(seeds),
        "models": {variant: f"settings of {variant}" for variant in variants},
        "overlaps": [],
        "auto_depths": [],
        "hypotheses": {},
        "primary": [],
        "paper_claims": False,
        "has_accuracy": True,
        "has_gram": False,
        "twins": {},
        "gradients": {},
        "caps": {},
        "depth_one": None,
        "equal_budget": None,
    }


def judged(plans, rows, diverged=(), depths=None, **options):
    """Judge `rows`, which go by table, as if every job had finished. `diverged` lists (variant, seed)."""
    records, finished = {}, set()
    for plan in plans:
        name = plan["row"]["experiment"]
        for variant, seed in product(plan["row"]["variants"], plan["row"]["seeds"]):
            status = "diverged" if (variant, seed) in diverged else "ok"
            outcome = {"status": status, "validation": {}, "depth": (depths or {}).get(variant)}
            records[f"models/{name}/{variant}/seed{seed}/outcome.json"] = outcome
            finished.add(f"evaluate/{name}/{variant}/{seed}")
    tables = {name: table.of(rows.get(name, [])) for name, table in TABLES.items()}
    return summarise(plans, Gathered(lambda name: [tables[name]], records, finished, **options))


def rows_of(scores, metric="accuracy", domains=False, same_examples=True, first_seed=0, groups=None):
    """Return the tables of `scores[variant][level]`, each seeds × examples. A seed that is all NaN gets no row.

    `groups` has each example's group, for each level.
    """
    rows = []
    for variant, levels in scores.items():
        for level, by_seed in enumerate(levels, start=1):
            place = {"level": level, "in_distribution": False, "domain": f"site {level}" if domains else None}
            labels = {"experiment": "x", "variant": variant, "probe": "native", "metric": metric, **place}
            rows += [
                labels
                | {"seed": seed, "value": np.nanmean(values), "n": np.count_nonzero(~np.isnan(values))}
                | {"values": values, "test_set": "one" if same_examples else str(level)}
                | {"groups": groups and groups[level - 1]}
                for seed, values in enumerate(np.asarray(by_seed, float), start=first_seed)
                if not np.isnan(values).all()
            ]
    return {"metrics": list(map(TABLES["metrics"].pick, rows)), "metrics_by_example": rows}


def hypothesis(**settings):
    return Hypothesis(**{"variant": "a", "baseline": "b", "metric": "accuracy", "above": 0} | settings).model_dump()


def verdict_on(rows, seeds, variants="ab", diverged=(), **settings):
    """Return the row of one primary hypothesis, which by default is that `a` is more accurate than `b`."""
    plan = plan_of(variants, range(seeds)) | {"hypotheses": {"mine": hypothesis(primary=True, **settings)}}
    (row,) = corrected(judged([plan], rows, diverged).claims)
    return row

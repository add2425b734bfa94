"""Made-up measurements, put through the real judge."""

from dataclasses import replace
from itertools import product

import numpy as np

from deqlab.analysis.claims import ClaimTest
from deqlab.analysis.primary_tests import PrimaryRecord, judge_all
from deqlab.experiments.bounds import claims as bounds
from deqlab.experiments.bounds.plan import BoundsPlan, Dataset
from deqlab.experiments.claims import TABLES, Gathered
from deqlab.experiments.shift import claims as shift
from deqlab.experiments.shift.hypotheses import Hypothesis
from deqlab.experiments.shift.plan import ShiftPlan
from deqlab.experiments.shift.settings import PAPER_TASKS
from deqlab.stages.tables import judged_tables

_EMPTY = (
    "train_levels gram_levels domains own_metrics shifts shift_level_names differences primary auto_depths overlaps"
)


def plan_of(variants, seeds, **fields):
    """Return the plan of an experiment that has no claims, unless `fields` give it some."""
    usual = {
        **{name: [] for name in _EMPTY.split()},
        **{name: {} for name in ("hypotheses", "matched", "caps")},
        **dict.fromkeys(["claim_level", "spurious_level", "same_data_as", "depth_one", "equal_budget"]),
        **{"experiment": "x", "title": "Mine", "about": "", "level_name": "level", "headline": "accuracy"},
        **{"shifted_levels": [1], "min_accuracy": 0, "paper_claims": False, "has_accuracy": True, "has_gram": False},
        **{name: [""] * len(variants) for name in ("policies", "descriptions", "sweeps")},
        "labels": [variant.upper() for variant in variants],
        "baseline": next(iter(variants)),
        "planned_seeds": list(seeds),
        "models": {variant: f"settings of {variant}" for variant in variants},
        "gradients": dict.fromkeys(variants, "implicit"),
    }
    usual["repeats"] = fields["experiment"] if fields.get("experiment") in PAPER_TASKS else ""
    return ShiftPlan(variants=list(variants), seeds=list(seeds), **usual | fields)


def _gathered(rows, records=None, finished=()):
    return Gathered(lambda name: [TABLES[name].of(rows.get(name, []))], records, finished)


def _as_rows(tables):
    return {name: table.to_pylist() for name, table in tables.items()}


def judged(plans, rows, diverged=(), outcomes=None, record=None, is_partial=False, finished_seeds=None):
    """Return the rows of the tables that judging `rows` adds, by table. `diverged` lists (variant, seed).

    `outcomes` has further columns of `runs` by variant. Without `finished_seeds`, every job has finished.
    """
    records, finished = {}, set()
    for plan in plans:
        for variant, seed in product(plan.variants, plan.seeds if finished_seeds is None else finished_seeds):
            outcome = {"status": "diverged" if (variant, seed) in diverged else "ok", "validation": {}}
            outcome |= (outcomes or {}).get(variant, {})
            records[f"models/{plan.experiment}/{variant}/seed{seed}/outcome.json"] = outcome
            finished.add(f"evaluate/{plan.experiment}/{variant}/{seed}")
    summary = shift.summarise(plans, _gathered(rows, records, finished))
    return _as_rows(judged_tables([summary], record or PrimaryRecord(), is_partial))


def bound_claims(rows, seeds, mnist=()):
    """Return the rows of the bound's claims on the architecture `a` and the data set `d`."""
    datasets = {"d": Dataset(paper_data="mnist", in_paper=True) if mnist else Dataset()}
    plan = BoundsPlan(
        datasets=datasets, architectures=["a"], seeds=seeds, planned_seeds=seeds, has_gaps=True, is_streamed=False
    )
    return _as_rows(judged_tables([bounds.summarise([plan], _gathered(rows))], PrimaryRecord(), False))["claims"]


def claim_test(claim, evidence, experiment="x", seeds_to_come=0, **fields):
    count, evidence = len(evidence.effects), replace(evidence, variant=evidence.variant or "a")
    return ClaimTest(claim, evidence, experiment, range(count), range(count + seeds_to_come), **fields)


def results_of(tests):
    return judge_all(tests, PrimaryRecord())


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
    return Hypothesis(**{"variant": "a", "baseline": "b", "metric": "accuracy", "above": 0} | settings)


def verdict_on(rows, seeds, variants="ab", diverged=(), **settings):
    """Return the row of one primary hypothesis, which by default is that `a` is more accurate than `b`."""
    plan = plan_of(variants, range(seeds), hypotheses={"mine": hypothesis(primary=True, **settings)})
    (row,) = judged([plan], rows, diverged)["claims"]
    return row

"""Made-up measurements, put through the real judge."""

from itertools import product

from deqlab.experiments.claims import Gathered
from deqlab.experiments.shift.claims import summarise
from tests.support.tables import TABLES


def plan_of(variants, seeds, **row):
    """Return the plan of an experiment without claims. `row` goes into its row of the table `experiments`."""
    usual = {"experiment": "x", "shifted_levels": [1], "min_accuracy": 0, "domains": [], "headline": "accuracy"}
    return {
        "row": usual | {"variants": list(variants), "seeds": list(seeds), "planned_seeds": len(seeds)} | row,
        "hypotheses": {},
        "primary": [],
        "paper_claims": False,
        "has_accuracy": True,
        "has_gram": False,
        "twins": {},
        "caps": {},
        "depth_one": None,
        "equal_budget": None,
    }


def judged(plans, rows, diverged=()):
    """Judge `rows`, which go by table, as if every job had finished. `diverged` lists (variant, seed)."""
    records, finished = {}, set()
    for plan in plans:
        name = plan["row"]["experiment"]
        for variant, seed in product(plan["row"]["variants"], plan["row"]["seeds"]):
            status = "diverged" if (variant, seed) in diverged else "ok"
            records[f"models/{name}/{variant}/seed{seed}/outcome.json"] = {"status": status, "validation": {}}
            finished.add(f"evaluate/{name}/{variant}/{seed}")
    tables = {name: table.of(rows.get(name, [])) for name, table in TABLES.items()}
    return summarise(plans, Gathered(tables, records, finished))

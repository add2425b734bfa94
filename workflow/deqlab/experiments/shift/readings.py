"""The ways to read Gram statistics, and the report's comparison of them."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from deqlab.reporting.captions import labels_of, number, percentage, place_text
from deqlab.reporting.results import Results, select
from deqlab.reporting.sheets import Sheet
from deqlab.reporting.terms import plain

DEFINITIONS = ("row_sums", "triangle")
READINGS = {"pooled": "pooled", "per_step": "per step", "unequal": "pooled in the DEQ only"}


def reading_text(reading: str, definition: str) -> str:
    return READINGS[reading] + (f", from {plain(definition)}" if definition else "")


def claim_name(name: str, reading: str, other_definition: str) -> str:
    """A Gram claim's plain name stands for the pooled reading, in the run's main definition."""
    return "_".join(part for part in (name, reading, other_definition) if part not in ("pooled", ""))


def every_reading(table: Callable[[str], pd.DataFrame]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Join `gram` and `detection` to the tables of their other readings. The main definition has no name there."""
    main = table("gram").groupby("experiment").definition.first()

    def joined(name: str) -> pd.DataFrame:
        more = table(f"{name}_readings")
        other = more.definition.where(more.definition != more.experiment.map(main).astype(object)).fillna("")
        parts = [table(name).assign(reading="pooled", other_definition=""), more.assign(other_definition=other)]
        return pd.concat(parts, ignore_index=True)

    return joined("gram"), joined("detection")


def all_readings(results: Results) -> tuple[pd.DataFrame, pd.DataFrame]:
    return every_reading(results.table)


def detector_sheets(results: Results, experiment: Any) -> Iterator[Sheet]:
    """Set each reading beside the two detectors that need no Gram statistics, where the claims are judged."""
    where = {"experiment": experiment.experiment, "level": experiment.claim_level}
    (deviations, detected), rows = (select(table, **where) for table in all_readings(results)), []
    for (other, reading), steps in deviations.groupby(["other_definition", "reading"]):
        last = steps[steps.step == steps.groupby(["variant", "seed"]).step.transform("max")]
        aurocs = select(detected, metric="gram_auroc", other_definition=other, reading=reading)
        name = f"Gram deviation, {reading_text(reading, other)}"
        rows.append(_by_variant(aurocs, name).join(last.groupby("variant").share_deviating.mean()))
    for metric, name in (("norm_auroc", "the state's norm"), ("softmax_auroc", "top softmax probability")):
        rows.append(_by_variant(select(detected, metric=metric), name))
    if len(deviations):
        data = pd.concat(rows).reset_index()
        cells = {"Detector": list(data.detector.unique())}
        for variant, label in labels_of(experiment).items():
            found = select(data, variant=variant).set_index("detector").reindex(cells["Detector"])
            cells[label] = list(map(_cell, found.auroc, found.share_deviating))
        place = f"{experiment.title} at {place_text(experiment, experiment.claim_level)}"
        title = f"{place}: AUROC, and in brackets the share of inputs whose last step deviates"
        yield Sheet.of(f"{experiment.experiment}-detectors", title, cells, data)


def _by_variant(rows: pd.DataFrame, detector: str) -> pd.DataFrame:
    return rows.groupby("variant").value.mean().to_frame("auroc").assign(detector=detector)


def _cell(auroc: float, share: float) -> str:
    return number(auroc, 2) + (f" [{percentage(share)}]" if pd.notna(share) else "")

"""The ways to read Gram statistics, and the report's comparison of them."""

from collections.abc import Callable

import pandas as pd

from deqlab.reporting.captions import labels_of, level_text, number, percentage
from deqlab.reporting.results import Results, select
from deqlab.reporting.sheets import Sheet

DEFINITION_WORDS = {"row_sums": "row sums", "triangle": "the triangle"}
_READINGS = {"pooled": "pooled", "per_step": "per step"}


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


def detector_sheets(results: Results) -> list[Sheet]:
    """Set each reading beside the two detectors that need no Gram statistics, where the claims are judged."""
    gram, detection = all_readings(results)
    sheets = []
    for own in results.experiments(having=gram):
        deviations, detected = (
            select(table, experiment=own.experiment, level=own.claim_level) for table in (gram, detection)
        )
        rows = []
        for (definition, other, reading), steps in deviations.groupby(["definition", "other_definition", "reading"]):
            last = steps[steps.step == steps.groupby(["variant", "seed"]).step.transform("max")]
            aurocs = select(detected, metric="gram_auroc", other_definition=other, reading=reading)
            name = f"Gram, {DEFINITION_WORDS[definition]}, {_READINGS[reading]}"
            rows.append(_by_variant(aurocs, name).join(last.groupby("variant").share_deviating.mean()))
        for metric, name in (("norm_auroc", "the state's norm"), ("softmax_auroc", "top softmax probability")):
            rows.append(_by_variant(select(detected, metric=metric), name))
        if len(deviations):
            data = pd.concat(rows).reset_index()
            cells = {"Detector": list(data.detector.unique())}
            for variant, label in labels_of(own).items():
                found = select(data, variant=variant).set_index("detector").reindex(cells["Detector"])
                cells[label] = list(map(_cell, found.auroc, found.share_deviating))
            title = (
                f"{own.title} at {own.level_name} {level_text(own, own.claim_level)}: AUROC, "
                "and in brackets the share of inputs whose last step deviates"
            )
            sheets.append(Sheet.of(f"detectors-{own.experiment}", title, cells, data))
    return sheets


def _by_variant(rows: pd.DataFrame, detector: str) -> pd.DataFrame:
    return rows.groupby("variant").value.mean().to_frame("auroc").assign(detector=detector)


def _cell(auroc: float, share: float) -> str:
    return number(auroc, 2) + (f" [{percentage(share)}]" if pd.notna(share) else "")


def contrast_findings(results: Results) -> list[str]:
    """Say, for each DEQ, whether the paper's contrast needs the two models to be treated unequally."""
    claims, found = results.table("claims"), []
    for other in ("", *DEFINITION_WORDS):
        names = {reading: claim_name("gram_contrast", reading, other) for reading in (*_READINGS, "unequal")}
        for row in select(claims, claim=names["unequal"]).itertuples():
            own = select(claims, experiment=row.experiment, variant=row.variant).set_index("claim").verdict
            equal = [words for reading, words in _READINGS.items() if own[names[reading]] == "supported"]
            if equal:
                answer = f"appears when both models are read alike ({' and '.join(equal)})"
            elif row.verdict == "supported":
                answer = "is supported only when the two models are read unequally"
            else:
                answer = "is supported under no reading, equal or unequal"
            experiment = results.experiment(row.experiment)
            which = ", ".join(filter(None, [labels_of(experiment).get(row.variant), DEFINITION_WORDS.get(other)]))
            found.append(f"{experiment.title} ({which}): the contrast {answer}.")
    return found

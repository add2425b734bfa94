"""The self-contained HTML report."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from deqlab.analysis.bound_claims import guarantees
from deqlab.core.project import REPORT_FILES
from deqlab.reporting.captions import number
from deqlab.reporting.results import Results
from deqlab.reporting.verdicts import summarise_claims


def render_page(
    results: Results,
    figures: Mapping[str, Mapping[str, Path]],
    stamps: Sequence[Mapping[str, Any]],
    run: Mapping[str, Any],
) -> str:
    """`figures` maps a name to its `png` and `caption` files. `stamps` are those of the run's jobs."""
    environment = Environment(
        loader=FileSystemLoader(REPORT_FILES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "rows": lambda table: list(table.itertuples())}
    runs = results.table("runs")
    return environment.get_template("report.html").render(
        run=run,
        results=results,
        claims=summarise_claims(results),
        figures={
            name: {"uri": _data_uri(files["png"], "image/png"), "caption": files["caption"].read_text(encoding="utf-8")}
            for name, files in figures.items()
        },
        sizes=_sizes(results),
        departures=_by_experiment(results, run["departures"]),
        failed_runs=runs[runs.status != "ok"],
        worked_examples=_worked_examples(results),
        vacuity=_vacuity(results),
        downloads={
            path.name: _data_uri(path, "application/vnd.apache.parquet")
            for path in sorted(results.folder.glob("[!.]*.parquet"))
            if len(results.table(path.stem))
        },
        provenance=_provenance(stamps),
    )


def _data_uri(path: Path, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(path.read_bytes()).decode()}"


def _sizes(results: Results) -> dict[str, str]:
    """Return each experiment's seeds and weights as text."""
    finished = results.table("runs", status="ok").groupby("experiment")
    return {
        str(name): f"{rows.seed.nunique()} seed{'s' * (rows.seed.nunique() > 1)}, {rows.n_params.max():,.0f} weights"
        for name, rows in finished
    }


def _by_experiment(results: Results, departures: Sequence[Sequence[str]]) -> dict[str, list[Sequence[str]]]:
    titles = {experiment.experiment: experiment.title for experiment in results.experiments()}
    titles |= {"bounds": "the bounds", "mnist": "the MNIST data"}
    groups: dict[str, list[Sequence[str]]] = {}
    for departure in departures:
        groups.setdefault(titles[departure[0].partition(".")[0]], []).append(departure)
    return groups


def _worked_examples(results: Results) -> list[dict[str, Any]]:
    """Return the first test example at the last training level and at the first and last shifted ones."""
    shown = []
    for experiment in results.experiments():
        examples = results.table("examples", experiment=experiment.experiment)
        levels = {*experiment.train_levels[-1:], *experiment.shifted_levels[:1], *experiment.shifted_levels[-1:]}
        for level, rows in examples[(examples.seed == examples.seed.min()) & examples.level.isin(levels)].groupby(
            "level"
        ):
            shown.append({"experiment": experiment, "level": level, "outputs": list(rows.itertuples())})
    return shown


def _vacuity(results: Results) -> pd.DataFrame:
    """Return each network's guarantee at the largest measured N, beside the paper's kind of bound and the gap."""
    bounds, gaps = results.table("bounds", actual_params=True), results.table("gaps", weights="trained")
    keys = ["dataset", "architecture", "n_samples"]
    measured = gaps[gaps.n_samples == gaps.n_samples.max()].groupby(keys, as_index=False).gap.mean()
    published = bounds[(bounds.constants == "estimated") & (bounds.form == "published")]
    return guarantees(bounds).merge(measured, on=keys).merge(published, on=keys, suffixes=("", "_published"))


def _provenance(stamps: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    def distinct(values: list[str | None]) -> str:
        return "; ".join(sorted({value for value in values if value})) or "not recorded"

    seconds = pd.Series([stamp["seconds"] for stamp in stamps], [stamp["job"].partition("/")[0] for stamp in stamps])
    drawn = [stamp for stamp in stamps if stamp["job"].startswith("figure/")]
    return {
        "facts": {
            "Commit of the tables": distinct([stamp["commit"] for stamp in stamps if stamp not in drawn]),
            "Commit of the figures": distinct([stamp["commit"] for stamp in drawn]),
            "Device": distinct([stamp["device"] for stamp in stamps]),
            "Versions": distinct([", ".join(map(" ".join, stamp["versions"].items())) for stamp in stamps]),
            "Finished": max(stamp["finished"] for stamp in stamps),
        },
        "stages": seconds.groupby(level=0, sort=False).agg(["size", "sum", "max"]),
    }

"""How a run was made: its processors, its time, where its rows came from, and how it departs from the papers."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from deqlab.reporting.captions import counted, number
from deqlab.reporting.results import Results
from deqlab.reporting.sheets import Sheet
from deqlab.reporting.terms import plain


def duration(seconds: float) -> str:
    for unit, length in (("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{number(seconds / length, 2)} {unit}"
    return f"{number(seconds, 2)} seconds"


def origins(results: Results) -> list[dict[str, Any]]:
    """Return the jobs of each source and commit, grouped by all but the last part of their names.

    The run's own jobs have an empty source.
    """
    rows = results.table("sources").fillna({"source": "", "commit": "not recorded"})
    shown = []
    for (source, commit), own in rows.groupby(["source", "commit"]):
        places: dict[str, list[str]] = {}
        for job in own.job:
            place, _, last = job.rpartition("/")
            places.setdefault(place, []).append(last)
        jobs = {place: sorted(names, key=lambda name: (len(name), name)) for place, names in places.items()}
        shown.append({"source": source, "commit": commit, "count": len(own), "jobs": jobs})
    return shown


def provenance(stamps: Sequence[Mapping[str, Any]]) -> tuple[dict[str, str], Sheet]:
    jobs = pd.DataFrame(stamps)
    jobs["stage"] = jobs.job.str.partition("/")[0]
    sums_up = jobs.stage.isin(["tables", "figure"])
    computed = jobs if sums_up.all() else jobs[~sums_up]
    days = sorted({finished[:10] for finished in computed.finished if finished}) or ["not recorded"]
    facts = {
        # A stamp has the compiler's name for the processor.
        "Processor": re.sub(r"x86_64 znver(\d)", r"AMD Zen \1", _distinct(jobs.device.dropna())),
        "Time": f"{duration(computed.seconds.sum())}, summed over {counted(len(computed), 'job')}",
        "Date": " to ".join(dict.fromkeys([days[0], days[-1]])),
        "Commit of the results": _distinct(computed.commit.dropna()),
        "Commit of the verdicts and figures": _distinct(jobs[sums_up].commit.dropna()),
        "Versions": _distinct(", ".join(map(" ".join, versions.items())) for versions in jobs.versions),
    }
    times = jobs.groupby("stage", sort=False).seconds.agg(jobs="size", seconds="sum", longest="max").reset_index()
    cells = {"Stage": [stage.replace("_", " ") for stage in times.stage], "Jobs": list(map("{:,}".format, times.jobs))}
    cells |= {"Seconds": list(map(number, times.seconds)), "Longest job": list(map(number, times.longest))}
    return facts, Sheet.of("time", "Time by stage, without start-up", cells, times)


def failures(results: Results) -> Sheet:
    rows = results.table("runs").query("status != 'ok'")[["experiment", "variant", "seed", "status", "reason"]]
    cells = {name.capitalize(): list(map(str, values)) for name, values in rows.fillna("").items()}
    return Sheet.of("failed", "Models that diverged or are missing", cells, rows, keys=3)


def departures(titles: Mapping[str, str], found: Sequence[Sequence[str]]) -> Iterator[Sheet]:
    """Yield a table for each experiment that tests a paper. `found` has each key, with our value and the paper's."""
    if titles.keys() & {"blurry_mnist", "bounds"}:
        titles = {**titles, "mnist": "the MNIST data"}
    for name, title in titles.items():
        if own := [row for row in found if row[0].partition(".")[0] == name]:
            shown = [[": ".join(map(plain, key.split(".")[1:])), *map(plain, values)] for key, *values in own]
            data = pd.DataFrame(own, columns=["key", "this_run", "paper"])
            yield Sheet(f"{name}-departures", f"Settings of {title}", ["Setting", "This run", "The paper"], shown, data)


def _distinct(values: Iterable[str]) -> str:
    return "; ".join(sorted(set(filter(None, values)))) or "not recorded"

"""How a run was made: its command, its processors, its time, and where its rows came from."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from deqlab.reporting.captions import counted, number
from deqlab.reporting.results import Results

_FOLDERS = re.compile(r"(?:^|(?<=[=\s]))~?/[^=,{}]*/(?=[^/])")


def portable_command(command: str) -> str:
    """Cut each absolute path to its last part, since the page may be published."""
    return shlex.join(_FOLDERS.sub("", word) for word in shlex.split(command))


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


def provenance(stamps: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    jobs = pd.DataFrame(stamps)
    jobs["stage"] = jobs.job.str.partition("/")[0]
    sums_up = jobs.stage.isin(["tables", "figure"])
    computed = jobs if sums_up.all() else jobs[~sums_up]
    days = sorted({finished[:10] for finished in computed.finished if finished}) or ["not recorded"]
    return {
        "facts": {
            "Processor": _distinct(jobs.device.dropna()),
            "Time": f"{duration(computed.seconds.sum())}, summed over {counted(len(computed), 'job')}",
            "Date": " to ".join(dict.fromkeys([days[0], days[-1]])),
            "Commit of the results": _distinct(computed.commit.dropna()),
            "Commit of the verdicts and figures": _distinct(jobs[sums_up].commit.dropna()),
            "Versions": _distinct(", ".join(map(" ".join, versions.items())) for versions in jobs.versions),
        },
        "stages": jobs.groupby("stage", sort=False).seconds.agg(["size", "sum", "max"]),
    }


def _distinct(values: Iterable[str]) -> str:
    return "; ".join(sorted(set(filter(None, values)))) or "not recorded"

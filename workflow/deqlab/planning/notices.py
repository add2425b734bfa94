"""What a run says about finished results before it starts."""

from collections import Counter
from collections.abc import Iterable, Iterator

from deqlab.planning.job import PlannedJob
from deqlab.planning.planner import Planner
from deqlab.planning.progress.troubles import counted
from deqlab.planning.sources import RunFolder


def about_sources(planner: Planner, last: PlannedJob) -> Iterator[str]:
    for paths in planner.own.damaged.values():
        yield from (f"{path} is damaged or was changed, and will be made again." for path in paths)
    for source, mismatches in planner.mismatches.items():
        if isinstance(source, RunFolder) and source is not planner.own:
            yield from (f"{path} is damaged, and is not reused." for paths in source.damaged.values() for path in paths)
        taken = [job for job in last.ancestry.values() if job.source == source.folder]
        models = sum(job.product == "model" for job in taken)
        line = f"Reusing {counted(len(taken), 'job')} from {source.folder}, with {counted(models, 'model')}."
        if keys := sorted({key for found in mismatches.values() for key in found}):
            line += f" Left out, as they differ in {', '.join(keys)}: {counted(len(mismatches), 'job')}."
        yield line


def about_retraining(planner: Planner, starting: Iterable[PlannedJob]) -> str | None:
    own = planner.own
    models = (job for job in starting if job.product == "model")
    finished = (job for job in models if own.stamp(job.name) or (own.folder / job.outputs["model"]).exists())
    reasons = Counter(map(planner.why, finished))
    if not reasons:
        return None
    lines = [f"{counted(reasons.total(), 'finished model')} will be trained again:"]
    lines += [f"  {count:,}: {reason}" for reason, count in reasons.most_common()]
    lines.append(
        f"To keep those whose settings and data are unchanged, add `reuse: [{own.folder}]` to your config. "
        "To keep both old and new, choose another `name`."
    )
    return "\n".join(lines)

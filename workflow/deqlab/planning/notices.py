"""What a run says about finished results before it starts."""

from collections import Counter
from collections.abc import Iterable, Iterator

from deqlab.bridge.graph import Job
from deqlab.planning.ledger import Ledger
from deqlab.planning.progress.troubles import counted
from deqlab.planning.sources import RunFolder


def about_sources(ledger: Ledger, last: Job) -> Iterator[str]:
    for paths in ledger.own.damaged.values():
        yield from (f"{path} is damaged or was changed, and will be made again." for path in paths)
    for source, mismatches in ledger.mismatches.items():
        if isinstance(source, RunFolder) and source is not ledger.own:
            yield from (f"{path} is damaged, and is not reused." for paths in source.damaged.values() for path in paths)
        taken = [job for job in last.ancestry.values() if ledger[job].source is source]
        models = sum(job.settings.product == "model" for job in taken)
        line = f"Reusing {counted(len(taken), 'job')} from {source.folder}, with {counted(models, 'model')}."
        if keys := sorted({key for found in mismatches.values() for key in found}):
            line += f" Left out, as they differ in {', '.join(keys)}: {counted(len(mismatches), 'job')}."
        yield line


def about_retraining(ledger: Ledger, starting: Iterable[Job]) -> str | None:
    models = (job for job in starting if job.settings.product == "model")
    finished = (job for job in models if ledger.own.stamp(job.name) or job.outputs["model"].exists())
    if not (reasons := Counter(map(ledger.why_again, finished))):
        return None
    lines = [f"{counted(reasons.total(), 'finished model')} will be trained again:"]
    lines += [f"  {count:,}: {reason}" for reason, count in reasons.most_common()]
    lines.append(
        f"To keep those whose settings and data are unchanged, add `reuse: [{ledger.own.folder}]` to your config. "
        "To keep both old and new, choose another `name`."
    )
    return "\n".join(lines)

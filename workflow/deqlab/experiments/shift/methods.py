"""A paragraph on each experiment's method, written from the config."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from deqlab.config.resolved import Resolved
from deqlab.experiments.shift.study import Study
from deqlab.reporting.captions import counted, labels_of, listing, span
from deqlab.reporting.terms import plain, training_text

_STATISTICS = (
    "Two models are compared seed by seed. An effect is the mean over seeds, with a 95% t interval. Where each "
    "example's score was kept, the interval also covers the choice of test examples. Primary claims are corrected "
    "together by Holm's method, and no other is corrected."
)


def paragraphs(run: Resolved, experiments: Sequence[Any]) -> Iterator[tuple[str, str]]:
    """`experiments` are rows of that table."""
    for own in experiments:
        yield own.title, " ".join(filter(None, _sentences(Study(run, own.experiment), own)))
    if experiments:
        yield "Statistics", _STATISTICS


def _sentences(study: Study, row: Any) -> Iterator[str]:
    config, facts = study.config, study.facts
    yield row.about
    yield f"The task was {_component(facts.component, facts.path_options)}."
    trained, tested = plain(config.train_levels), plain(config.test_levels)
    yield f"Models trained at {row.level_name} {trained}, and were tested at {tested}."
    for name, shift in config.shifts.items():
        change = plain(shift.task) or "the same task"
        yield f"The further shift “{plain(name)}” ({change}) had the levels {plain(shift.levels)}."
    if not all(study.variant(name).model for name in config.variants):
        yield f"The repeated layer, or cell, was {_component(study.cell(None)['cell'])}."
    for label, description in zip(labels_of(row).values(), row.descriptions, strict=True):
        yield f"The model “{label}” {description[:1].lower()}{description[1:]}."
    if any(map(study.solves, config.variants)):
        yield f"Fixed points were solved with: {plain(config.solver.model_dump())}."
        gradients = (study.policy(name).get("gradient") for name in config.variants if study.solves(name))
        if any(own is None or own["method"] == "implicit" for own in gradients):
            yield f"The implicit gradient was solved with: {plain(config.backward.model_dump())}."
    if config.pretrain:
        depth, settings = config.pretrain.depth, training_text(config.pretrain.train)
        yield f"Each seed's cell was pretrained at depth {depth} with {settings}."
    if any(map(study.is_trained, config.variants)):
        yield f"Training used {training_text(config.train)}."
    if config.search.enabled:
        yield f"Each model's settings were chosen on validation data from: {plain(config.search.grid.model_dump())}."
    if config.budgets:
        solvers = listing(map(plain, config.budget_solvers)) if config.budget_solvers else "their own rule"
        yield f"Models were also tested within {plain(config.budgets)} iterations, by {solvers}."
    seeds = list(row.seeds)
    is_range = len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1
    yield f"The experiment had {counted(len(seeds), 'seed')}: {span(seeds, str) if is_range else plain(seeds)}."


def _component(component: Mapping[str, Any], hidden: Sequence[str] = ()) -> str:
    options = {key: value for key, value in component.items() if key not in ("class", *hidden)}
    return f"{plain(component['class'])} ({plain(options)})".removesuffix(" ()")

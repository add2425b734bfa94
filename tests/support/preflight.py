"""The preflight without its subprocess, which takes seconds to import torch."""

import json

from deqlab.experiments.run_config import PreflightResult, RunConfig
from deqlab.planning import preflight
from deqlab.stages.preflight import check_experiment


def run_preflight_in_process(monkeypatch):
    """Return a list that gains the name of each experiment that is checked."""
    checked = []

    def through_json(kind, model):
        return kind.model_validate(json.loads(json.dumps(model.model_dump())))

    def run(config, names):
        checked.extend(names)
        config = through_json(RunConfig, config)
        return {name: through_json(PreflightResult, check_experiment(config, name)) for name in names}

    monkeypatch.setattr(preflight, "_run_preflight", run)
    return checked

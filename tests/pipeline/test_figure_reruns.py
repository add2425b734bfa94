"""Which figures are drawn again when the tables are."""

import pytest

from tests.support.project import SMOKE, TINY

NOTEBOOK = """
# %%
from deqlab.reporting import plots
from deqlab.reporting.results import Results
{imports}

# %% tags=["parameters"]
tables = output = ""

# %%
plots.save(plots.blank_figure(1, 1), output, str({caption}))
"""
# No header names a table.
NOTEBOOKS = {
    "seeds": ("", 'Results(tables).table("runs").seed.max()'),
    "bound": ("", 'Results(tables).table("claims", claim="mine").holds_above.max()'),
    "unseen": ("import pyarrow.parquet", 'pyarrow.parquet.read_table(f"{tables}/claims.parquet")["holds_above"][0]'),
}


@pytest.mark.slow
def test_an_edited_hypothesis_redraws_only_the_figures_that_may_show_it(project):
    figures = [
        project.write(f"own_{name}.py", NOTEBOOK.format(imports=imports, caption=caption))
        for name, (imports, caption) in NOTEBOOKS.items()
    ]
    results = project.results("tiny")

    def drawn(above, *options):
        hypotheses = {"mine": {"variant": "deq", "baseline": "shallow", "above": above}}
        settings = {"seeds": [0], "variants": ["deq", "shallow"], "gram": None, "paper_claims": False, "probes": []}
        overlay = TINY | {"figures": figures, "experiments": {"blurry_mnist": settings | {"hypotheses": hypotheses}}}
        project.deqlab("run", *options, overlays=[SMOKE, project.overlay(overlay)])
        return {log.stem for log in results.glob("logs/figure/*.log") if "is kept" not in log.read_text()}

    def files():
        return {path: path.read_bytes() for path in results.glob("figures/**/*.*")}

    every = drawn(0.25)
    assert drawn(0.5) == {"effects", "accuracy", "iterations", "own_bound", "own_unseen"}
    assert [(results / f"figures/own_{name}.txt").read_text() for name in NOTEBOOKS] == ["0", "0.5", "0.5"]

    (results / "figures/training.svg").write_text("damaged")
    with project.edited("own_seeds.py", lambda source: source.replace(".max()", ".count()")):
        assert drawn(0.75) == {"effects", "accuracy", "iterations", "own_bound", "own_unseen", "training", "own_seeds"}
        partly_kept = files()
        assert drawn(0.75, "--forcerun", "figure") == every
    assert files() == partly_kept

"""What a digest of code covers."""

import sys

import pytest

from deqlab.experiments.shift.jobs import Train
from deqlab.planning import code

FILES = {
    "mine/__init__.py": "",
    "mine/cell.py": '"""A cell."""\nimport torch\nfrom . import near\n\ndef f():\n    import helper\n',
    "mine/near.py": "from .deep.far import X\n",
    "mine/deep/far.py": "X = 1\n",
    "mine/unused.py": "",
    "helper.py": "",
}
TASK = """
import math

def shared(x):
    if x < 0:
        hint = "Use abs."
        raise ValueError(f"{x} is negative. {hint}")
    assert x < 9, "too large"
    print("working on", x)
    return math.sqrt(x)

class Mine:
    def loss(self, x):
        return shared(x)
"""
SCORE = """
    def score(self, x):
        import metrics
        return {"top": metrics.top(x, 3)}
"""


def forget_files():
    for cached in (code.code_of, code._checksum, code._read, code._source_files):
        cached.cache_clear()


@pytest.fixture
def digest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def digest(files, *roots, with_scores=True):
        for name, source in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(source)
        forget_files()
        return code.code_of(roots, (), with_scores).digest

    yield digest
    forget_files()


def test_the_cache_of_parsed_files_changes_no_digest(digest, tmp_path):
    sources = [{"mine.py": TASK + SCORE}, {"mine.py": TASK.replace("9", "8") + SCORE}]

    def digests():
        return [digest(files, "mine:Mine", with_scores=scores) for files in sources for scores in (True, False)]

    uncached = digests()
    (tmp_path / ".snakemake").mkdir()
    assert digests() == digests() == uncached
    cached = list(tmp_path.glob(".snakemake/deqlab/parsed/*"))
    assert len(cached) == len(set(uncached)) == 4
    for path in cached:
        path.write_bytes(path.read_bytes()[:-1])
    assert digests() == uncached


def test_a_digest_follows_a_users_imports_and_only_those(digest):
    before = digest(FILES, "mine.cell")
    unnoticed = {name for name in FILES if digest(FILES | {name: FILES[name] + "Y = 2\n"}, "mine.cell") == before}
    assert unnoticed == {"mine/unused.py"}
    commented = "# Hm.\n" + FILES["mine/cell.py"].replace("A cell", "The cell")
    assert digest(FILES | {"mine/cell.py": commented}, "mine.cell") == before
    assert digest(FILES | {"mine/deep/far.py": "X = 1.0\n"}, "mine.cell") != before


@pytest.mark.parametrize("with_scores", [True, False])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"working on", x', 'f"working on {torch.manual_seed(1)}", x'),
        ("{x} is negative", "{x.pop()} is negative"),
        ("x < 9", "x < 8"),
        ("class Mine:", "def unused():\n    return 1\n\nclass Mine:"),
    ],
)
def test_any_edit_to_a_file_counts(digest, old, new, with_scores):
    before, after = (
        digest({"task.py": text}, "task", with_scores=with_scores) for text in (TASK, TASK.replace(old, new))
    )
    assert before != after


def test_a_score_and_what_it_imports_count_only_for_code_that_scores(digest):
    files = {"task.py": TASK + SCORE, "metrics.py": ""}
    trained, evaluated = (digest(files, "task:Mine", with_scores=with_scores) for with_scores in (False, True))
    for edit in ({"metrics.py": "X = 1"}, {"task.py": TASK + SCORE.replace("3", "4")}, {"task.py": TASK}):
        assert digest(files | edit, "task:Mine", with_scores=False) == trained
        assert digest(files | edit, "task:Mine") != evaluated


@pytest.mark.parametrize(
    "user",
    [
        {"task.py": TASK.replace("return shared(x)", "return self.score(x)") + SCORE},
        {"task.py": TASK + SCORE + "    loss = score\n"},
        {"cell.py": "def loss(update):\n    return update.task.score(1)"},
        {"cell.py": "getattr(anything, 'score')"},
    ],
)
def test_a_score_that_a_users_training_may_call_counts(digest, user):
    files = {"task.py": TASK + SCORE, "cell.py": ""} | user
    edited = files | {"task.py": files["task.py"].replace("x, 3", "x, 4")}
    assert digest(files, "task:Mine", "cell", with_scores=False) != digest(
        edited, "task:Mine", "cell", with_scores=False
    )


@pytest.mark.parametrize(
    ("place", "name", "record"),
    [
        ("modules", "torch", {}),
        ("apps/site-packages", "peer", {}),
        ("target", "peer", {"target/peer-1.dist-info/RECORD": "peer/__init__.py,,\n"}),
    ],
)
def test_a_library_on_the_path_is_not_followed(digest, tmp_path, monkeypatch, place, name, record):
    monkeypatch.setattr(sys, "path", [str(tmp_path / place), *sys.path])
    files = {"cell.py": f"import {name}", **record}
    assert digest(files | {f"{place}/{name}/__init__.py": "X = 1"}, "cell") == digest(
        {f"{place}/{name}/__init__.py": "X = 2"}, "cell"
    )


def test_training_covers_the_settings_and_the_writers_of_its_files_but_not_the_planner():
    modules = code.code_of(("deqlab.stages.train",), Train.uncovered, Train.uses_scores).digests.keys()
    assert modules >= {"deqlab.config.training", "deqlab.io.tables", "deqlab.io.tensors"}
    assert not [module for module in modules if module.startswith(("deqlab.planning", "deqlab.reporting"))]


def test_a_long_expression_is_no_obstacle(digest):
    assert digest({"long.py": "X = 1" + " + 1" * 600}, "long") != digest({"long.py": "X = 1" + " + 1" * 601}, "long")

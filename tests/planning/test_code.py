"""What a digest of code covers."""

import sys

import pytest

from deqlab.planning import code
from deqlab.planning.digests import Checksums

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
SCORED = (
    TASK.replace("import math", "import math\nimport metrics\nfrom statistics import mean\nTOP = 3")
    + """
    def score(self, x):
        return {"top": metrics.top(x, TOP), "mean": mean(x), "margin": self.margin(x), "gap": gap(x)}

    def margin(self, x):
        return shared(x)

def gap(x):
    return x
"""
)


@pytest.fixture
def digest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def digest(files, *roots):
        for name, source in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(source)
        code.forget_files()
        return code.code_of(roots).digest

    yield digest
    code.forget_files()


def test_a_digest_follows_a_users_imports_and_only_those(digest):
    before = digest(FILES, "mine.cell")
    unnoticed = {name for name in FILES if digest(FILES | {name: FILES[name] + "Y = 2\n"}, "mine.cell") == before}
    assert unnoticed == {"mine/unused.py"}
    commented = "# Hm.\n" + FILES["mine/cell.py"].replace("A cell", "The cell")
    assert digest(FILES | {"mine/cell.py": commented}, "mine.cell") == before
    assert digest(FILES | {"mine/deep/far.py": "X = 1.0\n"}, "mine.cell") != before


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("is negative", "is below zero", False),
        ("Use abs.", "Take its size.", False),
        ("too large", "too big", False),
        ("working on", "at", False),
        ("ValueError", "KeyError", True),
        ("x < 0", "x <= 0", True),
        ("x < 9", "x < 8", True),
        ('"working on", x', '"working on", next(x)', True),
        ("math.sqrt(x)", "math.sqrt(x) + len(hint)", True),
    ],
)
def test_the_wording_of_a_message_is_in_no_digest(digest, old, new, counts):
    assert (digest({"task.py": TASK.replace(old, new)}, "task") != digest({"task.py": TASK}, "task")) == counts


def test_a_score_and_all_that_only_it_uses_count_only_for_code_that_scores(digest):
    files = {"task.py": TASK, "metrics.py": "", "train.py": "task.loss(1)", "evaluate.py": "task.score(1)"}
    trained = digest(files, "train", "task:Mine")
    files["task.py"] = SCORED
    assert digest(files, "train", "task:Mine") == trained
    evaluated = digest(files, "evaluate", "task:Mine")
    edits = [
        {"metrics.py": "X = 1"},
        *({"task.py": SCORED.replace(*edit)} for edit in [("TOP = 3", "TOP = 4"), ("    return x", "    return -x")]),
    ]
    for edit in edits:
        assert digest(files | edit, "train", "task:Mine") == trained
        assert digest(files | edit, "evaluate", "task:Mine") != evaluated


@pytest.mark.parametrize(
    "user",
    [
        {
            "task.py": SCORED.replace(
                "def loss(self, x):\n        return shared(x)", "def loss(self, x):\n        return self.score(x)"
            )
        },
        {"cell.py": "from task import gap"},
        {"cell.py": "import task\ntask.gap(1)"},
        {"cell.py": "getattr(anything, 'score')"},
    ],
)
def test_what_training_uses_counts_although_a_score_uses_it_too(digest, user):
    files = {"task.py": SCORED, "cell.py": ""} | user
    edited = files | {"task.py": files["task.py"].replace("    return x", "    return -x")}
    assert digest(files, "task:Mine", "cell") != digest(edited, "task:Mine", "cell")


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


def test_a_long_expression_is_no_obstacle(digest):
    assert digest({"long.py": "X = 1" + " + 1" * 600}, "long") != digest({"long.py": "X = 1" + " + 1" * 601}, "long")


def test_data_counts_by_content_and_by_name_within_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("here/a/1", "here/b/2", "there/a/1", "there/b/2"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name[-1])
    checksums = Checksums()
    before = checksums.of_data(["here"])
    assert checksums.of_data(["there/a/1", "there/b/2"]) == before
    (tmp_path / "here/a/1").write_text("3")
    (tmp_path / "there/b/2").rename(tmp_path / "there/a/2")
    assert before not in (checksums.of_data(["here"]), checksums.of_data(["there"]))

import re

import pytest
import torch
from torch.nn.functional import one_hot

from deqlab.problem import PADDING
from deqlab.tasks.copy import SequenceCopy
from deqlab.tasks.rewrite import SymbolicRewrite
from deqlab.tasks.sequences import SEPARATOR
from deqlab.tasks.targets import UNSCORED

SIZES = {"train_size": 300, "validation_size": 300, "test_size": 300}
SMALL_REWRITE = {"length": 4, "letters": 4, "operators": 2, "variables": 3, "max_pattern": 3, "ordered_variables": True}


def as_text(task, examples):
    vocabulary = task.vocabulary()
    for inputs, targets in zip(examples.inputs.tolist(), examples.targets.tolist(), strict=True):
        source = "".join(vocabulary[token] for token in inputs[: inputs.index(SEPARATOR)])
        yield source, "".join(vocabulary[token] for token in targets if token != UNSCORED)


def rewrite_with_regular_expressions(source):
    text, *rules = source.split("<s>")
    for rule in rules:
        left, right = rule.split(":=")
        pattern = "".join(
            re.escape(s) if not s.isupper() else f"(?P={s})" if s in left[:i] else f"(?P<{s}>[a-z])"
            for i, s in enumerate(left)
        )
        (match,) = re.finditer(f"(?={pattern})", text)
        assert sorted(filter(str.isupper, left)) == sorted(filter(str.isupper, right))
        replacement = "".join(match[s] if s.isupper() else s for s in right)
        text = text[: match.start()] + replacement + text[match.start() + len(left) :]
    return text


@pytest.mark.parametrize("options", [{}, SMALL_REWRITE])
@pytest.mark.parametrize("level", [1, 3, 8])
def test_an_independent_rewriter_finds_one_match_and_the_same_target(options, level):
    task = SymbolicRewrite(**SIZES, **options)
    for source, target in as_text(task, task.examples("test", level)):
        assert source.count("<s>") == level
        assert rewrite_with_regular_expressions(source) == target


def test_copy_predicts_each_token_from_the_ones_before_it():
    examples = SequenceCopy(**SIZES).examples("train", 3)
    a, b, c = examples.inputs[0, :3].tolist()
    assert examples.inputs[0].tolist() == [a, b, c, SEPARATOR, a, b]
    assert examples.targets[0].tolist() == [UNSCORED] * 3 + [a, b, c]


@pytest.mark.parametrize(
    ("task", "level"), [(SequenceCopy(symbols=4, **SIZES), 3), (SymbolicRewrite(**SIZES, **SMALL_REWRITE), 1)]
)
def test_splits_are_disjoint_and_seeded_even_when_examples_repeat(task, level):
    train, validation, test = (
        set(as_text(task, task.examples(split, level))) for split in ("train", "validation", "test")
    )
    assert not (train & validation or train & test or validation & test)
    assert set(as_text(task, task.examples("test", float(level)))) == test
    assert set(as_text(task, task.mixture("test", [level + 1, level]))) > test


def test_impossible_levels_are_refused():
    with pytest.raises(ValueError, match="whole number"):
        SequenceCopy().examples("test", 2.5)
    with pytest.raises(ValueError, match="2,048"):
        SequenceCopy().examples("test", 1e9)
    with pytest.raises(ValueError, match="symbols"):
        for split in ("train", "validation", "test"):
            SequenceCopy(symbols=2, **SIZES).examples(split, 1)


def test_loss_and_scores_cover_only_the_target():
    task = SequenceCopy(train_size=1)
    batch = task.collate(task.mixture("train", [2, 4]))
    logits = 50.0 * one_hot(batch.targets.clamp(min=0), 28)
    assert task.loss(logits, batch.targets).tolist() == pytest.approx([0, 0], abs=1e-6)
    logits[1, -1] = 0
    assert task.loss(logits, batch.targets)[1] == pytest.approx(torch.tensor(28.0).log() / 4)
    scores = task.score(logits, batch)
    assert (scores["accuracy"].tolist(), scores["token_accuracy"].tolist()) == ([True, False], [1, 0.75])


def test_greedy_decoding_exposes_a_model_that_peeks():
    task = SequenceCopy(test_size=20)
    examples = task.examples("test", 4)

    def honest(tokens):
        return one_hot(tokens.roll(4, 1), 28).float()

    def peeking(tokens):
        ahead = torch.cat([tokens[:, 1:], torch.full_like(tokens[:, :1], PADDING)], 1)
        return one_hot(torch.where(torch.arange(tokens.shape[1]) == 7, tokens.roll(4, 1), ahead), 28).float()

    for model, expected in ((honest, True), (peeking, False)):
        scores = task.score_with_model(model, examples)
        assert scores["greedy_accuracy"].tolist() == scores["greedy_agreement"].tolist() == [expected] * 20


def test_the_floor_is_the_score_of_the_unchanged_string():
    task = SymbolicRewrite(**SIZES, **SMALL_REWRITE)
    batch = task.collate(task.examples("test", 1))
    unchanged = [source.split("<s>")[0] == target for source, target in as_text(task, batch)]
    assert task.score(torch.zeros(*batch.inputs.shape, 20), batch)["floor_accuracy"].tolist() == unchanged
    assert 0 < sum(unchanged) < len(unchanged)


@pytest.mark.parametrize("letters", [1, 2, 3])
def test_the_lookup_s_score_is_that_of_copying_by_searching_the_source(letters):
    task = SequenceCopy(**SIZES, symbols=6, lookup=letters)
    batch, expected = task.collate(task.mixture("test", [4, 15])), []
    for source, _ in as_text(task, batch):
        marked = written = "^" * letters
        marked += source
        while len(written) < len(marked) and (place := marked.find(written[-letters:], 0, -1)) >= 0:
            written += marked[place + letters]
        expected.append(written == marked)
    assert task.score(torch.zeros(*batch.inputs.shape, 8), batch)["lookup_accuracy"].tolist() == expected
    assert 0.1 < sum(expected) / len(expected) < 0.95

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import mean_absolute_error, mean_squared_error
from sklearn.preprocessing import StandardScaler

from deqlab.core.errors import InputError
from deqlab.tasks.checks import check_examples
from deqlab.tasks.table import Table

SPLITS = ("train", "validation", "test")


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "site": ["oslo"] * 40 + ["lima"] * 20,
            "age": rng.permutation(60) + 20,
            "city": rng.choice(["Zürich", "São Paulo"], 60),
            "income": rng.uniform(-2000, 90000, 60).round(2),
            "label": ["ill", "well", "well", "well"] * 15,
        }
    )


@pytest.fixture
def table(tmp_path):
    def build(content, name="t.csv", **options):
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        defaults = {"target": "label", "domain": "site", "train_levels": ["oslo"]}
        task = Table(source=str(tmp_path / name), **defaults | options)
        task.problem()
        return task

    return build


def assert_same(found, expected):
    for split, level in (("train", "oslo"), ("test", "oslo"), ("test", "lima")):
        torch.testing.assert_close(vars(found.examples(split, level)), vars(expected.examples(split, level)))


def with_cell(frame, row, column, value):
    changed = frame.astype(object)
    changed.loc[row, column] = value
    return changed


def with_income(frame, write):
    return frame.assign(income=frame.income.map(write))


def rows_of(task, frame, split):
    """Identify a split's rows by the rank of their age, which is different in each."""
    ages = torch.cat([task.examples(part, "oslo").inputs[:, 0] for part in SPLITS]).sort().values
    ranks = torch.searchsorted(ages, task.examples(split, "oslo").inputs[:, 0].contiguous())
    return frame[frame.site == "oslo"].sort_values("age").iloc[ranks.numpy()]


def test_splits_are_disjoint_and_stratified_and_an_untrained_domain_is_all_test_data(table, frame):
    task = table(frame)
    rows = [rows_of(task, frame, split) for split in SPLITS]
    assert [len(part) for part in rows] == [29, 3, 8]
    assert sorted(pd.concat(rows).index) == list(range(40))
    assert (rows[2].label == "ill").sum() == 2
    assert task.examples("train", "oslo").targets.tolist() == (rows[0].label == "well").tolist()
    assert len(task.examples("test", "lima")) == 20
    with pytest.raises(ValueError, match="lima is not among the train_levels"):
        task.examples("train", "lima")
    with pytest.raises(ValueError, match=r"no domain 'rome'\. It has: lima, oslo"):
        task.probe_batch("rome")
    assert task.summary().splitlines() == [
        "60 rows in lima (20 test), oslo (29 train, 3 validation, 8 test). Classes of label: ill, well.",
        "Columns: age, city (categories), income.",
    ]


def test_everything_is_fitted_on_the_training_rows(table, frame):
    frame.loc[[3, 41], "income"] = np.nan
    frame.loc[42, ["city", "label"]] = "Aachen", "dead"
    task = table(frame)
    scaler = StandardScaler().fit(rows_of(task, frame, "train")[["age", "income"]])
    lima, found = frame[frame.site == "lima"], task.examples("test", "lima")
    expected = np.nan_to_num(scaler.transform(lima[["age", "income"]]))
    np.testing.assert_allclose(found.inputs[:, [0, 3]], expected, atol=1e-6)
    np.testing.assert_array_equal(found.inputs[:, 1:3], np.c_[lima.city == "São Paulo", lima.city == "Zürich"])
    assert found.targets[:3].tolist() == [0, 1, 2]
    assert "never in training: dead" in task.summary()


SAVED = {
    "byte-order mark and CRLF": lambda frame: "\ufeff" + frame.to_csv(index=False, lineterminator="\r\n"),
    "semicolons and decimal commas": lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    "tabs": lambda frame: frame.to_csv(index=False, sep="\t"),
    "title and blank rows": lambda frame: "label,\n\n" + frame.to_csv(index=False).replace("ill\n", "ill\n,,,,\n\n"),
    "row numbers": lambda frame: frame.to_csv(),
    "trailing delimiters": lambda frame: frame.to_csv(index=False).replace("ll\n", "ll,\n"),
    "joined files": lambda frame: frame[:9].to_csv(index=False) + frame[9:].to_csv(index=False),
    "padded capitals": lambda frame: frame.rename(columns=str.upper).to_csv(index=False).replace(",", " , "),
    "moved columns": lambda frame: frame.iloc[:, ::-1],
    "currency": lambda frame: with_income(frame, lambda x: f"${x:,.2f}" if x > 0 else f"(${-x:,.2f})"),
    "German thousands": lambda frame: with_income(frame, lambda x: f"{x:,.2f}".translate({44: 46, 46: 44})),
    "respelt category": lambda frame: frame.assign(city=frame.city.where(frame.index > 9, frame.city.str.upper())),
    "respelt class and domain": lambda frame: with_cell(with_cell(frame, 4, "label", "Ill."), 0, "site", "ＯＳＬＯ"),
    "full-width digits": lambda frame: with_cell(
        frame, 0, "age", "".join(chr(ord(c) + 0xFEE0) for c in str(frame.age[0]))
    ),
    "cells padded with NUL": lambda frame: frame.to_csv(index=False).replace("ill\n", "ill\0\0\n"),
    "totals without a target": lambda frame: frame.to_csv(index=False) + "Total,1,,2,\n",
    "dates as numbers": lambda frame: frame.assign(
        VisitDate=45000.5 + frame.age,
        date_of_birth=20000 + frame.age,
        timestamp=1.7e12 + 1e6 * frame.age,
        admitted=pd.date_range("2024", periods=60).strftime("%Y%m%d"),
    ),
    "notes and dates": lambda frame: frame.assign(
        note=[f"visit\n{row}" for row in frame.index], day=pd.date_range("2024", periods=60).strftime("%d.%m.%Y")
    ),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_table_as_spreadsheets_save_it_gives_the_clean_result(table, frame, save):
    assert_same(table(save(frame)), table(frame))


def test_parquet_and_other_encodings_give_the_same_result(table, frame):
    stored = frame.astype({"city": "category", "age": "Int64"}).set_axis(range(200, 140, -1)).to_parquet(index=True)
    assert_same(table(stored, "t.parquet"), table(frame))
    assert_same(table(frame.to_csv(index=False).encode("cp1252"), encoding="cp1252"), table(frame))


def test_missing_values_have_many_spellings_and_what_is_left_out_is_said(table, frame):
    blank = with_cell(frame, [1, 2, 3, 4], "income", "")
    assert_same(table(with_cell(frame, [1, 2, 3, 4], "income", ["n/a", "-", "NULL", "?"])), table(blank))
    assert_same(table(with_cell(frame, [1, 2, 3, 4], "income", -999), missing=[-999]), table(blank))
    task = table(with_cell(frame, 50, "label", "").assign(ward=1))
    assert task.summary().endswith("Left out: 1 rows without label (first: row 52), ward (constant in training).")


def test_columns_can_be_chosen(table, frame):
    assert table(frame, features=["Income"]).problem().input_shape == (1,)
    assert table(frame, ignore=["income"]).problem().input_shape == (3,)
    assert table(frame.assign(age=frame.age % 3), categorical=["age"]).problem().input_shape == (6,)


def test_an_ambiguous_decimal_mark_is_asked_for(table, frame):
    thousands = frame.assign(income=[f"{1 + row}.{100 + row}" for row in frame.index]).to_csv(index=False, sep=";")
    with pytest.raises(InputError, match=r"column 'income', row 2: the mark in '1\.100'.*`decimal`"):
        table(thousands)
    for decimal, first in ((".", 1.1), (",", 1100)):
        task = table(thousands, target="income", kind="regression", decimal=decimal, train_levels=["lima"])
        value, mean, scale = task.examples("test", "oslo").targets[0, 0].tolist()
        assert value * scale + mean == pytest.approx(first, rel=1e-4)


REFUSED = [
    (lambda frame: with_cell(frame, 5, "income", "<5"), {}, "column 'income', row 7: '<5' is not a number"),
    (lambda frame: with_cell(frame, 5, "income", "5%"), {}, "row 7: '5%' has another unit"),
    (lambda frame: with_income(frame, "{} kg".format), {}, "column 'income', row 2: .* has a unit"),
    (lambda frame: with_cell(frame, 5, "site", ""), {}, "row 7: the domain 'site' is blank"),
    (lambda frame: frame.assign(visit=45000 + frame.age), {}, "'visit': its numbers may be dates saved as a spread"),
    (lambda frame: frame.assign(seen=1.7e9 + frame.age), {}, "'seen': .* seconds since 1970, as .* for 2023-11-14"),
    (lambda frame: frame, {"numeric": ["city"]}, "`numeric` names 'city', which holds no numbers"),
    (
        lambda frame: (
            frame.to_csv(index=False).encode("utf-16-le", "ignore").replace(b"\xfc", b"u").replace(b"\xe3", b"a")
        ),
        {},
        "NUL bytes",
    ),
    (lambda frame: frame.to_csv(index=False) + "Total,1,,2,60\n", {}, "row 62: 'Total' marks a row of totals"),
    (lambda frame: frame.to_csv(index=False) + "oslo,1,Bern,2,5,ill\n", {}, "row 62: 'ill' stands in column 6"),
    (lambda frame: frame.to_csv(index=False) + 'oslo,1,"Bern,2,ill\n', {}, "does not fit its header"),
    (lambda frame: frame.to_csv(index=False).encode("utf-16"), {}, "not utf-8 text.*`encoding`"),
    (lambda frame: frame.rename(columns={"city": "Age"}), {}, "more than one column named 'age'"),
    (lambda frame: frame[:0], {}, "no rows"),
    (lambda frame: frame[37:], {}, "'oslo' has 3 rows, too few"),
    (lambda frame: frame, {"target": "y"}, "no column 'y'.*site, age, city"),
    (lambda frame: frame, {"domain": "LABEL"}, "`target` and `domain` must differ"),
    (lambda frame: frame, {"ignore": ["id"]}, "no column 'id', which `ignore` names"),
    (lambda frame: frame, {"features": ["label"]}, "`features` names 'label'"),
    (lambda frame: frame, {"kind": "regression"}, "regression needs numbers"),
    (lambda frame: frame, {"target": "income", "kind": "classification"}, "60 classes in 60 rows"),
    (lambda frame: frame.assign(label=[3, 5, 9] * 20), {}, "classes or quantities. Set `kind`"),
    (lambda frame: frame, {"name": "t.parquet"}, "not a readable Parquet file"),
]


@pytest.mark.parametrize(("save", "options", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_fault_is_named(table, frame, save, options, message):
    with pytest.raises(InputError, match=message):
        table(save(frame), **options)


def test_numbers_name_domains_and_a_table_may_have_none(table, frame):
    years = frame.assign(site=[2019.0] * 40 + [2020.0] * 20)
    for content, name in ((years, "t.csv"), (years.to_parquet(), "t.parquet")):
        task = table(content, name, train_levels=[2019])
        assert (task.domains(), len(task.examples("test", "2020"))) == (["2019", "2020"], 20)
    assert table(frame, domain=None, train_levels=None).domains() == ["all"]


@pytest.mark.parametrize(("typed", "delimiter"), [("2 019", ","), ("2\u00a0019", ";"), ("2,019", ","), ("2.019", ";")])
def test_a_year_keeps_its_name_under_a_thousands_separator(table, frame, typed, delimiter):
    years = [typed] * 30 + ["2019"] * 10 + ["2020"] * 20
    content = frame.assign(site=years, cohort=years[::-1]).to_csv(index=False, sep=delimiter)
    task = table(content, train_levels=None, features=["cohort"], categorical=["cohort"])
    assert (task.domains(), task.problem().input_shape) == (["2019", "2020"], (2,))


def test_numbers_that_are_no_dates_stay_and_a_merged_spelling_is_said(table, frame):
    numbers = frame.assign(rent=45000 + frame.age, update_count=30000 + frame.age, pressure=40000.5 + frame.age)
    summary = table(with_cell(numbers, 5, "site", "Oslo"), numeric=["rent"]).summary()
    assert summary.endswith("income, pressure, rent, update_count. Read 'Oslo' as 'oslo'.")
    assert table(frame.assign(site=["1.100"] * 40 + ["1.200"] * 20), train_levels=None).domains() == ["1.100", "1.200"]


def test_regression_is_learnt_standardised_and_scored_in_its_own_units_without_the_file(table, frame):
    task = table(frame, target="income")
    train, lima = task.examples("train", "oslo"), task.examples("test", "lima")
    check_examples(lima, task.problem())
    assert (task.problem().kind, task.headline()) == ("regression", "squared_error")
    known, outputs = rows_of(task, frame, "train").income, torch.randn(20, 1)
    predicted = outputs[:, 0].numpy() * known.std(ddof=0) + known.mean()
    task.path.unlink()
    scorer = Table(**task.model_dump())
    scores = scorer.score(outputs, lima)
    assert scores["squared_error"].mean() == pytest.approx(mean_squared_error(frame.income[40:], predicted), rel=1e-5)
    assert scores["absolute_error"].mean() == pytest.approx(mean_absolute_error(frame.income[40:], predicted), rel=1e-5)
    assert scorer.loss(torch.zeros(29, 1), train.targets).mean() == pytest.approx(1)

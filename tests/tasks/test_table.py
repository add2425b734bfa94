import re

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
    with pytest.raises(ValueError, match=r"lima.*train_levels"):
        task.examples("train", "lima")
    with pytest.raises(ValueError, match=r"'rome'.*lima, oslo"):
        task.probe_batch("rome")
    said = r"60 .*lima.*20 test.*oslo.*29 train.*3 validation.*8 test.*ill, well.*age, city.*categories.*income"
    assert re.search(said, task.summary(), re.DOTALL)
    assert "Left out" not in task.summary()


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
    assert re.search("never.*dead", task.summary())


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
    has_dates = save in (SAVED["dates as numbers"], SAVED["notes and dates"])
    assert_same(table(save(frame), split="random" if has_dates else None), table(frame))


def test_parquet_and_other_encodings_give_the_same_result(table, frame):
    stored = frame.astype({"city": "category", "age": "Int64"}).set_axis(range(200, 140, -1)).to_parquet(index=True)
    assert_same(table(stored, "t.parquet"), table(frame))
    assert_same(table(frame.to_csv(index=False).encode("cp1252"), encoding="cp1252"), table(frame))


def test_missing_values_have_many_spellings_and_what_is_left_out_is_said(table, frame):
    blank = with_cell(frame, [1, 2, 3, 4], "income", "")
    assert_same(table(with_cell(frame, [1, 2, 3, 4], "income", ["n/a", "-", "NULL", "?"])), table(blank))
    assert_same(table(with_cell(frame, [1, 2, 3, 4], "income", -999), missing=[-999]), table(blank))
    assert_same(
        table(with_cell(frame, [1, 2, 3, 4], "income", ["-999.0", "1e300"] * 2), missing=[-999, 1e300]), table(blank)
    )
    task = table(with_cell(frame, 50, "label", "").assign(ward=1))
    assert re.search(r"Left out.*\b1 .*label.*row 52.*ward.*constant", task.summary())


def test_columns_can_be_chosen(table, frame):
    assert table(frame, features=["Income"]).problem().input_shape == (1,)
    assert table(frame, ignore=["income"]).problem().input_shape == (3,)
    assert table(frame.assign(age=frame.age % 3), categorical=["age"]).problem().input_shape == (6,)


def test_an_ambiguous_decimal_mark_is_asked_for(table, frame):
    thousands = frame.assign(income=[f"{1 + row}.{100 + row}" for row in frame.index]).to_csv(index=False, sep=";")
    with pytest.raises(InputError, match=r"'income', row 2\b.*'1\.100'.*`decimal`"):
        table(thousands)
    for decimal, first in ((".", 1.1), (",", 1100)):
        task = table(thousands, target="income", kind="regression", decimal=decimal, train_levels=["lima"])
        value, mean, scale = task.examples("test", "oslo").targets[0, 0].tolist()
        assert value * scale + mean == pytest.approx(first, rel=1e-4)


REFUSED = [
    (lambda frame: with_cell(frame, 5, "income", "<5"), {}, "'income', row 7.*'<5'"),
    (lambda frame: with_cell(frame, 5, "income", "5%"), {}, "row 7.*'5%'.*unit"),
    (lambda frame: with_income(frame, "{} kg".format), {}, "'income', row 2:.*unit"),
    (lambda frame: with_cell(frame, 5, "site", ""), {}, "row 7.*'site'.*blank"),
    (lambda frame: frame.assign(visit=45000 + frame.age), {}, "'visit'.*dates.*spreadsheet"),
    (lambda frame: frame.assign(seen=1.7e9 + frame.age), {}, "'seen'.*seconds.*2023-11-14"),
    (lambda frame: frame, {"numeric": ["city"]}, "`numeric`.*'city'"),
    (
        lambda frame: (
            frame.to_csv(index=False).encode("utf-16-le", "ignore").replace(b"\xfc", b"u").replace(b"\xe3", b"a")
        ),
        {},
        r"x00.*`encoding`",
    ),
    (lambda frame: frame.to_csv(index=False) + "Total,1,,2,60\n", {}, "row 62.*'Total'"),
    (lambda frame: frame.to_csv(index=False) + "oslo,1,Bern,2,5,ill\n", {}, "row 62.*'ill'.*column 6"),
    (lambda frame: frame.to_csv(index=False) + 'oslo,1,"Bern,2,ill\n', {}, "row 62.*quote"),
    (lambda frame: frame.to_csv(index=False).encode("utf-16"), {}, "utf-8.*`encoding`"),
    (lambda frame: frame.rename(columns={"city": "Age"}), {}, "more than one.*'age'"),
    (lambda frame: frame[:0], {}, "no rows"),
    (lambda frame: frame[37:], {}, "'oslo'.*3 rows"),
    (lambda frame: frame, {"target": "y"}, "'y'.*site.*age.*city"),
    (lambda frame: frame, {"domain": "LABEL"}, "`target`.*`domain`"),
    (lambda frame: frame, {"ignore": ["id"]}, "'id'.*`ignore`"),
    (lambda frame: frame, {"features": ["label"]}, "`features`.*'label'"),
    (lambda frame: frame, {"kind": "regression"}, "'label'.*regression"),
    (lambda frame: frame, {"target": "income", "kind": "classification"}, "'income'.*60 classes"),
    (lambda frame: frame.assign(label=[3, 5, 9] * 20), {}, "'label'.*`kind`"),
    (lambda frame: frame, {"name": "t.parquet"}, "t.parquet.*Parquet"),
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
    assert re.search("income, pressure, rent, update_count.*'Oslo'.*'oslo'", summary)
    assert "Left out" not in summary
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


def test_categories_that_differ_in_letter_case_are_kept_apart_and_said(table, frame):
    task = table(frame.assign(city=["AA", "Aa", "aa"] * 20), features=["city"])
    assert task.examples("test", "lima").inputs.tolist() == np.eye(3)[np.arange(40, 60) % 3].tolist()
    assert "'AA' / 'Aa' / 'aa' in city" in task.summary()


def test_spellings_decides_what_is_one_category_class_or_domain(table, frame):
    def shouted(column):
        return frame.assign(**{column: frame[column].where(frame.index % 3 > 0, frame[column].str.upper())})

    for column in ("city", "label", "site"):
        assert_same(table(shouted(column), spellings="merge"), table(frame))
    for column in ("label", "site"):
        with pytest.raises(InputError, match=f"'{column}'.*`spellings`"):
            table(shouted(column))
    assert table(shouted("label"), spellings="keep").problem().n_outputs == 4
    assert table(shouted("site"), spellings="keep").domains() == ["LIMA", "OSLO", "lima", "oslo"]


@pytest.mark.parametrize("value", [-1e300, 1e15])
def test_an_extreme_value_is_refused_in_any_split(table, frame, value):
    for row in (0, 1, 2, 3, 50):
        with pytest.raises(InputError, match=rf"'age', row {row + 2}\b.*extreme"):
            table(with_cell(frame, row, "age", value))
        with pytest.raises(InputError, match=r"target 'income'.*extreme"):
            table(with_cell(frame, row, "income", value), target="income")


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_a_columns_unit_does_not_matter_but_a_target_must_fit_float32(table, frame, scale):
    scaled = frame.assign(income=frame.income * scale)
    assert_same(table(scaled), table(frame))
    with pytest.raises(InputError, match="target 'income'"):
        table(scaled, target="income", kind="regression")


def test_a_rounding_error_beside_zero_is_no_extreme(table, frame):
    assert table(frame.assign(phase=np.sin(np.arange(60) * np.pi / 2))).problem().input_shape == (5,)


MEANINGLESS = {
    "lists": [[row % 2, 1.5] for row in range(60)],
    "records": [{"a": row % 2} for row in range(60)],
    "bytes": [bytes([255, row % 2]) for row in range(60)],
    "identifiers": [f"p{row}" for row in range(60)],
}


@pytest.mark.parametrize("cells", MEANINGLESS.values(), ids=MEANINGLESS)
def test_a_column_that_cannot_be_encoded_is_left_out_by_name_or_refused_if_asked_for(table, frame, cells):
    stored = frame.assign(odd=cells).to_parquet()
    task = table(stored, "t.parquet")
    assert_same(task, table(frame))
    assert "odd" in task.summary().partition("Left out")[2]
    for option in ("features", "categorical"):
        with pytest.raises(InputError, match="'odd'"):
            table(stored, "t.parquet", **{option: ["odd"]})


def test_intervals_in_parquet_are_categories(table, frame):
    stored = frame.assign(age=pd.cut(frame.age, 3).astype("interval")).to_parquet()
    assert table(stored, "t.parquet", features=["age"]).problem().input_shape == (3,)


def test_rounding_noise_and_notes_between_fillers_are_left_out(table, frame):
    frame = pd.concat([frame] * 4, ignore_index=True)
    notes = [f"note {row}" if row % 5 < 2 else "none" for row in frame.index]
    task = table(frame.assign(rate=[0.3, 0.1 + 0.2] * 120, notes=notes))
    assert_same(task, table(frame))
    assert all(name in task.summary().partition("Left out")[2] for name in ("rate", "notes"))


def test_measurements_among_more_words_are_not_taken_for_categories(table, frame):
    frame = pd.concat([frame] * 4, ignore_index=True)
    dose = [f"{row % 50}.5" if row % 5 < 2 else "not measured" for row in frame.index]
    with pytest.raises(InputError, match=r"'dose'.*'not measured'.*`missing`"):
        table(frame.assign(dose=dose))
    assert table(frame.assign(dose=dose), missing=["not measured"]).problem().input_shape == (5,)


def test_rows_whose_category_was_never_trained_on_are_counted(table, frame):
    assert "city (20 rows)" in table(frame.assign(city=frame.city.where(frame.site == "oslo", "Cusco"))).summary()


@pytest.mark.parametrize("names", [("02700", "2700"), ("1234567", "1234568"), ("1.10", "1.1"), ("1e3", "1000")])
def test_domains_that_look_like_numbers_stay_text(table, frame, names):
    task = table(frame.assign(site=np.repeat(names, [40, 20])), train_levels=names[:1])
    assert [len(task.examples("test", name)) for name in names] == [8, 20]


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["Ca", "K", "Na"], {}),
        (["Mild", "None", "Null"], {}),
        (["EU", "NA", "null"], {"missing": []}),
        (["1", "2", "2-", "3-"], {"categorical": ["label", "city"]}),
        (["007", "012", "7"], {}),
        (["1000", "1e3"], {"categorical": ["city"]}),
        (["1.1", "1.10", "1.2"], {"kind": "classification", "categorical": ["city"]}),
    ],
    ids=str,
)
def test_classes_and_categories_are_the_users_values(table, frame, names, options):
    values = np.resize(names, 60)
    task = table(frame.assign(label=values, city=values), **options)
    lima, places = task.examples("test", "lima"), np.arange(40, 60) % len(names)
    assert task.preparation()["classes"] == names
    assert lima.targets.tolist() == places.tolist()
    categories = task.preparation()["inputs"]["columns"][1]["categories"]
    assert (lima.inputs[:, 1:-1].numpy() == (values[40:, None] == categories)).all()
    assert sorted(categories) == names


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("label", ["EU", "NA", "SA"], r"'NA'.*`missing: \[\]`"),
        ("label", ["set", "null", "empty"], r"'null'.*`missing: \['null'\]`"),
        ("city", ["EU", "NA", ""], "'NA'.*`missing"),
        ("label", ["1", "2-", "2", "3-"], "'2-'.*`categorical`"),
        ("city", ["1", "2-", "2", "3-"], "'2-'.*`categorical`"),
        ("city", ["1", "(2)", "3"], r"'\(2\)'.*`categorical`"),
        ("label", ["CO"] * 20 + ["Co"] + ["Fe"] * 9, "'CO' / 'Co'.*`spellings`"),
        ("label", ["-", "1", "2"], "'-'.*`missing`"),
        ("city", ["None", "1", "2"], "'None'.*`categorical`"),
        ("city", [f"{2700 + 7 * place:05}" for place in range(25)], "'02700'.*`categorical`"),
    ],
    ids=str,
)
def test_a_value_that_reads_two_ways_is_refused(table, frame, column, values, message):
    with pytest.raises(InputError, match=f"'{column}'.*{message}"):
        table(frame.assign(**{column: np.resize(values, 60)}))


def test_markers_and_accountants_negatives_keep_their_meaning_where_it_is_plain(table, frame):
    blank = with_cell(frame, [1, 2], "income", "")
    assert_same(table(with_cell(frame, [1, 2], "income", ["Na", "Null"])), table(blank))
    assert_same(table(with_income(frame, lambda x: f"{x}" if x > 0 else f"{-x}-")), table(frame))
    unlabelled = table(with_cell(frame, 50, "label", "NA"), missing=["NA"])
    assert_same(unlabelled, table(frame.drop(50)))
    assert table(frame.assign(site=np.repeat(["NA", "None"], 30)), train_levels=None).domains() == ["NA", "None"]

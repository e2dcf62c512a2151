"""Number formats, units, dates, missing-value codes and summary rows."""

import numpy as np
import pandas as pd
import pytest
from sample_tables import make_trial_table

from qrbf import RBFRegressor, TableModel
from qrbf.tabular.datasets import make_dataset
from qrbf.tabular.dates import DAY, read_dates, select_periods
from qrbf.tabular.tables import Table

THOUSANDS = ["1.964", "2.426", "894", "1.736", "3.130", "950", "720", "1.089"]


def build_table(cells, separator=",", **columns):
    frame = pd.DataFrame({"x": cells, **columns}, dtype="string[pyarrow]")
    return Table(frame, separator=separator)


def build_dataset(cells, separator=",", **options):
    targets = np.sin(np.arange(len(cells))).astype(str)
    return make_dataset(build_table(cells, separator, y=targets), "y", **options)


def fit_column(cells, separator=","):
    return build_dataset(cells, separator).prepare_inputs()[0][0]


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (THOUSANDS, "\t", [1964, 2426, 894, 1736, 3130, 950, 720, 1089]),
        (["1.250", "2.500", "3"], "\t", [1.25, 2.5, 3]),
        (["1,250", "2,500"], ";", [1.25, 2.5]),
        (["1,250", "987"], ",", [1250, 987]),
        (["CHF 1'950", "CHF 850.-", "CHF -3.50"], ",", [1950, 850, -3.5]),
        (["$1,234.50", "($2.50)", "\N{MINUS SIGN}3"], ",", [1234.5, -2.5, -3]),
        (["1,5 m/s", "2 m/s", "-", "7m/s"], ";", [1.5, 2, np.nan, 7]),
        (["21 °C", "-4 °C", "0.5 °C"], ",", [21, -4, 0.5]),
        (["12.5%", "0", "80 %"], ",", [0.125, 0, 0.8]),
        (['="1.25"', '="2.5"'], ",", [1.25, 2.5]),
    ],
)
def test_format_and_unit_come_from_the_column(cells, separator, expected):
    np.testing.assert_array_equal(build_dataset(cells, separator).features["x"], expected)


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        (["1.250", "2.500"], ";", "row 0, column 'x': '1.250'.*--decimal"),
        (THOUSANDS, ",", "--decimal"),
        (["66%", "80", "40%"], ",", "row 1, column 'x': '80' is not a number with .* '%'"),
        (["$1", "$2", "3 €"], ",", "row 2, column 'x': '3 €'"),
        ([f"{n}.5 kg" for n in range(12)] + ["500 g"], ",", "row 12, column 'x': '500 g'"),
        (["01/02/2024", "03/04/2024"], ",", "--date-order"),
        (["2024-01-31", "2024-02-30", "2024-03-01"], ",", "'2024-02-30' is not a valid date"),
    ],
)
def test_ambiguous_or_inconsistent_cells_are_named(cells, separator, message):
    with pytest.raises(ValueError, match=message):
        build_dataset(cells, separator)


@pytest.mark.parametrize(
    ("training_cells", "cells", "separator", "expected"),
    [
        (["1.214", "1.94", "2.7"], ["1.250", "2.500"], ";", [1.25, 2.5]),
        (["1.214", "1.94", "2.7"], ["1,250", "2,5"], ";", [1.25, 2.5]),
        (THOUSANDS, ["1.900"], "\t", [1900]),
        (["1964", "894", "2426"], ["1.900", "950"], "\t", [1900, 950]),
        (["66%", "40%", "9%"], ["0.5"], ",", [0.5]),
        (["1 kg", "2 kg", "4 kg"], ["3"], ",", [3]),
    ],
)
def test_prediction_uses_the_stored_format(training_cells, cells, separator, expected):
    table = build_table(cells, separator, unused=["3,50"] * len(cells))
    assert fit_column(training_cells, "\t").read(table).tolist() == expected


@pytest.mark.parametrize(
    ("training_cells", "cell", "message"),
    [
        (["1.214", "1.94", "2.7"], "1,250", "--decimal"),
        (["66%", "40%", "9%"], "50", "has no % sign"),
        (["66", "40", "9"], "50%", "has a % sign"),
        (["1 kg", "2 kg", "4 kg"], "3 lb", "unit, 'kg'"),
        (["1", "2", "4"], "1.2O", "is not a number"),
        (["13/01/2024", "14/02/2024"], "01/13/2024", "--date-order"),
    ],
)
def test_prediction_refuses_a_conflicting_format(training_cells, cell, message):
    with pytest.raises(ValueError, match=message):
        fit_column(training_cells).read(build_table([cell]))


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%d%b%Y"),
        *("%b %d, %Y", "%A, %B %d, %Y", "%d %B %Y", "%Y-%m", "%B %Y", "%m/%Y"),
        *("%Y-%m-%dT%H:%M:%S.%fZ", "%m/%d/%Y %I:%M %p", "%d.%m.%Y, %H:%M"),
    ],
)
def test_dates_equal_those_of_strptime(pattern):
    cells = pd.date_range("1999-11-20 00:30", periods=30, freq="211h").strftime(pattern)
    expected = (pd.to_datetime(cells, format=pattern) - pd.Timestamp(0)).total_seconds()
    np.testing.assert_array_equal(build_dataset([*cells, ""]).features["x"], [*expected, np.nan])


def test_integers_of_varying_width_with_a_leading_zero_stay_numbers():
    assert build_dataset(["012", "7", "NA", "130"]).features["x"][:2].tolist() == [12, 7]


def test_a_typo_in_the_only_row_is_not_a_unit():
    with pytest.raises(ValueError, match="is not a number"):
        build_table(["1.2O"]).read_numbers("x")


def test_times_and_zone_offsets():
    cells = ["1970-01-02T01:00:00+01:00", "1970-01-01 19:00-0500", "14:30", "12:05:30 am"]
    assert read_dates(build_table(cells), "x")[0].tolist() == [DAY, DAY, 52_200, 330]


@pytest.mark.parametrize(
    ("frequency", "count", "expected_days"),
    [("h", 100, [1]), ("D", 100, [7]), ("7D", 200, [365]), ("MS", 48, [365]), ("YS", 30, [])],
)
def test_only_cycles_that_the_dates_resolve_are_features(frequency, count, expected_days):
    dates = pd.date_range("2000", periods=count, freq=frequency)
    periods = select_periods((dates - pd.Timestamp(0)).total_seconds().to_numpy())
    assert [round(period / DAY) for period in periods] == expected_days


def test_a_model_learns_the_trend_and_the_cycles_of_dates():
    days = np.random.default_rng(0).permutation(1000)[:400]
    dates = pd.Timestamp("2022") + pd.to_timedelta(days, "D")
    targets = days / 300 + np.sin(2 * np.pi * days / 365.25) + (dates.day_of_week > 4)
    frame = pd.DataFrame({"date": dates, "y": targets})
    dataset = make_dataset(Table(frame[:300].astype({"date": str})), "y")
    columns, inputs = dataset.prepare_inputs()
    model = TableModel(RBFRegressor().fit(inputs, dataset.targets), columns, "y")
    assert model.network.score(model.inputs(frame[300:]), targets[300:]) > 0.99


@pytest.mark.parametrize("codes", [[-200] * 3, [999_999], [-999.9], [-9, -9], [998, 999], [-1] * 5])
def test_a_missing_value_code_is_an_error_until_it_is_named(codes):
    cells = [*map(str, codes), *map(str, np.arange(20, 60) + 0.5)]
    with pytest.raises(ValueError, match=f"'x' .* holds {codes[-1]},.*--na-values.*--keep-values"):
        build_dataset(cells)
    masked = build_dataset(cells, na_values=cells[: len(codes)]).features["x"]
    assert np.flatnonzero(np.isnan(masked)).tolist() == list(range(len(codes)))
    assert build_dataset(cells, keep_values=cells[: len(codes)]).features["x"][0] == codes[0]


@pytest.mark.parametrize(
    "values",
    [
        np.r_[np.zeros(50), np.arange(1000, 1050)],
        np.minimum(np.arange(120), 99),
        np.random.default_rng(0).pareto(0.5, 500).round(),
        np.repeat([0, 1, 2, 5, 10, 100], 6),
    ],
    ids=["zero-inflated", "capped", "heavy-tailed", "doses"],
)
def test_real_extremes_are_not_missing_value_codes(values):
    assert build_dataset(values.astype(str)).features["x"].tolist() == values.tolist()


FRAME = make_trial_table(24)[["site", "depth", "température", "yield"]]
SUMS = FRAME.sum(numeric_only=True).round(1).to_frame().T
MEANS = FRAME.mean(numeric_only=True).round(2).to_frame().T
GROUPS = [
    part
    for _, group in FRAME.groupby(np.arange(24) // 8)
    for part in (group, group.sum(numeric_only=True).to_frame().T)
]


@pytest.mark.parametrize(
    "parts",
    [
        [FRAME, SUMS.assign(site="Summe")],
        [SUMS, FRAME],
        [FRAME[:9], SUMS, FRAME[9:]],
        [FRAME, SUMS.assign(site="合計"), MEANS.assign(site="平均")],
        [FRAME, MEANS.assign(depth="Mittel")],
        [FRAME, SUMS.assign(depth=1.5, température=12)],
        [*GROUPS, SUMS],
    ],
    ids=["last", "first", "middle", "sum and mean", "mean", "weighted", "subtotals"],
)
def test_summary_rows_are_left_out_and_named(parts):
    table = Table(pd.concat(parts, ignore_index=True))
    assert make_dataset(table, "yield").targets.tolist() == FRAME["yield"].tolist()
    assert "(the sum or mean of other rows)" in table.notes[0]


@pytest.mark.parametrize("blank_column", ["x", "site"])
def test_a_row_with_a_missing_value_and_one_average_number_is_kept(blank_column):
    frame = pd.DataFrame({"site": list("abc") * 7, "y": [*range(10), *range(11, 21), 10]})
    frame = frame.assign(**{"x": frame["y"] % 4} if blank_column == "x" else {}).astype("string")
    frame.loc[20, blank_column] = None
    assert len(make_dataset(Table(frame), "y").targets) == 21


def test_zeros_in_sparse_columns_are_not_rounded_means():
    frame = pd.DataFrame(np.eye(24, 6), columns=list("abcdef")).assign(y=FRAME["yield"])
    frame.loc[23, "a"] = None
    assert len(make_dataset(Table(frame), "y").targets) == 24


@pytest.mark.parametrize(
    "x", [[1, 3, 1, 3, 2], [-2, -1, 1, 2, 0], [1, 2, 3], [1, 1, 2, 2, 3, 3]], ids=str
)
def test_centre_points_and_duplicates_are_not_summary_rows(x):
    frame = pd.DataFrame({"x": x, "y": 2.5 * np.array(x)})
    assert len(make_dataset(Table(frame), "y", task="regression").targets) == len(x)

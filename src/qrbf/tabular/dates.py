"""Dates and times as seconds since 1970, and the cycles that a column of them can show."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from qrbf.tabular.cells import LETTERS, convert_to_text, extract_groups, is_missing
from qrbf.tabular.tables import Table
from qrbf.utils.typing import Array

DAY = 86_400.0
# In seconds: a day, a week and a mean Gregorian year.
PERIODS = (DAY, 7 * DAY, 365.2425 * DAY)

_TIME = (
    r"(?P<hour>\d{1,3}):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r"[ \x{202F}]?(?P<half>(?i:[ap]\.?m\.?))? ?(?:Z|UTC|GMT)?"
    r"(?:(?P<zone_sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_WORD = f"[{LETTERS}]{{2,9}}"
_MONTH = rf"[{LETTERS}]{{3,9}}\.?"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?\.?[- /]?{_MONTH}[- /,]{{0,2}}(?:\d\d|\d{{4}})|{_MONTH} \d\d?,? \d{{4}}"
    r"|(?:19|20)\d\d[-/](?:0\d|1[0-2])|(?:0?\d|1[0-2])/(?:19|20)\d\d"
    r"|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[- ](?:19|20)\d\d"
)
_DATE_TIME = rf"^(?:(?:{_WORD},? )??(?P<date>{_DATE}))?(?:(?:^|T|,? +)(?:{_TIME}))?$"
_FIELDS = rf"^(?P<first>\d+|{_WORD})[-/., ]*(?P<second>\d+|{_WORD})[-/., ]*(?P<third>\d*)$"
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
_MAX_INFERENCE_VALUES = 1000


def has_dates(values: pd.Index) -> bool:
    """Return whether most of a column's sorted distinct texts are dates or times."""
    text = pd.Series(values[:: len(values) // _MAX_INFERENCE_VALUES + 1], dtype="string[pyarrow]")
    if not text.str.contains(r"\d\D+\d|\d{4}").any():
        return False
    groups = extract_groups(text[~is_missing(text)], _DATE_TIME)
    # Letters in a code such as 12ABC34 are no month, unless separators surround them.
    is_code = groups["date"].str.fullmatch(r"\w+") & _split_fields(groups["date"]).isna().any(
        axis=1
    )
    return bool(2 * (((groups["date"] + groups["hour"]) != "") & ~is_code).sum() > len(groups))


def read_dates(table: Table, name: str, order: str | None = None) -> tuple[Array, str | None]:
    """Read a column of dates or times.

    Parameters
    ----------
    table : Table
    name : str
        The column's name.
    order : {"dmy", "mdy", "ymd"} or None
        The field order of the training data. ``table.date_order`` overrides it.

    Returns
    -------
    seconds : array
        Since 1970-01-01, in UTC where a cell has an offset; NaN where a value is missing.
    order : {"dmy", "mdy", "ymd"} or None
        The field order that was used; None if no cell needs one.
    """
    cells = table.get_cells(name)
    if is_datetime64_any_dtype(cells) and not isinstance(cells.dtype, pd.ArrowDtype):
        instants = pd.to_datetime(cells, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
        return (instants - np.datetime64(0, "us")) / np.timedelta64(1, "s"), None
    codes, distinct = pd.factorize(convert_to_text(cells))
    text = pd.Series(distinct)
    groups, is_filled = extract_groups(text, _DATE_TIME), ~is_missing(text)
    needs_order = groups["date"].str.fullmatch(r"\d\d?\D\d\d?\D\d+")
    orders = _list_orders(groups["date"][needs_order], table.date_order or order)
    time_of_day = _compute_time_of_day(groups)
    readings = {each: _compute_midnights(groups["date"], each) + time_of_day for each in orders}
    counts = {each: np.isfinite(seconds).sum() for each, seconds in readings.items()}
    best, *others = [each for each in orders if counts[each] == max(counts.values())]
    if (is_invalid := is_filled & np.isnan(readings[best])).any():
        hint = f" in the order {best}. Name another --date-order" if needs_order.any() else ""
        raise ValueError(
            f"{table.describe_cell(name, int(is_invalid[codes].argmax()))} is not a valid date "
            f"or time{hint}. Write it as 2024-01-31 14:30, or name the column in --categories or "
            "--drop."
        )
    for other in others:
        if other != "ymd" and (differs := abs(readings[other] - readings[best]) > 0).any():
            raise ValueError(
                f"{table.describe_cell(name, int(differs[codes].argmax()))} may have the day or "
                "the month first. Name the order: --date-order dmy or --date-order mdy."
            )
    return readings[best][codes], best if needs_order.any() else None


def _list_orders(dates: pd.Series, order: str | None) -> Sequence[str]:
    """Return the field orders to try for dates such as 01/02/24. The first wins a tie."""
    if order is not None:
        return [order]
    # No locale writes the month first with points.
    return ["dmy"] if dates.str.contains(".", regex=False).all() else ["dmy", "mdy", "ymd"]


def _split_fields(dates: pd.Series) -> pd.DataFrame:
    """Return each date's three fields as numbers, with month names as negative numbers."""

    def convert_field(field: pd.Series) -> Array:
        codes, distinct = pd.factorize(field.replace("", "1"))
        values = [
            int(t) if t.isdecimal() else -_MONTH_NUMBERS.get(t.lower(), np.nan) for t in distinct
        ]
        return np.array(values, float)[codes]

    fields = extract_groups(dates, _FIELDS)
    return pd.DataFrame({key: convert_field(fields[key]) for key in fields}, dates.index)


def _compute_midnights(dates: pd.Series, order: str) -> Array:
    """Return the seconds at the start of each date: 0 for "", and NaN for an invalid date."""
    codes, distinct = pd.factorize(dates)
    fields = _split_fields(pd.Series(distinct)).to_numpy()
    first, second, _ = fields.T
    conditions = [first > 999, second > 999, first < 0, second < 0]
    orders = np.select(conditions, ["ymd", "myd", "mdy", "dmy"], order)
    year, month, day = (
        abs(fields[np.arange(len(fields)), np.char.find(orders, letter)]) for letter in "ymd"
    )
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)  # As in POSIX.
    is_valid = (month >= 1) & (month <= 12) & (day >= 1) & np.isfinite(year)
    months = np.where(is_valid, 12 * (year - 1970) + month - 1, 0).astype(int).astype("M8[M]")
    start, end = ((months + np.timedelta64(n, "M")).astype("M8[D]").astype(int) for n in (0, 1))
    seconds = np.where(is_valid & (day <= end - start), (start + day - 1) * DAY, np.nan)
    return np.where(distinct == "", 0, seconds)[codes]


def _compute_time_of_day(groups: pd.DataFrame) -> Array:
    """Return the seconds from midnight, less the zone's offset; NaN with neither date nor time."""
    hour, minute, second, zone_hour, zone_minute = (
        groups[key].replace("", "0").str.replace(",", ".").astype("float64[pyarrow]").to_numpy()
        for key in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = groups["half"].str.lower().str[:1]
    hour = np.where(half == "", hour, hour % 12 + np.where(half == "p", 12, 0))
    offset = (60 * zone_hour + zone_minute) * np.where(groups["zone_sign"] == "-", -1, 1)
    seconds = 3600 * hour + 60 * (minute - offset) + second
    return np.where(groups["date"] + groups["hour"] == "", np.nan, seconds)


def select_periods(seconds: Array) -> tuple[float, ...]:
    """Return the `PERIODS` that the values both repeat and resolve."""
    distinct = np.unique(seconds[~np.isnan(seconds)])
    if len(distinct) < 3:
        return ()
    span, min_step = distinct[-1] - distinct[0], np.diff(distinct).min()
    is_time_of_day = 0 <= distinct[0] <= distinct[-1] < DAY

    def is_shown(period: float) -> bool:
        phase_count = len(np.unique(np.round(distinct % period / period * 12) % 12))
        # Monthly values fall on every weekday, but cannot resolve a week.
        is_resolved = phase_count >= 3 and (period == DAY or min_step < period / 2)
        return is_resolved and span >= (0.75 if is_time_of_day else 1.5) * period

    return tuple(filter(is_shown, PERIODS))

"""Conversion of one column's cells to text and to numbers."""

import unicodedata
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_bool_dtype, is_numeric_dtype, is_timedelta64_dtype

from qrbf.tabular.arrow_types import is_nested
from qrbf.utils.typing import Array

# Missing-value markers in any column, and the further ones of numeric columns.
MISSING_TEXT = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "?")
MISSING_NUMBER = (
    *(text.lower() for text in MISSING_TEXT),
    *("missing", "n.a.", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", ".."),
)
DECIMAL_MARKS = (".", ",")
# For an RE2 character class, with every non-ASCII character. \pL is far slower to compile.
LETTERS = r"A-Za-z\x{80}-\x{10FFFF}"

_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_INVISIBLE = f"{_SPACES}\0\t\r\n\x1a\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"
_GROUP_SEPARATORS = " '\N{RIGHT SINGLE QUOTATION MARK}"
# Only a currency may precede a number: other prefixes make codes, such as "plot 12".
_CURRENCY_CODES = (
    "AED|ARS|AUD|BDT|BGN|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|GHS|HKD|HUF|IDR|ILS|INR|ISK|"
    "JPY|KES|KRW|KWD|KZT|LKR|MAD|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|QAR|RMB|RON|RSD|RUB|SAR|SEK|"
    "SGD|THB|TRY|TWD|TZS|UAH|UGX|USD|VND|XAF|XOF|ZAR"
)
_CURRENCY = rf"[A-Z]{{0,3}}\p{{Sc}}|{_CURRENCY_CODES}|(?:[Kk]r|S?Fr|Rs|Rp)\.?"
_QUANTITY = (
    rf"^(?P<sign>[-+]?)(?:(?P<prefix>{_CURRENCY}|%) ?)?"
    rf"(?P<number>[-+]?(?:\d[\d.,{_GROUP_SEPARATORS}]*|[.,])?\d[.,]?(?:[eE][-+]?\d{{1,3}})?)"
    rf" ?(?P<suffix>(?:[{LETTERS}$%/][{LETTERS}$/^. ]{{0,15}}[23]?)?)$"
)
# Regular expressions and replacements that normalize spaces, signs and wrappers.
_NUMBER_REWRITES = (
    (f"[{_SPACES[1:]}]", " "),
    ("[\N{MINUS SIGN}\N{EN DASH}]", "-"),
    (r'^="(.*[.,].*)"$', r"\1"),
    (r"^([^\d(]*)\((.*)\)$", r"-\1\2"),
    (r"(\d)[.,]--?$", r"\1"),
    # Not after an integer: 2- may be a grade, and 65- a range.
    (r"^(.*[.,]\d+)-$", r"-\1"),
)


def normalize_name(name: object) -> str:
    """Return a column name's lookup key, which ignores letter case and spacing."""
    text = str(name)
    if not text.strip("0123456789.-"):  # Fast path: the header search mostly sees numbers.
        return text
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    # NumPy's savetxt marks its header as a comment.
    return " ".join(text.strip(_INVISIBLE).casefold().split()).removeprefix("# ")


def is_unnamed(name: str) -> bool:
    """Return whether `name` is the label that pandas and `read_table` give an unnamed column."""
    return name.startswith("Unnamed: ")


def convert_to_text(cells: pd.Series) -> pd.Series:
    """Return each cell's text without surrounding whitespace; "" for an empty cell."""
    if is_nested(cells):
        cells = pd.Series(pa.array(cells).to_pylist(), cells.index, object)
    if cells.dtype == object:
        cells = cells.map(_format_cell, na_action="ignore")
    elif not isinstance(cells.dtype, pd.StringDtype):
        codes, values = pd.factorize(cells)
        formatted = pd.array([*map(_format_cell, values), ""], dtype="string[pyarrow]")
        cells = pd.Series(formatted[codes], index=cells.index)
    return cells.astype("string[pyarrow]").fillna("").str.strip(_INVISIBLE)


def _format_cell(value: object) -> str:
    if isinstance(value, bytes):
        # Some programs store text as bytes. Others are a key, such as a UUID.
        text = value.decode(errors="replace")
        return text if text.isprintable() and text.encode() == value else value.hex()
    # One missing value turns a column of integers into floats.
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def is_missing(cells: pd.Series) -> Any:
    """Return the mask of the missing-value markers in a numeric column."""
    text = convert_to_text(cells)
    # Python writes "None"; a person's "none" may well mean 0.
    return (text.str.lower().isin(MISSING_NUMBER) | (text == "None")).to_numpy(bool)


def parse_plain_numbers(cells: pd.Series) -> Array | None:
    """Return the numbers if every cell is missing or a float literal, and otherwise None."""
    if is_timedelta64_dtype(cells):
        cells = cells.dt.total_seconds()
    if is_numeric_dtype(cells) and not is_bool_dtype(cells):
        return cells.to_numpy(float, na_value=np.nan)
    if isinstance(cells.dtype, pd.StringDtype):
        text = pa.array(cells)
        with suppress(pa.ArrowInvalid):
            _mask_missing(text[:100]).cast(pa.float64())  # A column of text fails early here.
            with suppress(pa.ArrowInvalid):
                return np.asarray(text.cast(pa.float64()))
            return np.asarray(_mask_missing(text).cast(pa.float64()))
    return None


def convert_to_numbers(cells: pd.Series, mark: str) -> Array:
    """Parse cells with the decimal mark `mark`; NaN where a cell is not a number without a unit."""
    plain = parse_plain_numbers(cells) if mark == "." or is_numeric_dtype(cells) else None
    if plain is not None:
        return plain
    digits, units = split_units(convert_to_text(cells))
    numbers = np.where(units == "", parse_digits(digits, mark), np.nan)
    is_typed = find_typed_numbers(cells)
    numbers[is_typed] = cells[is_typed].to_numpy(float)
    return numbers


def find_typed_numbers(cells: pd.Series) -> Any:
    """Return the mask of the cells that a workbook stores as numbers, with no decimal mark."""
    if cells.dtype != object:
        return np.zeros(len(cells), bool)
    return np.array([isinstance(cell, Real) and type(cell) is not bool for cell in cells], bool)


def split_units(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Split text such as "-$1,200" into its digits, "-1,200", and its unit, "$".

    The digits are "" where the text is not a number. A percentage gets the exponent -2.
    """
    if not text.str.contains(r"[^-+\d.,]|-$").any():
        return text, pd.Series("", text.index, text.dtype)
    for pattern, replacement in _NUMBER_REWRITES:
        array = pc.replace_substring_regex(pa.array(text), pattern, replacement)
        text = pd.Series(array, text.index, "string[pyarrow]")
    groups = extract_groups(text, _QUANTITY)
    units = groups["prefix"] + groups["suffix"]
    digits = groups["sign"] + groups["number"]
    return digits.mask(units == "%", digits + "e-2"), units


def extract_groups(text: pd.Series, pattern: str) -> pd.DataFrame:
    """Return the named groups of an RE2 `pattern` in each text; "" where there is no match."""
    matches = pc.extract_regex(pa.array(text), pattern)
    groups = zip(matches.type, matches.flatten(), strict=True)
    columns = {group.name: pd.array(values, "string[pyarrow]") for group, values in groups}
    return pd.DataFrame(columns, text.index).fillna("")


def is_currency(unit: str) -> bool:
    return pc.match_substring_regex(unit, f"^(?:{_CURRENCY})$").as_py()


def parse_digits(digits: pd.Series, mark: str) -> Array:
    """Parse optionally grouped digits with the decimal mark `mark`; NaN where they are invalid."""
    separator = f"[{_GROUP_SEPARATORS}{',' if mark == '.' else '.'}]"
    integer = rf"([1-9]\d?\d?({separator}\d\d\d?)*{separator}\d{{3}}|\d+)"
    number = rf"[-+]?({integer}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d{{1,3}})?"
    digits = digits.where(digits.str.fullmatch(number), "nan")
    if digits.str.contains(separator).any():
        digits = digits.str.replace(separator, "", regex=True)
    return np.asarray(pa.array(digits.str.replace(mark, ".")).cast(pa.float64()))


def _mask_missing(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(text, pa.array(MISSING_TEXT, text.type)), None, text)

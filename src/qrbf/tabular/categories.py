"""Categories and labels, and the merging of their spelling variants."""

import re
import unicodedata
from collections.abc import Collection

import pandas as pd

from qrbf.tabular.cells import MISSING_TEXT, convert_to_text, normalize_name
from qrbf.tabular.tables import Table, format_list


def read_categories(cells: pd.Series, missing: Collection[str] = MISSING_TEXT) -> pd.Categorical:
    """Return a column's text with sorted categories, and "" for every text in `missing`."""
    codes, distinct = pd.factorize(convert_to_text(cells))
    texts = [
        "" if text in missing else unicodedata.normalize("NFC", text) for text in distinct.tolist()
    ]
    return pd.Categorical(pd.array(texts, dtype="string[pyarrow]")).take(codes)


def merge_spellings(values: pd.Categorical, table: Table, name: str) -> pd.Categorical:
    """Make one category, in its most common spelling, of "Yes" and "yes.", or of "1" and "1.0"."""
    canonical = map_spellings(values.value_counts(), table, name)
    if all(text == other for text, other in canonical.items()):
        return values
    return pd.Categorical([canonical[text] for text in values.categories]).take(values.codes)


def map_spellings(counts: pd.Series, table: Table, name: str) -> dict[str, str]:
    """Map each text in the index of `counts` to its most common spelling, and note the changes."""
    spellings = counts.sort_values(ascending=False, kind="stable").index.tolist()
    # In codes such as the genotypes AA, Aa and aa, or AaBb, letter case is the whole meaning.
    stems = {text: _strip_punctuation(text) for text in spellings}
    is_code = all(len(s) <= 2 or re.fullmatch(r"(?i)(([a-z])\2)+", s) for s in stems.values())
    canonical_spellings: dict[str, str] = {}
    canonical = {
        text: canonical_spellings.setdefault(
            stems[text] if is_code else normalize_spelling(text), text
        )
        for text in spellings
    }
    if variants := [text for text in spellings if canonical[text] != text]:
        replacements = [canonical[text] for text in variants]
        table.notes.append(
            f"Read {format_list(variants)} in {name!r} as {format_list(replacements)}."
        )
    return canonical


def normalize_spelling(text: str) -> str:
    """Remove letter case, spacing, word separators, outer punctuation and a trailing ".0"."""
    key = re.sub(
        r"(?<=[^\W\d_]{2})[-_](?=[^\W\d_]{2})", " ", normalize_name(_strip_punctuation(text))
    )
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", key)


def _strip_punctuation(text: str) -> str:
    """Remove enclosing quotes and final punctuation. Signs, as in A+ and C#, carry meaning."""
    return re.sub(r"""^(['"])(.+)\1$""", r"\2", text).rstrip(".,;:! ") or text

"""The user's options for the columns of a training table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from qrbf.tabular.cells import normalize_name
from qrbf.tabular.tables import Table


@dataclass(frozen=True)
class Choices:
    """The column options of ``qrbf fit`` and ``qrbf compare``.

    Attributes
    ----------
    target : str
    features, drop, categories : sequence of str
        Column names. Those in `features` or `categories` are never left out.
    task : {"regression", "classification"} or None
    keep_na : bool or None
        Whether a target of "NA" is a label.
    na_values, keep_values : sequence of str
        Values that are, and that are not, missing. ``COLUMN=VALUE`` applies to one column.
    """

    target: str
    features: Sequence[str] = ()
    drop: Sequence[str] = ()
    categories: Sequence[str] = ()
    task: str | None = None
    keep_na: bool | None = None
    na_values: Sequence[str] = ()
    keep_values: Sequence[str] = ()

    def resolve_names(self, table: Table) -> "Choices":
        """Return the same choices, with each column's name as the table spells it."""
        (target,), features, drop, categories = (
            [table.names[table.get_position(name)] for name in group]
            for group in ([self.target], self.features, self.drop, self.categories)
        )
        if target in features:
            raise ValueError(f"{target!r} is the target, so it cannot be one of --features.")
        for option in (*self.na_values, *self.keep_values):
            if name := option.rpartition("=")[0]:
                table.get_position(name)
        return replace(self, target=target, features=features, drop=drop, categories=categories)

    def list_candidates(self, table: Table) -> list[str]:
        """Return the names of the columns that may be features."""
        allowed = (name for name in table.names if name in self.features or not self.features)
        return [name for name in allowed if name not in (self.target, *self.drop)]

    def get_na_values(self, name: str) -> tuple[str, ...]:
        return _select_values(self.na_values, name)

    def get_keep_values(self, name: str) -> tuple[str, ...]:
        return _select_values(self.keep_values, name)


def _select_values(options: Sequence[str], name: str) -> tuple[str, ...]:
    parts = (option.rpartition("=") for option in options)
    keys = ("", normalize_name(name))
    return tuple(value.strip() for column, _, value in parts if normalize_name(column) in keys)

"""What a table's rows lacked, and where they left the training data."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from qrbf.tabular.tables import format_list, format_quantity

MAX_NAMED_ROWS = 5
_MAX_UNSEEN_VALUES = 10_000


@dataclass(frozen=True, eq=False)
class InputReport:
    """Findings by column name. The reports of consecutive batches can be added.

    Attributes
    ----------
    missing : Counter
        The number of imputed values.
    unseen : dict
        The categories that the model does not know.
    far_counts : Counter
        The number of values far outside the training range.
    far_rows : dict
        The first rows that hold such values, as in "line 3".
    """

    missing: Counter[str] = field(default_factory=Counter)
    unseen: dict[str, list[str]] = field(default_factory=dict)
    far_counts: Counter[str] = field(default_factory=Counter)
    far_rows: dict[str, list[str]] = field(default_factory=dict)

    def __add__(self, other: Self) -> "InputReport":
        unseen = {
            name: sorted({*self.unseen.get(name, ()), *other.unseen.get(name, ())})
            for name in self.unseen | other.unseen
        }
        far_rows = {
            name: [*self.far_rows.get(name, ()), *other.far_rows.get(name, ())][:MAX_NAMED_ROWS]
            for name in self.far_rows | other.far_rows
        }
        unseen = {name: values[:_MAX_UNSEEN_VALUES] for name, values in unseen.items()}
        far_counts = self.far_counts + other.far_counts
        return InputReport(self.missing + other.missing, unseen, far_counts, far_rows)

    def format_notes(self) -> list[str]:
        notes = [
            f"The model does not know {format_list(values)} in {name!r}, and took the average."
            for name, values in self.unseen.items()
            if values
        ]
        if missing := +self.missing:
            notes.append(
                f"Filled {format_quantity(missing.total(), 'missing value')} "
                f"in {format_list([*missing])}."
            )
        return notes + self.format_far_notes()

    def format_far_notes(self) -> list[str]:
        notes = []
        for name, count in (+self.far_counts).items():
            rows = self.far_rows[name]
            more = f" and {count - len(rows):,} more" if count > len(rows) else ""
            notes.append(
                f"Column {name!r} is far outside its training range in {', '.join(rows)}{more}, "
                "so the prediction there is unreliable."
            )
        return notes

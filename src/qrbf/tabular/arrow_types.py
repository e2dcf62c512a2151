"""One type for each column of a Parquet table, in every file and every batch."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa

# Without these, one missing value would convert its batch's column to floats or objects.
_NULLABLE_DTYPES = {
    pa.bool_(): pd.BooleanDtype(),
    **{
        pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name)
        for name in (f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
    },
}
_ARROW_BACKED_TESTS = (pa.types.is_decimal, pa.types.is_date, pa.types.is_time, pa.types.is_nested)


def get_pandas_type(data_type: pa.DataType) -> Any:
    """Return the pandas dtype that preserves `data_type`, or None for Arrow's default."""
    is_arrow_backed = (
        is_bytes(data_type)
        or isinstance(data_type, pa.JsonType)
        or any(test(data_type) for test in _ARROW_BACKED_TESTS)
    )
    return pd.ArrowDtype(data_type) if is_arrow_backed else _NULLABLE_DTYPES.get(data_type)


def unwrap_extension(data_type: pa.DataType) -> pa.DataType:
    """Return the storage type of a UUID, tensor or other extension that pandas cannot process."""
    name = getattr(data_type, "extension_name", "")
    is_supported = name in ("", "arrow.json") or name.startswith("pandas.")
    return data_type if is_supported else data_type.storage_type


def is_bytes(data_type: pa.DataType) -> bool:
    return data_type in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(data_type)


def is_nested(cells: pd.Series) -> bool:
    """Return whether each cell is a list, a record or a JSON document."""
    if not isinstance(cells.dtype, pd.ArrowDtype):
        return False
    data_type = cells.dtype.pyarrow_dtype
    return isinstance(data_type, pa.JsonType) or pa.types.is_nested(data_type)


def find_common_type(data_types: Iterable[pa.DataType]) -> pa.DataType:
    """Return a type that holds the values of all `data_types`; text if there is no other."""
    distinct = list(dict.fromkeys(data_types))
    if len(distinct) == 1:
        return distinct[0]
    value_types = [
        data_type.value_type if pa.types.is_dictionary(data_type) else data_type
        for data_type in distinct
    ]
    if any(
        pa.types.is_integer(data_type) or pa.types.is_floating(data_type)
        for data_type in value_types
    ):
        value_types = [
            data_type for data_type in value_types if data_type != pa.bool_()
        ]  # They are 0 and 1.
    has_both_signs = pa.uint64() in value_types and any(
        map(pa.types.is_signed_integer, value_types)
    )
    if has_both_signs or any(map(pa.types.is_decimal, value_types)):
        # Arrow's own choice has too few digits.
        value_types = [
            pa.decimal128(20) if pa.types.is_integer(data_type) else data_type
            for data_type in value_types
        ]
    try:
        schemas = [pa.schema({"column": data_type}) for data_type in value_types]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()


def cast_batch(batch: pa.RecordBatch, types: dict[str, pa.DataType], source: str) -> pa.RecordBatch:
    """Cast each column of `batch` to its entry in `types`."""
    for index, field in enumerate(batch.schema):
        if field.type == (expected_type := types[field.name]):
            continue
        try:
            # Floats may round a large integer.
            cells = batch[index].cast(expected_type, safe=not pa.types.is_floating(expected_type))
        except pa.ArrowException as error:
            raise ValueError(
                f"Column {field.name!r} of {source} holds {field.type}, which conflicts with the "
                "other files. Give it one type in every file of the directory."
            ) from error
        batch = batch.set_column(index, field.name, cells)
    return batch

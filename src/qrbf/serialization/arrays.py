"""The arrays of a model file: their header entries, and restoring their memory layout."""

import math
import zlib
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray


def describe_array(array: NDArray[Any]) -> dict[str, Any]:
    """Return an array's header entry: its dtype, shape, checksum and memory layout.

    The layout sets the summation order in BLAS and NumPy, and so a prediction's last bits. `order`
    lists the axes by decreasing stride; a step is 2 for a strided axis, and negative if reversed.
    """
    order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    steps, contiguous_stride = [1] * array.ndim, array.itemsize
    for axis in reversed(order):
        if array.shape[axis] > 1 and array.size:
            stride = array.strides[axis]
            steps[axis] = (1 if abs(stride) == contiguous_stride else 2) * (-1 if stride < 0 else 1)
            contiguous_stride = abs(stride) * array.shape[axis]
    entry = {
        "dtype": array.dtype.str,
        "shape": list(array.shape),
        "crc32": _compute_checksum(array),
    }
    return entry | {"order": order, "steps": steps}


def read_member(archive: ZipFile, name: str) -> NDArray[Any]:
    """Read one array, allocating no more than its archive member's size."""
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as stream:
        if _read_declared_bytes(stream) > member.file_size:
            raise ValueError(f"its array {name} is truncated")
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)


def restore_array(archive: ZipFile, name: str, entry: dict[str, Any]) -> NDArray[Any]:
    """Read an array, verify it against its header `entry`, and restore its memory layout."""
    array = read_member(archive, name)
    actual = describe_array(array)
    if any(actual[key] != entry[key] for key in ("dtype", "shape", "crc32")):
        raise ValueError(f"its array {name} disagrees with its header")
    if actual == entry:
        return array
    order, steps = entry["order"], entry["steps"]
    if not set(steps) <= {-2, -1, 1, 2} or sum(abs(step) - 1 for step in steps) > 4:
        raise ValueError(f"its array {name} has no usable layout")
    buffer = np.empty([array.shape[axis] * abs(steps[axis]) for axis in order], array.dtype)
    view = buffer.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
    view[...] = array
    return view


def _read_declared_bytes(stream: IO[bytes]) -> int:
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    return math.prod(shape) * max(dtype.itemsize, 1)


def _compute_checksum(array: NDArray[Any]) -> int:
    return zlib.crc32(array.ravel().view(np.uint8).data)

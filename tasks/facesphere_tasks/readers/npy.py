"""NumPy arrays of points. Nothing is ever unpickled."""

import math
import tokenize

import numpy as np
from numpy.lib import format as npy_format

from facesphere_tasks.errors import Refusal

from . import limits, records
from .scan import Scan
from .source import Source

_MAX_COLUMNS = 16  # x, y, z, then normals, colours and the like


def read_npy(source: Source) -> Scan:
    shape, fortran, kind = _read_header(source)
    size = math.prod(shape)
    if kind.hasobject or min(shape, default=0) < 0:
        raise Refusal("the array holds Python objects, not plain numbers")
    if kind.names:
        return Scan(records.read_points(source, kind, size))
    wanted = records.float_type(kind)
    by_rows = len(shape) in (2, 3) and 3 <= shape[-1] <= _MAX_COLUMNS
    if not by_rows and not (len(shape) in (2, 3) and shape[0] == 3):
        raise Refusal(
            f"an array of shape {shape} is not points: those are (N, 3), (3, N) or "
            "(rows, columns, 3); save a depth image as a 16-bit PNG"
        )
    width = shape[-1] if by_rows else 3
    limits.check_count(size // width)
    values = np.empty(size, kind)
    if (found := source.read_into(values)) < values.nbytes:
        raise limits.cut_short(found // kind.itemsize // width, size // width)
    array = values.reshape(shape, order="F" if fortran else "C")
    points = array[..., :3] if by_rows else np.moveaxis(array, 0, -1)
    return Scan(np.ascontiguousarray(points, wanted).reshape(-1, 3))


def _read_header(source: Source) -> tuple[tuple[int, ...], bool, np.dtype]:
    if source.peek(6) != npy_format.MAGIC_PREFIX:
        raise Refusal("not an NPY file: it does not start as one")
    try:
        old = npy_format.read_magic(source) == (1, 0)
        read = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
        return read(source)
    except (ValueError, SyntaxError, TypeError, RecursionError, tokenize.TokenError) as error:
        raise Refusal(f"the NPY header is damaged or cut short: {str(error)[:80]!a}") from None

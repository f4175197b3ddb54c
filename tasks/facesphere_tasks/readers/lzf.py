"""LZF, the compression inside PCD files."""

import numpy as np

from facesphere_tasks.jit import kernel, signed

MAX_RATIO = 88  # three bytes stand for 264 at most


@kernel
def expand(packed: np.ndarray, out: np.ndarray) -> bool:
    """Whether `packed` is well formed and fills `out` exactly."""
    read = written = 0
    while read < len(packed):
        control = signed(packed[read])
        read += 1
        if control < 32:  # so many literal bytes, less one
            length = control + 1
            if read + length > len(packed) or written + length > len(out):
                return False
            for step in range(length):
                out[written + step] = packed[read + step]
            read += length
        else:  # a repeat of earlier output, which it may overlap
            length = (control >> 5) + 2
            if length == 9 and read < len(packed):
                length += signed(packed[read])
                read += 1
            if read == len(packed):
                return False
            start = written - ((control & 31) << 8) - signed(packed[read]) - 1
            read += 1
            if start < 0 or written + length > len(out):
                return False
            for step in range(length):
                out[written + step] = out[start + step]
        written += length
    return written == len(out)

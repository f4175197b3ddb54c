"""SciPy's `eigh` for two matrices, but without the GIL, so that threads can solve several."""

import ctypes
from typing import Any

import numpy as np

WORK_PER_ROW = 72
"""Enough for LAPACK's blocked algorithm, whose blocks have up to 64 rows."""


def leading_eigenvectors(a: np.ndarray, b: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` largest λ of a v = λ b v, rising, and their v (F, count), with vᵀ b v = 1.

    `a` and `b` (F, F) are symmetric, and `b` is positive definite. Both may be overwritten.
    """
    import numba

    real, size = np.result_type(a, b, np.float32), len(a)
    a, b = (np.require(np.asarray_chkfinite(own), real, ["C", "W"]) for own in (a, b))
    if not (a.shape == b.shape == (size, size) and 0 < count <= size):
        raise ValueError(f"{a.shape} and {b.shape} matrices have no {count} eigenvectors")
    values, vectors = np.empty(size, real), np.empty((count, size), real)
    work, unused = np.empty(WORK_PER_ROW * size, real), np.zeros(1, real)
    found, info, integers, failed = (np.zeros(n, np.int64) for n in (1, 1, 5 * size, size))
    problem = 1, b"V", b"I", b"L", size, a, size, b, size
    wanted = unused, unused, size - count + 1, size, unused
    answer = found, values, vectors, size, work, len(work), integers, failed, info
    # Fortran takes all by reference. Little-endian, an int64 also serves for a narrower integer.
    arguments: list[Any] = [
        np.array(own) if np.isscalar(own) else own for own in (*problem, *wanted, *answer)
    ]
    name = "ssygvx" if real == np.float32 else "dsygvx"
    address = numba.extending.get_cython_function_address("scipy.linalg.cython_lapack", name)
    routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arguments))(address)
    routine(*(own.ctypes.data for own in arguments))
    if info.any():
        raise np.linalg.LinAlgError(f"LAPACK's {name} failed, with code {info.item()}")
    return values[:count], vectors.T

import os
import socket
import subprocess
import sys

import numba
import numpy as np
import pytest

from facesphere_tasks.jit import empty, zeros

SCRIPT = """
from facesphere_tasks.jit import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), sum(double.compiled.stats.cache_hits.values()))
"""


def test_kernels_are_cached_for_each_host_and_not_beside_the_source(tmp_path):
    script = tmp_path / "source" / "kernels.py"
    script.parent.mkdir()
    script.write_text(SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    outputs = [subprocess.check_output([sys.executable, script], env=environment) for _ in "12"]
    assert [output.split() for output in outputs] == [[b"42", b"0"], [b"42", b"1"]]
    assert os.listdir(tmp_path / "cache") == [socket.gethostname()]
    assert os.listdir(script.parent) == ["kernels.py"]


def test_a_change_in_another_file_reaches_the_kernels_that_use_it(tmp_path):
    inner = "from facesphere_tasks.jit import kernel\nK = {}\n@kernel\ndef inner(): return K\n"
    outer = "from inner import *\n@kernel\ndef outer(): return inner()\nprint(outer())\n"
    (tmp_path / "outer.py").write_text(outer)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for constant in (1, 22):
        (tmp_path / "inner.py").write_text(inner.format(constant))
        command = [sys.executable, tmp_path / "outer.py"]
        assert int(subprocess.check_output(command, env=environment)) == constant


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_costs_one_compilation(tmp_path, suffix):
    (tmp_path / "kernels.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run():
        return subprocess.check_output([sys.executable, tmp_path / "kernels.py"], env=environment)

    run()
    next(tmp_path.glob(f"cache/*/*/*.{suffix}")).write_bytes(b"")
    assert [run().split(), run().split()] == [[b"42", b"0"], [b"42", b"1"]]


def test_rounding_does_not_depend_on_what_was_compiled_before(tmp_path):
    (tmp_path / "kernels.py").write_text(
        "from facesphere_tasks.jit import inlined, kernel, vector_kernel\n"
        "@inlined\ndef loose(x, n): return x**n\n"
        "@kernel\ndef strict(x, n): return x**n\n"
        "@vector_kernel\ndef outer(x): return loose(x, 3)\n"
        "outer(1.5), strict(1.5, 3)\n"
        "print('reassoc' in str(strict.compiled.inspect_llvm()))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    printed = subprocess.check_output([sys.executable, tmp_path / "kernels.py"], env=environment)
    assert printed.split() == [b"False"]
    assert {file.name.partition("-")[0] for file in tmp_path.rglob("*.nbc")} == {
        "kernels.outer",
        "kernels.strict",
    }


def test_a_kernel_makes_arrays_as_numpy_does():
    @numba.njit
    def make(rows):
        return zeros((rows, 3, np.uint32(5)), np.int16), empty(rows, np.float64)

    for rows in (0, 1, 1000):
        for _ in range(2):  # the second is given memory that the first has filled
            blank, bare = make(rows)
            assert (blank.shape, blank.dtype, blank.any()) == ((rows, 3, 5), np.int16, False)
            assert (bare.shape, bare.dtype, blank.flags.c_contiguous) == ((rows,), float, True)
            assert blank.ctypes.data % 64 == bare.ctypes.data % 64 == 0
            blank[:] = 7
            del blank
    with pytest.raises(MemoryError):
        make(2**55)

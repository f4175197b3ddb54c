import os
import socket
import subprocess
import sys

import pytest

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


def test_a_first_run_is_told_from_later_ones(tmp_path):
    script = SCRIPT.replace("import kernel", "import has_cache, kernel")
    (tmp_path / "kernels.py").write_text(script.replace("print(", "print(has_cache(double), "))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, tmp_path / "kernels.py"]
    outputs = [subprocess.check_output(command, env=environment) for _ in "12"]
    assert [output.split()[0] for output in outputs] == [b"False", b"True"]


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
        "from facesphere_tasks.jit import kernel, vector_kernel\n"
        "@vector_kernel\ndef loose(x, n): return x**n\n"
        "@kernel\ndef strict(x, n): return x**n\n"
        "@vector_kernel\ndef outer(x): return loose(x, 3)\n"
        "outer(1.5), strict(1.5, 3)\n"
        "print('reassoc' in strict.inspect_llvm(strict.signatures[0]), len(loose.signatures))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    printed = subprocess.check_output([sys.executable, tmp_path / "kernels.py"], env=environment)
    assert printed.split() == [b"False", b"0"]

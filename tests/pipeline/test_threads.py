import os
import subprocess
import sys

SCRIPT = """
import numpy
from threadpoolctl import threadpool_info
from facesphere.cluster.graphs import task
from facesphere.threads import one_native_thread

def threads():
    return {library["num_threads"] for library in threadpool_info()}

usual = threads()
with one_native_thread():
    assert task("look", threads).compute(scheduler="sync") == {1}
assert threads() == usual
"""


def test_a_blas_that_a_task_loads_late_is_held_and_then_let_go():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    assert subprocess.run([sys.executable, "-c", SCRIPT], env=environment).returncode == 0

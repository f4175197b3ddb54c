"""The first run on a machine: two workers compile half of a scan's kernels each.

Left to their batches, all workers would compile all kernels, in the same order. This way each
finds the other half in the cache.
"""

import numpy as np

from facesphere.cluster.cluster import Cluster
from facesphere.cluster.graphs import task
from facesphere.methods.recipe import make_recipe
from facesphere.settings import Settings
from facesphere_tasks import alignment
from facesphere_tasks.alignment.fit import solve
from facesphere_tasks.jit import has_cache


def compile_kernels(cluster: Cluster) -> None:
    """On a local cluster that was started. Does nothing if they were compiled before."""
    if cluster.is_foreign or has_cache(solve):
        return
    cluster.monitor.say("The first run on a machine compiles its kernels, so it starts slowly.")
    if cluster.threads() > 1:
        list(cluster.each("compile", [task("compile", half) for half in (_search, _after_search)]))


def _search() -> None:
    alignment.align_face(_head())


def _after_search() -> None:
    face = alignment.refine_face(_head(), np.eye(3), np.zeros(3))
    make_recipe(Settings()).arrays([face.image])


def _head() -> np.ndarray:
    from facesphere_tasks.head.anatomy import average_head

    return average_head().reshape(3, -1).T.astype(np.float32)

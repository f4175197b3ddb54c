"""The memory and time of `group`'s heaviest graph, on made-up templates, in one process.

python tests/benchmarks/bench_collection.py [SCANS]
"""

import resource
import sys
import time

import dask
import numpy as np
from sklearn.metrics import adjusted_rand_score

from facesphere.cluster.cluster import Cluster, ClusterOptions
from facesphere.cluster.graphs import task
from facesphere.progress import Monitor
from facesphere.recognition.grouping import sort_templates
from facesphere_tasks.collection.sigmas import cohort_sigmas
from facesphere_tasks.matching import surface
from facesphere_tasks.matching.likelihood import VARIANCE, blocks_of

TAKES, PART, ADAPTATION = 8, 256, 480


def templates(number):
    """Of `fused`, with norms: strangers score 0 ± 1, and one person about 11."""
    rng = np.random.default_rng(number)
    built_in = np.zeros((PART, surface.LENGTH), np.float32)
    blocks_of(built_in)[..., VARIANCE] = 1
    own = rng.normal(size=(PART // TAKES, ADAPTATION)).repeat(TAKES, 0)
    adaptation = (own + rng.normal(size=own.shape)) / (4 * ADAPTATION) ** 0.25
    return np.hstack([built_in, adaptation, np.tile([0, 1], (PART, 1))], dtype=np.float32)


if __name__ == "__main__":
    count = -(-int(sys.argv[1] if sys.argv[1:] else 40_000) // PART)
    parts = [task("make_templates", templates, number) for number in range(count)]
    with Cluster(ClusterOptions(), Monitor(), "") as cluster, dask.config.set(num_workers=1):
        [(people, _)] = sort_templates(parts, cohort_sigmas, count * PART, [0.01], cluster)
    print(
        f"{len(people):,} scans: {time.process_time():.0f} s of CPU, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB at most, "
        f"adjusted Rand index {adjusted_rand_score(np.arange(len(people)) // TAKES, people):.3f}"
    )

"""Scoring and counting all pairs, against the bare matrix products of the same templates.

    python tests/benchmarks/bench_pairs.py STUDY [--scans 30000]

The study has been evaluated with `fused`; bench_scale.py makes a large one. Both sides run on one
thread. Ours reads the templates, scores them, and counts every protocol. The products are only
computed, in the same tiles, from templates in memory.
"""

import argparse
import time
from functools import partial

import dask
from threadpoolctl import threadpool_limits

from facesphere.cluster.graphs import constant
from facesphere.evaluation.cohort import make_cohort
from facesphere.evaluation.similarity import tile_size
from facesphere.evaluation.split import by_person
from facesphere.methods.matchers import FUSED, SURFACE
from facesphere.methods.models import lazy_arrays
from facesphere.methods.templates import Embedding
from facesphere.settings.sections import EvaluationSettings
from facesphere.study import Snapshot


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def products(templates, others):
    tile = tile_size(len(templates))
    for row in range(0, len(templates), tile):
        for column in range(row, len(templates), tile):
            templates[row : row + tile] @ others[column : column + tile].T


def counting(study, rows, templates):
    cohort = make_cohort(study.scans, rows, EvaluationSettings())
    lazy = {method: constant("open_templates", own) for method, own in templates.items()}
    tallies = [own.tally for own in cohort.count(lazy, None).values()]
    return lambda: dask.compute(tallies, scheduler="sync", optimize_graph=False)


def main(address, scans):
    study = Snapshot.open(address)
    rows = by_person(study.scans, study.scans.ok)[:scans]
    templates, bare, pairs = {}, {}, len(rows) * (len(rows) - 1) / 2
    for method in (SURFACE, FUSED):
        graph, _ = Embedding(study, method, rows).graph(lazy_arrays(study, method), write=False)
        templates[method] = graph.compute(scheduler="sync")
        whole = templates[method].read(rows)
        bare[method] = cpu_seconds(partial(products, whole, whole.copy()))
    counting(study, rows[:300], templates)()  # loads the kernels
    print(f"{len(rows):,} scans. CPU ns a pair:")
    print(f"{'':20}{'facesphere':>12}{'products':>10}{'ratio':>8}")
    for methods in ([SURFACE], [FUSED], [SURFACE, FUSED]):
        ours = cpu_seconds(counting(study, rows, {own: templates[own] for own in methods}))
        theirs, title = sum(map(bare.get, methods)), " and ".join(own.name for own in methods)
        print(
            f"{title:20}{ours / pairs * 1e9:12.1f}{theirs / pairs * 1e9:10.1f}{ours / theirs:8.2f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("--scans", type=int, default=30_000)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        main(arguments.study, arguments.scans)

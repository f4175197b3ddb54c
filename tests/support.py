"""Studies made of plain arrays, and their evaluation, for tests and benchmarks with no scans."""

from pathlib import Path

import numpy as np

from facesphere.cluster.cluster import Cluster, ClusterOptions
from facesphere.evaluation import run
from facesphere.evaluation.split import make_split
from facesphere.extraction.graph import Rows
from facesphere.extraction.inventory import Inventory
from facesphere.extraction.storing import store_rows
from facesphere.methods.registry import choose_methods
from facesphere.papers.experiments import paper_results
from facesphere.papers.published import headline_figures
from facesphere.progress import Monitor
from facesphere.report.plotter import plotter
from facesphere.report.portraits import thumbnails_graph
from facesphere.report.writing import plots_of, write_reports
from facesphere.study import ScanTable, Snapshot, editing


def cluster_of(address, client=None):
    """Without a client, graphs run on threads of this process."""
    cluster = Cluster(ClusterOptions(client, dashboard=False), Monitor(quiet=True), address)
    if client:
        cluster.start(0)
    return cluster


def write_study(address, records, batches=(), chunk_rows=256):
    """Make a study hold `records`. Each batch is some scan keys, and their arrays by name."""
    with editing(address, create=True) as draft:
        inventory, keys = Inventory(draft, ""), draft.arrays
        for scans, arrays in batches:
            keys |= {name: name for name in arrays}
            rows = Rows(scans, {name: np.asarray(a) for name, a in arrays.items()}, [])
            inventory.add(inventory.new_writer(keys)(lambda rows=rows: rows, 0))
        cluster = cluster_of(draft.address)
        cluster.start = lambda scans: None
        store_rows(draft, ScanTable(records), keys, inventory, chunk_rows, cluster)
        draft.finished_work = [inventory.batches]
    return Snapshot.open(address)


def evaluate(study, settings, client=None, paper=False, methods=(), report=False):
    """Evaluate the arrays as they are, and bring the snapshot up to date."""
    with editing(study.address) as draft, cluster_of(study.address, client) as cluster:
        chosen = choose_methods(methods, paper=paper)
        if any(not isinstance(method, str) for method in methods):
            chosen = chosen[-len(methods) :]
        done = run.evaluate(draft, settings, chosen, make_split(draft.scans, settings), cluster)
        wanted = paper and done.results["methods"]
        papers = paper_results(draft, settings, done, cluster) if wanted else None
        results = run.strict(done.results | {"published": headline_figures(), "paper": papers})
        if report:
            write_pages(draft, results)
        else:
            draft.put_json("results.json", results)
    study.__init__(study.address)
    return results


def write_pages(draft, results):
    with plotter() as draw:
        svgs = draw(plots_of(results), ["svg"])
        write_reports(draft, results, svgs, thumbnails_graph(draft).compute())


def files_of(folder, unfinished_too=False):
    """Each file's content and date, to show that a command changed nothing."""
    found = {path.relative_to(folder): path for path in Path(folder).rglob("[!.]*")}
    return {
        name.as_posix(): (path.read_bytes(), path.stat().st_mtime_ns)
        for name, path in found.items()
        if path.is_file() and (unfinished_too or name.parts[0] != "work")
    }

"""`demo`: a run on scans that are simulated into the study."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from facesphere.api.request import Options, cluster_for
from facesphere.api.verbs import run
from facesphere.api.views import Results
from facesphere.cluster.compiling import EVALUATING, EXTRACTING
from facesphere.errors import FacesphereError, explained
from facesphere.progress import Monitor
from facesphere.settings import resolve
from facesphere.study import Address, Folder, Snapshot
from facesphere.study.folder import to_json
from facesphere.study.header import begin_study
from facesphere.study.layout import DEMO_MANIFEST, DEMO_SCANS
from facesphere.study.lock import lock

if TYPE_CHECKING:
    from facesphere.methods.method import Method

MADE_WITH = f"{DEMO_SCANS}/demo.json"


def demo(
    out: Address = "facesphere-demo",
    *,
    people: int = 50,
    takes: int = 6,
    paper: bool = False,
    methods: Sequence[str | Method] = (),
    **options: Unpack[Options],
) -> Results:
    """Simulate `takes` scans of each of some `people`, into the study's demo-scans, and `run`."""
    from facesphere.datasets.demo import write_scans

    folder = Folder(out)
    if not folder.is_local:
        raise FacesphereError(f"The demo needs a local folder, not {folder.address}.")
    if people < 2 or takes < 2:
        raise FacesphereError("The demo needs at least two people, and two takes of each.")
    monitor = options["monitor"] = options.get("monitor") or Monitor(options.get("quiet", False))
    seed = resolve(options.get("settings")).seed
    wanted = to_json({"people": people, "takes": takes, "seed": seed})
    with explained(folder.address):
        begin_study(folder)
        study = Snapshot(out)
        with lock(folder):
            if len(study.scans) and not folder.exists(DEMO_SCANS):
                raise FacesphereError(
                    f"{folder.address} is a study of other scans. Give the demo another --out."
                )
            if folder.read_or_nothing(MADE_WITH) != wanted:
                folder.remove(DEMO_SCANS)
                with (
                    cluster_for(folder.address, options).compiling(EXTRACTING + EVALUATING),
                    monitor.during(f"Simulating {people * takes:,} scans"),
                ):
                    write_scans(folder.url(DEMO_SCANS), people, takes, seed)
                folder.write(MADE_WITH, wanted)
        manifest = folder.url(DEMO_MANIFEST)
        prune = study.sources.keys() <= {manifest}  # a smaller set replaces a larger
    return run(manifest, out, paper=paper, methods=methods, prune=prune, **options)

"""The verbs that make and change a study. docs/api.md describes the keywords that they share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from facesphere.datasets.entries import composed
from facesphere.errors import FacesphereError
from facesphere.progress import Monitor
from facesphere.session import Options, Session, explained, read_catalogue
from facesphere.settings import SettingsLike, resolve
from facesphere.store.files import Address, absolute
from facesphere.store.store import DEMO_SCANS
from facesphere.study import Results, Study

if TYPE_CHECKING:
    import dask.array as da

    from facesphere.descriptors import Descriptor
    from facesphere.methods import Method


def run(
    source: Address,
    out: Address,
    *,
    paper: bool = False,
    methods: Sequence[str | Method] = (),
    prune: bool = False,
    retry_refused: bool = False,
    readmit: Sequence[str] = (),
    **options: Unpack[Options],
) -> Results:
    """`extract`, then `evaluate`, on one cluster."""
    with Session(out, source, methods, options) as session:
        session.extract(prune, retry_refused, readmit, then_evaluate=True)
        return session.evaluate(paper)


def extract(
    source: Address,
    out: Address,
    *,
    prune: bool = False,
    retry_refused: bool = False,
    readmit: Sequence[str] = (),
    **options: Unpack[Options],
) -> Study:
    """Store the features of a folder's or manifest's scans; again, only what is new or changed.

    Args:
        prune: Drop every stored scan that this source does not have now.
        retry_refused: Read refused scans again, though they have not changed.
        readmit: Forgotten subjects to let back in.
    """
    with Session(out, source, (), options) as session:
        session.extract(prune, retry_refused, readmit)
        return session.study


def evaluate(
    study: Address,
    *,
    paper: bool = False,
    methods: Sequence[str | Method] = (),
    **options: Unpack[Options],
) -> Results:
    """Figures and reports from stored features. No scan file is needed.

    Args:
        paper: Also make the slow tables and figures of the two papers.
        methods: Your own, to run beside the built-in ones; and names, to run only those of them.
    """
    with Session(study, None, methods, options) as session:
        session.describe()
        return session.evaluate(paper)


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
    from facesphere.demo_set import write_scans

    study = Study(out)
    if not study.is_local:
        raise FacesphereError(f"The demo needs a local folder, not {study.address}.")
    if people < 2 or takes < 2:
        raise FacesphereError("The demo needs at least two people, and two takes of each.")
    monitor = options.get("monitor") or Monitor(options.get("quiet", False))
    seed = resolve(options.get("settings")).seed
    wanted: dict[str, Any] = {"people": people, "takes": takes, "seed": seed}
    made = f"{DEMO_SCANS}/demo.json"
    with explained(study):
        study = Study.create(out)
        with study.lock():
            if len(study.scans) and not study.exists(DEMO_SCANS):
                raise FacesphereError(
                    f"{study.address} is a study of other scans. Give the demo another --out."
                )
            if not study.exists(made) or study.read_json(made) != wanted:
                study.remove(DEMO_SCANS)
                with monitor.during(f"Simulating {people * takes:,} scans"):
                    write_scans(study.url(DEMO_SCANS), people, takes, seed)
                study.write_json(made, wanted)
    options["monitor"] = monitor
    manifest = study.url(f"{DEMO_SCANS}/manifest.csv")
    prune = study.sources.keys() <= {manifest}  # a smaller set replaces a larger one
    return run(manifest, out, paper=paper, methods=methods, prune=prune, **options)


def forget(study: Address, subject: str, *, quiet: bool = False) -> Study:
    """Erase a person, with all that was trained or scored, and leave them out of later runs."""
    from facesphere.erasure import erase

    opened = Study(study)
    with explained(opened):
        opened.check_format()
        with opened.lock():
            erase(opened, composed(str(subject)), Monitor(quiet))
    return opened


def features(
    source: Address,
    *,
    settings: SettingsLike = None,
    descriptors: Sequence[Descriptor] = (),
    batch_size: int = 32,
) -> dict[str, Any | da.Array]:
    """A source's features as Dask arrays, with no study. No scan is read until one is computed.

    `path` and `subject` are NumPy arrays; `ok` is false, and the rows blank, for refused scans.
    """
    import numpy as np

    from facesphere.extraction.recipe import make_recipe
    from facesphere.graphs.extract import Reading
    from facesphere.graphs.extract_lazy import feature_arrays

    chosen = resolve(settings)
    records = read_catalogue(absolute(source), chosen, Monitor(quiet=True))
    readings = [Reading(record.location, record.options) for record in records]
    return {
        "path": np.array([record.path for record in records]),
        "subject": np.array([record.subject for record in records]),
        **feature_arrays(readings, make_recipe(chosen, descriptors), batch_size),
    }

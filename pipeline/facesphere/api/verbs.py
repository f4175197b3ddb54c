"""The verbs that make and change a study. docs/api.md describes the keywords that they share.

Each checks its request, works on a draft of the study, and publishes that once, at its end.
Stages are imported when they are reached, since most commands need only some.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from facesphere.api.request import EVALUATING, Options, Request, check_request
from facesphere.api.views import Results, Study
from facesphere.cluster import compiling
from facesphere.errors import FacesphereError
from facesphere.progress import Monitor
from facesphere.report.staleness import mark_pages
from facesphere.settings import SettingsLike, resolve
from facesphere.study import Address, Draft, editing
from facesphere.study.folder import absolute
from facesphere.study.layout import EXPORTS, NAMED_SCORES, TEMPLATES

if TYPE_CHECKING:
    from facesphere.methods.descriptors import Descriptor
    from facesphere.methods.method import Method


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
    request = check_request(out, options, source, methods, paper, prune, retry_refused, readmit)
    if request.training:  # a draft takes in one source
        shared: Any = {name: own for name, own in options.items() if name not in EVALUATING}
        extract(request.training, out, **shared)
    request.cluster.later_kernels = compiling.EVALUATING
    with editing(out, create=True) as draft, request.cluster:
        _extract(draft, request)  # files -> [read, align, grid, describe] -> features.zarr
        results = _evaluate(draft, request)  # [train] -> [templates] -> [scores] -> report
        _enrol(draft, request)  # the templates that `identify` reads
    return Results(results, Study(out))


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
    request = check_request(out, options, source, None, False, prune, retry_refused, readmit)
    with editing(out, create=True) as draft, request.cluster:
        before = draft.revision
        _extract(draft, request)
        if draft.revision != before or not draft.names(TEMPLATES):
            _enrol(draft, request)
        is_stale = draft.revision != before and mark_pages(draft)
    if is_stale:
        request.monitor.say("The report is from before this change; `evaluate` renews it.")
    return Study(out)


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
    request = check_request(study, options, None, methods, paper)
    with editing(study) as draft, request.cluster:
        draft.check_finished()
        _extract(draft, request)  # with no source: new descriptors, and repairs
        results = _evaluate(draft, request)
        _enrol(draft, request)
    return Results(results, Study(study))


def _extract(draft: Draft, request: Request) -> None:
    from facesphere.extraction.update import summarise, update_features

    source, cluster = request.source, request.cluster
    read = update_features(draft, source, request.recipe, cluster, request.batch_size)
    if source:
        summarise(draft, read, request.monitor)


def _evaluate(draft: Draft, request: Request) -> dict[str, Any]:
    from facesphere.evaluation.split import make_split, repeated_splits

    settings, cluster, monitor = request.recipe.settings, request.cluster, request.monitor
    split = make_split(draft.scans, settings)
    if request.repeats:
        repeated_splits(draft.scans, settings, request.repeats)  # raises, before any work
    with cluster.compiling(compiling.EVALUATING):
        cluster.start(len(draft.scans), heavy=request.paper)

    from facesphere.evaluation.run import evaluate, strict
    from facesphere.evaluation.trials import add_repeats
    from facesphere.papers.experiments import paper_results
    from facesphere.papers.published import headline_figures
    from facesphere.recognition.auditing import labels_graph, note_suspects
    from facesphere.report.plotter import plotter
    from facesphere.report.portraits import thumbnails_graph
    from facesphere.report.writing import plots_of, write_reports

    methods = request.additions.methods(request.methods, draft.scans)
    with plotter() as draw:
        with monitor.during("Evaluating"):
            evaluation = evaluate(draft, settings, methods, split, cluster)
            results = evaluation.results
            if request.repeats:
                add_repeats(results, draft, request.recipe, methods, request.repeats, cluster)
            wanted = request.paper and results["methods"]
            papers = paper_results(draft, settings, evaluation, cluster) if wanted else None
        results = strict(results | {"published": headline_figures(), "paper": papers})
        with monitor.during("Checking the labels, and writing the report"):
            plots = draw(plots_of(results), ["svg"])
            fits, faces = cluster.compute("review", (labels_graph(draft), thumbnails_graph(draft)))
            note_suspects(draft, results, fits)
            write_reports(draft, results, plots, faces)
    return results


def _enrol(draft: Draft, request: Request) -> None:
    from facesphere.recognition.enrolment import enrol

    enrol(draft, request.cluster)


def export(
    study: Address,
    *,
    scores: bool = False,
    named: bool = False,
    methods: Sequence[str] = (),
    quiet: bool = False,
) -> str:
    """Add PDF plots to the study's exports, and return that folder's address.

    Args:
        scores: Also write every pair's score, in the two columns that bob.measure reads.
        named: Write them with their scans' paths instead, to the private folder named-scores,
            whose address is then returned.
        methods: Write the scores of these methods only.
    """
    from facesphere.report.score_files import write_named_scores
    from facesphere.report.writing import write_exports

    names, monitor = [methods] if isinstance(methods, str) else list(methods), Monitor(quiet)
    with editing(study) as draft:
        opened = Study.open(study)
        results = opened.results
        known = (
            sorted(opened.scored() & results["methods"].keys()) if scores or named or names else []
        )
        if unknown := set(names) - set(known):
            raise FacesphereError(
                f"{draft.address} has no scores of {min(unknown)!r}. It has: {', '.join(known)}."
            )
        if results["revision"] != draft.revision:
            monitor.say("The study has changed since these results; `evaluate` renews them.")
        write_exports(draft, results, [] if named else names or known, monitor)
        if named:
            write_named_scores(draft, names or known, monitor)
    return draft.url(NAMED_SCORES if named else EXPORTS)


def features(
    source: Address,
    *,
    settings: SettingsLike = None,
    descriptors: Sequence[Descriptor] = (),
    batch_size: int = 32,
) -> dict[str, Any]:
    """A source's features as Dask arrays, with no study. No scan is read until one is computed.

    `path` and `subject` are NumPy arrays; `ok` is false, and the rows blank, for refused scans.
    """
    from facesphere.extraction.graph import feature_arrays
    from facesphere.extraction.listing import list_scans
    from facesphere.extraction.scans import Reading
    from facesphere.methods.recipe import make_recipe

    chosen = resolve(settings)
    scans = list_scans(absolute(source), chosen, Monitor(quiet=True))
    readings = [*map(Reading, scans.column("location"), scans.column("options"))]
    arrays = feature_arrays(readings, make_recipe(chosen, descriptors), batch_size)
    return {"path": scans.path, "subject": scans.subject, **arrays}

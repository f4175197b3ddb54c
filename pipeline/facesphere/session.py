"""One call on a study: its settings, its lock and its cluster, and the stages in order."""

from __future__ import annotations

import errno
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from facesphere.cluster import Cluster, ClusterOptions
from facesphere.cluster.cluster import RESUME
from facesphere.datasets import catalogue
from facesphere.datasets.entries import composed
from facesphere.errors import FacesphereError, cause_of
from facesphere.methods import Method
from facesphere.progress import Monitor
from facesphere.settings import SOURCE_SECTIONS, Settings, SettingsLike, overlay, resolve
from facesphere.store import ScanRecord
from facesphere.store.blocks import Holdings
from facesphere.store.files import Address, absolute
from facesphere.store.store import HEADER, REPORTS, RESULTS, SETTINGS
from facesphere.study import Results, Study

if TYPE_CHECKING:
    from distributed import Client

    from facesphere.descriptors import Descriptor
    from facesphere.extraction.compute import Extractor


class Options(TypedDict, total=False):
    """The keywords that `run`, `extract`, `evaluate` and `demo` share."""

    settings: SettingsLike
    descriptors: Sequence[Descriptor]
    client: Client | None
    scheduler: str | None
    workers: int | None
    dashboard: bool
    performance_report: str | Path | None
    batch_size: int | None
    quiet: bool
    monitor: Monitor


class Session:
    """A context manager. Mistakes in the call are raised before anything is written."""

    def __init__(
        self,
        study: Address,
        source: Address | None,
        methods: Sequence[str | Method],
        options: Options,
    ) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"unexpected keyword {unknown.pop()!r}; the shared ones are {known}")
        self.study = Study(study)
        self.monitor = options.get("monitor") or Monitor(options.get("quiet", False))
        self._source = None if source is None else absolute(source)
        self._methods, self._options = methods, options
        given: dict[str, Any] = dict(options)
        resources = {f.name: given[f.name] for f in fields(ClusterOptions) if f.name in given}
        self._cluster = Cluster(ClusterOptions(**resources), self.monitor, self.study.address)
        self._stack = ExitStack()

    def __enter__(self) -> Session:
        with ExitStack() as stack:
            stack.enter_context(explained(self.study))
            self._prepare()
            stack.enter_context(self.study.lock())
            stack.enter_context(self._cluster)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def _prepare(self) -> None:
        study, source = self.study, self._source
        if source:
            study.check_vacant()
        else:
            study.check_format()
        saved = study.read_json(SETTINGS) if study.exists(SETTINGS) else {}
        if source:
            shared = {name: saved[name] for name in saved.keys() - SOURCE_SECTIONS}
            saved = shared | study.size_settings | study.sources.get(source, {})
        self.settings = resolve(self._options.get("settings"), saved)
        if model := self.settings.evaluation.model:
            from facesphere.evaluation.models import model_folder, settings_of

            needed = settings_of(model_folder(model))
            needed = {
                name: needed[name] for name in needed if source or name not in SOURCE_SECTIONS
            }
            self.settings = resolve(self._options.get("settings"), overlay(saved, needed))
        if changed := self.settings.changed():
            self.monitor.say(f"Settings: {'  '.join(changed)}")
        if not source and any(
            getattr(self.settings, name)
            not in (getattr(study.settings, name), getattr(Settings(), name))
            for name in SOURCE_SECTIONS
        ):
            raise FacesphereError("The source and scan settings take effect in `extract` or `run`.")
        self._listed = read_catalogue(source, self.settings, self.monitor) if source else []

        from facesphere.extraction.listing import stamped
        from facesphere.extraction.recipe import make_recipe

        self._recipe = make_recipe(self.settings, self._options.get("descriptors", ()))
        self._chosen = self._choose_methods()
        self._listed = stamped(self._listed)
        if not study.exists(HEADER):
            if not any(record.stamp for record in self._listed):
                first = self._listed[0]
                raise FacesphereError(
                    f"No scan of {source} can be reached. {first.location}: {first.reason}."
                )
            Study.create(study.address)

    def _choose_methods(self) -> list[Method] | None:
        """The user's own beside the usual ones. A descriptor that none reads gets one."""
        options, descriptors = self.settings.evaluation, self._options.get("descriptors", ())
        if not (self._methods or descriptors or options.methods):
            return None
        from facesphere.evaluation import registry

        given = [self._methods] if isinstance(self._methods, str | Method) else self._methods
        named = [method for method in given if isinstance(method, str)] or options.methods
        own = registry.resolve([method for method in given if not isinstance(method, str)])
        read = {name for method in own for name in (method.name, *method.inputs)}
        own += [
            Method(
                d.name, "your descriptor, Euclidean distance", (d.name,), registry.euclidean_scores
            )
            for d in descriptors
            if d.name not in read
        ]
        return registry.resolve([*(named or registry.default_methods()), *own])

    def _extractor(self) -> Extractor:
        from facesphere.extraction.compute import Extractor

        size, holdings = self._options.get("batch_size"), Holdings(self.study, self._source or "")
        return Extractor(self.study, holdings, self._recipe, self._cluster, self.monitor, size)

    def extract(
        self, prune: bool, retry_refused: bool, readmit: Sequence[str], then_evaluate: bool = False
    ) -> None:
        from facesphere.erasure import admit
        from facesphere.extraction.update import update

        study, before = self.study, self.study.revision
        readmit = [composed(name) for name in ([readmit] if isinstance(readmit, str) else readmit)]
        listed = admit(study, self._listed, readmit, self.monitor)
        if then_evaluate:
            self._cluster.later = max(len(listed), len(study.scans))
        update(self._extractor(), listed, prune, retry_refused)
        if not then_evaluate and study.revision != before and study.exists(RESULTS):
            self.monitor.say("The report is from before this change; `evaluate` renews it.")

    def describe(self) -> None:
        """Bring the stored descriptors in line with the settings."""
        from facesphere.extraction.update import update

        self.study.check_finished()
        self._cluster.later = len(self.study.scans)
        update(self._extractor())

    def evaluate(self, paper: bool) -> Results:
        study, monitor = self.study, self.monitor
        client = self._cluster.start(len(study.scans) * (10 if paper else 1))

        from distributed import span

        from facesphere.evaluation import evaluate
        from facesphere.report import write_reports

        for name in REPORTS:
            study.remove(name)
        with monitor.during("Evaluating"), span("evaluate"):
            results = evaluate(study, self.settings, client, paper=paper, methods=self._chosen)
        with monitor.during("Writing the report"):
            write_reports(study, results)
        return Results(results, study)


def read_catalogue(source: str, settings: Settings, monitor: Monitor) -> list[ScanRecord]:
    found = catalogue(source, settings.source)
    for line in (found.description, *found.notes):
        monitor.say(line)
    if not found.entries:
        raise FacesphereError(f"{source} holds no scans.")

    from facesphere.extraction.listing import to_records

    return to_records(found.entries, source, settings)


@contextmanager
def explained(study: Study) -> Iterator[None]:
    """Trouble with disks and workers, in words for the user."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise FacesphereError(
                f"There is no room to write {study.address}: {error.strerror}. {RESUME}"
            ) from error
        where = error.filename or study.address
        raise FacesphereError(f"{where}: {cause_of(error)}") from error
    except Exception as error:
        if type(error).__module__.startswith(("botocore", "aiohttp", "gcsfs", "azure")):
            raise FacesphereError(f"The object store cannot be used: {error}") from error
        raise

"""Everything about a command that can be checked before the study is touched."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from facesphere.api.additions import KEYWORDS, Additions
from facesphere.cluster.cluster import Cluster, ClusterOptions
from facesphere.errors import FacesphereError, cause_of, explained
from facesphere.progress import Monitor
from facesphere.settings import SOURCE_SECTIONS, Settings, SettingsLike, resolve
from facesphere.settings.layers import overlay
from facesphere.settings.sections import is_selection
from facesphere.study import Address, Folder, Snapshot
from facesphere.study.folder import absolute, open_file
from facesphere.study.header import check_vacant, is_study
from facesphere.words import composed

if TYPE_CHECKING:
    from distributed import Client

    from facesphere.extraction.listing import Source
    from facesphere.methods.descriptors import Descriptor
    from facesphere.methods.method import Method
    from facesphere.methods.recipe import Recipe

MOST_REPEATS = 100
EVALUATING = {"repeats", *KEYWORDS}
"""The keywords that `extract` does not take."""


class Options(TypedDict, total=False):
    """The keywords that `run`, `extract`, `evaluate` and `demo` share."""

    settings: SettingsLike
    descriptors: Sequence[Descriptor]
    repeats: int | None
    import_scores: Mapping[str, Address]
    import_embeddings: Mapping[str, Address]
    fuse: Mapping[str, Sequence[str]]
    client: Client | None
    scheduler: str | None
    workers: int | None
    dashboard: bool
    performance_report: str | Path | None
    batch_size: int | None
    quiet: bool
    monitor: Monitor


@dataclass(frozen=True)
class Request:
    source: Source | None
    recipe: Recipe
    """With the settings."""
    methods: list[Method]
    paper: bool
    cluster: Cluster
    """Not started until a stage has work for it."""
    monitor: Monitor
    batch_size: int | None
    additions: Additions
    repeats: int | None
    training: str | None
    """The source to train on, if the study does not hold it yet."""


def check_request(
    study: Address,
    options: Options,
    source: Address | None,
    methods: Sequence[str | Method] | None,
    paper: bool,
    prune: bool = False,
    retry_refused: bool = False,
    readmit: Sequence[str] = (),
) -> Request:
    """Raise for any mistake in a call. `methods` is None if nothing is to be evaluated."""
    if methods is None and (needless := options.keys() & EVALUATING):
        raise TypeError(f"unexpected keyword {needless.pop()!r}; it is for evaluating")
    repeats = options.get("repeats")
    if repeats is not None and repeats not in range(1, MOST_REPEATS + 1):
        raise FacesphereError(f"repeats must be from 1 to {MOST_REPEATS}, not {repeats!r}.")
    folder, address = Folder(study), None if source is None else absolute(source)
    cluster = cluster_for(folder.address, options)
    monitor = cluster.monitor
    with explained(folder.address):
        stored = None if address and not is_study(folder) else Snapshot(study)
        if not stored:
            check_vacant(folder)
        settings = _settings(stored, address, options.get("settings"), methods is not None)
        changed = "  ".join(settings.changed())
        if changed and (line := f"Settings: {changed}") not in monitor.notes:
            monitor.say(line)

        from facesphere.extraction.listing import Source, list_scans, stamped
        from facesphere.methods.recipe import make_recipe
        from facesphere.methods.registry import choose_methods

        descriptors, listed = options.get("descriptors", ()), None
        recipe = make_recipe(settings, descriptors)
        chosen = choose_methods(methods or (), settings.evaluation.methods, descriptors, paper)
        additions, training = Additions.checked(options, chosen), settings.evaluation.train
        if not (address and training) or is_selection(training) or absolute(training) == address:
            training = None
        elif prune:
            raise FacesphereError(f"--prune would drop the training scans of {training}.")
        elif stored and absolute(training) in stored.sources:
            training = None
        if address:
            records = stamped(list_scans(address, settings, monitor))
            if not (stored or any(records.column("stamp"))):
                raise FacesphereError(
                    f"No scan of {address} can be reached. "
                    f"{records[0].location}: {records[0].reason}."
                )
            names = [composed(n) for n in ([readmit] if isinstance(readmit, str) else readmit)]
            listed = Source(address, records, prune, retry_refused, names)
    size = options.get("batch_size")
    return Request(
        listed, recipe, chosen, paper, cluster, monitor, size, additions, repeats, training
    )


def cluster_for(study: str, options: Options) -> Cluster:
    """The cluster and the monitor that some keywords ask for. Nothing is started."""
    if unknown := options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"unexpected keyword {unknown.pop()!r}; the shared ones are {known}")
    given: dict[str, Any] = dict(options)
    monitor = options.get("monitor") or Monitor(options.get("quiet", False))
    resources = {f.name: given[f.name] for f in fields(ClusterOptions) if f.name in given}
    return Cluster(ClusterOptions(**resources), monitor, study)


def _settings(
    study: Snapshot | None, source: str | None, changes: SettingsLike, evaluates: bool
) -> Settings:
    """The changes, over a given model's settings, over the study's. Files that they name exist."""
    before = study.settings if study else Settings()
    saved = before.model_dump(mode="json", exclude=SOURCE_SECTIONS if source else None)
    if study and source:
        saved |= study.sources.get(source, {})
    settings = resolve(changes, saved)
    if not source and any(
        getattr(settings, name) not in (getattr(before, name), getattr(Settings(), name))
        for name in SOURCE_SECTIONS
    ):
        raise FacesphereError("The source and scan settings take effect in `extract` or `run`.")
    if not evaluates and settings.evaluation == before.evaluation:
        return settings
    for mask in settings.evaluation.masks.values():
        try:
            open_file(mask).close()
        except OSError as error:
            raise FacesphereError(f"The mask {mask} cannot be used: {cause_of(error)}") from None
    if model := settings.evaluation.model:
        from facesphere.methods.models import Models

        return resolve(changes, overlay(saved, Models.at(model).settings()))
    return settings

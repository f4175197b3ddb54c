"""Bringing a study up to date with a source, or with changed settings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from facesphere import scans
from facesphere.extraction.compute import Extractor
from facesphere.extraction.listing import keep_unreachable, merge, stamped
from facesphere.progress import Monitor
from facesphere.settings import SOURCE_SECTIONS
from facesphere.store import ScanRecord, Store
from facesphere.store.rewrite import Task, rewrite, run_here
from facesphere.store.store import BATCHES, HEADER, SETTINGS, SOURCES, TABLE
from facesphere.words import count

if TYPE_CHECKING:
    from facesphere.cluster import Cluster


def update(
    extractor: Extractor,
    listed: Sequence[ScanRecord] = (),
    prune: bool = False,
    retry_refused: bool = False,
) -> None:
    """`listed` are one source's stamped records, if there is a source. Hold the study's lock."""
    store, monitor, settings = extractor.store, extractor.monitor, extractor.recipe.settings
    records, sources = store.scans.records, store.sources
    if listed:
        source, earlier = listed[0].source, [] if prune else records
        listed = extractor.read(keep_unreachable(listed, earlier, monitor), retry_refused)
        if _scales_are_arbitrary(listed):
            monitor.say(
                "Many scans are in no usual unit, so the others may only seem to be. Every face of "
                "this source is brought to one size, as with --unit free."
            )
            scan = settings.scan.model_copy(update={"unit": 0.0})
            settings = settings.model_copy(update={"scan": scan})
            free = [replace(record, options={"unit": 0.0} | record.options) for record in listed]
            listed = extractor.read(keep_unreachable(stamped(free), listed, monitor))
        records = merge(listed, earlier, source, monitor)
        sources[source] = settings.model_dump(mode="json", include=SOURCE_SECTIONS)
    records = _realigned(records, extractor)
    extractor.describe(records)
    files: dict[str, Any] = {
        SETTINGS: settings.model_dump(mode="json"),
        SOURCES: {source: sources.get(source, {}) for source in {r.source: 0 for r in records}},
    }
    if departed := set(store.scans.subject.tolist()) - {record.subject for record in records}:
        # Models and reports may still hold them, so `forget` must go on knowing them.
        files[HEADER] = store.header_marking("departed", departed)
    rewrite(
        store,
        records,
        extractor.arrays(records),
        extractor.holdings,
        settings.store.chunk_rows,
        lambda tasks: _pack(tasks, extractor.cluster, monitor),
        files,
        [BATCHES] if prune else [],
    )
    if store.files(BATCHES):
        monitor.say("An interrupted extraction is not part of the study until it is run again.")
    if listed:
        _summarise(store, extractor.read_count, monitor)


def _scales_are_arbitrary(records: Sequence[ScanRecord]) -> bool:
    """A third or so of arbitrary scales lie near a real unit by chance, and are taken for it."""
    sized = [r.found["true_size"] for r in records if not r.reason and "unit" not in r.options]
    return max(len(sized) / 4, 2) <= sized.count(0) < len(sized)


def _realigned(records: list[ScanRecord], extractor: Extractor) -> list[ScanRecord]:
    """Scans that another version of facesphere aligned are read again, whatever their source."""
    old = [row for row, r in enumerate(records) if r.location and r.version != scans.VERSION]
    fresh = extractor.read(stamped([records[row] for row in old]))
    redone = {row: record for row, record in zip(old, fresh, strict=True) if record.stamp}
    if len(redone) < len(old):
        extractor.monitor.say(
            f"{count(len(old) - len(redone), 'scan')} cannot be read again, and so keep the "
            "alignment of an earlier facesphere. Their scores may be lower."
        )
    return [redone.get(row, record) for row, record in enumerate(records)]


def _pack(tasks: list[Task], cluster: Cluster, monitor: Monitor) -> None:
    if tasks and cluster.is_worth_using(len(tasks)):
        with monitor.during("Storing"):
            list(cluster.run("store", tasks))
    else:
        run_here(tasks)


def _summarise(store: Store, read: int, monitor: Monitor) -> None:
    table = store.scans
    refused = [record for record in table if record.reason]
    people = count(len(set(table.subject)), "person", "people")
    monitor.say(
        f"The study holds {count(len(table), 'scan')} of {people}: "
        f"{len(table) - len(refused):,} accepted, {len(refused):,} refused ({read:,} read now)."
    )
    for record in refused[:5]:
        monitor.say(f"  refused {record.path}: {record.reason}")
    if len(refused) > 5:
        monitor.say(f"  and {len(refused) - 5:,} more; see {store.url(TABLE)}")

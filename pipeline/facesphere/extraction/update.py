"""Bringing a draft's features up to date with a source, the settings and this facesphere."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from facesphere.cluster.cluster import Cluster
from facesphere.errors import Damaged
from facesphere.extraction import plan, scans
from facesphere.extraction.corrections import Corrections
from facesphere.extraction.extractor import Extractor
from facesphere.extraction.inventory import Inventory, find_damage, some_of
from facesphere.extraction.listing import Source, presence, stamped
from facesphere.extraction.storing import store_rows
from facesphere.methods.recipe import Recipe, make_recipe
from facesphere.progress import Monitor
from facesphere.settings import SOURCE_SECTIONS
from facesphere.study import Draft, ScanRecord, ScanTable
from facesphere.study.index import among
from facesphere.study.layout import BATCHES, SETTINGS, SOURCES, TABLE
from facesphere.study.table import LOST
from facesphere.words import count


def update_features(
    draft: Draft,
    source: Source | None,
    recipe: Recipe,
    cluster: Cluster,
    batch_size: int | None = None,
    edit: Callable[[Extractor], ScanTable] | None = None,
) -> int:
    """Read what is new or changed, repair what is damaged, and describe what lacks a descriptor.

    `edit` gives scans to take for the stored ones. Returns how many files were read.
    """
    monitor = cluster.monitor
    damaged = find_damage(draft, monitor)
    inventory = Inventory(draft, source.address if source else "", damaged)
    extractor = Extractor(draft, inventory, recipe, cluster, batch_size)
    table, sources = edit(extractor) if edit else draft.scans.in_order(), draft.sources
    if source:
        stored = ScanTable() if source.prune else table
        listed = _read_source(source, extractor)
        listed = plan.keep_unreadable(listed, stored, monitor.say)
        table = plan.merge(listed, stored, source.address, presence, monitor.say)
        sources[source.address] = recipe.settings.model_dump(mode="json", include=SOURCE_SECTIONS)
    table, lacking = _read_again(table, extractor, outdated_too=True)
    if lost := table[lacking]:
        raise Damaged(
            f"{some_of(draft, damaged)} held the range images of {count(len(lost), 'scan')} whose "
            f"file cannot be read again, such as {lost[0].location}. Bring those files back, or "
            "restore the study's from a backup. `extract --prune` keeps only what a source has."
        )
    _store(table, extractor, damaged)
    draft.put_json(SETTINGS, recipe.settings.model_dump(mode="json"))
    draft.put_json(SOURCES, {n: sources.get(n, {}) for n in dict.fromkeys(table.column("source"))})
    draft.finished_work = [BATCHES if source and source.prune else inventory.batches]
    if any(not name.startswith(f"{inventory.batches}/") for name in draft.folder.files(BATCHES)):
        monitor.say("An interrupted extraction is not part of the study until it is run again.")
    return extractor.read_count


def repair_rows(draft: Draft, table: ScanTable, damaged: set[str], cluster: Cluster) -> None:
    """Store some of a damaged study's rows. Those beyond repair are marked, and stop nothing."""
    inventory, recipe = Inventory(draft, "", damaged), make_recipe(draft.settings)
    extractor = Extractor(draft, inventory, recipe, cluster)
    table, lacking = _read_again(table, extractor, outdated_too=False)
    table = table.with_rows(lacking, ScanTable(map(_lost, table[lacking])))
    if lost := int((table.column("reason") == LOST).sum()):
        cluster.monitor.say(
            f"The damage took the range images of {count(lost, 'scan')} of other people, whose "
            "files cannot be read. They are in no figure until they are extracted again."
        )
    _store(table, extractor, damaged)


def _lost(record: ScanRecord) -> ScanRecord:
    """With no stamp and no version, so that every later command tries to read it."""
    return replace(record, reason=LOST, stamp="", version="", key="")


def _read_source(source: Source, extractor: Extractor) -> ScanTable:
    """Its scans with their outcomes, as corrected, of the people who may be in the study."""
    draft, monitor = extractor.draft, extractor.cluster.monitor
    draft.mark("forgotten", source.readmit, False)
    corrections = Corrections(draft)
    listed = _admitted(draft, corrections.apply(source.scans), monitor)
    listed = extractor.read(listed, source.retry_refused)
    if corrections.follow(listed):
        corrections.save()
        listed = extractor.read(_admitted(draft, corrections.apply(listed), monitor))
    if kept := len(corrections.corrected(source.scans)):
        monitor.say(f"Kept your corrections of {count(kept, 'scan')}; `correct --undo` drops one.")
    return listed


def _admitted(draft: Draft, table: ScanTable, monitor: Monitor) -> ScanTable:
    """The scans of people who were not forgotten."""
    if not (barred := draft.marked("forgotten", table.column("subject"))):
        return table
    theirs = among(table.column("subject"), barred)
    monitor.say(
        f"Left out {count(int(theirs.sum()), 'scan')} of "
        f"{count(len(barred), 'person', 'people')} whom this study was told to forget. "
        "--readmit SUBJECT lets one back in."
    )
    return table[~theirs]


def _read_again(
    table: ScanTable, extractor: Extractor, outdated_too: bool
) -> tuple[ScanTable, np.ndarray]:
    """Whatever their source: scans whose range image is damaged, or was aligned another way.

    Returns the table with them, and which of its scans still lack a range image.
    """
    lacking = extractor.inventory.lacks_image(table)
    mask = lacking | ((table.column("version") != scans.VERSION) & outdated_too)
    if not (wanted := table.records_where(mask & (table.column("location") != ""))):
        return table, lacking
    fresh = zip(wanted, extractor.read(stamped(ScanTable(wanted.values()))), strict=True)
    redone = {row: new for row, new in fresh if plan.is_same_capture(wanted[row], new)}
    left = [old for row, old in wanted.items() if row not in redone and not old.reason]
    if older := sum(record.version != scans.VERSION for record in left):
        extractor.cluster.monitor.say(
            f"{count(older, 'scan')} cannot be aligned again, and so keep the alignment of an "
            "earlier facesphere. Their scores may be lower."
        )
    table = table.with_records(redone)
    return table, extractor.inventory.lacks_image(table)


def _store(table: ScanTable, extractor: Extractor, damaged: set[str]) -> None:
    """Store the recipe's arrays, and any other stored one while every scan still has it."""
    draft, inventory, monitor = extractor.draft, extractor.inventory, extractor.cluster.monitor
    keys = dict(extractor.recipe.keys)
    extractor.describe(table, keys)
    for name, key in draft.arrays.items():
        if name not in keys and inventory.lacking(table, [key]).any():
            monitor.say(f"Dropped descriptor {name!r}: this run was not given its code.")
        else:
            keys.setdefault(name, key)
    # Models and reports may still hold those who leave, so `forget` must go on knowing them.
    draft.mark("departed", set(draft.scans.column("subject")) - set(table.column("subject")))
    size = extractor.recipe.settings.store.chunk_rows
    store_rows(draft, table, keys, inventory, size, extractor.cluster, damaged)


def summarise(draft: Draft, read: int, monitor: Monitor) -> None:
    table = draft.scans
    refused, people = table[~table.ok], count(table.people, "person", "people")
    monitor.say(
        f"The study holds {count(len(table), 'scan')} of {people}: "
        f"{len(table) - len(refused):,} accepted, {len(refused):,} refused ({read:,} read now)."
    )
    if draft.health.unread:
        monitor.say(
            "Stored files of unchanged size and date were not read; `facesphere check` reads all."
        )
    if thinned := table[table.column("dropped").astype(bool)]:
        monitor.say(
            f"Files were dropped from {count(len(thinned), 'capture')}, such as {thinned[0].path}; "
            f"the notes in {TABLE} say which and why."
        )
    for record in refused[:5]:
        monitor.say(f"  refused {record.path}: {record.reason}")
    if len(refused) > 5:
        monitor.say(f"  and {len(refused) - 5:,} more; see {draft.url(TABLE)}")

"""Running the batches that a study lacks, through dead workers and bad files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from facesphere.cluster.cluster import Cluster
from facesphere.cluster.compiling import EXTRACTING
from facesphere.cluster.graphs import constant, task
from facesphere.extraction.clouds import read_cloud
from facesphere.extraction.graph import (
    KILLER,
    Rows,
    batch_size,
    batches,
    extraction_graph,
    run_batches,
)
from facesphere.extraction.inventory import Batch, BatchWriter, Copier, Copy, Inventory
from facesphere.extraction.scans import Outcome, Reading, refusal
from facesphere.methods.recipe import Recipe
from facesphere.study import Draft, ScanRecord, ScanTable
from facesphere.study.arrays import IMAGE
from facesphere.study.files import Files
from facesphere.study.index import among
from facesphere.study.layout import FEATURES, SPARE
from facesphere.study.table import OUTCOME
from facesphere_tasks.maps.grid import SIZE, RangeImage

_CLUES = ("location", "path", "size_and_time")


@dataclass
class Extractor:
    draft: Draft
    inventory: Inventory
    recipe: Recipe
    cluster: Cluster
    batch_size: int | None = None
    read_count: int = 0

    def read(self, scans: ScanTable, retry_refused: bool = False) -> ScanTable:
        """The stamped scans with their outcomes, reading the files whose stamps are new."""
        stored, inventory, stamps = self.draft.scans, self.inventory, scans.column("stamp")
        row_of = stored.rows_by("stamp") | {"": -1}
        rows = np.array([row_of.get(stamp, -1) for stamp in stamps], int)
        # A stored row that is still right is taken as it is, so that most need no more work.
        places = np.flatnonzero((rows >= 0) & ~among(stamps, inventory.outcomes))
        old, new = stored[rows[places]], scans[places]
        same = ~inventory.lacks_image(old) & (old.ok | (not retry_refused))
        for name in ("path", "subject", "source", "labels", "retained"):
            same &= old.column(name) == new.column(name)
        pending = stamps != ""
        pending[places[same]] = False

        rest = scans[pending]
        known = {r.stamp: r.outcome() for r in stored[rows[pending & (rows >= 0)]]}
        known |= {s: inventory.outcomes[s] for s in stamps[pending] if s in inventory.outcomes}
        held = ScanTable(ScanRecord("", "", **outcome) for outcome in known.values())
        usable = ~inventory.lacks_image(held) & (held.ok | (not retry_refused))
        known = {record.stamp: record.outcome() for record in held[usable]}
        if unread := rest[~among(rest.column("stamp"), known)]:
            known |= self._extract(self._readings(unread))
        outcomes = [known[stamp] for stamp in rest.column("stamp")]
        read = rest.with_columns(**{n: [own[n] for own in outcomes] for n in OUTCOME})
        return scans.with_rows(places[same], old[same]).with_rows(pending, read)

    def _readings(self, scans: ScanTable) -> list[Reading]:
        """Each with the stored scans that it may be, after a move, a rename or a touch."""
        stored, alike = self.draft.scans, defaultdict(list)
        for name in _CLUES:
            rows = np.flatnonzero(stored.ok & among(stored.column(name), set(scans.column(name))))
            rows = rows[~self.inventory.lacks_image(stored[rows])]
            for clue, row in zip(stored.column(name)[rows], rows.tolist(), strict=True):
                alike[clue].append(row)
        readings = {}
        for scan in scans:
            olds = {row: 0 for name in _CLUES for row in alike.get(getattr(scan, name), [])[:2]}
            known = [stored[row].outcome() for row in olds]
            readings[scan.stamp] = Reading(scan.location, scan.options, scan.stamp, known)
        return list(readings.values())

    def _extract(self, readings: list[Reading]) -> dict[str, Outcome]:
        cluster, outcomes = self.cluster, dict[str, Outcome]()
        cluster.samples = list(dict.fromkeys(r.location for r in (readings[0], readings[-1])))
        with cluster.compiling(EXTRACTING):
            cluster.start(len(readings), isolated=True)

        def graph(parts: Sequence[Sequence[Reading]], stage: str) -> list[Any]:
            return extraction_graph(parts, self.recipe, self._writer(), stage)

        size = self.batch_size or batch_size(len(readings), cluster.threads())
        with cluster.monitor.during("Extracting", len(readings)):
            for part, batch in run_batches(cluster, "extract", readings, size, graph):
                stamps = [reading.stamp for reading in part]
                batch = batch or self._writer()(partial(_killers, stamps), 0)
                self.inventory.add(batch)
                outcomes.update(zip(stamps, batch["outcomes"], strict=True))
                cluster.monitor.advance(len(part))
        self.read_count += len(readings)
        return outcomes

    def describe(self, scans: ScanTable, keys: Mapping[str, str]) -> None:
        """Compute those of some arrays that accepted scans lack, from their range images."""
        inventory, lacking = self.inventory, defaultdict(list)
        lacks = inventory.lacking(scans, keys.values())
        rows = np.flatnonzero(lacks.any(0))
        for row in dict(zip(scans.column("key")[rows], rows.tolist(), strict=True)).values():
            lacking[tuple(compress(keys, lacks[:, row]))].append(row)
        if not (total := sum(map(len, lacking.values()))):
            return
        self.cluster.start(total)
        size = 4 * batch_size(total // 4, self.cluster.threads())  # this is quicker than reading
        files = self.draft.published.under(FEATURES, SPARE)
        shared = constant("plan_describe", (files, self.recipe, self._writer()))
        parts = [(names, part) for names, group in lacking.items() for part in batches(group, size)]
        graph = []
        for number, (names, some) in enumerate(parts):
            part = scans[np.array(some)]
            images = {name: inventory.copies(part, name) for name in IMAGE}
            work = partial(_describe, number, list(part), images, names)
            graph.append(task("describe", work, shared))
        with self.cluster.monitor.during("Describing", total):
            for _, batch in self.cluster.each("describe", graph):
                inventory.add(self.cluster.survived(batch))
                self.cluster.monitor.advance(len(batch["keys"]))

    def _writer(self) -> BatchWriter:
        return self.inventory.new_writer(self.recipe.keys)


def _killers(stamps: Sequence[str]) -> Rows:
    return Rows([], {}, [refusal(KILLER, stamp) for stamp in stamps])


def _describe(
    number: int,
    records: Sequence[ScanRecord],
    images: Mapping[str, list[Copy]],
    names: Sequence[str],
    shared: tuple[Files, Recipe, BatchWriter],
) -> Batch:
    (files, recipe, write), keys = shared, [record.key for record in records]

    def work() -> Rows:
        depth, seen = (
            Copier(files, name).fill(np.empty((len(keys), SIZE, SIZE), dtype), images[name])
            for name, dtype in (("depth", np.float32), ("seen", np.bool_))
        )
        faces = list(map(RangeImage, depth, seen))
        return Rows(
            keys, recipe.arrays(faces, names, lambda: [*map(read_cloud, records, faces)]), []
        )

    return write(work, number)

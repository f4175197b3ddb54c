"""Running the batches that a study lacks, through dead workers and bad files."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from facesphere.cluster import Cluster
from facesphere.cluster.cluster import workers_died
from facesphere.errors import FacesphereError
from facesphere.graphs.extract import IMAGE, Reading, Recipe, describe_batch, extract_batch, refusal
from facesphere.progress import Monitor
from facesphere.store import ScanRecord, Store
from facesphere.store.blocks import Batch, Holdings, save_batch
from facesphere_tasks.jit import cache_folder

T = TypeVar("T")

KILLER = "it killed every worker that read it, most likely by using too much memory"
MOST_KILLERS = 4
"""If this many scans in a row kill workers before any is read, the workers are at fault."""


def batch_size(scans: int, threads: int) -> int:
    """Small enough to share out evenly; large enough for few tasks, and few files."""
    return max(min(math.ceil(scans / (4 * threads)), 48), min(scans // 2048, 256), 1)


def batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


@dataclass
class Extractor:
    store: Store
    holdings: Holdings
    recipe: Recipe
    cluster: Cluster
    monitor: Monitor
    batch_size: int | None = None
    read_count: int = 0

    def read(self, records: Sequence[ScanRecord], retry_refused: bool = False) -> list[ScanRecord]:
        """The stamped records with their outcomes, reading the files whose stamps are new."""
        held = self.holdings.by_stamp
        known = {s: o for s, o in held.items() if not (retry_refused and o["reason"])}
        new = {r.stamp: r for r in records if r.stamp and r.stamp not in known}
        if new:
            alike = defaultdict(list)
            for old in self.store.scans:
                if old.key and not old.reason:
                    for clue in (old.location, old.path, old.size_and_time):
                        alike[clue].append(old)
            readings = [
                Reading(r.location, r.options, stamp, _candidates(r, alike))
                for stamp, r in new.items()
            ]
            known |= self._extract(readings)
        return [replace(r, **known[r.stamp]) if r.stamp else r for r in records]

    def _extract(self, readings: list[Reading]) -> dict[str, dict]:
        cluster = self.cluster
        outcomes: dict[str, dict] = {}
        cluster.samples = list(dict.fromkeys(r.location for r in (readings[0], readings[-1])))
        cluster.start(len(readings), isolated=True)

        def task(batch: Sequence[Reading]) -> partial[Batch]:
            return partial(extract_batch, self.store, self.holdings.new_name(), batch, self.recipe)

        def keep(batch: Sequence[Reading], result: Batch) -> None:
            self.holdings.add(result)
            outcomes.update(zip((r.stamp for r in batch), result["scans"], strict=True))
            self.monitor.advance(len(batch))

        if not cluster.is_foreign and not any(Path(cache_folder()).glob("*/*.nbi")):
            self.monitor.say(
                "The first run on a machine compiles its kernels, so it starts slowly."
            )
        parts = batches(readings, self.batch_size or batch_size(len(readings), cluster.threads()))
        suspects: list[Reading] = []
        with self.monitor.during("Extracting", len(readings)):
            for index, result in cluster.each("extract", [task(part) for part in parts]):
                if result is None:
                    suspects += parts[index]
                else:
                    keep(parts[index], result)
            # Dask blames every task that a dead worker had, so these now run with no company.
            killers: list[Reading] = []
            for reading in suspects:
                [(_, result)] = cluster.each("extract_alone", [task([reading])])
                if result is not None:
                    keep([reading], result)
                    continue
                killers.append(reading)
                if len(killers) >= MOST_KILLERS and not (outcomes or self.holdings.by_stamp):
                    raise workers_died("extracting")
            if killers:
                refused = [refusal(KILLER, reading.stamp) for reading in killers]
                keep(killers, save_batch(self.store, self.holdings.new_name(), [], {}, {}, refused))
        self.read_count += len(readings)
        return outcomes

    def describe(self, records: Sequence[ScanRecord]) -> None:
        """Compute the descriptors that accepted scans lack, from their range images."""
        recipe, holdings = self.recipe, self.holdings
        lacking = defaultdict(list)
        for record in {r.key: r for r in records if not r.reason}.values():
            held = holdings.arrays_of(record.key)
            names = tuple(d.name for d in recipe.descriptors if recipe.keys[d.name] not in held)
            if names:
                lacking[names].append(record)
        if not lacking:
            return
        total = sum(map(len, lacking.values()))
        self.cluster.start(total)
        size = 4 * batch_size(total // 4, self.cluster.threads())
        tasks = [
            partial(
                describe_batch,
                self.store,
                holdings.new_name(),
                [record.key for record in part],
                {name: holdings.pieces(part, name) for name in IMAGE},
                replace(recipe, descriptors=[d for d in recipe.descriptors if d.name in names]),
            )
            for names, group in lacking.items()
            for part in batches(group, size)
        ]
        with self.monitor.during("Describing", total):
            for result in self.cluster.run("describe", tasks):
                holdings.add(result)
                self.monitor.advance(len(result["keys"]))

    def arrays(self, records: Sequence[ScanRecord]) -> dict[str, str]:
        """The recipe's arrays, and any that a user added earlier while every scan still has it."""
        arrays = dict(self.recipe.keys)
        for name, key in self.store.arrays.items():
            if name in arrays:
                continue
            if all(r.reason or self.holdings.find(r.key, key) for r in records):
                arrays[name] = key
            else:
                self.monitor.say(f"Dropped descriptor {name!r}: this run was not given its code.")
        for name, key in arrays.items():
            if key in self.holdings.ragged:
                raise FacesphereError(f"Descriptor {name!r} must return one length for all.")
        return arrays


def _candidates(record: ScanRecord, alike: dict[str, list[ScanRecord]]) -> list[dict]:
    clues = (record.location, record.path, record.size_and_time)
    olds = {old.key: old for clue in clues for old in alike.get(clue, [])[:2]}
    return [old.outcome() for old in olds.values()]

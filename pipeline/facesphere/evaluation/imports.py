"""Scores and embeddings from another program, as methods whose input is a scan's row."""

from __future__ import annotations

import csv
import io
import math
import re
import zipfile
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain, islice
from typing import IO, TYPE_CHECKING

import numpy as np

from facesphere.errors import FacesphereError, cause_of
from facesphere.evaluation.masks import plain_path
from facesphere.methods.method import ROW, Features, Method, Model
from facesphere.study.folder import open_file
from facesphere_tasks.metrics.protocols import pair_keys
from facesphere_tasks.selection.blocks import numbered

if TYPE_CHECKING:
    from facesphere.study import ScanTable

TITLE_LINES = 20
_FILE = re.compile(r"\.\w{2,4}$")


def imported_scores(name: str, address: str, scans: ScanTable) -> Method:
    """From a table of `path_a`, `path_b` and `score`. A blank score, or NaN, is a failure."""
    find, found, scores = _finder(scans), array("i"), array("f")
    with _reading(address) as file:
        for line, cells in _rows(file, find, ("path_a", "path_b", "score")):
            try:
                if len(cells) < 3:
                    raise ValueError(f"two paths and a score are needed, not {cells}")
                found.extend((line, find(cells[0]), find(cells[1])))
                scores.append(_number(cells[2]))
            except ValueError as error:
                raise ValueError(f"line {line}: {error}") from None
        rows = np.reshape(found, (-1, 3))
        distinct = rows[:, 1] != rows[:, 2]
        keys, values = _once_each(rows[distinct], np.array(scores)[distinct], scans.path)
        people = numbered(scans.subject)
        _check_direction(values, people[keys >> 32] == people[keys & 0xFFFFFFFF])
    compare = partial(_look_up, address, scans.path, keys, values)
    return Method(name, "scores from another program", (ROW,), compare)


def _once_each(
    rows: np.ndarray, scores: np.ndarray, paths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Ascending `pair_keys`, and their scores. A pair may come in both orders, if they agree."""
    if not len(rows):
        raise ValueError("it lists no pair of scans")
    keys = pair_keys(rows[:, 1], rows[:, 2])
    order = np.argsort(2 * keys + (rows[:, 1] > rows[:, 2]), kind="stable")
    keys, scores, (lines, first, second) = keys[order], scores[order], rows[order].T
    again = np.flatnonzero(keys[1:] == keys[:-1])
    rounding = 1e-5 * np.fmax.reduce(np.abs(scores), initial=0)
    agree = np.isclose(scores[again], scores[again + 1], 0, rounding, equal_nan=True)
    for wrong, cause in (
        (first[again] == first[again + 1], "are repeated"),
        (~agree, "have two scores, which must be the same either way round"),
    ):
        for at in again[wrong][:1]:
            one, other = sorted(lines[at : at + 2])
            raise ValueError(
                f"lines {one} and {other}: {paths[first[at]]} and {paths[second[at]]} {cause}"
            )
    return np.delete(keys, again), np.delete(scores, again)


def _check_direction(scores: np.ndarray, same: np.ndarray) -> None:
    """A sign test at four standard deviations, so that a useless method still passes."""
    genuine, impostor = scores[same], scores[~same & ~np.isnan(scores)]
    if len(impostor):
        middle = np.median(impostor)
        below, above = (genuine < middle).sum(), (genuine > middle).sum()
        if below - above > 4 * math.sqrt(below + above):
            raise ValueError(
                "these look like distances, as one person's pairs score lower than other pairs. "
                "Higher must mean more alike: negate them"
            )


def _look_up(
    address: str,
    paths: np.ndarray,
    keys: np.ndarray,
    scores: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
) -> np.ndarray:
    asked = pair_keys(a, b.T)
    places = np.searchsorted(keys, asked).clip(max=len(keys) - 1)
    listed = keys[places] == asked
    for i, j in np.argwhere(~listed & (a != b.T))[:1]:
        raise FacesphereError(
            f"{address}: the pair {paths[a[i, 0]]} and {paths[b[j, 0]]} is missing. Every pair of "
            "test scans needs a row, with nan if the program failed. Fusion needs training pairs."
        )
    return np.where(listed, scores[places], np.nan)


def imported_embeddings(name: str, address: str, scans: ScanTable) -> Method:
    """From a table of a path and then numbers, or an .npz of `path` and `embedding`."""
    find, vectors, places = _finder(scans), dict[int, np.ndarray](), dict[int, str]()
    with _reading(address) as file:
        for place, path, numbers in _embeddings(address, file, find):
            try:
                row, vector = find(path), np.array([*map(_number, numbers)])
                if row in vectors:
                    raise ValueError(f"{path} is repeated from {places[row]}")
                width = len(next(iter(vectors.values()), vector))
                if len(vector) != width or not width:
                    raise ValueError(f"it has {len(vector)} numbers, and needs {width or 'some'}")
            except ValueError as error:
                raise ValueError(f"{place}: {error}") from None
            vectors[row] = (vector / (np.linalg.norm(vector) or np.nan)).astype(np.float32)
            places[row] = place
        if not vectors:
            raise ValueError("it lists no scan")
    embed = partial(_embed, address, scans.path, vectors)
    return Method(name, "embeddings from another program, cosine", (ROW,), np.inner, embed)


def _embeddings(
    address: str, file: IO[bytes], find: Callable[[str], int]
) -> Iterator[tuple[str, str, list]]:
    if not address.lower().endswith(".npz"):
        yield from ((f"line {n}", cells[0], cells[1:]) for n, cells in _rows(file, find, ()))
        return
    arrays = np.load(file, allow_pickle=False)
    paths, vectors = (arrays.get(name, np.empty(0)) for name in ("path", "embedding"))
    if vectors.ndim != 2 or paths.shape != vectors.shape[:1]:
        raise ValueError("it needs the arrays `path` and `embedding`, each with a row a scan")
    for number, path in enumerate(paths.astype(str).tolist()):
        yield f"row {number}", path, vectors[number].tolist()


def _embed(
    address: str,
    paths: np.ndarray,
    vectors: dict[int, np.ndarray],
    features: Features,
    model: Model,
) -> np.ndarray:
    if absent := [row for row in features[ROW] if row not in vectors]:
        raise FacesphereError(
            f"{address}: {paths[absent[0]]} is missing. It needs a row, of nan for a failure."
        )
    return np.array([vectors[row] for row in features[ROW]])


@contextmanager
def _reading(address: str) -> Iterator[IO[bytes]]:
    try:
        with open_file(address) as file:
            yield file
    except UnicodeDecodeError:
        raise FacesphereError(f"{address} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (OSError, EOFError, ValueError, csv.Error, zipfile.BadZipFile) as error:
        raise FacesphereError(f"{address}: {cause_of(error)}.") from error


def _finder(scans: ScanTable) -> Callable[[str], int]:
    """From a path, as scans.csv has it or absolute, to its row."""
    known = {
        plain_path(path): row
        for name in ("location", "path")
        for row, path in enumerate(scans.column(name))
        if path
    }

    @cache
    def find(path: str) -> int:
        for spelling in (plain_path(path), plain_path(path).removeprefix("'")):
            if spelling in known:
                return known[spelling]
        raise ValueError(f"the study has no scan {path!r}; its paths are like {scans[0].path!r}")

    return find


def _rows(
    file: IO[bytes], find: Callable[[str], int], names: tuple[str, ...]
) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row below any title and header, in the order of `names`."""
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    head = list(islice(text, TITLE_LINES))
    last = next((line for line in reversed(head) if line.strip(" \t\r\n,;")), "")
    delimiter = max("\t;, ", key=lambda mark: len(next(csv.reader([last], delimiter=mark), [])) > 1)
    reader = csv.reader(chain(head, text), delimiter=delimiter, skipinitialspace=True)
    columns, started = list[int](), False
    for cells in reader:
        if not any(cells):
            continue
        if not started:
            titles = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
            if names and set(names) <= set(titles):
                columns, started = [titles.index(name) for name in names], True
                continue
            started = reader.line_num > TITLE_LINES or any(_is_path(c, find) for c in cells[:2])
        if started:
            yield reader.line_num, [cells[c] for c in columns if c < len(cells)] or cells


def _is_path(cell: str, find: Callable[[str], int]) -> bool:
    try:
        return find(cell) >= 0
    except ValueError:
        return " " not in cell.strip() and bool(_FILE.search(cell))


def _number(cell: str | float) -> float:
    try:
        value = float(cell.replace(",", ".").strip() or "nan") if isinstance(cell, str) else cell
    except ValueError:
        raise ValueError(f"{cell!r} is not a number") from None
    if abs(value) > 3e38:
        raise ValueError(f"{cell!r} is not a finite number in single precision")
    return value

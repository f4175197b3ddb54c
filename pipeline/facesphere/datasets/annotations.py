"""Files that have a scan's format, but hold landmarks, poses, colours or the like."""

import re
from collections import defaultdict
from functools import cache

from facesphere_tasks.readers.names import split_suffix

from .folders import Folder

_LISTS = {".npy", ".pts", ".xyz", ".asc"}  # the formats in which such things are kept unnamed
_FEW_BYTES = 8192  # under 700 points: too few for a face
_LANDMARK_BYTES = 1 << 16  # more than the 478 of a dense tracker take


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.I)


_LANDMARKS = _words(
    r"(?:face|facial)?(?:land_?marks?|lmks?|ldmks?|lms?|key_?points?|kpts?|fiducials?)"
)
_SMALL_THINGS = _words(r"poses?|transforms?|intrinsics?|extrinsics?|calib\w*|camera|bbox|params?")
_OTHER_ARRAYS = _words(r"triangles|normals|colou?rs?|rgb|uvs?|textures?|masks?|embeddings?")
_OTHER_IMAGES = _words(
    r"ir|nir|infrared|conf(?:idence)?|amplitude|intensity|masks?|labels?|thermal|disp(?:lacement)?"
)
_NUMBERS = re.compile(rb"[-+]?\d\S*[\s,;]+[-+]?[\d.]")


def annotations_among(folder: Folder, scans: list[str]) -> set[str]:
    """A file is one only if its name or its place says so: a scan that is too small stays."""
    parts = {path: split_suffix(path) for path in scans}
    found = _other_channels(parts)
    lists = [path for path in scans if parts[path][1] in _LISTS]
    names_landmarks = cache(_LANDMARKS.search)  # folders and names recur, and the search is slow
    named = [path for path in scans if any(map(names_landmarks, parts[path][0].split("/")))]
    named = [path for path in named if len(named) < len(scans)]
    found |= _small(folder, named, _LANDMARK_BYTES)
    small = _small(folder, lists, _FEW_BYTES)
    homes, sizes = defaultdict(list), defaultdict(list)
    for path in scans if small else ():
        home, _, name = path.rpartition("/")
        sizes[name].append(path in small)
        if path not in small:
            homes[home].append(parts[path][0])
    for path in small:
        home, _, name = path.rpartition("/")
        stem = parts[path][0]
        in_every_folder = len(sizes[name]) > 1 and all(sizes[name]) and not re.search(r"\d", name)
        twin = any(re.match(rf"{re.escape(scan)}($|[._][a-z])", stem, re.I) for scan in homes[home])
        if homes[home] and (in_every_folder or twin or _SMALL_THINGS.match(name)):
            found.add(path)
    return found


def _other_channels(parts: dict[str, tuple[str, str]]) -> set[str]:
    """Arrays and 16-bit images that are named as something else, beside some that are not."""
    found = set()
    for suffix, words in [(".npy", _OTHER_ARRAYS), (".png", _OTHER_IMAGES)]:
        kind = {path: stem.split("/") for path, (stem, own) in parts.items() if own == suffix}
        beside = {"/".join(names[:-1]) for names in kind.values() if _is_depth(names[-1])}
        depth_folders = {"/".join(n[:-2]) for n in kind.values() if _is_depth("".join(n[-2:-1]))}
        homes = {path.rpartition("/")[0] for path in parts if path not in kind} if kind else set()
        for path, names in kind.items():
            home = "/".join(names[:-1])
            if _is_depth(names[-1]):
                continue
            by_name = words.search(names[-1]) and (home in beside or home in homes)
            by_folder = (
                words.fullmatch("".join(names[-2:-1])) and "/".join(names[:-2]) in depth_folders
            )
            if by_name or by_folder or (words.fullmatch(names[-1]) and len(parts) > 1):
                found.add(path)
    return found


def _is_depth(name: str) -> bool:
    return bool(re.search(r"depth|range|points|vert|xyz|cloud", name, re.I))


def _small(folder: Folder, paths: list[str], size: int) -> set[str]:
    """Those under `size` bytes that hold numbers. An empty or unreadable one is a failed scan."""
    small = set()
    for start in range(0, len(paths), 1000):
        batch = paths[start : start + 1000]
        for path, head in zip(batch, folder.heads(batch, size), strict=True):
            if (
                head
                and len(head) < size
                and (head.startswith((b"\x93NUMPY", b"ply")) or _NUMBERS.search(head))
            ):
                small.add(path)
    return small

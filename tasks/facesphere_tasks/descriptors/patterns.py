"""3D local binary patterns (3DLBP) of a range image, and plain LBP as their first layer."""

from functools import cache

import numpy as np

from facesphere_tasks.jit import empty, kernel, zeros
from facesphere_tasks.maps.grid import MASK, RangeImage, X, Y

VERSION = 1
LAYERS = 4
_PART_EDGES_MM = (45, 18, -22, -55)  # between forehead, eyes, nose, mouth and chin
_GRID = 5


def pattern_codes(levels: np.ndarray, neighbours: int, radius: int) -> np.ndarray:
    """The four 3DLBP maps of an image of grey levels: (4, rows, columns) uint16.

    Each difference DD from a pixel to a neighbour is rounded to a whole level and gives four bits:
    1 if DD >= 0, then min(|DD|, 7) in binary (equations 4 and 5). Neighbours are interpolated on a
    circle; the one on the right gives the lowest bit, and the rest follow clockwise. Within
    `radius` of the border, codes mean nothing.
    """
    if not (1 <= neighbours <= 16 and radius >= 1):
        raise ValueError("a code takes 1 to 16 neighbours, at a radius of 1 or more")
    rows, columns = levels.shape
    margin = (radius + 1) * (columns + 1)
    padded = np.zeros(levels.size + 2 * margin, np.float32)
    padded[margin:-margin] = levels.ravel()
    codes = np.zeros((LAYERS, levels.size), np.uint16)
    _encode(padded, margin, columns, *_circle(neighbours, radius, columns), codes)
    return codes.reshape(LAYERS, rows, columns)


def pattern_histograms(
    image: RangeImage,
    neighbours: int = 8,
    radius: int = 2,
    mm_per_level: float = 0.35,
    regions: str = "parts",
) -> np.ndarray:
    """(4 layers, regions, bins) float32: the share of each region's pixels with each pattern.

    The regions are the paper's five `parts` or a 5 × 5 `grid`. The bins are the uniform patterns
    and one for all others: 59 for 8 neighbours, 243 for 16.
    """
    if image.depth.shape != MASK.shape:
        raise ValueError(f"a range image has shape {MASK.shape}, not {image.depth.shape}")
    codes = pattern_codes(image.depth / np.float32(mm_per_level), neighbours, radius)
    bins = _uniform_bins(neighbours)
    pixels, starts = _regions(regions)
    histograms = np.zeros((LAYERS, len(starts) - 1, int(bins.max()) + 1), np.float32)
    _count(codes.reshape(LAYERS, -1), bins, pixels, starts, histograms)
    return histograms


@cache
def _circle(neighbours: int, radius: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Each neighbour's upper left pixel as a flat offset, and its fractions down and right."""
    angles = 2 * np.pi * np.arange(neighbours) / neighbours
    places = np.round(radius * np.stack([np.sin(angles), np.cos(angles)], 1), 9)
    whole = np.floor(places).astype(np.int64)
    return whole[:, 0] * columns + whole[:, 1], (places - whole).astype(np.float32)


@cache
def _uniform_bins(neighbours: int) -> np.ndarray:
    """The bin of each code. A uniform code changes between 0 and 1 at most twice around."""
    codes = np.arange(1 << neighbours)
    uniform = np.bitwise_count(codes ^ (codes >> 1 | (codes & 1) << neighbours - 1)) <= 2
    return np.where(uniform, np.cumsum(uniform) - 1, uniform.sum()).astype(np.uint8)


@cache
def _regions(kind: str) -> tuple[np.ndarray, np.ndarray]:
    """The face's flat pixel numbers, region by region, and where each region starts."""
    x, y = X[MASK], Y[MASK]
    if kind == "parts":
        labels = np.digitize(y, _PART_EDGES_MM)
    else:
        cuts = np.arange(1, _GRID) / _GRID
        labels = np.digitize(-y, np.quantile(-y, cuts)) * _GRID + np.digitize(
            x, np.quantile(x, cuts)
        )
    pixels = np.flatnonzero(MASK)[np.argsort(labels, kind="stable")]
    return pixels.astype(np.uint32), np.r_[0, np.cumsum(np.bincount(labels))]


@kernel
def _encode(
    flat: np.ndarray,
    margin: int,
    columns: int,
    offsets: np.ndarray,
    fractions: np.ndarray,
    codes: np.ndarray,
) -> None:
    size = codes.shape[1]
    centre = flat[margin:]
    nibbles = empty(size, np.uint16)
    for bit in range(len(offsets)):
        start, down, right = margin + offsets[bit], fractions[bit, 0], fractions[bit, 1]
        a, b, c, d = (
            flat[start:],
            flat[start + 1 :],
            flat[start + columns :],
            flat[start + columns + 1 :],
        )
        for pixel in range(size):
            top, bottom = (
                a[pixel] + right * (b[pixel] - a[pixel]),
                c[pixel] + right * (d[pixel] - c[pixel]),
            )
            difference = np.rint(top + down * (bottom - top) - centre[pixel])
            magnitude = abs(difference) if abs(difference) < np.float32(7) else np.float32(7)
            nibbles[pixel] = np.int32(magnitude + np.float32(8) if difference >= 0 else magnitude)
        for layer in range(LAYERS):
            code, test, value = codes[layer], np.uint16(8 >> layer), np.uint16(1 << bit)
            for pixel in range(size):
                code[pixel] |= value if nibbles[pixel] & test else np.uint16(0)


@kernel
def _count(
    codes: np.ndarray,
    bins: np.ndarray,
    pixels: np.ndarray,
    starts: np.ndarray,
    histograms: np.ndarray,
) -> None:
    for region in range(len(starts) - 1):
        counts = zeros((LAYERS, histograms.shape[2]), np.int32)
        for pixel in pixels[starts[region] : starts[region + 1]]:
            for layer in range(LAYERS):
                counts[layer, bins[codes[layer, pixel]]] += 1
        for layer in range(LAYERS):
            for k in range(counts.shape[1]):
                histograms[layer, region, k] = counts[layer, k] / (
                    starts[region + 1] - starts[region]
                )

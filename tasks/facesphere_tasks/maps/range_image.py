"""From aligned points to a range image without spikes, holes, hands or hair.

Points are gridded as heights above a guide, a smooth surface that already resembles the face. So
steep places grid without bias, sparse scans interpolate well, and whatever floats far above the
guide is known not to be skin.
"""

import math
from functools import lru_cache

import numpy as np

from facesphere_tasks.jit import empty, inlined, kernel, signed, vector_kernel
from facesphere_tasks.maps.filters import blur, broad_blur, hole_filler, median
from facesphere_tasks.maps.grid import MASK, NOSE_COLUMN, NOSE_ROW, PIXEL_MM, SIZE, RangeImage, X, Y

ABOVE_MM, BELOW_MM = 4.5, 9.0
"""How far from the guide skin may lie. What expression moves gets more room, the hairline less."""
HIDDEN_MM = 25.0
"""What lies this far under the guide is the back or the inside of the head."""
FINE_SHAPE_MM = 0.4
"""The scatter that a scan without noise has about the guide."""
MEDIAN_GAP = 0.67
"""The median size of Gaussian noise, in standard deviations."""
SLACK = ((0, -8, 24, 16, 0.8), (30, 6, 18, 16, 0.8), (0, -45, 40, 22, 0.3))
"""Where expression moves the skin most: x, y, width and height in mm, and the room added there."""
NOISE_SAMPLE = 2000
_FACE = MASK.astype(np.float32)


def range_image(
    points: np.ndarray, guide: np.ndarray, size: float = 1.0, scatter_mm: float = 0.0
) -> tuple[RangeImage, dict[str, float]]:
    """Grid points (N, 3) float32 in the face's frame over a guide (SIZE, SIZE), both in mm.

    Also returns the scan's spacing and noise, and the share of the face that is covered up.

    Args:
        size: The face's size, where 1 is usual.
        scatter_mm: The points' standard deviation about the skin, if it is known. A sparse scan
            has too few points in a pixel to tell.
    """
    steepness = np.empty_like(guide)
    _steepness(guide, steepness)
    samples, nearest = np.empty_like(points), np.full(SIZE * SIZE, -np.inf, np.float32)
    samples = samples[: _heights(points, guide.ravel(), samples, nearest)]
    front = _front(_front(nearest.reshape(SIZE, SIZE)))
    noise = max(_noise(samples, front, steepness), MEDIAN_GAP * (scatter_mm - FINE_SHAPE_MM))
    tolerance = np.float32(max(2.0, 4 * noise, 4 * scatter_mm)) * steepness
    sums = np.zeros((SIZE, SIZE, 2), np.float32)
    _add_up(samples, front.ravel(), tolerance.ravel(), sums.ravel())
    weight = sums[..., 1].copy()
    height = sums[..., 0] / np.maximum(weight, 1e-9)

    hit = weight > 0.02
    around = broad_blur(hit) > 0.05
    spacing = PIXEL_MM * math.sqrt(np.count_nonzero(around & MASK) / max(np.vdot(weight, _FACE), 1))
    measured = hit if spacing < 1.5 else blur(hit, math.ceil(spacing / PIXEL_MM) / 2) > 0.02
    # In pixels. This leaves about the least error in simulated frames with 1 to 3 mm of noise.
    smoothing = round(2.2 * math.sqrt(noise * spacing) - 0.5, 1)

    steady = _smoothed(height, weight, round(0.6 * smoothing, 1))
    covered, foreign = _not_skin(steady, hit, steepness * _room(round(size, 1)))
    known = (hit & ~foreign).astype(np.float32)
    height = _smoothed(height, weight * known, smoothing)
    fill = hole_filler(known)
    mirrored = fill(height)[:, ::-1].copy()
    depth = guide + mirrored + fill(height - mirrored)
    quality = {
        "spacing_mm": spacing,
        "noise_mm": float(noise),
        "occluded": face_share(covered),
    }
    return RangeImage(depth, measured & ~foreign), quality


def face_share(pixels: np.ndarray) -> float:
    """The share of `MASK` that a boolean image covers."""
    return float(np.count_nonzero(pixels & MASK) / np.count_nonzero(MASK))


@lru_cache(16)
def _room(size: float) -> np.ndarray:
    """(SIZE, SIZE): how many times `ABOVE_MM` and `BELOW_MM` apply at each pixel."""
    x, y = np.abs(X) / size, Y / size
    room = 1 - 0.35 * np.clip((y + x**2 / 100 - 50) / 15, 0, 1)
    for across, up, wide, high, added in SLACK:
        room += added * np.exp(-np.minimum(((x - across) / wide) ** 2 + ((y - up) / high) ** 2, 30))
    return (room * size).astype(np.float32)


def _smoothed(height: np.ndarray, weight: np.ndarray, sigma: float) -> np.ndarray:
    if sigma <= 0.7:
        return height
    total, support = blur(np.array([height * weight, weight]), sigma)
    return total / (support + 1e-6)


def _noise(samples: np.ndarray, front: np.ndarray, steepness: np.ndarray) -> float:
    """The points' median distance from the front, in mm."""
    gaps = np.zeros(NOISE_SAMPLE + 1, np.float32)
    return float(median(gaps[: _gaps(samples, front.ravel(), steepness.ravel(), gaps) + 1]))


def _not_skin(
    height: np.ndarray, hit: np.ndarray, room: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of what covers the face, and of that with a margin and all that lies too deep."""
    scale = hit / room
    lift, skin = height * scale, np.empty((2, SIZE, SIZE), np.float32)
    for _ in range(3):  # a brow that slopes away from the guide gently is still skin
        skin[1] = hit & (np.abs(lift) < ABOVE_MM / 2)
        np.multiply(height, skin[1], out=skin[0])
        total, support = broad_blur(skin)
        lift = (height - total / (support + 0.01)) * scale
    covered = lift > ABOVE_MM
    for _ in range(5 * covered.any()):  # a hand or a fringe slopes down to the skin: follow it
        slope = (blur(covered, 1.5) > 0.03) & (lift > ABOVE_MM / 2.5) & ~covered
        if not slope.any():
            break
        covered |= slope
    return covered, blur(covered | (lift < -BELOW_MM), 1.0) > 0.12


@vector_kernel
def _steepness(depth: np.ndarray, steepness: np.ndarray) -> None:
    """Fill in the surface's area over each pixel's, from slopes as `np.gradient` takes them."""
    across, half = empty(SIZE, np.float32), np.float32(0.5)
    for i in range(SIZE):
        above, below = max(i - 1, 0), min(i + 1, SIZE - 1)
        per_row = np.float32(1 / (below - above))
        for j in range(SIZE - 2):
            across[j + 1] = half * (depth[i, j + 2] - depth[i, j])
        across[0], across[-1] = depth[i, 1] - depth[i, 0], depth[i, -1] - depth[i, -2]
        for j in range(SIZE):
            down = (depth[below, j] - depth[above, j]) * per_row
            squared = (across[j] * across[j] + down * down) * np.float32(1 / (PIXEL_MM * PIXEL_MM))
            steepness[i, j] = np.sqrt(np.float32(1) + squared)


@kernel
def _gaps(samples: np.ndarray, front: np.ndarray, steepness: np.ndarray, gaps: np.ndarray) -> int:
    """Fill in some samples' distances from the front, where there is one; return how many."""
    count, half = 0, np.float32(0.5)
    for sample in range(0, len(samples), len(samples) // NOISE_SAMPLE + 1):
        at = _pixel(samples[sample, 0] + half, samples[sample, 1] + half)
        if front[at] > -np.inf:
            gaps[count] = abs(front[at] - samples[sample, 2]) / steepness[at]
            count += 1
    return count


@vector_kernel
def _heights(
    points: np.ndarray, guide: np.ndarray, samples: np.ndarray, nearest: np.ndarray
) -> int:
    """Fill in each point's (row, column, height), and return how many there are.

    `nearest` gets each pixel's height nearest to the guide. Both images are flat.
    """
    count, half = np.uint64(0), np.float32(0.5)
    for point in range(len(points)):
        row = np.float32(NOSE_ROW) - points[point, 1] / np.float32(PIXEL_MM)
        column = np.float32(NOSE_COLUMN) + points[point, 0] / np.float32(PIXEL_MM)
        if not (0 <= row < SIZE - 1 and 0 <= column < SIZE - 1):
            continue
        at, v, u = _pixel(row, column), row - np.floor(row), column - np.floor(column)
        top = guide[at] + u * (guide[at + 1] - guide[at])
        bottom = guide[at + SIZE] + u * (guide[at + SIZE + 1] - guide[at + SIZE])
        height = points[point, 2] - top - v * (bottom - top)
        samples[count, 0], samples[count, 1], samples[count, 2] = row, column, height
        count += np.uint64(height >= -HIDDEN_MM)
    for sample in range(count):
        at = _pixel(samples[sample, 0] + half, samples[sample, 1] + half)
        height, other = samples[sample, 2], nearest[at]
        nearest[at] = height if abs(height) < abs(other) else other
    return signed(count)


@inlined
def _pixel(row: float, column: float) -> np.uint32:
    """The flat index."""
    return np.uint32(int(row) * SIZE + int(column))


@kernel
def _front(image: np.ndarray) -> np.ndarray:
    """The upper tercile of the finite values in each 3 × 3 window, found without branches.

    Like a median it ignores spikes; unlike one, it also ignores the inside of a mesh's mouth.
    """
    result = empty((SIZE, SIZE), np.float32)
    for i in range(SIZE):
        for j in range(SIZE):
            result[i, j] = image[i, j]
    for i in range(SIZE - 2):
        for j in range(SIZE - 2):
            first = second = third = none = np.float32(-np.inf)
            finite = np.float32(0)
            for down in range(3):
                for right in range(3):
                    value = image[i + down, j + right]
                    finite += np.float32(1) if value > none else np.float32(0)
                    third = second if second < value else value if value > third else third
                    second = first if first < value else value if value > second else second
                    first = value if value > first else first
            result[i + 1, j + 1] = third if finite > 5 else second if finite > 2 else first
    return result


@vector_kernel
def _add_up(
    samples: np.ndarray, front: np.ndarray, tolerance: np.ndarray, sums: np.ndarray
) -> None:
    """Share the heights near the front bilinearly among pixels. The images are flat, and `sums`
    has a weighted height and a weight for each pixel."""
    one, half = np.float32(1), np.float32(0.5)
    for sample in range(len(samples)):
        row, column, height = samples[sample, 0], samples[sample, 1], samples[sample, 2]
        at = _pixel(row + half, column + half)
        if not abs(height - front[at]) < tolerance[at]:
            continue
        at, v, u = _pixel(row, column), row - np.floor(row), column - np.floor(column)
        for down in range(2):
            for right in range(2):
                w = (v if down else one - v) * (u if right else one - u)
                sums[2 * (at + down * SIZE + right)] += w * height
                sums[2 * (at + down * SIZE + right) + 1] += w

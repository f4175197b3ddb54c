"""Principal components of range images, the second paper's `depth + PCA` baseline."""

import numpy as np

from facesphere_tasks.maps.grid import MASK, SIZE

_POOL = 4
_CELLS = MASK.reshape(SIZE // _POOL, _POOL, -1, _POOL).mean((1, 3)) > 0.5


def pooled_depth(depth: np.ndarray) -> np.ndarray:
    """(scans, SIZE, SIZE) depths to (scans, cells) means over 5 mm cells of the face."""
    rows = sum(depth[:, offset::_POOL].astype(np.float32) for offset in range(_POOL))
    cells = sum(np.asarray(rows)[:, :, offset::_POOL] for offset in range(_POOL))
    return np.asarray(cells)[:, _CELLS] / _POOL**2


def scatter(depth: np.ndarray) -> np.ndarray:
    """Sums of products of the cells and a constant one, which add up over blocks of scans."""
    cells = np.column_stack([pooled_depth(depth), np.ones(len(depth))])
    return cells.T @ cells


def whitening(total: np.ndarray, components: int) -> dict[str, np.ndarray]:
    """The `mean` and whitened `axes` of a summed `scatter`; at most one axis for two scans."""
    scans = total[-1, -1]
    mean = total[-1, :-1] / scans
    variances, axes = np.linalg.eigh(total[:-1, :-1] / scans - np.outer(mean, mean))
    kept = slice(-max(1, min(components, int(scans) // 2)), None)
    axes = axes[:, kept] / np.sqrt(np.maximum(variances[kept], 1e-6))
    return {"mean": mean.astype(np.float32), "axes": axes.astype(np.float32)}


def project(depth: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """(scans, components) unit vectors, whose products are whitened cosines."""
    projected = (pooled_depth(depth) - mean) @ axes
    return projected / np.maximum(np.linalg.norm(projected, axis=1, keepdims=True), 1e-12)

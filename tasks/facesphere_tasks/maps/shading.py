"""Pictures of range images."""

import numpy as np

from facesphere_tasks.jit import empty, vector_kernel
from facesphere_tasks.maps.grid import MASK, PIXEL_MM, SIZE

_LAMP = np.float32(0.3), np.float32(0.4), np.float32(0.87)
_FILLED_AND_SKIN = np.array([[150, 190, 235], [240, 228, 216]])
_COLOURS = (_FILLED_AND_SKIN[:, None] * np.linspace(0.15, 1, 256)[:, None]).astype(np.uint8)
"""(2, 256, 3): each at every level of light."""


def shade(depth: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(SIZE, SIZE, 3) uint8: the face lit from the upper left, blue where it was filled in."""
    if depth.shape != MASK.shape or seen.shape != MASK.shape:
        raise ValueError(f"a range image is {SIZE} × {SIZE}, not {depth.shape}")
    picture = np.full((SIZE, SIZE, 3), 255, np.uint8)
    _shade(depth.astype(np.float32), seen.astype(np.uint8), picture)
    return picture


@vector_kernel
def _shade(depth: np.ndarray, seen: np.ndarray, picture: np.ndarray) -> None:
    light = empty(SIZE, np.float32)
    per_mm, (leftwards, above, ahead) = np.float32(0.5 / PIXEL_MM), _LAMP
    for i in range(1, SIZE - 1):  # the mask does not reach the border
        for j in range(1, SIZE - 1):
            slope_x = (depth[i, j + 1] - depth[i, j - 1]) * per_mm
            slope_y = (depth[i - 1, j] - depth[i + 1, j]) * per_mm
            length = np.sqrt(np.float32(1) + slope_x * slope_x + slope_y * slope_y)
            light[j] = (ahead + leftwards * slope_x - above * slope_y) / length
        for j in range(1, SIZE - 1):
            if MASK[i, j]:
                level = np.uint8(255 * min(max(light[j], 0), 1))
                for channel in range(3):
                    picture[i, j, channel] = _COLOURS[np.uint8(seen[i, j] > 0), level, channel]

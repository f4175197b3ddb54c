"""Pictures of range images."""

import numpy as np

from facesphere_tasks.maps.grid import MASK, PIXEL_MM

_SKIN, _FILLED = np.array([[240, 228, 216], [150, 190, 235]], np.float32)


def shade(depth: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(SIZE, SIZE, 3) uint8: the face lit from the upper left, blue where it was filled in."""
    slope_y, slope_x = np.gradient(depth.astype(np.float32), -PIXEL_MM, PIXEL_MM)
    light = (0.87 + 0.3 * slope_x - 0.4 * slope_y) / np.sqrt(1 + slope_x**2 + slope_y**2)
    colour = np.where(seen[..., None], _SKIN, _FILLED) * (0.15 + 0.85 * light.clip(0, 1))[..., None]
    return np.where(MASK[..., None], colour, 255).astype(np.uint8)

"""The range image and the grid that it lies on.

The face's frame is in millimetres: the nose tip at the origin, x to the viewer's right, y up and
z towards the viewer.
"""

from typing import NamedTuple

import numpy as np

SIZE = 128
PIXEL_MM = 1.25
NOSE_ROW, NOSE_COLUMN = 66.0, 63.5
X, Y = np.meshgrid(
    (np.arange(SIZE, dtype=np.float32) - NOSE_COLUMN) * PIXEL_MM,
    (NOSE_ROW - np.arange(SIZE, dtype=np.float32)) * PIXEL_MM,
)
MASK = np.abs(X / 66) ** 2.5 + np.abs((Y - 3) / 73.5) ** 2.5 < 1
"""The oval that counts as face: brow to chin, cheek to cheek."""


class RangeImage(NamedTuple):
    """An aligned face, seen from the front. Row 0 is the top."""

    depth: np.ndarray
    """(SIZE, SIZE) float32, z in mm, with every hole filled. Float16 holds its values exactly."""
    seen: np.ndarray
    """(SIZE, SIZE) bool, true where the depth was measured on skin rather than filled in."""

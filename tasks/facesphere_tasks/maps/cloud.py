"""An aligned face as a scan's own points, for what needs more than the range image."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facesphere_tasks.maps.grid import MASK, NOSE_COLUMN, NOSE_ROW, PIXEL_MM, SIZE, RangeImage, X, Y

SKIN_MM = 6.0
"""Points this near the range image are kept: twice the noise of the worst depth camera."""
NEIGHBOURS = 16


@dataclass(frozen=True, eq=False)
class FaceCloud:
    """In the face's frame: millimetres, the nose tip at the origin, looking along +z."""

    points: np.ndarray
    """(N, 3) float32."""
    image: RangeImage

    @cached_property
    def normals(self) -> np.ndarray:
        """(N, 3) unit vectors towards +z, each of the plane through a point's neighbours."""
        from scipy.spatial import KDTree

        nearest = KDTree(self.points).query(self.points, min(NEIGHBOURS, len(self.points)))[1]
        near = self.points[nearest.reshape(len(self.points), -1)]
        near -= near.mean(1, keepdims=True)
        normals = np.linalg.eigh(near.mT @ near)[1][..., 0]
        return np.where(normals[:, 2:] < 0, -normals, normals)

    def depth(self, size: int) -> np.ndarray:
        """(size, size) z in mm over the range image's square, interpolated between the points.

        Where nothing was seen, the range image's filling stands in.
        """
        from scipy.interpolate import griddata

        filling = np.dstack([X, Y, self.image.depth])[~(self.image.seen & MASK)]
        known = np.concatenate([self.points, filling])
        steps = ((np.arange(size) + 0.5) * SIZE / size - 0.5).clip(0, SIZE - 1)
        x, y = np.meshgrid((steps - NOSE_COLUMN) * PIXEL_MM, (NOSE_ROW - steps) * PIXEL_MM)
        return griddata(known[:, :2], known[:, 2], (x, y)).astype(np.float32)


def face_transform(nose: np.ndarray, rotation: np.ndarray, unit_mm: float) -> np.ndarray:
    """(4, 4), which takes a column (x, y, z, 1) from a file's frame to the face's."""
    transform = np.eye(4)
    transform[:3, :3] = rotation.T * unit_mm
    transform[:3, 3] = -transform[:3, :3] @ nose
    return transform


def face_cloud(points: np.ndarray, transform: np.ndarray, image: RangeImage) -> FaceCloud:
    """Those of a file's points (N, 3) that lie on the face: no spikes, hair, hands or neck."""
    placed = transform[:3, :3] @ points.T + transform[:3, 3:]  # NumPy is quickest along long rows
    inside = (np.abs(placed) < SIZE * PIXEL_MM).all(0)
    x, y, z = placed = placed.compress(inside, axis=1).astype(np.float32)
    row, column = (
        np.rint(place).astype(int).clip(0, SIZE - 1)
        for place in (NOSE_ROW - y / PIXEL_MM, NOSE_COLUMN + x / PIXEL_MM)
    )
    steepness = np.sqrt(1 + np.square(np.gradient(image.depth, PIXEL_MM)).sum(0))
    pixels, room = row * SIZE + column, SKIN_MM * steepness * MASK
    near = np.abs(z - image.depth.take(pixels)) < room.take(pixels)
    return FaceCloud(placed.compress(near, axis=1).T.copy(), image)


def face_mesh(depth: np.ndarray, step: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Vertices (V, 3) and triangles (T, 3) of a range image's oval, alike for every face."""
    inside = MASK[::step, ::step]
    number = np.where(inside, np.cumsum(inside).reshape(inside.shape) - 1, -1)
    a, b, c, d = number[:-1, :-1], number[1:, :-1], number[1:, 1:], number[:-1, 1:]
    triangles = np.dstack([a, b, c, a, c, d]).reshape(-1, 3)
    return np.dstack([X, Y, depth])[::step, ::step][inside], triangles[(triangles >= 0).all(1)]

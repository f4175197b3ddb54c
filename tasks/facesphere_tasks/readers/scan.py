"""What every reader returns."""

from dataclasses import dataclass, replace

import numpy as np

from facesphere_tasks.errors import Refusal

from .mesh import SURFACE_POINTS, mended_triangles


@dataclass(frozen=True, eq=False)
class Scan:
    points: np.ndarray  # (N, 3) finite vertices in the file's frame and unit, float32 or float64
    triangles: np.ndarray | None = None  # (T, 3) rows of `points`, for a coarse mesh only
    unit_mm: float | None = None  # where the format fixes it
    notes: tuple[str, ...] = ()  # what the user should know of a file that could still be read
    room_beyond: float | None = None  # of a depth image: the z past which there is no subject

    def surface_points(self) -> np.ndarray:
        """Where to look for a face. The same on every call.

        A depth image's points without its far background, which would hide the subject's scale;
        or the vertices, then samples over the faces of a coarse mesh.
        """
        if self.room_beyond is not None:
            return self.points.compress(self.points[:, 2] < self.room_beyond, axis=0)
        if self.triangles is None or len(self.points) >= SURFACE_POINTS:
            return self.points
        from .sampling import sample_surface  # listing scans needs no compiler

        samples = sample_surface(self.points, self.triangles, SURFACE_POINTS - len(self.points))
        return np.concatenate([self.points, samples])


def cleaned(scan: Scan) -> Scan:
    """Without the points that are not finite, and the triangles that lack a corner."""
    points, triangles, notes = scan.points, scan.triangles, list(scan.notes)
    if not len(points):
        raise Refusal("the file holds no points")
    if triangles is not None and len(triangles):
        triangles = mended_triangles(points, triangles, notes)
    else:
        triangles = None
    if not np.isfinite(points).all():
        x, y, z = np.isfinite(points).T
        finite = x & y & z
        if not finite.any():
            raise Refusal(f"all {len(points):,} points are NaN or infinite")
        notes.append(f"{(~finite).sum():,} points are NaN or infinite and were left out")
        points = points.compress(finite, axis=0)
        if triangles is not None:
            triangles = (np.cumsum(finite) - 1)[triangles[finite[triangles].all(axis=1)]]
    return replace(
        scan, points=np.ascontiguousarray(points), triangles=triangles, notes=tuple(notes)
    )

"""Writing binary PLY. plyfile would write a mesh's triangles one at a time."""

import numpy as np


def ply_file(points: np.ndarray, triangles: np.ndarray | None = None) -> bytes:
    """Of points (N, 3), in single precision, and triangles (T, 3) that number them."""
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    header += [f"property float {axis}" for axis in "xyz"]
    body = points.astype("<f4", copy=False).tobytes()
    if triangles is not None:
        header += [f"element face {len(triangles)}", "property list uchar int vertex_indices"]
        faces = np.empty(len(triangles), [("count", "u1"), ("corners", "<i4", 3)])
        faces["count"], faces["corners"] = 3, triangles
        body += faces.tobytes()
    return "\n".join([*header, "end_header\n"]).encode() + body

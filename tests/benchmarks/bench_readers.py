"""Readers against the fastest other library for each format, and the cost of a catalogue.

    python tests/benchmarks/bench_readers.py [--points 100000] [--memory]

Peers: pip install pyminiply rapidobj polars (rapidobj needs Python 3.12). One that is
missing is reported as such. Everything runs on one core, in turn, and the best CPU time counts.
Peers parse a mesh's faces whatever its size, and we do so only for a coarse one: the rows marked
coarse, just under the threshold, compare like with like.
"""

import argparse
import gzip
import io
import os
import struct
import tempfile
import time
import tracemalloc
from importlib import import_module
from pathlib import Path

import numpy as np
from PIL import Image
from plyfile import PlyData

from facesphere.threads import one_native_thread
from facesphere_tasks.readers import read_scan
from facesphere_tasks.readers.mesh import COARSE_VERTICES

CAMERA = (525, 525, 319.5, 239.5)
WIDTH = 400


def surface(count):
    y, x = np.mgrid[: count // WIDTH, :WIDTH]
    z = 40 * np.sin(x / 50) * np.cos(y / 70) + np.random.default_rng(0).normal(0, 0.2, x.shape)
    a = np.arange(x.size).reshape(x.shape)[:-1, :-1].ravel()
    triangles = np.c_[a, a + 1, a + WIDTH, a + 1, a + WIDTH + 1, a + WIDTH].reshape(-1, 3)
    return np.stack([x * 0.41 - 80, y * 0.43 - 60, z], -1).reshape(-1, 3).astype("f4"), triangles


def lines(template, table):
    pieces = np.array_split(table, len(table) // 100_000 + 1)
    return b"".join(
        (template * len(part) % tuple(part.ravel().tolist())).encode() for part in pieces
    )


def mesh_files(count):
    points, triangles = surface(count)
    xyz, corners = lines("%f %f %f\n", points), lines("3 %d %d %d\n", triangles)
    ply = (
        f"ply\nformat %s 1.0\nelement vertex {len(points)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(triangles)}\nproperty list uchar int vertex_indices\nend_header\n"
    ).encode()
    faces = np.empty(len(triangles), "u1,3<i4")
    faces["f0"], faces["f1"] = 3, triangles
    yield "binary.ply", ply % b"binary_little_endian" + points.tobytes() + faces.tobytes()
    yield "text.ply", ply % b"ascii" + xyz + corners
    yield "a.obj", lines("v %f %f %f\n", points) + lines("f %d %d %d\n", triangles + 1)
    yield "a.off", f"OFF\n{len(points)} {len(triangles)} 0\n".encode() + xyz + corners
    facets = np.zeros(len(triangles), "3<f4,(3,3)<f4,<u2")
    facets["f1"] = points[triangles]
    yield "a.stl", bytes(80) + struct.pack("<I", len(facets)) + facets.tobytes()
    yield "a.xyz", xyz
    yield (
        "a.glb",
        import_module("trimesh").Trimesh(points, triangles, process=False).export(file_type="glb"),
    )
    scene = b"#VRML V2.0 utf8\nIndexedFaceSet { coord Coordinate { point [%s] } coordIndex [%s] }"
    yield "a.wrl", scene % (xyz, lines("%d %d %d -1\n", triangles))
    yield "a.pcd", f"FIELDS x y z\nPOINTS {len(points)}\nDATA binary\n".encode() + points.tobytes()


def range_files():
    y, x = np.mgrid[-240:240, -320:320]
    seen = np.hypot(x / 150, y / 210) < 1
    z = 1500 + np.hypot(x, y) ** 2 / 400 + np.random.default_rng(0).normal(0, 0.3, x.shape)
    planes = np.where(seen, [x * z / 2400, -y * z / 2400, -z], -999999).reshape(3, -1)
    text = b"480 rows\n640 columns\npixels (flag X Y Z):\n" + lines("%d ", seen.reshape(-1, 1) * 1)
    text += b"".join(b"\n" + lines("%f ", plane[:, None]) for plane in planes)
    yield "a.abs.gz", gzip.compress(text + b"\n", 4)
    head = struct.pack("<HHdHI", 240, 240, -999999, 0, 5 * 240**2)
    yield (
        "a.bnt",
        head + np.vstack([planes, planes[:2]]).reshape(5, 480, 640)[:, ::2, 80:560:2].tobytes(),
    )
    image = io.BytesIO()
    Image.fromarray((z * seen).astype("u2")).save(image, "png")
    yield "a.png", image.getvalue()


def with_plyfile(path):
    vertices = PlyData.read(path, known_list_len={"face": {"vertex_indices": 3}})["vertex"]
    return np.stack([vertices[axis] for axis in "xyz"], axis=1)


def with_polars(path):
    polars = import_module("polars")
    if path.endswith(".xyz"):
        return polars.read_csv(path, has_header=False, separator=" ").to_numpy()
    body = import_module("isal.igzip").decompress(Path(path).read_bytes()).split(b"\n", 3)[3]
    column = polars.read_csv(
        body.replace(b"\n", b""), has_header=False, eol_char=" ", schema={"value": polars.Float64}
    )
    planes = column["value"].to_numpy().reshape(4, -1)
    return planes[1:, planes[0] == 1].T


def with_trimesh(path):
    return import_module("trimesh").load_mesh(path, process=path.endswith(".stl")).vertices


PEERS = {
    "binary.ply": ("plyfile", with_plyfile),
    "text.ply": ("pyminiply", lambda path: import_module("pyminiply").read(path)[0]),
    "a.obj": ("rapidobj", lambda path: import_module("rapidobj").parse_obj(path).vertices),
    "a.off": ("trimesh", with_trimesh),
    "a.stl": ("trimesh", with_trimesh),
    "a.glb": ("trimesh", with_trimesh),
    "a.xyz": ("polars", with_polars),
    "a.abs.gz": ("isal + polars", with_polars),
}


def best_ms(*functions, seconds=1.5):
    best, start = [np.inf] * len(functions), time.perf_counter()
    for turn in range(30):
        for index, function in enumerate(functions):
            before = time.process_time()
            function()
            best[index] = min(best[index], 1000 * (time.process_time() - before))
        if turn and time.perf_counter() - start > seconds:
            break
    return best


def compare(path, label, memory):
    def ours():
        return read_scan(path, intrinsics=CAMERA).points

    points = ours()
    name, peer = PEERS.get(Path(path).name, ("", None))
    try:
        theirs = peer(path) if peer and not memory else None
    except ImportError:
        name, theirs = f"{name} is not installed", None
    if theirs is None:
        (mine,), versus = best_ms(ours), "" if memory else name
    else:
        np.testing.assert_allclose(np.sort(points, axis=0), np.sort(theirs, axis=0), atol=1e-4)
        mine, other = best_ms(ours, lambda: peer(path))
        versus = f"{name:14}{other:8.1f} ms   ours/peer {mine / other:.2f}"
    if not memory and (scan := read_scan(path, intrinsics=CAMERA)).triangles is not None:
        versus = f"{versus:43}   sampling its faces {best_ms(scan.surface_points)[0]:.1f} ms"
    if memory:
        tracemalloc.start()
        ours()
        versus = f"peak {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB allocated"
        tracemalloc.stop()
    print(f"{label:20}{len(points):>10,} points{mine:8.1f} ms   {versus}", flush=True)


def catalogues(folder, count=40_000):
    from facesphere.datasets import catalogue

    paths = [f"person{index // 10}/take{index % 10}.ply" for index in range(count)]
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()
    (folder / "list.csv").write_text("path,subject\n" + "".join(f"{p},{p[:-10]}\n" for p in paths))
    for label, source in [("folder", folder), ("manifest", folder / "list.csv")]:
        (cost,) = best_ms(lambda source=source: catalogue(source))
        print(f"{label:20}{count:>10,} files {cost:8.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=100_000)
    parser.add_argument("--memory", action="store_true", help="peak memory in place of the peers")
    options = parser.parse_args()
    os.environ["POLARS_MAX_THREADS"] = "1"
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    coarse = (
        file for file in mesh_files(COARSE_VERTICES - WIDTH) if file[0].endswith(("ply", "obj"))
    )
    with tempfile.TemporaryDirectory() as folder, one_native_thread():
        for kind, files in [
            ("", mesh_files(options.points)),
            (", coarse", coarse),
            ("", range_files()),
        ]:
            for name, data in files:
                path = Path(folder, name)
                path.write_bytes(data)
                compare(str(path), name.removeprefix("a.") + kind, options.memory)
                path.unlink()
        catalogues(Path(folder))


if __name__ == "__main__":
    main()

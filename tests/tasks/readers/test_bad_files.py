import contextlib
import gzip
import os
import random
import re
import struct
import tracemalloc
import zlib

import numba
import numpy as np
import pytest

from facesphere_tasks.errors import Refusal
from facesphere_tasks.readers import frgc, lzf, stl, text
from facesphere_tasks.readers.formats import READERS

ROUNDS = int(os.environ.get("FACESPHERE_FUZZ_ROUNDS", "200"))
PLY = (
    "ply\nformat {} 1.0\nelement vertex {}\nproperty float x\nproperty float y\nproperty float z\n"
)


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\n",
        b"Dear colleague,\nthe scans follow.\n",
        bytes(5000),
        random.Random(0).randbytes(5000),
    ],
    ids=["empty", "blank", "prose", "zeros", "noise"],
)
def test_what_is_no_scan_is_refused_in_every_format(read, suffix, data):
    with pytest.raises(Refusal):
        read("a" + suffix, data)


def test_a_file_cut_within_its_points_is_refused(read, samples):
    for name, data in samples.items():
        if name in ("a.obj", "a.xyz", "a.csv"):  # these declare no count
            continue
        cut = data.index(b"end_header") + 100 if name.endswith(".ply") else len(data) // 2
        with pytest.raises(Refusal, match="cut short"):
            read(name, data[: 100 if name in ("a.off", "text.vtk", "binary.vtk") else cut])


def test_faces_are_not_taken_for_missing_vertices(read):
    data = PLY.format("ascii", 4) + "element face 1\nproperty list uchar int vertex_indices\n"
    with pytest.raises(Refusal, match="declares 4 points"):
        read("a.ply", data + "end_header\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.xyz", "nan nan nan\n" * 9, "all 9 points are NaN"),
        ("a.obj", PLY.format("ascii", 0), "ends in .obj, but it is a PLY file"),
        ("a.ply", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("a.fbx", "Kaydara", ".fbx is not a format that can be read"),
        ("a.ply", PLY.format("ascii", 1).replace("float z", "float w") + "end_header\n", "x y w"),
        ("a.ply", "ply\nformat ascii 1.0\nelement vertex\x1c3\nend_header\n", "malformed"),
        ("a.wrl", "#VRML V2.0\nDEF A Group { children [ USE A USE A ] }", "levels"),
        ("a.ply", "ply\n" + "comment\n" * 20_000, "no end"),
        ("a.obj", "v" * (2 << 20), "a line is longer"),
    ],
    ids=range(9),
)
def test_the_cause_is_named(read, name, data, cause):
    with pytest.raises(Refusal, match=cause):
        read(name, data)


def test_pictures_and_pickles(read, writers):
    with pytest.raises(Refusal, match="picture"):
        read("a.png", writers["png"](np.ones((4, 5, 3), "u1")))
    with pytest.raises(Refusal, match="Python objects"):
        read("a.npy", writers["save"](np.save, np.array([[{}, {}, {}]])))


def test_a_gzip_with_a_wrong_checksum(read, samples):
    data = bytearray(gzip.compress(samples["little.ply"]))
    data[-6] ^= 1
    with pytest.raises(Refusal, match="gzip stream is damaged"):
        read("a.ply.gz", bytes(data))


def boasts(count):
    side = int(count**0.5)
    size = struct.pack(">IIBBBBB", side, side, 16, 0, 0, 0, 0)
    npy = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({count}, 3)}}\n".encode()
    return {
        "text.ply": PLY.format("ascii", count) + "end_header\n1 2 3\n",
        "a.ply": PLY.format("binary_little_endian", count) + "end_header\n",
        "a.off": f"OFF\n{count} 0 0\n",
        "a.pcd": f"FIELDS x y z\nPOINTS {count}\nDATA binary\n",
        "a.abs": f"{side} rows\n{side} columns\npixels (flag X Y Z):\n1",
        "a.stl": bytes(80) + struct.pack("<I", count),
        "a.bnt": struct.pack("<HHdHI", side, side, 0, 0, 5 * side**2 % 2**32),
        "a.npy": b"\x93NUMPY\1\0" + struct.pack("<H", len(npy)) + npy,
        "a.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
        + size
        + struct.pack(">I", zlib.crc32(b"IHDR" + size)),
    }


@pytest.mark.parametrize("name", boasts(1))
def test_a_header_that_claims_billions(read, name):
    with pytest.raises(Refusal, match="too many"):
        read(name, boasts(4_000_000_000)[name])
    with pytest.raises(Refusal, match="cut short"):
        read(name, boasts(10_000_000)[name])


@pytest.mark.parametrize(
    ("name", "start", "filler"),
    [
        ("a.abs.gz", b"480 rows\n640 columns\npixels (flag X Y Z):\n", b"0 "),
        ("a.abs.gz", b"480 rows\n640 columns\npixels (flag X Y Z):\n", b" "),
        ("a.obj.gz", b"", b"# on and on\n"),
        ("a.ply.gz", (PLY.format("binary_big_endian", 1) + "end_header\n").encode(), b"\1"),
        ("a.wrl", b"#VRML V2.0\n", b" "),
    ],
)
def test_a_gzip_without_end_is_refused_in_bounded_memory(read, name, start, filler):
    data = gzip.compress(start) + gzip.compress(filler * ((1 << 20) // len(filler))) * 5000
    tracemalloc.start()
    try:
        with pytest.raises(Refusal, match=r"expands|more numbers|more than the 1 points"):
            read(name, data)
        assert tracemalloc.get_traced_memory()[1] < 150e6
    finally:
        tracemalloc.stop()


WORDS = [
    *(b"", b"-1", b"0", b"1e999", b"nan", b"4294967295", b"9" * 25, b"2.5", b"1e", b"-", b"."),
    *(b"\n", b"\r", b"\0", b"\xff", b"#", b",", b";", b'"', b"/", b"[", b"]", b"{", b"}", b" \\\n"),
    *(b"list", b"double", b"uchar", b"list int float", b"vertex", b"face", b"x", b"USE c"),
]


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        if not data:
            break
        at = rng.randrange(min(len(data), rng.choice([300, len(data)])))
        match rng.randrange(7):
            case 0:
                data[at] = rng.randrange(256)
            case 1:
                del data[at : at + rng.choice([1, 8, 10**6])]
            case 2:
                data[at:at] = rng.choice(WORDS)
            case 3:
                data[at:at] = data[rng.randrange(len(data)) :][: rng.randrange(60)]
            case 4:
                data[at : at + 4] = rng.choice([b"\xff" * 4, bytes(4), b"\xff\xff\xff\x7f"])
            case _:
                if word := re.compile(rb"[-\w.]+").search(bytes(data), at):
                    data[word.start() : word.end()] = rng.choice(WORDS)
    return bytes(data)


@pytest.mark.filterwarnings(
    "error::RuntimeWarning",
    "ignore::UserWarning",
    "ignore::DeprecationWarning",
    "ignore::SyntaxWarning",
)
def test_damaged_files_are_read_or_refused_and_never_read_out_of_bounds(read, samples, monkeypatch):
    for module, name in [
        (text, "parse_rows"),
        (lzf, "expand"),
        (stl, "_weld"),
        (frgc, "_six_decimals"),
        (frgc, "_read_flagged"),
    ]:
        checked = numba.jit(boundscheck=True, error_model="numpy")(getattr(module, name).py_func)
        monkeypatch.setattr(module, name, checked)
    monkeypatch.setattr("facesphere_tasks.readers.scan.SURFACE_POINTS", 200)
    survivors = 0
    for name, data in samples.items():
        rng = random.Random(name)
        for _ in range(ROUNDS):
            with contextlib.suppress(Refusal):
                points = read(name, mutated(data, rng)).surface_points()
                assert points.shape[1:] == (3,)
                assert np.isfinite(points).all()
                survivors += 1
    assert 0.05 < survivors / (ROUNDS * len(samples)) < 0.9

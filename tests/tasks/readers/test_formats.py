import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from facesphere_tasks.errors import Refusal
from facesphere_tasks.readers import companions, frgc, read_scan, records, source, text

XYZ = "property float x\nproperty float y\nproperty float z\n"
TWO = [[1.5, 2, 3], [4, -5.25, 6]]
TRIANGLE = "0 0 0\n1 0 0\n0 1 0\n"


def facets(points, triangles):
    return sorted(points[triangles].reshape(-1, 9).tolist())


@pytest.mark.parametrize("block_bytes", [1 << 18, 61, 7])
def test_every_format_gives_the_same_mesh_wherever_blocks_end(
    read, samples, mesh, monkeypatch, block_bytes
):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(records, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(frgc, "BLOCK_BYTES", block_bytes)
    for name, data in samples.items():
        if name.endswith(".png"):
            continue
        scan = read(name, data)
        arrange = sorted if "stl" in name.lower() else list
        assert arrange(scan.points.tolist()) == arrange(mesh[0].tolist()), name
        assert scan.notes == ()
        suffix = name.lower().split(".")[1]
        assert scan.unit_mm == (1 if suffix in ("abs", "bnt") else None)
        if suffix not in ("pcd", "xyz", "csv", "npy", "abs", "bnt"):
            assert facets(scan.points, scan.triangles) == facets(*mesh), name


@pytest.mark.parametrize(
    "name", ["text.ply", "a.obj", "a.off", "a.wrl", "text.STL", "ascii.pcd", "a.xyz"]
)
@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"\n", b" \t\n\n"),
        lambda data: b"\xef\xbb\xbf" + data.rstrip(),
    ],
)
def test_text_as_other_systems_save_it(read, samples, name, change):
    clean, changed = read(name, samples[name]), read(name, change(samples[name]))
    assert_array_equal(changed.surface_points(), clean.surface_points())


@pytest.mark.parametrize("endings", ["\n", "\r\n", "\r", ["\n", "\r\n"], ["\r\n", "\n"]])
def test_binary_ply_header_endings_leave_a_leading_line_feed_in_the_data(read, endings):
    inner, last = endings if isinstance(endings, list) else (endings, endings)
    payload = b"\n\0\x80?" + np.float32([2, 3]).tobytes()
    head = f"ply \ncomment crée\n\nformat binary_little_endian 1.0\nelement vertex 1\n{XYZ}"
    data = (head.replace("\n", inner) + "end_header " + last).encode() + payload
    assert read("a.ply", data).points.tobytes() == payload


def test_text_ply_with_a_mark_before_the_data_decimal_commas_and_microsoft_nan(read):
    head = f"ply\nformat ascii 1.0\nelement vertex 3\n{XYZ}end_header\n\ufeff\n"
    scan = read("a.ply", head + "1,5 2 3\n1.#QNAN -1.#IND 0\n4 -5,25 6\n")
    assert scan.points.tolist() == TWO
    assert "NaN" in scan.notes[0]


def test_binary_ply_with_faces_first_and_lists_in_the_vertices(read):
    head = (
        "ply\nformat binary_little_endian 1.0\n"
        "element face 1\nproperty list uchar uchar vertex_index\n"
        f"element vertex 3\nproperty list uchar uchar views\n{XYZ}end_header\n"
    )
    points = np.eye(3, dtype="<f4")
    body = b"".join(bytes([n] * (n + 1)) + point.tobytes() for n, point in enumerate(points))
    scan = read("a.ply", head.encode() + bytes([3, 2, 0, 1]) + body)
    assert_array_equal(scan.points, points)
    assert scan.triangles.tolist() == [[2, 0, 1]]


@pytest.mark.parametrize("name", ["little.ply", "mixed.ply", "text.ply", "a.off"])
def test_missing_faces_are_noted_and_the_vertices_kept(read, samples, mesh, name):
    scan = read(name, samples[name][:-4])
    assert_array_equal(scan.points, mesh[0])
    assert len(scan.triangles) == len(mesh[1]) - 1
    assert "faces are there" in scan.notes[0]


def test_binary_ply_loads_no_compiler(tmp_path, samples):
    (tmp_path / "a.ply").write_bytes(samples["little.ply"])
    code = (
        "import sys; from facesphere_tasks.readers import read_scan;"
        "print(len(read_scan(sys.argv[1]).points), 'numba' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.ply"], text=True)
    assert output.split() == ["20", "False"]


def test_obj_relative_indices_polygons_and_continued_lines(read):
    data = (
        "v 0 0 0\nv 1 0 0 .5 .5 .5\nv 1 1 0\nf -3 -2 -1\n# C:\\a\\\nv 0 \\\n1 0\nf 1 2 \\\n 3 -1\n"
    )
    scan = read("a.obj", data)
    assert scan.points[3].tolist() == [0, 1, 0]
    assert scan.triangles.tolist() == [[0, 1, 2], [0, 1, 2], [0, 2, 3]]


def test_off_counts_joined_to_the_keyword(read):
    assert read("a.off", f"OFF3 1 0\n{TRIANGLE}3 0 1 2").triangles.tolist() == [[0, 1, 2]]


def test_stl_welding_agrees_with_numpy_as_its_table_grows(read):
    rng = np.random.default_rng(1)
    table = np.zeros(120_000, [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("flags", "<u2")])
    table["corners"] = rng.integers(0, 35, (len(table), 3, 3)) * rng.choice(
        [-1.0, 1], (len(table), 3, 3)
    )
    scan = read("a.stl", bytes(80) + len(table).to_bytes(4, "little") + table.tobytes())
    expected = np.unique(table["corners"].reshape(-1, 3) @ [1e4, 1e2, 1])
    assert len(expected) > 1 << 17
    assert_array_equal(np.sort(scan.points @ [1e4, 1e2, 1]), expected)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda p: p.T,
        np.asfortranarray,
        lambda p: p.astype(">f4"),
        lambda p: p.reshape(4, 5, 3),
        lambda p: np.hstack([p, p]),
        lambda p: np.rec.fromarrays(p.T[::-1], names="z,y,x"),
    ],
)
def test_npy_arrangements(read, writers, mesh, arrange):
    assert_array_equal(read("a.npy", writers["save"](np.save, arrange(mesh[0]))).points, mesh[0])


def test_vrml_transforms_nest_and_shapes_join(read):
    shape = "Shape { geometry IndexedFaceSet { coordIndex [0 1 2] coord %s } }"
    defined = "DEF C Coordinate { point [ # a ] b\n 1 2 3, 4 5 6 # ]\n 7 8 1e1] }"
    data = f"""#VRML V2.0 utf8
    WorldInfo {{ info ["Coordinate {{ point [ 9 9 9 ] }} # not this"] }}
    Transform {{ children [ Transform {{ scale 2 3 4 center 1 0 0 children [
      {shape % defined} ] }} ]
      rotation 0 3 4 0.7 translation 10 20 30 }}
    {shape % "USE C"}"""
    points = np.array([[1, 2, 3], [4, 5, 6], [7, 8, 10]])
    inner = (points - [1, 0, 0]) * [2, 3, 4] + [1, 0, 0]
    moved = Rotation.from_rotvec(np.array([0, 0.6, 0.8]) * 0.7).apply(inner) + np.array(
        [10, 20, 30]
    )
    scan = read("a.wrl", data)
    assert_allclose(scan.points, np.vstack([moved, points]))
    assert scan.triangles.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_vrml_1_moves_what_follows_within_a_separator(read):
    shape = f"Coordinate3 {{ point [{TRIANGLE}] }} IndexedFaceSet {{ coordIndex [0,1,2,-1] }}"
    data = f"#VRML V1.0 ascii\nSeparator {{ Translation {{ translation 0 0 5 }} {shape} }} {shape}"
    scan = read("a.wrl", data)
    assert scan.points[:, 2].tolist() == [5, 5, 5, 0, 0, 0]
    assert scan.triangles.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_frgc_needs_the_flag_and_no_sentinel(read):
    data = "1 rows\n3  columns\npixels (flag X Y Z):\n1 1 0\n1 2 0\n3 -999999 0\n5 6 0"
    assert read("a.abs", data).points.tolist() == [[1, 3, 5]]


@pytest.mark.parametrize("blank", [" ", "\t", "  ", "\r\n"])
@pytest.mark.parametrize("block_bytes", [1 << 18, 1000])
def test_frgc_agrees_with_numpy_over_runs_of_any_background(read, monkeypatch, blank, block_bytes):
    monkeypatch.setattr(frgc, "BLOCK_BYTES", block_bytes)
    rng = np.random.default_rng(0)
    flags = rng.integers(0, 2, 200).repeat(rng.integers(1, 30, 200))[:2000]
    missing = rng.choice(["-999999.000000", "-999999", "0"], (3, 100)).repeat(20, axis=1)
    planes = np.where(flags, rng.normal(0, 500, (3, 2000)).round(6).astype(str), missing)
    body = blank.join([*flags.astype(str), *planes.ravel()])
    scan = read("a.abs", f"40 rows\n50 columns\npixels (flag X Y Z):\n{body}")
    assert_array_equal(scan.points, planes.astype(float).T[flags == 1])


def test_frgc_numbers_may_be_spelt_in_other_ways(read):
    words = ["-12.345678", ".500000", "+1.000001", "1.000000e3", "2.0000001", "999999999.999999"]
    head = f"1 rows\n2 columns\npixels (flag X Y Z):\n1 1\n{' '.join(words[:5])} "
    assert read("a.abs", head + words[5]).points.T.ravel().tolist() == [*map(float, words)]
    for word in ("1.00000:", "1/000000", "--1.000000"):
        with pytest.raises(Refusal, match="other than numbers"):
            read("a.abs", head + word)


def test_gzip_without_isal(read, samples, mesh, monkeypatch):
    monkeypatch.setattr(source, "find_spec", lambda name: None)
    assert_array_equal(read("a.abs.gz", samples["a.abs.gz"]).points, mesh[0])
    with pytest.raises(Refusal, match="gzip stream is damaged"):
        read("a.abs.gz", samples["a.abs.gz"][:20] + bytes(200))


def test_texas_is_orthographic_with_y_up(read, writers):
    image = writers["png"](np.array([[0, 0], [0, 100]], "u1"))
    scan = read("Clean_0001_001_20050913115022_Range.png", image, intrinsics=None)
    assert_allclose(scan.points, [[0.32, -0.32, 32]], rtol=1e-6)
    assert scan.unit_mm == 1


MATRIX = [[200, 0, 1], [0, 400, 0.5], [0, 0, 1]]


@pytest.mark.parametrize(
    ("camera", "unit_mm"),
    [
        ({"width": 4, "height": 2, "intrinsic_matrix": np.ravel(MATRIX, "F").tolist()}, None),
        ({"intrinsic": {"intrinsic_matrix": MATRIX}, "depth_scale": 5000}, 0.2),
        ({"fx": 200, "fy": 400, "ppx": 1, "ppy": 0.5, "depth_scale": 0.00025}, 0.25),
    ],
)
def test_depth_image_with_its_json(read, writers, camera, unit_mm):
    image = writers["png"](np.array([[0, 0, 0, 0], [0, 0, 0, 40_000]], "u2"))
    beside = {"d.json": json.dumps(camera).encode("utf-8-sig")}
    scan = read("d.png", image, None, beside)
    assert scan.points.tolist() == [[400, 50, 40_000]]
    assert scan.unit_mm == unit_mm
    given = read("d.png", image, (100, 100, 2, 1), beside, depth_unit_mm=0.1)
    assert (given.points.tolist(), given.unit_mm) == ([[400, 0, 40_000]], 0.1)


@pytest.mark.parametrize(
    ("sidecar", "cause"),
    [
        (None, "put them in d.json"),
        (b"{", "not valid JSON"),
        (b"[1]", "needs an intrinsic_matrix"),
        (b'{"fx": 0, "fy": 1, "cx": 1, "cy": 1}', "must be positive"),
        (b'{"fx": 1, "fy": 1, "cx": 320, "cy": 240}', "outside this image"),
        (b'{"fx": 1, "fy": 1, "cx": 1, "cy": 1, "width": 9, "height": 8}', "are for 9 by 8"),
    ],
)
def test_depth_image_without_usable_intrinsics(read, samples, sidecar, cause):
    with pytest.raises(Refusal, match=cause):
        read("d.png", samples["depth.png"], None, sidecar and {"d.json": sidecar})


def test_companions():
    assert companions("/a.b/c.PNG") == ["/a.b/c.json"]
    assert companions("zip://c.png::s3://b/d.zip") == ["zip://c.json::s3://b/d.zip"]
    assert companions("simplecache::s3://b/c.png") == ["simplecache::s3://b/c.json"]
    assert companions("c.ply") == []


def test_trouble_in_reaching_a_file_is_no_refusal(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_scan(str(tmp_path / "a.ply"))

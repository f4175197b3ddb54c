"""Files that other programs wrote. They are not ours to distribute, so these tests may skip."""

import csv
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plyfile import PlyData

from facesphere_tasks.errors import Refusal
from facesphere_tasks.readers import read_scan

DATA = Path(__file__).resolve().parents[4] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="third-party scans are not at hand")


def table(path, **options):
    return list(csv.DictReader(path.read_text().splitlines(), **options))


def test_format_samples_give_their_listed_counts():
    rows = table(DATA / "format-samples" / "files.tsv", delimiter="\t")
    assert rows
    for row in rows:
        try:
            count = len(read_scan(str(DATA / "format-samples" / row["file"])).points)
        except Refusal:
            assert row["clear_refusal_is_enough"] == "yes", row["file"]
        else:
            assert count == int(row["vertices"]), row["file"]


def test_real_scans_have_surface_at_their_nose_tips():
    for row in table(DATA / "real-scans" / "truth.csv"):
        points = read_scan(str(DATA / "real-scans" / row["path"])).surface_points()
        assert len(points) > 1000
        if row["tip_x"]:
            tip = [float(row[f"tip_{axis}"]) for axis in "xyz"]
            gap_mm = np.linalg.norm(points - tip, axis=1).min() * float(row["unit_mm"])
            assert gap_mm < 3, row["path"]


def test_values_agree_with_other_readers():
    path = DATA / "real-scans" / "truedepth_040.xyz"
    assert_array_equal(read_scan(str(path)).points, np.loadtxt(path))
    for name in ("happly_platonic_shelf_big_endian.ply", "trimesh_points_emptyface.ply"):
        vertices = PlyData.read(DATA / "format-samples" / name)["vertex"]
        points = read_scan(str(DATA / "format-samples" / name)).points
        assert_allclose(points.T, [vertices[axis] for axis in "xyz"], rtol=1e-6)

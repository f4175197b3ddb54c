import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

from facesphere_tasks.readers import Scan, mesh
from facesphere_tasks.readers.sampling import sample_surface
from facesphere_tasks.readers.scan import cleaned

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], float)
HALVES = np.array([[0, 1, 2], [0, 2, 3]])


def test_samples_follow_area_and_stay_inside_their_triangles():
    points = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 5], [3, 0, 5], [0, 1, 5]], float)
    x, y, z = sample_surface(points, np.arange(6).reshape(2, 3), 4000).T
    assert [(z == 0).sum(), (z == 5).sum()] == [1000, 3000]
    assert min(x.min(), y.min()) >= 0
    assert (x / np.where(z, 3, 1) + y).max() <= 1 + 1e-12
    assert_allclose([x[z == 5].mean(), y[z == 5].mean()], [1, 1 / 3], atol=0.01)


def test_a_coarse_mesh_becomes_a_dense_surface_without_gaps_however_far_away():
    scan = Scan(SQUARE + 5e6, HALVES)
    surface = scan.surface_points()
    assert len(surface) == mesh.SURFACE_POINTS
    assert_array_equal(surface[:4], scan.points)
    assert_array_equal(surface, scan.surface_points())
    places = np.random.default_rng(0).random((5000, 3)) * [1, 1, 0] + 5e6
    assert KDTree(surface).query(places)[0].max() < 1.5 / np.sqrt(len(surface))


def test_a_vast_backdrop_leaves_most_samples_to_the_rest():
    points = np.vstack([SQUARE, SQUARE * 1000 - [0, 0, 1]])
    triangles = np.vstack([np.tile(HALVES, (500, 1)), HALVES + 4])
    assert (sample_surface(points, triangles, 1000)[:, 2] == 0).mean() > 0.9


def test_faces_without_area_add_nothing():
    assert len(Scan(SQUARE, np.array([[0, 0, 1]])).surface_points()) == 4


def test_triangles_follow_their_vertices_when_bad_ones_are_dropped():
    points = np.vstack([[np.nan, 0, 0], SQUARE])
    scan = cleaned(Scan(points, np.array([[0, 1, 2], [1, 2, 3], [1, 2, 9], [-1, 2, 3]])))
    assert_array_equal(scan.points[scan.triangles], [SQUARE[:3]])
    assert len(scan.notes) == 2


def test_the_faces_of_a_dense_mesh_are_never_parsed(read):
    scan = read("a.obj", "v 1 2 3\n" * mesh.COARSE_VERTICES + "f not even numbers\n")
    assert scan.triangles is None
    assert scan.surface_points() is scan.points

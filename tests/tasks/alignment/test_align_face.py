import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from facesphere_tasks.alignment import QUALITY, align_face, refine_face
from facesphere_tasks.alignment.cloud import spread_sample, voxel_means
from facesphere_tasks.errors import Refusal
from facesphere_tasks.head.anatomy import average_head
from facesphere_tasks.head.meshes import head_mesh
from facesphere_tasks.maps.grid import X, Y
from facesphere_tasks.rotations import rotation_matrix
from facesphere_tasks.simulation import simulate_scan
from facesphere_tasks.simulation.sensors import Sensor, capture

INNER = np.hypot(X / 45, (Y - 10) / 45) < 1


def ball(rng, count, radii):
    directions = rng.normal(size=(count, 3))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True) * radii


def walls(rng, count, half_size):
    points = rng.uniform(-1, 1, (count, 3))
    return points / np.abs(points).max(1, keepdims=True) * half_size


def degrees_apart(first, second):
    return np.degrees(Rotation.from_matrix(first.T @ second).magnitude())


@pytest.fixture(scope="module")
def scan():
    points = simulate_scan(0, 0, seed=1)
    return points, align_face(points)


def test_rotations_match_scipy():
    for vector in [np.zeros(3), *np.random.default_rng(0).normal(size=(10, 3))]:
        expected = Rotation.from_rotvec(vector).as_matrix()
        np.testing.assert_allclose(rotation_matrix(vector), expected, atol=1e-12)


def test_voxel_means_match_numpy():
    points = np.random.default_rng(0).normal(0, 10, (5000, 3)).astype(np.float32)
    _, cell, counts = np.unique(points // 4, axis=0, return_inverse=True, return_counts=True)
    expected = np.c_[np.array([np.bincount(cell, axis) / counts for axis in points.T]).T, counts]
    found = voxel_means(points, 4.0)
    np.testing.assert_allclose(np.sort(found, axis=0), np.sort(expected, axis=0), atol=1e-4)


def test_a_sample_does_not_lock_onto_scan_lines():
    columns = np.tile(np.arange(500), 400)[:, None] * np.ones(3)
    assert len(np.unique(spread_sample(columns, 4000))) > 450


def test_the_pose_of_a_known_face_is_exact():
    points = capture(head_mesh(average_head()), Sensor(), np.random.default_rng(0))
    turn = Rotation.random(random_state=0)
    face = align_face(turn.apply(points) + 100)
    assert degrees_apart(face.rotation, turn.as_matrix()) < 1.5
    assert np.linalg.norm(face.nose - 100) < 2
    assert set(face.quality) == set(QUALITY)


@pytest.mark.parametrize("seed", range(12))
def test_any_orientation_position_and_unit_give_the_same_face(seed):
    rng, unit = np.random.default_rng(seed), (1, 10, 25.4, 1000)[seed % 4]
    points = simulate_scan(seed, 1, 2, ("neutral", "happy", "surprise")[seed % 3])
    shoulders = ball(rng, 30_000, (210, 110, 110)) - (0, 230, 130)
    turn, shift = Rotation.random(random_state=seed), rng.normal(0, 1e7, 3)
    plain = align_face(points)
    face = align_face((turn.apply(np.r_[points, shoulders]) + shift) / unit)
    assert (face.unit_mm, face.true_size) == (unit, True)
    assert np.linalg.norm(face.nose * unit - shift - turn.apply(plain.nose)) < 1
    assert degrees_apart(face.rotation, turn.as_matrix() @ plain.rotation) < 1
    assert np.abs(face.image.depth - plain.image.depth)[INNER].mean() < 0.4


@pytest.mark.parametrize("unit", [0.02, 3.1, 137])
def test_an_arbitrary_scale_is_estimated(scan, unit):
    points, plain = scan
    face = align_face(points / unit)
    assert face.unit_mm == pytest.approx(unit, rel=0.15)
    assert not face.true_size
    assert align_face(points / unit, unit).true_size
    assert np.linalg.norm(face.nose * unit - plain.nose) < 2


def test_a_free_unit_makes_size_irrelevant(scan):
    first, second = (align_face(scan[0] * size, unit_mm=0) for size in (1, 1.15))
    assert np.abs(first.image.depth - second.image.depth)[INNER].mean() < 0.3


@pytest.mark.parametrize(
    "change",
    [
        lambda p, rng: p[rng.choice(len(p), 1000, replace=False)],
        lambda p, rng: p.repeat(100, 0) + rng.normal(0, 0.3, (100 * len(p), 3)),
        lambda p, rng: np.r_[p, walls(rng, 200_000, (2000, 1400, 1700))],
        lambda p, rng: rng.permutation(np.r_[p, np.full((3 * len(p), 3), 500)]),
        lambda p, rng: p[p[:, 0] > -22],
        lambda p, rng: np.r_[p, p[np.hypot(p[:, 0], p[:, 1] + 38) < 25] - (0, 0, 12)],
        lambda p, rng: p + (np.hypot(p[:, :1] - 42, p[:, 1:2] - 30) < 22) * (0, 0, 18),
    ],
    ids=["sparse", "dense", "room", "missed pixels", "one cheek", "teeth", "hand"],
)
def test_the_nose_is_found_in_awkward_scans(scan, change):
    points, plain = scan
    face = align_face(change(points, np.random.default_rng(0)))
    assert np.linalg.norm(face.nose - plain.nose) < 4


def test_a_given_pose_is_used(scan):
    points, plain = scan
    nose = plain.nose + plain.rotation @ (2, 0, 0)
    face = align_face(points, 1.0, np.eye(3), nose)
    assert np.array_equal(face.rotation, np.eye(3))
    assert np.array_equal(face.nose[:2], nose[:2])


def test_a_given_pose_is_taken_for_half_a_face_and_a_wrong_one_is_refused(scan):
    points, plain = scan
    profile = points[((points - plain.nose) @ plain.rotation)[:, 0] > 1]
    face = align_face(profile, rotation=plain.rotation, nose=plain.nose)
    assert np.abs(face.image.depth - plain.image.depth)[INNER].mean() < 0.5
    with pytest.raises(Refusal, match="pose that was given"):
        align_face(points, rotation=Rotation.from_euler("y", 2).as_matrix())


def test_a_given_nose_chooses_between_two_faces(scan):
    points, plain = scan
    for side in (0, 300):
        hint = np.add(plain.nose, (side, 0, 0))
        face = align_face(np.r_[points, np.add(points, (300, 0, 0))], nose=hint)
        assert np.linalg.norm(face.nose - hint) < 2


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: ball(rng, 30_000, 90),
        lambda rng: ball(rng, 30_000, (75, 110, 95)) + rng.normal(0, 1.5, (30_000, 3)),
        lambda rng: walls(rng, 30_000, (80, 100, 60)),
        lambda rng: rng.normal(0, 60, (30_000, 3)),
        lambda rng: rng.normal(0, (60, 60, 0), (5000, 3)),
        lambda rng: rng.normal(0, (60, 0, 0), (5000, 3)),
        lambda rng: np.zeros((5000, 3)),
        lambda rng: rng.normal(0, 1e300, (5000, 3)),
        lambda rng: (p := simulate_scan(0, 0))[p[:, 1] < -18],
    ],
    ids=["sphere", "skull", "box", "noise", "plane", "line", "point", "huge", "mouth"],
)
def test_what_is_not_a_face_is_refused(make):
    with pytest.raises(Refusal, match="face"):
        align_face(make(np.random.default_rng(0)))


def test_refusals_say_what_is_wrong(scan):
    points, plain = scan
    with pytest.raises(Refusal, match="only 50 points"):
        align_face(points[:50])
    with pytest.raises(Refusal, match="in the unit given"):
        align_face(points, unit_mm=1000)
    with pytest.raises(Refusal, match="one side of the face must be in view"):
        align_face(points[((points - plain.nose) @ plain.rotation)[:, 1] < -8])


def test_refining_a_rough_pose_gives_what_the_search_gives(scan):
    points, plain = scan
    rough = plain.rotation @ rotation_matrix(np.radians([3.0, -3, 2])), plain.nose + 2
    face = refine_face(points, *rough)
    assert degrees_apart(face.rotation, plain.rotation) < 0.5
    assert np.abs(face.image.depth - plain.image.depth)[INNER].mean() < 0.3
    half = refine_face(points[((points - plain.nose) @ plain.rotation)[:, 0] > 1], *rough)
    assert np.linalg.norm(half.nose - plain.nose) < 3
    with pytest.raises(Refusal, match="too little"):
        refine_face(points, plain.rotation, plain.nose + 300)

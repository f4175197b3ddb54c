import hashlib
import subprocess
import sys

import numba
import numpy as np

from facesphere_tasks import alignment
from facesphere_tasks.alignment import building, reference
from facesphere_tasks.alignment.fit import Fit, refine, solve


def test_the_reference_changes_only_with_the_version():
    with np.load(reference.FILE) as file:
        digest = hashlib.sha256(b"".join(file[name].tobytes() for name in sorted(file)))
    assert (alignment.VERSION, digest.hexdigest()[:12]) == (2, "77525cd0ec96")


def test_alignment_needs_neither_the_head_nor_the_simulator():
    code = "import sys, facesphere_tasks.alignment; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"facesphere_tasks.head", "facesphere_tasks.simulation"} & set(loaded)


def test_the_builder_makes_such_a_file_whose_skin_passes_through_its_nodes():
    built = building.build_reference(samples=45)
    with np.load(reference.FILE) as file:
        assert {name: (a.shape, a.dtype) for name, a in built.items()} == {
            name: (a.shape, a.dtype) for name, a in file.items()
        }
    grid = np.stack(
        np.meshgrid(reference.AXIS_X, reference.AXIS_Y, reference.AXIS_Z, indexing="ij"), -1
    )
    on_skin = (np.abs(built["distance"]) < 8) & (built["trust"][built["nearest"]] > 0.5)
    planes = built["planes"][built["nearest"][on_skin]]
    gaps = (grid[on_skin] * planes[:, :3]).sum(1) - planes[:, 3]
    assert np.abs(gaps - built["distance"][on_skin] * reference.DISTANCE_STEP_MM).mean() < 0.15


def test_a_bent_reference_is_recovered_from_its_own_surface():
    rng, start = np.random.default_rng(0), Fit.rigid(np.eye(3), np.zeros(3))
    bent = start._replace(shape=rng.normal(0, 0.7, len(start.shape)))
    x, y = np.arange(0, 60, 2.0), np.arange(-60, 60, 2.0)
    half = np.dstack([*np.meshgrid(x, y), bent.surface(x, y)]).reshape(-1, 3)
    points = np.r_[half, half * (-1, 1, 1)] + (2, -1, 1)
    voxels = np.c_[points, np.ones(len(points))].astype(np.float32)
    fit = refine(voxels, start, [5, 4, 3, 2, 2, 2, 2, 2])
    placed = fit.place(points[: len(half)]).reshape(len(y), len(x), 3)[20:50, 1:20].reshape(-1, 3)
    depths = [fit.surface(np.abs(p[:1], dtype=float), p[1:2].astype(float))[0, 0] for p in placed]
    assert abs(fit.origin[0] - 2) < 0.1
    assert np.abs(depths - placed[:, 2]).mean() < 0.3


def test_normal_equations_are_solved_as_by_lapack():
    rows = np.random.default_rng(0).normal(size=(200, 64))
    system = rows.T @ rows
    expected, indefinite = np.linalg.solve(system[:63, :63], system[:63, 63]), system - 500
    compiled = numba.njit(lambda system: solve(system, 63))
    assert compiled(system) and not compiled(indefinite)
    np.testing.assert_allclose(system[63, :63], expected, atol=1e-12)

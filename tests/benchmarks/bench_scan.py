"""One scan from its file to its descriptors, against a chain of existing libraries, on one core.

    python tests/benchmarks/bench_scan.py [FOLDER]

FOLDER holds PLY scans in millimetres that face +z. Without one, busts are simulated. Needs open3d,
pyshtools and scikit-image.
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import open3d as o3d
import plyfile
import pyshtools
from racing import header, race
from scipy.interpolate import griddata
from scipy.ndimage import map_coordinates
from skimage.feature import local_binary_pattern

from facesphere.methods.recipe import make_recipe
from facesphere.settings import Settings
from facesphere.threads import one_native_thread
from facesphere_tasks.alignment import align_face
from facesphere_tasks.descriptors.harmonics import expand
from facesphere_tasks.descriptors.patterns import pattern_histograms
from facesphere_tasks.errors import Refusal
from facesphere_tasks.head.anatomy import average_head
from facesphere_tasks.head.people import average_population, draw_person
from facesphere_tasks.maps.grid import MASK, X, Y
from facesphere_tasks.maps.spherical import spherical_depth_map
from facesphere_tasks.readers import read_scan
from facesphere_tasks.simulation import simulate_scan
from facesphere_tasks.simulation.sensors import Sensor
from facesphere_tasks.simulation.sittings import sit

SCANS, VOXEL_MM = 12, 5.0
o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
registration = o3d.pipelines.registration
Search = o3d.geometry.KDTreeSearchParamHybrid


def simulated_busts(folder):
    """About 100,000 points each, as a scanner of the FRGC kind gives."""
    rng = np.random.default_rng(0)
    for person in range(SCANS):
        face = simulate_scan(person, 0).repeat(2, 0)
        face[:, :2] += rng.uniform(-0.4, 0.4, (len(face), 2))
        x, y = rng.uniform(-1, 1, (2, 56_000))
        chest = np.stack([200 * x, 45 * y - 150, -100 - 70 * x**2 - 25 * (y + 1)], 1)
        vertices = np.r_[face, chest].astype("f4").view([(axis, "f4") for axis in "xyz"])[:, 0]
        plyfile.PlyData([plyfile.PlyElement.describe(vertices, "vertex")]).write(
            f"{folder}/{person}.ply"
        )
    return folder


def back_of_a_head(person):
    rng = np.random.default_rng(person)
    head = draw_person(rng, average_population())
    return sit(rng, head, Sensor(pixel=0.6), {}, rng.uniform((140, -10, -5), (220, 10, 5))).points


def refuse(points):
    with suppress(Refusal):
        align_face(points)


def cloud_of(points):
    return o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))


def keypoints(cloud):
    coarse = cloud.voxel_down_sample(VOXEL_MM)
    coarse.estimate_normals(Search(2 * VOXEL_MM, 30))
    coarse.orient_normals_to_align_with_direction([0, 0, 1])
    return coarse, registration.compute_fpfh_feature(coarse, Search(5 * VOXEL_MM, 100))


AVERAGE = align_face(average_head().reshape(3, -1).T).image.depth
REFERENCE, REFERENCE_FEATURES = keypoints(cloud_of(np.dstack([X, Y, AVERAGE])[MASK]))


def peer_read(path):
    vertex = plyfile.PlyData.read(path)["vertex"]
    return np.stack([vertex[axis] for axis in "xyz"], 1).astype(np.float64)


def peer_clean(cloud):
    return cloud.remove_statistical_outlier(20, 2.0)[0]


def peer_register(cloud):
    """FPFH features and RANSAC, then point-to-plane ICP, as Open3D's tutorial has it."""
    coarse, features = keypoints(cloud)
    checks = [
        registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
        registration.CorrespondenceCheckerBasedOnDistance(1.5 * VOXEL_MM),
    ]
    rough = registration.registration_ransac_based_on_feature_matching(
        *(coarse, REFERENCE, features, REFERENCE_FEATURES, True, 1.5 * VOXEL_MM),
        checkers=checks,
    )
    estimation = registration.TransformationEstimationPointToPlane()
    return registration.registration_icp(
        coarse, REFERENCE, VOXEL_MM, rough.transformation, estimation
    ).transformation


def peer_grid(points):
    return griddata(points[:, :2], points[:, 2], (X, Y), fill_value=-80)


def peer_harmonics(depth):
    """The range image stands in for the window of the sphere, which spares the peer a gridding."""
    sphere = np.zeros((64, 128))
    sphere[16:48, 48:80] = map_coordinates(depth, np.mgrid[:128:4, :128:4], order=1)
    return pyshtools.expand.SHExpandDH(sphere, sampling=2, lmax_calc=25)


def peer_patterns(depth):
    codes = local_binary_pattern(np.rint(depth / 0.35).astype(int), 8, 2, "nri_uniform")
    return [
        np.bincount(part.ravel(), minlength=59) for part in np.array_split(codes.astype(int), 5)
    ]


def near_face(points):
    return points[(np.abs(points - (0, 5, -35)) < (85, 88, 75)).all(1)]


def peer_chain(path, crop_first):
    """Plainly, each step on the whole scan; or thriftily, cleaning and gridding the face alone."""
    cloud = cloud_of(peer_read(path))
    if crop_first:
        face = near_face(np.asarray(cloud.transform(peer_register(cloud)).points))
        if len(face) < 1000:  # its registration missed the face
            return None
        cloud = peer_clean(cloud_of(face).voxel_down_sample(1.25))
    else:
        cloud = peer_clean(cloud)
        cloud.transform(peer_register(cloud))
    depth = peer_grid(np.asarray(cloud.points))
    return peer_harmonics(depth), peer_patterns(depth)


def our_chain(path, settings):
    image = align_face(read_scan(str(path)).surface_points()).image
    return make_recipe(settings).arrays([image])


def main(folder):
    paths = sorted(Path(folder).rglob("*.ply"))
    paths = paths[:: max(len(paths) // SCANS, 1)][:SCANS]
    settings, scans = Settings(), [read_scan(str(path)).points for path in paths]
    faces = [align_face(points) for points in scans]
    clouds = [cloud_of(points.astype(np.float64)) for points in scans]
    placed = [near_face((p - f.nose) @ f.rotation) for p, f in zip(scans, faces, strict=True)]

    def each(title, peer_name, ours, peer, target="2x", rounds=1):
        return race(
            *(title, peer_name),
            lambda: [ours(k) for k in range(len(paths))],
            lambda: [peer(k) for k in range(len(paths))],
            target,
            rounds=rounds,
            each=len(paths),
        )

    def whole(k):
        return our_chain(paths[k], settings)

    def aligned(k):
        return align_face(scans[k])

    print(f"{len(paths)} scans of {np.mean([len(points) for points in scans]):,.0f} points")
    header()
    each(
        "File to every descriptor",
        "plain chain",
        whole,
        lambda k: peer_chain(paths[k], False),
        "30x",
    )
    each("  the same", "cropping first", whole, lambda k: peer_chain(paths[k], True), "")
    each(
        "Find, clean, align and grid",
        "outlier removal alone",
        aligned,
        lambda k: peer_clean(clouds[k]),
    )
    _, poses = each("  the same", "registration alone", aligned, lambda k: peer_register(clouds[k]))
    each("  the same", "griddata of the face alone", aligned, lambda k: peer_grid(placed[k]))
    maps = [spherical_depth_map(face.image) for face in faces]
    depths = [face.image.depth for face in faces]
    each(
        "Harmonics to degree 25",
        "pyshtools",
        lambda k: expand(maps[k]),
        lambda k: peer_harmonics(depths[k]),
        rounds=20,
    )
    each(
        *("3DLBP, four layers", "scikit-image, one layer"),
        lambda k: pattern_histograms(faces[k].image),
        lambda k: peer_patterns(depths[k]),
        "10x",
        rounds=20,
    )
    backs = [back_of_a_head(person) for person in range(len(paths))]
    each("Accept a face", "refusing a head's back", aligned, lambda k: refuse(backs[k]), "< 8x")
    errors = [np.linalg.norm(pose[:3] @ [*f.nose, 1]) for pose, f in zip(poses, faces, strict=True)]
    print(f"The peer put {np.sum(np.less(errors, 15))} of {len(paths)} noses within 15 mm of ours.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, one_native_thread():
        main(sys.argv[1] if sys.argv[1:] else simulated_busts(scratch))

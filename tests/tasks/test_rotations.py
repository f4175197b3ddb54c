import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from facesphere_tasks.rotations import angles_from_rotation, rotation_from_angles

ANGLES = np.random.default_rng(0).uniform([-180, -90, -180], [180, 90, 180], (20, 3))


@pytest.mark.parametrize("angles", [*ANGLES, (30, 90, 10), (30, -90, 10)])
def test_angles_agree_with_scipy_and_can_be_recovered(angles):
    expected = Rotation.from_euler("YXZ", angles, degrees=True).as_matrix()
    np.testing.assert_allclose(rotation_from_angles(*angles), expected, atol=1e-12)
    recovered = rotation_from_angles(*angles_from_rotation(expected))
    np.testing.assert_allclose(recovered, expected, atol=1e-6)

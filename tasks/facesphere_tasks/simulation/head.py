"""An average adult face as a formula: a skull, a nose, and a swelling or hollow for each feature.

Lengths are millimetres in the face's frame. The proportions were measured on the mean face of
ICT-FaceKit (USC Institute for Creative Technologies, MIT licence).
"""

import numpy as np

# Centre (x, y), reach (x, y) and height. A feature off the midline has a mirror twin.
FEATURES = {
    "forehead": (0, 92.5, 37.5, 34, 6.8),
    "brow": (28, 43, 42, 19, 9.3),
    "eye socket": (22.5, 29.3, 25.5, 19.5, -22.9),
    "eyeball": (31.5, 26, 14, 11.5, 9.8),
    "temple": (53, 25.5, 12.5, 11, -4.4),
    "cheekbone": (71, 7, 23.5, 21.5, 8.2),
    "side of the nose": (17, 16.5, 10, 12, 5.8),
    "wing of the nose": (12.5, -3, 5, 6.5, 10),
    "philtrum": (0, -19.5, 16.5, 5.5, 7.8),
    "upper lip": (0, -30, 23.5, 8.3, 13.9),
    "lower lip": (0, -45, 20, 7, 9.7),
    "chin": (0, -77.5, 28.5, 29.5, 16.7),
}


def swelling(
    x: np.ndarray, y: np.ndarray, cx: float, cy: float, sx: float, sy: float
) -> np.ndarray:
    """A Gaussian of unit height at (cx, cy), and its twin at (-cx, cy)."""
    across = sum(np.exp(-np.minimum(((x - side) / sx) ** 2, 30)) for side in {cx, -cx})
    return across * np.exp(-np.minimum(((y - cy) / sy) ** 2, 30))


def outline(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """1 in the middle of the face, falling to 0 at the head's silhouette."""
    half_width = 76.5 * (1 - 0.28 * (np.minimum(y, 0) / 80) ** 2)
    return 1 - np.abs(x / half_width) ** 3 - np.abs((y - 6) / 130) ** 3.2


def mean_depth(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """z of the average face at x and y, which broadcast against each other."""
    skull = 108 * np.sqrt(np.maximum(outline(x, y), 0)) - 134.3
    along = np.where(y > -1, np.abs((y + 1) / 37) ** 4.4, np.abs((y + 1) / 12.7) ** 3)
    nose = 28 * np.exp(-np.minimum(along + np.abs(x / 11.9) ** 2.5, 30))
    features = sum(height * swelling(x, y, *place) for *place, height in FEATURES.values())
    return skull + nose + features + _creases(x, y)


def _creases(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The edges of the eyelids and the line between the lips."""
    eye = np.hypot((np.abs(x) - 32) / 13, (y - 31) / 4.5)
    lids = -0.7 * np.exp(-np.minimum((3 * (eye - 0.9)) ** 2, 30))
    return lids - 1.5 * swelling(x, y + 0.002 * x**2, 0, -37.5, 22, 1.5)

"""How faces differ from the average: between people, with expression, and from day to day.

Each function draws displacements in millimetres, (count, 3, rows, columns), of the surface points
above the grid with axes x (columns,) and y (rows,).
"""

import numpy as np

from facesphere_tasks.simulation.head import swelling

# Centre (x, y), reach (x, y), and movement (outwards, up, forwards) at full strength.
ACTIONS = {
    "smile": (28, -34, 22, 20, (8, 8, -6)),
    "cheek raise": (40, 0, 22, 20, (1, 3, 3)),
    "frown": (26, -42, 16, 14, (1, -5, -1)),
    "stretch": (28, -42, 20, 16, (6, -3, -3)),
    "pucker": (12, -38, 18, 14, (-5, 0, 7)),
    "puff": (42, -32, 24, 24, (5, 0, 5)),
    "upper lip raise": (12, -27, 18, 12, (0, 5, 0)),
    "chin raise": (0, -58, 24, 18, (0, 4, 3)),
    "sneer": (24, 2, 17, 19, (0, 7, 3.5)),
    "brow raise": (26, 52, 26, 18, (0, 5, 0.5)),
    "brow lower": (26, 50, 24, 15, (-2, -4, 1.5)),
}
EXPRESSIONS = {
    "neutral": {},
    "happy": {"smile": 1.0, "cheek raise": 0.9, "jaw": 0.15},
    "surprise": {"jaw": 0.9, "brow raise": 1.0},
    "anger": {"brow lower": 1.0, "sneer": 0.3, "chin raise": 0.4},
    "disgust": {"sneer": 1.0, "upper lip raise": 1.0, "brow lower": 0.6},
    "sadness": {"frown": 1.0, "chin raise": 0.8, "brow raise": 0.4},
    "fear": {"stretch": 1.0, "jaw": 0.4, "brow raise": 0.8},
    "puff": {"puff": 1.0, "pucker": 0.7},
}


def smooth_field(
    rng: np.random.Generator, shape: tuple[int, ...], x: np.ndarray, y: np.ndarray, length_mm: float
) -> np.ndarray:
    """Gaussian random fields of unit variance, (*shape, rows, columns), alike over length_mm."""
    knots = np.arange(-100, 100 + length_mm, length_mm)

    def basis(axis: np.ndarray) -> np.ndarray:
        bells = np.exp(-np.minimum(((axis[:, None] - knots) / length_mm) ** 2, 30))
        return (bells / np.linalg.norm(bells, axis=1, keepdims=True)).astype(np.float32)

    noise = rng.standard_normal((*shape, len(knots), len(knots)), np.float32)
    return basis(y) @ noise @ basis(x).T


def identity(rng: np.random.Generator, count: int, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Size, build and features, all symmetric about the midline."""
    column, half = y[:, None], np.hypot(x, 8)  # like |x|, with no crease down the middle
    nose, lips = swelling(x, column, 0, 0, 22, 30), swelling(x, column, 0, -38, 30, 18)
    warp = 2.2 * smooth_field(rng, (count, 3), half, y, 55)
    warp += (1 + 0.8 * nose + 0.6 * lips) * smooth_field(rng, (count, 3), half, y, 24)
    warp += (0.35 + 0.5 * nose + 0.4 * lips) * smooth_field(rng, (count, 3), half, y, 11)
    size = rng.normal(0, 0.035, (count, 1, 1)) + rng.normal(0, 0.025, (2, count, 1, 1))
    warp[:, 0] = warp[:, 0] * np.tanh(x / 15) + size[0] * x
    warp[:, 1] += size[1] * column
    warp[:, 2] += rng.normal(0, 2.5, (count, 1, 1)) * nose
    return warp


def expression(
    rng: np.random.Generator, names: list[str], x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """One performance of each named expression; no two are alike."""
    column = y[:, None]
    moves = {
        action: swelling(x, column, *place)
        * np.stack([out * np.tanh(x / 12), 0 * x + up, 0 * x + on])[:, None]
        for action, (*place, (out, up, on)) in ACTIONS.items()
    }
    below_lips = 0.5 - 0.5 * np.tanh((column + 38) / (3 + (x / 9) ** 2))
    moves["jaw"] = below_lips * np.array([0, -12, -9])[:, None, None]
    strength = np.array([[EXPRESSIONS[name].get(action, 0) for action in moves] for name in names])
    strength = strength * rng.uniform(0.4, 1.2, strength.shape) + rng.normal(
        0, 0.04, strength.shape
    )
    warp = np.tensordot(strength.astype(np.float32), np.array([*moves.values()], np.float32), 1)
    effort = np.linalg.norm(warp, axis=1, keepdims=True)
    return warp + 0.2 * effort * smooth_field(rng, (len(names), 3), x, y, 20)


def drift(rng: np.random.Generator, count: int, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Soft tissue on another day."""
    broad, fine = (smooth_field(rng, (count, 3), x, y, length) for length in (35, 10))
    return 0.4 * broad + 0.12 * fine


def depth_change(warps: np.ndarray, slope_x: np.ndarray, slope_y: np.ndarray) -> np.ndarray:
    """(count, rows, columns): what small displacements do to a depth map with these slopes."""
    return warps[:, 2] - slope_x * warps[:, 0] - slope_y * warps[:, 1]

"""A depth camera's intrinsics, from the JSON files that Open3D and camera SDKs write."""

import json
import math
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from facesphere_tasks.errors import Refusal

from . import limits


class Intrinsics(NamedTuple):
    """A pinhole camera, in pixels. Zero stands for a size or unit that is not known."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: float = 0
    height: float = 0
    unit_mm: float = 0  # of one depth count


def checked(*numbers: float) -> Intrinsics:
    camera = Intrinsics(*map(float, numbers))
    if not all(map(math.isfinite, camera)) or min(camera.fx, camera.fy) <= 0:
        raise Refusal("the focal lengths fx and fy must be positive, and all numbers finite")
    return camera


def parse_intrinsics(data: bytes) -> Intrinsics:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"it is not valid JSON ({error})") from None
    try:
        fields = document | document.get("intrinsic", {})
        size = fields.get("width", 0), fields.get("height", 0)
        return checked(*_pinhole(fields), *size, _unit_mm(fields))
    except Refusal:
        raise
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise Refusal(
            "it needs an intrinsic_matrix of nine numbers, or fx, fy, cx and cy"
        ) from None


def _pinhole(fields: dict[str, Any]) -> tuple[float, float, float, float]:
    if "intrinsic_matrix" not in fields:
        cx, cy = ("ppx", "ppy") if "ppx" in fields else ("cx", "cy")
        return fields["fx"], fields["fy"], fields[cx], fields[cy]
    matrix = np.array(fields["intrinsic_matrix"], float).reshape(3, 3)
    if matrix[2, :2].any():  # Open3D writes columns first, others rows; the zeros tell which
        matrix = matrix.T
    if matrix[2].tolist() != [0, 0, 1]:
        raise Refusal("its intrinsic_matrix is not a pinhole camera's")
    return matrix[0, 0], matrix[1, 1], matrix[0, 2], matrix[1, 2]


def _unit_mm(fields: dict[str, Any]) -> float:
    """depth_scale is counts a metre to Open3D (1000) and metres a count to RealSense (0.001)."""
    scale = float(fields.get("depth_scale") or 0)
    return 1000 / scale if scale >= 100 else 1000 * scale if 0 < scale <= 0.01 else 0


def find_intrinsics(
    given: tuple[float, ...] | None,
    sidecar: str,
    open_file: Callable[[str], AbstractContextManager[BinaryIO]],
) -> Intrinsics:
    if given is not None:
        return checked(*given)
    name = re.findall(r"[^/\\]*\.json", sidecar)[-1]
    try:
        with open_file(sidecar) as file:
            return parse_intrinsics(file.read(limits.MAX_HEADER_BYTES))
    except FileNotFoundError:
        raise Refusal(
            f"a depth image needs its camera's intrinsics: put them in {name} beside it, "
            "or give them as an option"
        ) from None
    except Refusal as error:
        raise Refusal(f"the intrinsics in {name} cannot be used: {error}") from None

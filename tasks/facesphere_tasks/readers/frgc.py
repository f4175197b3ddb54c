"""The .abs range images of FRGC and Notre Dame: a flag, then x, y and z, each as a whole plane."""

import re
from itertools import islice

import numpy as np

from facesphere_tasks.errors import Refusal

from . import limits, text
from .header import Header
from .scan import Scan
from .source import Source

_MISSING = -999999


def read_frgc(source: Source) -> Scan:
    text.require_text(source)
    lines = [" ".join(words) for words in islice(Header(source), 3)]
    size = re.match(r"(\d{1,18}) ?rows\n(\d{1,18}) ?col\w*\npixels", "\n".join(lines), re.I)
    if not size:
        raise Refusal("not an FRGC range image: it does not start with its rows and columns")
    cells = int(size[1]) * int(size[2])
    limits.check_count(cells)
    # Most cells are background, so only the flagged ones are kept from each block.
    flags = np.empty(cells, np.bool_)
    planes: list[np.ndarray] = []
    done = 0
    for block in text.blocks(source, breaks=b" \n\r\t"):
        values = text.parse(block).values
        if done + len(values) > 4 * cells:
            raise Refusal(f"it holds more numbers than its {size[1]} rows and {size[2]} columns")
        while len(values):
            plane, cell = divmod(done, cells)
            part, values = values[: cells - cell], values[cells - cell :]
            if plane == 0:
                flags[cell : cell + len(part)] = part == 1
            else:
                planes.append(part[flags[cell : cell + len(part)]])
            done += len(part)
    if done < 4 * cells:
        raise limits.cut_short(done, 4 * cells, "numbers")
    x, y, z = np.concatenate([np.empty(0), *planes]).reshape(3, -1)
    points = np.stack([x, y, z], axis=1)
    valid = (x != _MISSING) & (y != _MISSING) & (z != _MISSING)
    return Scan(points if valid.all() else points[valid], unit_mm=1.0)

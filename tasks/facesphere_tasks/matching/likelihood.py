"""The score of two `surface` templates: a log-likelihood ratio, summed over regions and metrics.

A template is a row of blocks. A block is a code, which places the region in a learned metric, and
three numbers that the scan alone decides: the code's `variance`, the block's `weight`, and its
`credit`, which grows with how unusual the region is. Two blocks add

    weight₁ weight₂ (credit₁ + credit₂ − log(|code₁ − code₂|² + variance₁ + variance₂))

to the score. Only the codes' difference counts, so what two scans share by their sensor or their
ancestry cancels. The logarithm is that of a heavy-tailed distribution: one region in a grimace
cannot outvote the rest.
"""

import numpy as np

from facesphere_tasks.jit import empty, inlined, kernel, signed, zeros
from facesphere_tasks.lanes import bits_and_mantissa, loaders, read_only, store, total

CODE = LANES = 16
load, load_one, every = loaders(LANES)
VARIANCE, WEIGHT, CREDIT = CODE, CODE + 1, CODE + 2
BLOCK = CODE + 3
_ROWS = 6
"""So many scans are scored at once against a panel of others, which fills AVX2's registers."""
_CACHED, _RUN = 3, 17
"""So many panels fit in the second-level cache, and so many blocks of one in the first."""

# log(x) is _BIT (bits + polynomial(mantissa)) to within 6e-5. The polynomial is a minimax fit of
# log2(m) − m − 126 for m from 1 to 2, highest power first; the credits take its constant term.
_BIT = np.log(2) / 2**23
_SERIES = tuple(np.float32(2**23 * c) for c in (-0.0816162, 0.6451451, -2.1206818, 3.0700977))
_CONSTANT = 2**23 * -128.5128572


def blocks_of(templates: np.ndarray) -> np.ndarray:
    """(N, blocks, BLOCK)."""
    return templates.reshape(len(templates), templates.shape[1] // BLOCK, BLOCK)


def likelihood_scores(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(a, b) float32 from templates (a, T) and (b, T). Above 0, one person is the likelier.

    A pair's score is the same to the last bit in either order and in any company.
    """
    if first.shape[1] != second.shape[1]:
        raise ValueError(f"templates of {first.shape[1]} and {second.shape[1]} numbers differ")
    if len(first) > len(second):
        return likelihood_scores(second, first).T
    rows, columns = (blocks_of(read_only(side)) for side in (first, second))
    return _score(rows, columns)[: len(first), : len(second)]


def expected_scores(first: np.ndarray, second: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """(a, b): the score that each pair can expect if it shows one person. No code enters it.

    `gains` (blocks, 3) weigh each block's `expectation_terms`.
    """
    (a, of_a), (b, of_b) = (
        (blocks_of(side)[..., WEIGHT], np.einsum("nbk,bk->nb", expectation_terms(side), gains))
        for side in (first, second)
    )
    return np.hstack([a, of_a]) @ np.hstack([of_b, b]).T


def expectation_terms(templates: np.ndarray) -> np.ndarray:
    """(N, blocks, 3): each block's weight, alone and times its credit and its log variance."""
    blocks = blocks_of(templates)
    weight = blocks[..., WEIGHT]
    credit, variance = blocks[..., CREDIT], blocks[..., VARIANCE]
    return np.stack([weight, weight * credit, weight * np.log(variance)], 2)


@kernel
def _panels(blocks: np.ndarray, width: int, factor: float) -> np.ndarray:
    """(panels, blocks, BLOCK, width), padded with the first scan: so many scans side by side.

    The codes are multiplied by `factor`, a variance gains its code's squared length, and a credit
    is given in bits.
    """
    panels = empty((-(-len(blocks) // width), blocks.shape[1], BLOCK, width), np.float32)
    for place in range(len(panels) * width):
        panel, lane = panels[place // width], np.uintp(place % width)
        scan = place if place < len(blocks) else 0
        for block in range(blocks.shape[1]):
            code = load(blocks, (scan * blocks.shape[1] + block) * BLOCK)
            for k in range(CODE):
                panel[block, k, lane] = np.float32(factor) * blocks[scan, block, k]
            panel[block, VARIANCE, lane] = blocks[scan, block, VARIANCE] + total(code * code)
            panel[block, WEIGHT, lane] = blocks[scan, block, WEIGHT]
            panel[block, CREDIT, lane] = blocks[scan, block, CREDIT] * (1 / _BIT) - _CONSTANT / 2
    return panels


@kernel
def _score(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of blocks. The scores are padded to whole panels."""
    rows = _panels(first, signed(_ROWS), 1.0)
    scores = zeros((len(rows) * _ROWS, len(second) + -len(second) % LANES), np.float32)
    squares, blocks = empty((_RUN, _ROWS, LANES), np.float32), first.shape[1]
    for left in range(0, len(second), _CACHED * LANES):
        columns = _panels(second[left : left + _CACHED * LANES], signed(LANES), -2.0)
        for i in range(len(rows)):
            for j in range(len(columns)):
                corner = i * _ROWS * scores.shape[1] + left + j * LANES
                for start in range(0, blocks, _RUN):
                    down, across = rows[i, start : start + _RUN], columns[j, start : start + _RUN]
                    _squares(down, across, squares)
                    _add_terms(down, across, squares, scores, corner)
    return scores


@inlined
def _squares(rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """What the logarithm is taken of, for some blocks of a panel of rows and one of columns."""
    for block in range(len(rows)):
        row, column = block * BLOCK * _ROWS, block * BLOCK * LANES
        at, lengths = row + VARIANCE * _ROWS, load(columns, column + VARIANCE * LANES)
        a, b = lengths + load_one(rows, at), lengths + load_one(rows, at + 1)
        c, d = lengths + load_one(rows, at + 2), lengths + load_one(rows, at + 3)
        e, f = lengths + load_one(rows, at + 4), lengths + load_one(rows, at + 5)
        for k in range(CODE):
            at, codes = row + k * _ROWS, load(columns, column + k * LANES)
            a, b = a + codes * load_one(rows, at), b + codes * load_one(rows, at + 1)
            c, d = c + codes * load_one(rows, at + 2), d + codes * load_one(rows, at + 3)
            e, f = e + codes * load_one(rows, at + 4), f + codes * load_one(rows, at + 5)
        for n, squares in enumerate((a, b, c, d, e, f)):
            store(out, (block * _ROWS + n) * LANES, squares)


@inlined
def _add_terms(
    rows: np.ndarray, columns: np.ndarray, squares: np.ndarray, scores: np.ndarray, corner: int
) -> None:
    """Add those blocks' terms to the scores, from their flat index `corner`."""
    for n in range(_ROWS):
        score = every(0)
        for block in range(len(rows)):
            row, column = block * BLOCK * _ROWS + n, block * BLOCK * LANES
            weight = load(columns, column + WEIGHT * LANES) * load_one(rows, row + WEIGHT * _ROWS)
            credit = load(columns, column + CREDIT * LANES) + load_one(rows, row + CREDIT * _ROWS)
            bits, m = bits_and_mantissa(load(squares, (block * _ROWS + n) * LANES))
            series = ((every(_SERIES[0]) * m + every(_SERIES[1])) * m + every(_SERIES[2])) * m
            score = score + weight * (credit - bits - (series + every(_SERIES[3])) * m)
        at = corner + n * scores.shape[1]
        store(scores, at, load(scores, at) + score * every(_BIT))

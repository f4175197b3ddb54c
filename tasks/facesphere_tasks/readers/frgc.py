"""The .abs range images of FRGC and Notre Dame: a flag, then x, y and z, each as a whole plane."""

import re
from itertools import islice
from typing import Any

import numpy as np

from facesphere_tasks.errors import Refusal
from facesphere_tasks.jit import kernel, signed

from . import limits, text
from .header import Header
from .scan import Scan
from .source import BLOCK_BYTES, Source

_MISSING = -999999
_WORD = 8  # bytes that are compared or copied at once
_ONES, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
_ZERO_DECIMALS = np.uint64(int.from_bytes(b".000000", "little"))
_PAST_NINE, _NOT_DECIMALS = np.uint64(0x76767676767600), np.uint64(0x808080808080FF)
_LONGEST = 400  # bytes of a number


def read_frgc(source: Source) -> Scan:
    text.require_text(source)
    lines = [" ".join(words) for words in islice(Header(source), 3)]
    size = re.match(r"(\d{1,18}) ?rows\n(\d{1,18}) ?col\w*\npixels", "\n".join(lines), re.I)
    if not size:
        raise Refusal("not an FRGC range image: it does not start with its rows and columns")
    cells = int(size[1]) * int(size[2])
    limits.check_count(cells)
    # Most cells are background, so only the flagged ones are parsed.
    flags, values, others = np.empty(cells, np.bool_), np.empty(3 * cells), []
    block, kept = np.empty((2, BLOCK_BYTES + 2 * _LONGEST), np.uint8)
    arrays = block, _words(block), _words(kept), flags, values
    done = count = carried = 0
    while True:
        end = carried + (fresh := source.read_into(block[carried : carried + BLOCK_BYTES]))
        block[end : end + 4 * _WORD] = ord(" ")
        used, length, done, count = _read_flagged(*arrays, end + (not fresh), done, count)
        if done > 4 * cells:
            raise Refusal(f"it holds more numbers than its {size[1]} rows and {size[2]} columns")
        if length:
            kept[length] = ord("\n")
            others.append(text.parse(kept[: length + 1].tobytes()).values)
        if not fresh:
            break
        limits.check_count(carried := end - used, "bytes in a number", _LONGEST)
        block[:carried] = block[used:end]
    if done < 4 * cells:
        raise limits.cut_short(done, 4 * cells, "numbers")
    values = values[:count]
    if others:
        if np.count_nonzero(left := np.isnan(values)) != sum(map(len, others)):
            raise Refusal("its cells hold something other than numbers")
        values[left] = np.concatenate(others)
    points = np.stack(list(values.reshape(3, -1)), axis=1)
    if (values == _MISSING).any():
        points = points[(points != _MISSING).all(axis=1)]
    return Scan(points, unit_mm=1.0)


def _words(data: np.ndarray) -> np.ndarray:
    """The eight bytes from each place on, as one number."""
    return np.ndarray(len(data) - _WORD + 1, np.uint64, data.data, strides=(1,))


@kernel
def _read_flagged(
    block: np.ndarray,
    words: np.ndarray,
    kept: np.ndarray,
    flags: np.ndarray,
    values: np.ndarray,
    end: int,
    done: int,
    count: int,
) -> tuple[int, int, int, int]:
    """Set `flags` from the first plane, and put the flagged numbers of the others in `values`.

    A number that is not written as FRGC writes it gets NaN, and its text goes to `kept`.
    `done` numbers, and `count` values, came before `block`, whose first `end` bytes are followed by
    blanks. Returns the bytes used and kept, and both counts; a number that reaches `end` is left.
    """
    cells = len(flags)
    cell = done % max(cells, 1)
    at = length = np.uint64(0)
    one, word, stop = np.uint64(1), np.uint64(_WORD), np.uint64(end)
    while True:
        while done < cells - 1 and at + one < stop and block[at + one] == 32 < block[at]:
            flags[cell] = block[at] == 49  # the usual flag: one digit and a blank
            at, cell, done = at + one + one, cell + 1, done + 1
        while at < stop and block[at] <= 32:
            at += one
        while cells <= done < 4 * cells and flags[cell]:
            value, after = _six_decimals(block, words, at)
            if after >= stop or after == at:
                break
            values[count] = value
            at, count, done = after + one, count + 1, done + 1
            cell = cell + 1 if cell + 1 < cells else 0
        if at < stop and block[at] <= 32:
            continue
        after = at
        if done >= cells:  # step a word at a time while it has no byte up to a blank's
            while not (words[after] - np.uint64(33) * _ONES) & ~words[after] & _HIGH_BITS:
                after += word
        while block[after] > 32:
            after += one
        if after >= stop:
            return signed(at), signed(length), done, count
        if done >= 4 * cells:
            return signed(at), signed(length), done + 1, count
        size = after - at + one
        if done < cells:
            flags[cell] = block[at] == 49 and (size == 2 or block[at + one] == 46)  # 1 or 1.0
        elif flags[cell]:
            for offset in range(np.uint64(0), size, word):
                kept[length + np.uint64(offset)] = words[at + np.uint64(offset)]
            values[count] = np.nan
            length, count = length + size, count + 1
        elif word <= size <= word + word:  # a run of background repeats the same bytes
            tail = size - word
            first, last = words[at], words[at + tail]
            while cell + 1 < cells and not flags[cell + 1] and at + size + size <= stop:
                if words[at + size] != first or words[at + size + tail] != last:
                    break
                at += size
                cell += 1
                done += 1
        at += size
        done += 1
        cell = cell + 1 if cell + 1 < cells else 0


@kernel
def _six_decimals(block: np.ndarray, words: np.ndarray, start: np.uint64) -> tuple[float, Any]:
    """The number at `start` and the place of the blank after it, if it has a point and just six
    decimals; else that place is `start`. With the blank, those fill one word."""
    one, negative = np.uint64(1), block[start] == 45
    at, whole = start + np.uint64(negative), np.uint64(0)
    while 48 <= block[at] <= 57:
        whole, at = whole * np.uint64(10) + np.uint64(block[at] & 15), at + one
    word = words[at] ^ _ZERO_DECIMALS
    is_plain = not ((word + _PAST_NINE) | word) & _NOT_DECIMALS and block[at + np.uint64(7)] <= 32
    if not is_plain or at - start > 9:  # a longer mantissa would not be exact
        return 0.0, start
    word <<= np.uint64(8)  # eight digits, of which two are noughts; add them up in pairs
    word = (word * np.uint64(10) + (word >> np.uint64(8))) & np.uint64(0x00FF00FF00FF00FF)
    word = (word * np.uint64(100) + (word >> np.uint64(16))) & np.uint64(0x0000FFFF0000FFFF)
    word = (word * np.uint64(10_000) + (word >> np.uint64(32))) & np.uint64(0xFFFFFFFF)
    value = signed(whole * np.uint64(10**6) + word) / 1e6
    return -value if negative else value, at + np.uint64(7)

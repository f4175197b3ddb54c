"""The compiled parser behind every text format."""

import numpy as np

from facesphere_tasks.jit import kernel, signed

OK, NOT_A_NUMBER, TOO_FEW = range(3)

# What a byte is to the parser. Those from BLANK up end a field.
TEXT, POINT, SLASH, BLANK, SEPARATOR, COMMENT, NEWLINE = range(7)

_POWERS = np.array([float(f"1e{power}") for power in range(309)])
_FULL = 10**17  # another digit could overflow the mantissa
_ONE = np.uint64(1)


def syntax(
    separator: str = "", points: str = ".,", blanks: str = "", slash: str = ""
) -> np.ndarray:
    """The kind of each byte. With a separator a field may be empty, which reads as NaN."""
    kinds = np.full(256, TEXT, np.uint8)
    for kind, characters in [
        (POINT, points),
        (SLASH, slash),
        (BLANK, " \t\v\f\x1a" + blanks),
        (SEPARATOR, separator),
        (COMMENT, "#"),
        (NEWLINE, "\r\n"),
    ]:
        kinds[list(characters.encode())] = kind
    return kinds


@kernel
def parse_rows(
    text: np.ndarray,
    kinds: np.ndarray,
    tag: np.ndarray,
    wanted: np.ndarray,
    max_rows: int,
    values: np.ndarray,
    rows: np.ndarray,
) -> tuple[int, int, int, int, int]:
    """Parse up to `max_rows` lines that are not empty and start with the lower-case word `tag`.

    `wanted` flags the columns to read; if it is empty, all are read. Numbers go to `values`, and
    each row's place in `text` and count of numbers to `rows` (R, 2). Returns the status, the bytes
    used (up to the faulty line, if any), the lines among them, and the counts of values and
    rows. Numbers of up to 15 digits and modest exponent are rounded correctly, others to 2 ulp.

    Every loop stops at a line feed, and `text` must end with one: that is the bounds check.
    """
    size = np.uint64(len(text))
    if size == 0 or text[size - _ONE] != 10 or kinds[10] != NEWLINE:
        return NOT_A_NUMBER, 0, 0, 0, 0
    columns = len(wanted) if len(wanted) else len(text)
    delimited = False
    for kind in kinds:
        delimited |= kind == SEPARATOR
    field_end = SEPARATOR if delimited else BLANK
    max_rows = min(max_rows, len(rows))
    at = np.uint64(0)
    lines = count = row_count = 0
    while at < size and row_count < max_rows:
        line, first = at, count
        while len(tag) and kinds[text[at]] == BLANK:
            at += _ONE
        letters = 0
        while letters < len(tag) and text[at] | 32 == tag[letters]:
            at += _ONE
            letters += 1
        chosen = letters == len(tag) and (letters == 0 or kinds[text[at]] == BLANK)
        column = 0
        filled = separated = False
        while chosen and column < columns:
            quoted = False
            while kinds[text[at]] == BLANK:
                quoted ^= bool(text[at] == 34)
                at += _ONE
            if kinds[text[at]] > SEPARATOR and not (separated or quoted):
                break
            start = at
            if len(wanted) and not wanted[column]:
                while kinds[text[at]] < (NEWLINE if quoted else field_end):
                    quoted ^= bool(text[at] == 34)
                    at += _ONE
            else:
                negative = text[at] == 45
                if negative or text[at] == 43:
                    at += _ONE
                mantissa = exponent = 0
                digits = at
                while 48 <= text[at] <= 57:
                    if mantissa < _FULL:
                        mantissa = mantissa * 10 + (signed(text[at]) - 48)
                    else:
                        exponent += 1
                    at += _ONE
                if kinds[text[at]] == POINT or (quoted and text[at] == 44 and kinds[46] != POINT):
                    at += _ONE
                    digits += _ONE
                    while 48 <= text[at] <= 57:
                        if mantissa < _FULL:
                            mantissa = mantissa * 10 + (signed(text[at]) - 48)
                            exponent -= 1
                        at += _ONE
                valid = at > digits
                if valid and text[at] | 32 == 101:  # e
                    at += _ONE
                    sign = -1 if text[at] == 45 else 1
                    if sign < 0 or text[at] == 43:
                        at += _ONE
                    valid = 48 <= text[at] <= 57
                    power = 0
                    while 48 <= text[at] <= 57:
                        power = min(power * 10 + (signed(text[at]) - 48), 9999)
                        at += _ONE
                    exponent += sign * power
                value = float(mantissa)
                if exponent < 0:
                    value /= _POWERS[min(-exponent, 308)]
                    if exponent < -308:
                        value /= _POWERS[min(-exponent - 308, 308)]
                elif exponent > 0:
                    value = value * _POWERS[exponent] if exponent <= 308 else value * 1e308 * 10
                kind = TEXT if quoted and text[at] == 44 else kinds[text[at]]
                if not valid or kind < BLANK or (kind == COMMENT and text[at - _ONE] == 46):
                    # Rare: 1/2/3 in OBJ, an empty field, nan, inf, Microsoft's 1.#QNAN, or a fault.
                    word = 0
                    for _ in range(3):
                        if kinds[text[at]] < BLANK:
                            word = word << 8 | signed(text[at]) | 32
                            at += _ONE
                    if not (valid and kind == SLASH):
                        value = np.nan
                        missing = word in (0x6E616E, 0x696E66, 0x6E61) and not valid  # nan inf na
                        if not (missing or at == start or (valid and kind == COMMENT)):
                            return NOT_A_NUMBER, signed(line), lines, first, row_count
                    while kinds[text[at]] < BLANK or (valid and kinds[text[at]] == COMMENT):
                        at += _ONE
                if count == len(values):
                    return NOT_A_NUMBER, signed(line), lines, first, row_count
                values[count] = -value if negative else value
                count += 1
            filled |= bool(at > start)
            column += 1
            if delimited:
                while kinds[text[at]] == BLANK:
                    at += _ONE
                if kinds[text[at]] < BLANK:  # as in 1 234,5
                    return NOT_A_NUMBER, signed(line), lines, first, row_count
                separated = kinds[text[at]] == SEPARATOR
                at += np.uint64(separated)
            elif quoted and text[at] == 34:
                at += _ONE
        if not filled:
            count = first
        elif column < len(wanted):
            return TOO_FEW, signed(line), lines, first, row_count
        else:
            rows[row_count, 0] = line
            rows[row_count, 1] = count - first
            row_count += 1
        while text[at] != 10 and text[at] != 13:
            at += _ONE
        if text[at] == 13 and text[at + _ONE] == 10:
            at += _ONE
        at += _ONE
        lines += 1
    return OK, signed(at), lines, count, row_count

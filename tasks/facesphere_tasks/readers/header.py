"""The text headers of PLY, PCD, OFF and FRGC files."""

import re
from collections.abc import Iterator

from facesphere_tasks.errors import Refusal

from . import limits
from .source import Source

_LINE = re.compile(rb"([^\r\n]*)(\r\n|\n|\r|\Z)")


class Header:
    """Yields the words of each line that has any, and leaves the source just after that line."""

    def __init__(self, source: Source) -> None:
        source.skip_bom()
        self.source = source
        self.lines = 0
        self.endings: list[bytes] = []

    def __iter__(self) -> Iterator[list[str]]:
        used, window = 0, 256
        while ahead := self.source.peek(window):
            match = _LINE.match(ahead)
            assert match
            if used + match.end() > limits.MAX_HEADER_BYTES or self.lines > 10_000:
                raise Refusal("the header has no end within 10,000 lines and 1 MB")
            if match.end() == window:
                window *= 2
                continue
            used += len(self.source.read(match.end()))
            self.lines += 1
            self.endings.append(match[2])
            if words := match[1].split():
                yield [repr(word)[2:-1] for word in words]  # escaped: printable, and still one word


def whole_number(word: str, what: str) -> int:
    if not (word.isdecimal() and len(word) < 20):
        raise Refusal(f"the header gives {word[:40]!r} as the number of {what}")
    return int(word)


def face_notes(whole: int, declared: int) -> tuple[str, ...]:
    """Missing faces only thin the sampling, so they are no ground for refusing a scan."""
    return (f"only {whole:,} of the {declared:,} faces are there",) if whole < declared else ()

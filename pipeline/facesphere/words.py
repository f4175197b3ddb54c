"""Small pieces of the messages that users read."""

import unicodedata
from bisect import bisect
from collections.abc import Iterable, Sequence

NEIGHBOURS = 5000


def printable(text: str) -> str:
    """Text in which a file's name cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def nearest(name: str, known: Iterable[str]) -> str:
    """A hint after a mistyped name, or nothing. Of very many, only its neighbours are compared."""
    import difflib

    names = sorted(set(known))
    place = bisect(names, name)
    close = difflib.get_close_matches(name, names[max(place - NEIGHBOURS, 0) : place + NEIGHBOURS])
    return f" The nearest: {', '.join(close)}." if close else ""


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """The first `left` columns are flush left, and the others flush right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    head, *body = (
        "   ".join(
            [*map(str.ljust, row[:left], widths), *map(str.rjust, row[left:], widths[left:])]
        )
        for row in (header, *rows)
    )
    return "\n".join([head, "-" * len(head), *body])


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    from html import escape

    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(c))}</{tag}>" for c in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"


def examples(names: Sequence[str], shown: int = 3) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


def composed(text: str) -> str:
    """One spelling of an accent: macOS stores é as two characters."""
    return unicodedata.normalize("NFC", text)

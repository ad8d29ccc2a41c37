"""Sort a file's rows into data and notes, and account for every line that is not data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from textwrap import shorten

from retrodict.models.errors import InputError
from retrodict.tabular.layout import COMMENT_MARKS, Layout, Row, column_name, is_value, is_word

_RULE = re.compile(r"[-=_:+*]{3,}")
_NOTE = re.compile(r"(?:(?:data )?sources?|notes?|footnotes?|quelle|fuente|exported|generated|copyright)\b|[*†©]", re.I)
_CAPTION = re.compile(r"[^\W\d][^:]{0,30}:(?:\s|$)")
_MOST_SHOWN = 3


def describe_lines(what: str, lines: Sequence[int]) -> list[str]:
    """One note, or none if there are no such lines."""
    if not lines:
        return []
    more = ", ..." if len(lines) > _MOST_SHOWN else ""
    return [f"{what}: {len(lines):,} (line {', '.join(map(str, lines[:_MOST_SHOWN]))}{more})."]


def describe_left_out(rows: Sequence[Row]) -> list[str]:
    if not rows:
        return []
    # The last is shown too, since it may be a footer below many comments.
    shown = [*rows[: _MOST_SHOWN - 1], *rows[_MOST_SHOWN - 1 :][-1:]]
    quotes = [f"line {row.line}, {shorten(row.text or ' '.join(row.filled), 50, placeholder='...')!r}" for row in shown]
    among = "among them " if len(rows) > len(shown) else ""
    count = sum(row.text.count("\n") + 1 for row in rows)
    return [f"Lines left out as titles, comments or notes: {count:,} ({among}{'; '.join(quotes)})."]


class Body:
    def __init__(self, layout: Layout, source: str) -> None:
        self._layout, self._source, self.width = layout, source, len(layout.names)
        self.left_out: list[Row] = []
        self._short: list[int] = []
        self._marked: list[int] = []

    @property
    def notes(self) -> list[str]:
        notes = describe_left_out(self.left_out)
        notes += describe_lines("Short rows, whose last cells were taken as blank", self._short)
        notes += describe_lines("Rows that start with # or %, and were read as data", self._marked)
        if self._layout.units_line:
            notes.append(f"Line {self._layout.units_line} was read as units.")
        if self._layout.has_row_names:
            notes.append("The rows have one cell more than the header, so the first was taken as the row's name.")
        return notes

    @property
    def asides(self) -> list[str]:
        return [row.text or " ".join(row.filled) for row in self.left_out]

    def data(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The rows below the header that are data or blank, each with one cell for each name."""
        layout = self._layout
        for row in rows:
            if row.line > layout.header and self._is_ordinary(row):
                yield row
            elif row.line in (layout.header, layout.units_line):
                continue
            elif row.filled and (row.line < layout.header or self._is_note(row)):
                self.left_out.append(row)
            elif row.line > layout.header:
                yield self._fitted(row)

    def _is_ordinary(self, row: Row) -> bool:
        """A quick test that most rows pass."""
        cells, valued = row.cells, self._layout.valued
        if len(cells) != self.width or not valued or row.line == self._layout.units_line:
            return False
        return is_value(cells[valued[-1]]) and not cells[0].lstrip().startswith(COMMENT_MARKS) and ": " not in cells[0]

    def _is_note(self, row: Row) -> bool:
        layout, filled = self._layout, row.filled
        facing = [row.cells[column] for column in layout.valued if column < len(row.cells)]
        has_value, has_word = any(map(is_value, facing)), any(map(is_word, facing))
        is_whole = len(row.cells) == self.width
        if row.is_marked:
            if layout.has_marked_labels:
                return not is_whole
            # A label such as #12 or #ff0000 is followed by neither a space nor the rest of a number.
            is_label = 0 not in layout.valued and not re.match(r"[#%]+\s", row.cells[0].lstrip() + " ")
            if not (is_label and is_whole and not has_word):
                return True
            self._marked.append(row.line)
            return False
        if all(map(_RULE.fullmatch, filled)) or [column_name(cell) for cell in filled] == [*filter(None, layout.names)]:
            return True
        if self.width == 1:
            return False
        if _CAPTION.match(filled[0]) and (_NOTE.match(filled[0]) or (not has_value and len(filled) < self.width)):
            return True
        if has_value or not (any(map(is_word, filled)) or not is_whole):
            return False
        if len(filled) == 1:
            is_prose = bool(_NOTE.match(filled[0])) or (len(filled[0].split()) > 3 and self.width > 2)
            return has_word or is_prose or (len(row.cells) == 1 and bool(layout.valued))
        is_prose = bool(_NOTE.match(filled[0])) or len(filled[0].split()) > 3
        return has_word and (not is_whole or is_prose)

    def _fitted(self, row: Row) -> Row:
        cells, width, is_spaced = row.cells, self.width, self._layout.is_spaced
        extra = "".join(cells[width:]).strip()
        is_long = extra and not (is_spaced and extra.startswith(COMMENT_MARKS))
        is_short = len(cells) < width and bool(row.filled)
        if is_long or (is_short and is_spaced):
            advice = "Name every column, and put quotation marks around a cell that holds the delimiter."
            if is_spaced:
                advice = "With spaces between cells, write NA for a blank, and quote a cell or name that has a space."
            raise InputError(f"{self._source}, line {row.line}: Expected {width} columns, got {len(cells)}. {advice}")
        if is_short:
            self._short.append(row.line)
        return row._replace(cells=(cells + [""] * width)[:width])

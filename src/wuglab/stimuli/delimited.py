"""Reading CSV, TSV and a sentence a line."""

import csv
import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import pandas as pd

from wuglab.errors import WuglabError
from wuglab.stimuli.columns import Layouts, first_layout, missing_columns
from wuglab.stimuli.files import MAX_FILE_BYTES
from wuglab.stimuli.rows import HEADER_WITHIN, Rows, blank, from_rows, likely_header, stimulus_places

_DELIMITERS = "\t,;|"
_ONE_COLUMN = "\0"  # as a delimiter: nothing in a line separates
_LONGEST_HEADER = 100_000


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True))


def _parse(lines: Sequence[str], first_row: int, **dialect: Any) -> Rows:
    """Raises `csv.Error` with the row at which quotes go wrong."""
    csv.field_size_limit(MAX_FILE_BYTES)
    reader = csv.reader((line + "\n" for line in lines), strict=True, **dialect)
    rows: Rows = []
    number = first_row
    try:
        for row in reader:
            rows.append((number, row))
            number = first_row + reader.line_num
    except csv.Error:
        raise csv.Error(number) from None
    return rows


def _swallowed(rows: Rows, lines: Sequence[str], delimiter: str) -> int | None:
    """The first row with a quoted cell that runs over lines which each look like a row themselves."""
    first, header = rows[0]
    for (number, _), (following, _) in pairwise([*rows, (first + len(lines), [])]):
        if following - number > 1:
            parts = [
                line.split(delimiter) for line in lines[number - first : following - first] if line.strip()
            ]
            if delimiter in ("\t", _ONE_COLUMN):
                alike = all(len(part) == len(header) for part in parts)
            else:  # a sentence may hold commas, so the lines must be numbered too
                alike = all(len(part) >= len(header) and part[0].isdigit() for part in parts)
            if alike:
                return number
    return None


def _quoted_or_typed(lines: Sequence[str], first: int, source: str, delimiter: str, is_table: bool) -> Rows:
    """The rows. Programs enclose cells in double quotes; in a file typed by hand, a quote is only a quote."""
    dialect = {"delimiter": delimiter, "skipinitialspace": delimiter + " " in lines[0]}
    may_be_typed = delimiter in ("\t", _ONE_COLUMN)
    remedy = 'Enclose the whole cell in double quotes, and double those inside it ("").'
    try:
        rows = _parse(lines, first, **dialect)
    except csv.Error as error:
        if may_be_typed:
            return _parse(lines, first, **dialect, quoting=csv.QUOTE_NONE)
        raise WuglabError(
            f"{source}, row {error.args[0]}: a cell starts with a double quote but is not enclosed by it. "
            f"{remedy}"
        ) from None
    if (number := _swallowed(rows, lines, delimiter)) is not None:
        if delimiter == "\t" or (may_be_typed and not is_table):
            return _parse(lines, first, **dialect, quoting=csv.QUOTE_NONE)
        problem = f"{source}, row {number}: a double quote opens a cell that runs over the next lines."
        if not may_be_typed:
            raise WuglabError(f"{problem} They look like rows. {remedy}")
        warnings.warn(f"{problem} If they are sentences of their own, name the file .txt.", stacklevel=2)
    elif may_be_typed and '"' not in lines[0]:
        for number, row in rows:
            for cell in row:
                if f'"{cell}"' in lines[number - first] and cell and not set(cell) & set('",;\t'):
                    warnings.warn(
                        f"{source}, row {number}: the double quotes around a cell are taken to enclose it, "
                        f"and are not scored. To keep them: {remedy}",
                        stacklevel=2,
                    )
                    return rows
    return rows


def _refuse_stray_delimiter(
    rows: Rows, lines: Sequence[str], source: str, delimiter: str, places: set[int]
) -> None:
    """An unquoted comma in a sentence moves its second half into the next column. That goes unseen if the
    row's last cell is empty or left out."""
    (first, header), *body = [(number, row) for number, row in rows if not all(map(blank, row))]
    width = len(header)
    longer = [number for number, row in body if len(row) > width and all(map(blank, row[width:]))]
    unfilled = sum(len(row) < width or blank(row[width - 1]) for _, row in body)
    ragged = any(len(row) < width for _, row in body)

    def split(number: int, row: list[str], place: int) -> bool:
        """Whether a stimulus goes on in the next cell, as far as can be told."""
        if place + 1 >= len(row) or not row[place + 1].startswith(" ") or blank(row[place + 1]):
            return False
        if (
            row[place].rstrip().endswith((".", "?", "!"))
            or delimiter.join(row[place : place + 2]) not in lines[number - first]
        ):
            return False
        if len(row) > width:
            return True
        others_leave_last = ragged or unfilled == len(body) - 1
        if place + 1 in places:  # a continuation may well begin with a space
            others_leave_last &= len(body) > 1 and width - 1 not in places
        return others_leave_last and len(row) == width and not blank(row[-1])

    suspects = [number for number, row in body if any(split(number, row, place) for place in places)]
    if len(suspects) == len(body) > 1 and not longer:  # the file's way of spacing
        suspects = []
    if len(longer) < len(body):
        suspects += longer
    if suspects:
        raise WuglabError(
            f"{source}, row {min(suspects)}: more cells than were meant, it seems. Put double quotes "
            "around each cell that holds the separator, and give every row as many cells as the header."
        )


def _is_header(lines: Sequence[str], filled: Sequence[int], at: int, delimiter: str, source: str) -> bool:
    """In a file that need not have one: whether a line that names a column is a header, or a sentence."""
    line = lines[at].strip()
    if delimiter == _ONE_COLUMN:
        if at != filled[0]:
            warnings.warn(
                f"{source}, row {at + 1}: '{line}' is scored as text. "
                "If it is a header, delete the lines above it.",
                stacklevel=2,
            )
        return at == filled[0]
    if delimiter == "\t" or delimiter + " " not in line:
        return True
    if line.endswith((".", "?", "!")) or not all(delimiter in lines[i] for i in filled if i > at):
        return False
    raise WuglabError(
        f"{source}, row {at + 1}: this could be a header or a sentence. For a table, take the spaces out of "
        "it. For a sentence a line, add a first line that says only 'sentence'."
    )


def read_delimited(text: str, source: str, layouts: Layouts, is_table: bool) -> pd.DataFrame:
    """Unless the file's name says that it `is_table`, one without a header has a sentence a line."""
    lines = text.split("\n")
    filled = [i for i, line in enumerate(lines) if line.strip()]
    if not filled:
        return pd.DataFrame()
    for i in filled[:HEADER_WITHIN]:
        headers = {d: _cells(lines[i], d) for d in _DELIMITERS}
        if fitting := [d for d in _DELIMITERS if first_layout(headers[d], layouts)]:
            widest = max(fitting, key=lambda d: len(headers[d]))
            delimiter = widest if len(headers[widest]) > 1 else _ONE_COLUMN
            if is_table or _is_header(lines, filled, i, delimiter, source):
                rows = _quoted_or_typed(lines[i:], i + 1, source, delimiter, is_table)
                if delimiter in ",;|":
                    places = stimulus_places(rows[0][1], layouts)
                    _refuse_stray_delimiter(rows, lines[i:], source, delimiter, places)
                return from_rows(rows, source)
    column = next((layout[0] for layout in layouts if len(layout) == 1), None)
    if is_table or column is None:
        top = [lines[i] for i in filled[:HEADER_WITHIN]]
        delimiter = max(_DELIMITERS, key=lambda d: sum(d in line for line in top))
        cells = [_cells(line, delimiter) for line in top]
        usual = max(map(len, cells), key=[*map(len, cells)].count)  # a comma in a sentence makes no header
        raise missing_columns(source, likely_header(row for row in cells if len(row) <= usual), layouts)
    for i in filled:
        if "\t" in lines[i].strip():
            raise WuglabError(
                f"{source}, row {i + 1}: a tab, as in a table, but no header names the column '{column}'. "
                "Add a header, or remove the tab."
            )
    return pd.DataFrame({column: [lines[i] for i in filled]}, index=[i + 1 for i in filled], dtype=object)

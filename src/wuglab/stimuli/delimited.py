"""Reading CSV, TSV and a sentence a line."""

import csv
import re
import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from wuglab.errors import WuglabError
from wuglab.stimuli.columns import Layouts, first_layout, missing_columns
from wuglab.stimuli.cuts import check_cuts
from wuglab.stimuli.files import MAX_FILE_BYTES
from wuglab.stimuli.rows import HEADER_WITHIN, Rows, from_rows, likely_header, stimulus_places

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


def _swallowed(rows: Rows, delimiter: str) -> tuple[int, list[str]] | None:
    """The first row with a quoted cell that runs over lines which each look like a row, and those lines."""
    apart = re.compile(re.escape(delimiter) + ("" if delimiter == "\t" else "(?! )"))  # as prose has none
    for number, row in rows:
        for place, cell in enumerate(row):
            if "\n" in cell.strip():
                lines = [line for line in cell.split("\n") if line.strip()]
                crossed = lines[1:] if place else lines[:-1]
                if delimiter == _ONE_COLUMN or all(
                    len(apart.findall(line)) >= max(place, 1) for line in crossed
                ):
                    return number, crossed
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
    typed = delimiter == "\t" or (may_be_typed and not is_table)
    if swallowed := _swallowed(rows, delimiter):
        number, crossed = swallowed
        if typed and all(line.split(delimiter)[0].strip() for line in crossed):
            return _parse(lines, first, **dialect, quoting=csv.QUOTE_NONE)
        problem = f"{source}, row {number}: a double quote opens a cell that runs over the next lines."
        if not may_be_typed and all(
            re.match(rf"\d+[a-z]?{re.escape(delimiter)}\D", line) for line in crossed
        ):
            raise WuglabError(f"{problem} They are numbered like rows. {remedy}")
        warnings.warn(f"{problem} They are read as one cell. {remedy}", stacklevel=2)
    elif typed and '"' not in lines[0]:
        enclosed = (
            n
            for n, row in rows
            for c in row
            if c and not set(c) & set('"\t') and f'"{c}"' in lines[n - first]
        )
        if (number := next(enclosed, 0)) > 0:
            warnings.warn(
                f"{source}, row {number}: the double quotes around a cell are taken to enclose it, and are "
                f"not scored. To keep them: {remedy}",
                stacklevel=2,
            )
    return rows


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
                    check_cuts(rows, lines[i:], source, delimiter, places)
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

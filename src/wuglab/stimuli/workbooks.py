"""Reading an xlsx workbook as it looks. A stimulus whose look cannot be known from the file is refused."""

import io
import re
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.escape import unescape

from wuglab.errors import WuglabError
from wuglab.stimuli.columns import Layouts, first_layout, missing_columns
from wuglab.stimuli.files import MAX_FILE_BYTES, read_bytes
from wuglab.stimuli.rows import HEADER_WITHIN, Rows, blank, from_rows, likely_header, stimulus_places

# openpyxl's streaming reader, which bounds memory, reports none of these.
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row r="(\d+)"[^>]* hidden="(?:1|true)"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_NO_RESULT = re.compile(rb'<c r="([A-Z]+\d+)"[^>]*><f[^>]*?(?:/>|>[^<]*</f>)</c>')
_STRUCK = re.compile(rb'<strike(?: val="(?:1|true)")? ?/>')
_GENERAL_WIDTH = 11  # the most characters of a number that the format General shows


def _open(data: bytes, values: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions that are not read
        return openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=values)


def _cells(page: Any) -> Rows:
    page.reset_dimensions()  # some programs record a wrong size
    return [(number, list(row)) for number, row in enumerate(page.iter_rows(), 1) if row]


def _value(cell: Any) -> Any:
    return unescape(cell.value) if isinstance(cell.value, str) else cell.value


def _as_shown(cell: Any, formula: bool, uncomputed: bool) -> Any:
    """A stimulus cell's value. Raises ValueError with what is wrong, if that may not be what it shows."""
    value = _value(cell)
    if cell.data_type == "e":
        raise ValueError(
            f"holds the error {value}. Mend it; text that begins with = or - needs a ' before it"
        )
    if uncomputed or (formula and cell.data_type == "n" and not value):  # some programs store 0 for any
        raise ValueError("holds a formula with no stored result. Open the file in a spreadsheet, and save it")
    if value is None or (isinstance(value, str) and not re.search(r'"@|@["\\]', cell.number_format)):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and len(str(value)) <= _GENERAL_WIDTH and "e" not in str(value):
        style = cell.number_format
        if style in ("General", "@") or (style == "0" and value == int(value)):
            return value
    raise ValueError(
        f"holds {value} in the format '{cell.number_format}', which may show other text. Format the column "
        "as Text and type it again, or save the sheet as CSV"
    )


def _fill_merged(rows: Rows, xml: bytes, places: set[int], source: str) -> None:
    """A cell that is merged downwards stands in each of its rows."""
    numbers = [number for number, _ in rows]
    for name in map(bytes.decode, _MERGED.findall(xml)):
        left, top, right, bottom = range_boundaries(name)
        inside = rows[bisect_left(numbers, top) : bisect_right(numbers, bottom)]
        if top <= numbers[0] or not inside or inside[0][0] != top:
            continue
        value = next(iter(inside[0][1][left - 1 : left]), None)
        if blank(value):
            continue
        if right > left and any(left <= place + 1 <= right for place in places):
            raise WuglabError(
                f"{source}, row {top}: the cells {name} are merged across columns. Unmerge them."
            )
        for _, row in inside[1:]:
            row += [None] * (left - len(row))
            row[left - 1] = value


def _values(data: bytes, page: Any, cells: Rows, layouts: Layouts, source: str) -> Rows:
    """The values of a sheet's header and of the rows below it."""
    with page._get_source() as part:
        xml = part.read()
    formulas, uncomputed = set(), set(map(bytes.decode, _NO_RESULT.findall(xml)))
    if _FORMULA.search(xml):
        written = _cells(_open(data, values=False)[page.title])
        formulas = {(n, i) for n, row in written for i, cell in enumerate(row) if cell.data_type == "f"}
    rows: Rows = [(number, [_value(cell) for cell in row]) for number, row in cells]
    places, lost = stimulus_places(rows[0][1], layouts), []
    for (number, row), (_, values) in zip(cells[1:], rows[1:]):
        for place, cell in enumerate(row):
            formula = (number, place) in formulas
            try:
                if place in places:
                    values[place] = _as_shown(cell, formula, formula and cell.coordinate in uncomputed)
                elif formula and cell.data_type == "n" and cell.value is None:
                    lost.append(cell.coordinate)
            except ValueError as problem:
                name = f"{get_column_letter(place + 1)}{number}"
                raise WuglabError(f"{source}, row {number}: the cell {name} {problem}.") from None
    rows = [(number, row) for number, row in rows if not all(map(blank, row))]
    _fill_merged(rows, xml, places, source)
    archive = zipfile.ZipFile(io.BytesIO(data))
    strings = b"".join(
        archive.read(name) for name in archive.namelist() if name.endswith("sharedStrings.xml")
    )
    struck = (
        c for _, row in cells[1:] for i, c in enumerate(row) if i in places and c.value and c.font.strike
    )
    if _STRUCK.search(strings + xml) or next(struck, None):
        warnings.warn(f"{source} has text that is struck through. It is read like any other.", stacklevel=2)
    if lost:
        warnings.warn(
            f"{source}: the formula in {lost[0]} has no stored result, so it is read as empty.", stacklevel=2
        )
    if hidden := {int(n) for n in _HIDDEN_ROW.findall(xml)} & {number for number, _ in rows}:
        warnings.warn(
            f"{source}: {len(hidden)} hidden rows are read too, from row {min(hidden)}.", stacklevel=2
        )
    return rows


def _read(data: bytes, path: str, layouts: Layouts, sheet: str | None) -> Rows:
    if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_FILE_BYTES:
        raise WuglabError(f"{path} unpacks to over the limit of {MAX_FILE_BYTES >> 20} MB. Split it.")
    pages = {page.title: page for page in _open(data, values=True).worksheets}
    if sheet is not None and sheet not in pages:
        raise WuglabError(f"{path} has no sheet '{sheet}'. Choose from: {', '.join(pages)}.")
    found: dict[str, Rows] = {}
    top: list[Any] = []
    for title in pages if sheet is None else [sheet]:
        cells = _cells(pages[title])
        filled = ((i, values) for i, (_, row) in enumerate(cells) if any(values := [c.value for c in row]))
        headers = dict(each for _, each in zip(range(HEADER_WITHIN), filled))
        top = top or likely_header(headers.values())
        if (start := next((i for i, row in headers.items() if first_layout(row, layouts)), None)) is not None:
            found[title] = cells[start:]
    if not found:
        raise missing_columns(path, top, layouts)
    if len(found) > 1:
        raise WuglabError(
            f"{path} has stimuli on several sheets ({', '.join(found)}). Choose one with --sheet."
        )
    title, cells = found.popitem()
    return _values(data, pages[title], cells, layouts, path)


def read_workbook(path: str | Path, layouts: Layouts, sheet: str | None) -> pd.DataFrame:
    data = read_bytes(path)
    try:
        rows = _read(data, str(path), layouts, sheet)
    except (WuglabError, Warning, MemoryError):
        raise
    except Exception:  # a damaged archive raises whatever its parser does
        raise WuglabError(
            f"{path} is not an xlsx workbook, or is damaged. Save it again as xlsx or CSV."
        ) from None
    return from_rows(rows, str(path))

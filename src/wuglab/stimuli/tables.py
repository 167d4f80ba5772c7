"""Reading a table of stimuli as people keep it. Text stays text, and the index is the row in the file."""

import csv
import io
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab.errors import WuglabError
from wuglab.stimuli.columns import Layouts, first_layout, missing_columns
from wuglab.stimuli.files import MAX_FILE_BYTES, name_of, parse_json, read_bytes, read_text

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".txt")
SENTENCES: Layouts = (("sentence",), ("prefix", "continuation"))
PAIRS: Layouts = (("sentence_good", "sentence_bad"),)

_DELIMITERS = "\t,;|"
_HEADER_WITHIN = 50

Rows = list[tuple[int, list[Any]]]


def read_table(
    path: str | Path, layouts: Layouts = SENTENCES, *, encoding: str | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """Read CSV, TSV, JSON Lines, xlsx or a sentence a line. `-` is standard input.

    The header is the first row that holds one of the `layouts` of column names.
    """
    source, suffix = name_of(path), Path(path).suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise WuglabError(f"{source}: {suffix} files cannot be read. Save it as xlsx or CSV.")
    if suffix in (".xlsx", ".xlsm"):
        table = _workbook(path, layouts, sheet)
    else:
        text = read_text(path, encoding)
        if suffix in (".jsonl", ".ndjson", ".json") or (suffix != ".csv" and text.lstrip().startswith('{"')):
            table = _json(text, source)
        else:
            table = _delimited(text, source, layouts, must_have_header=suffix in (".csv", ".tsv"))
    if table.empty:
        raise WuglabError(f"{source} has no rows of stimuli. Add some below the header.")
    if first_layout(list(table.columns), layouts) is None:
        raise missing_columns(source, list(table.columns), layouts)
    table.attrs.update(source=source, folder=str(Path(path).parent))
    return table


def table_files(paths: Iterable[str | Path], suffixes: Sequence[str] = SUFFIXES[:-1]) -> list[Path]:
    """The files named, with each folder replaced by the tables in it."""
    files = []
    for path in map(Path, paths):
        inside = sorted(p for p in path.glob("[!.~]*") if p.suffix.lower() in suffixes)
        if path.is_dir() and not inside:
            raise WuglabError(f"The folder {path} has no {', '.join(suffixes)} files. Check its name.")
        files += inside or [path]
    return files


def _blank(cell: Any) -> bool:
    return cell is None or not str(cell).strip()


def _likely_header(rows: Iterable[Sequence[Any]]) -> list[Any]:
    """For a message: the first of the widest rows, since a title above the header is narrower."""
    return max(([cell for cell in row if not _blank(cell)] for row in rows), key=len, default=[])


def _from_rows(rows: Rows, source: str) -> pd.DataFrame:
    """A table from its header row and those below it."""
    (_, header), *body = [(number, row) for number, row in rows if not all(map(_blank, row))]
    while _blank(header[-1]):
        header = header[:-1]
    for number, row in body:
        if not all(map(_blank, row[len(header) :])):
            raise WuglabError(
                f"{source}, row {number}: more cells than the header has names. "
                "Name every column, and put double quotes around a cell that holds the separator."
            )
        if len(header) > 1 and row[: len(header)] == header:
            raise WuglabError(f"{source}, row {number}: the header is repeated. Delete that row.")
    cells = [(row + [None] * len(header))[: len(header)] for _, row in body]
    names = ["" if name is None else str(name) for name in header]
    table = pd.DataFrame(cells, columns=names, index=[number for number, _ in body], dtype=object)
    used = [i for i, name in enumerate(names) if name.strip() or not all(_blank(row[i]) for row in cells)]
    return table.iloc[:, used]


def _parse(lines: Sequence[str], first_row: int, source: str, **dialect: Any) -> Rows:
    csv.field_size_limit(MAX_FILE_BYTES)
    reader = csv.reader((line + "\n" for line in lines), strict=True, **dialect)
    rows: Rows = []
    number = first_row
    try:
        for row in reader:
            rows.append((number, row))
            number = first_row + reader.line_num
    except csv.Error:
        if dialect["delimiter"] in "\t\0":  # typed by hand, where a quote is only a quote
            return _parse(lines, first_row, source, **dialect, quoting=csv.QUOTE_NONE)
        raise WuglabError(
            f"{source}, row {number}: a cell starts with a double quote but is not enclosed by it. "
            'Enclose the whole cell in double quotes, and double those inside it ("").'
        ) from None
    return rows


def _delimited(text: str, source: str, layouts: Layouts, must_have_header: bool) -> pd.DataFrame:
    lines = text.split("\n")
    filled = [i for i, line in enumerate(lines) if line.strip()]
    for i in filled[:_HEADER_WITHIN]:
        headers = {
            d: next(csv.reader([lines[i][:100_000]], delimiter=d, skipinitialspace=True)) for d in _DELIMITERS
        }
        fitting = [d for d in _DELIMITERS if first_layout(headers[d], layouts)]
        if not fitting:
            continue
        delimiter = max(fitting, key=lambda d: len(headers[d]))
        if len(headers[delimiter]) == 1:
            delimiter = "\0"  # one column, so nothing in a line separates
        below = [j for j in filled if j > i]
        tabular = below and all(delimiter in lines[j] for j in below)
        if must_have_header or tabular or (i == filled[0] and delimiter == "\0"):
            spaced = delimiter + " " in lines[i]
            return _from_rows(
                _parse(lines[i:], i + 1, source, delimiter=delimiter, skipinitialspace=spaced), source
            )
    if not filled:
        return pd.DataFrame()
    column = next((layout[0] for layout in layouts if len(layout) == 1), None)
    if must_have_header or column is None:
        top = [lines[i][:100_000] for i in filled[:_HEADER_WITHIN]]
        delimiter = max(_DELIMITERS, key=lambda d: sum(d in line for line in top))
        rows = [next(csv.reader([line], delimiter=delimiter)) for line in top]
        usual = max(map(len, rows), key=[*map(len, rows)].count)  # a comma in a sentence makes no header
        raise missing_columns(source, _likely_header(row for row in rows if len(row) <= usual), layouts)
    for i in filled:
        if "\t" in lines[i].strip():
            raise WuglabError(
                f"{source}, row {i + 1}: a tab, as in a table, but no header names the column '{column}'. "
                "Add a header, or remove the tab."
            )
    return pd.DataFrame({column: [lines[i] for i in filled]}, index=[i + 1 for i in filled], dtype=object)


def _json(text: str, source: str) -> pd.DataFrame:
    if text.lstrip().startswith("["):
        records = dict(enumerate(parse_json(text, source), 1))
    else:
        records = {
            n: parse_json(line, source, n) for n, line in enumerate(text.split("\n"), 1) if line.strip()
        }
    for number, record in records.items():
        if not isinstance(record, dict):
            raise WuglabError(f'{source}, row {number}: not an object. Write it like {{"sentence": "..."}}.')
    return pd.DataFrame(list(records.values()), index=list(records), dtype=object)


def _workbook(path: str | Path, layouts: Layouts, sheet: str | None) -> pd.DataFrame:
    import openpyxl

    data = io.BytesIO(read_bytes(path))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(data).infolist()) > MAX_FILE_BYTES:
            raise WuglabError(f"{path} unpacks to over the limit of {MAX_FILE_BYTES >> 20} MB. Split it.")
        book = openpyxl.load_workbook(data, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError):
        raise WuglabError(f"{path} is not an xlsx workbook. Save it again as xlsx or CSV.") from None
    if sheet is not None and sheet not in book.sheetnames:
        raise WuglabError(f"{path} has no sheet '{sheet}'. Choose from: {', '.join(book.sheetnames)}.")
    found: dict[str, Rows] = {}
    top: list[Any] = []
    for page in [book[sheet]] if sheet else book.worksheets:
        page.reset_dimensions()  # some programs record a wrong size
        rows = [(n, list(row)) for n, row in enumerate(page.iter_rows(values_only=True), 1) if any(row)]
        top = top or _likely_header(row for _, row in rows[:_HEADER_WITHIN])
        start = next(
            (i for i, (_, row) in enumerate(rows[:_HEADER_WITHIN]) if first_layout(row, layouts)), None
        )
        if start is not None:
            found[page.title] = rows[start:]
    if not found:
        raise missing_columns(str(path), top, layouts)
    if len(found) > 1:
        raise WuglabError(
            f"{path} has stimuli on several sheets ({', '.join(found)}). Choose one with --sheet."
        )
    return _from_rows(found.popitem()[1], str(path))

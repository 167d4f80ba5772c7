"""Writing a table in the format that its file name asks for."""

import csv
import datetime
import io
import json
import os
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wuglab.errors import WuglabError
from wuglab.store.atomic import save_bytes

FORMATS = (".csv", ".tsv", ".jsonl", ".xlsx", ".parquet")
_WORKBOOK_ROWS, _WORKBOOK_COLUMNS, _WORKBOOK_CHARACTERS = 1_048_575, 16_000, 32_767
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def same_file(a: str | Path, b: str | Path) -> bool:
    """Whether two paths lead to one file, which need not exist yet."""
    if os.path.exists(a) and os.path.exists(b):  # noqa: PTH110, since Path raises for a bad name
        return Path(a).samefile(b)
    return os.path.realpath(a) == os.path.realpath(b)


def check_destination(
    path: Path, inputs: Iterable[str | Path] = (), formats: tuple[str, ...] = FORMATS
) -> None:
    """Refuse a file that could not be written, or that would replace one of the `inputs`."""
    target = Path(os.path.realpath(path))
    if (target.exists() and not target.is_file()) or path.suffix.lower() not in formats:
        raise WuglabError(f"Cannot write to {path}. Give a file name that ends in {', '.join(formats)}.")
    if target.exists() and any(same_file(target, file) for file in inputs):
        raise WuglabError(f"{path} is also an input, and would be replaced. Write to another file.")
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise WuglabError(f"Cannot write to {path}: {folder} is not a folder that you can write in.")
    if target.exists() and not os.access(target, os.W_OK):
        raise WuglabError(f"Cannot write to {path}: it is read-only. Write to another file.")


def check_fits(
    table: pd.DataFrame, path: str | Path, *, rows: int = 0, longest: int = 0, shortening: bool = False
) -> None:
    """Refuse a table that the file's format cannot hold, or could not once it has this many `rows` and a cell
    of the `longest` length. With `shortening`, its long cells may yet be cut."""
    suffix = Path(path).suffix.lower()
    if suffix in (".parquet", ".jsonl") and table.columns.has_duplicates:
        raise WuglabError(
            f"{path} cannot hold two columns called '{table.columns[table.columns.duplicated()][0]}'. Rename "
            "one, or write a .csv file."
        )
    if suffix == ".parquet" and shortening:
        _parquet(table, path)
    if suffix != ".xlsx":
        return
    problem = (
        f"a word, region or candidate has {longest:,} characters" if longest > _WORKBOOK_CHARACTERS else None
    )
    if max(rows, len(table)) > _WORKBOOK_ROWS or table.shape[1] > _WORKBOOK_COLUMNS:
        problem = f"it has {max(rows, len(table)):,} rows of {table.shape[1]:,} columns"
    for name, column in table.items():
        texts = [str(name), *(map(str, column.tolist()) if column.dtype.kind == "O" else ())]
        for place, text in enumerate(texts, -1):
            if _NOT_XML.search(text) or (len(text) > _WORKBOOK_CHARACTERS and not shortening):
                cell = f"row {table.index[place]} of '{name}'" if place >= 0 else "the header"
                problem = f"{cell} has " + (
                    "a control character" if _NOT_XML.search(text) else "too long a text"
                )
                break
    if problem:
        raise WuglabError(
            f"{path}: a workbook holds {_WORKBOOK_ROWS:,} rows, {_WORKBOOK_CHARACTERS:,} characters a cell "
            f"and no control characters, and this table does not fit: {problem}. Write a .csv file."
        )


def as_text(table: pd.DataFrame, separator: str = ",") -> str:
    """Truth values are spelled TRUE and FALSE, which R, pandas and spreadsheets all read as such."""
    table = table.copy()
    for place, (_, column) in enumerate(table.items()):
        if pd.api.types.infer_dtype(column) == "boolean":
            table.isetitem(place, column.map({True: "TRUE", False: "FALSE"}))
    write = partial(table.to_csv, index=False, sep=separator, lineterminator="\n")
    # csv leaves a carriage return unquoted, and any reader would then end the row at it.
    return write(quoting=csv.QUOTE_NONNUMERIC) if "\r" in (text := write()) else text


def as_bytes(table: pd.DataFrame, path: Path) -> bytes:
    """The content of a file of this name."""
    check_fits(table, path)
    match path.suffix.lower():
        case ".xlsx":
            return _workbook(table)
        case ".parquet":
            return _parquet(table, path)
        case ".jsonl":
            cells = table.astype(object).where(table.notna(), None)
            records = cells.set_axis(list(map(str, table.columns)), axis=1).to_dict("records")
            return "".join(json.dumps(r, ensure_ascii=False, default=str) + "\n" for r in records).encode()
        case suffix:
            return as_text(table, "\t" if suffix == ".tsv" else ",").encode()


def write_table(table: pd.DataFrame | pd.Series, path: str | Path) -> None:
    """Write a table. An existing file is replaced only by a whole one.

    Args:
        table: Its index is written only if it has a name, as the keys of a `groupby` do.
        path: A name that ends in `.csv`, `.tsv`, `.jsonl`, `.xlsx` or `.parquet`.
    """
    check_destination(Path(path))
    table = pd.DataFrame(table)
    named = [name for name in table.index.names if name is not None and name not in table.columns]
    save_bytes(path, as_bytes(table.reset_index(named) if named else table, Path(path)))


def _parquet(table: pd.DataFrame, path: str | Path) -> bytes:
    import pyarrow

    loose = (name for name in table if table[name].dtype == object)
    mixed = {name: "str" for name in loose if table[name].dropna().map(type).nunique() > 1}
    try:
        return table.astype(mixed).to_parquet(index=False)
    except (pyarrow.ArrowException, OverflowError, ValueError, TypeError) as error:
        raise WuglabError(f"{path} cannot hold this table ({str(error)[:200]}). Write a .csv file.") from None


def _workbook(table: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("wuglab")
    native = (int, float, np.number, np.bool_, datetime.date, datetime.time, datetime.timedelta, type(None))

    def cell(value: Any) -> Any:
        if isinstance(value, native) and getattr(value, "tzinfo", None) is None:
            return value
        made = WriteOnlyCell(sheet, str(value))
        made.data_type = "s"  # or text that begins with "=" would become a formula
        return made

    for row in [list(table.columns), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]:
        sheet.append([cell(value) for value in row])
    book.save(data := io.BytesIO())
    return data.getvalue()

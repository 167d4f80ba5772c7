"""Writing a table in the format that its file name asks for."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab.errors import WuglabError
from wuglab.store.atomic import replacing

FORMATS = (".csv", ".tsv", ".jsonl", ".xlsx", ".parquet")
_WORKBOOK_ROWS, _WORKBOOK_CHARACTERS = 1_048_575, 32_767


def check_destination(path: Path, formats: tuple[str, ...] = FORMATS) -> None:
    if path.is_dir() or path.suffix.lower() not in formats:
        raise WuglabError(f"Cannot write to {path}. Give a file name that ends in {', '.join(formats)}.")


def as_text(table: pd.DataFrame, separator: str = ",") -> str:
    """Truth values are spelled TRUE and FALSE, which R, pandas and spreadsheets all read as such."""
    table = table.copy()
    for place, (_, column) in enumerate(table.items()):
        if pd.api.types.infer_dtype(column) == "boolean":
            table.isetitem(place, column.map({True: "TRUE", False: "FALSE"}))
    return table.to_csv(index=False, sep=separator, lineterminator="\n")


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write CSV, TSV, JSON Lines, xlsx or Parquet. An existing file is replaced only by a whole one."""
    path = Path(path)
    check_destination(path)
    with replacing(path) as scratch:
        match path.suffix.lower():
            case ".xlsx":
                _write_workbook(table, scratch, path)
            case ".parquet":
                mixed = {name: "str" for name in table if table[name].dropna().map(type).nunique() > 1}
                table.astype(mixed).to_parquet(scratch, index=False)
            case ".jsonl":
                records = table.astype(object).where(table.notna(), None).to_dict("records")
                lines = (json.dumps(record, ensure_ascii=False, default=str) + "\n" for record in records)
                scratch.write_bytes("".join(lines).encode())
            case suffix:
                scratch.write_bytes(as_text(table, "\t" if suffix == ".tsv" else ",").encode())


def _write_workbook(table: pd.DataFrame, scratch: Path, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    cells = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    rows = [
        [str(v) if isinstance(v, list | dict) else v for v in row] for row in [list(table.columns), *cells]
    ]
    texts = (value for row in rows for value in row if isinstance(value, str))
    if len(table) > _WORKBOOK_ROWS or any(
        len(t) > _WORKBOOK_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(t) for t in texts
    ):
        raise WuglabError(
            f"{path}: a workbook holds {_WORKBOOK_ROWS:,} rows, {_WORKBOOK_CHARACTERS:,} characters a cell "
            "and no control characters, and this table does not fit. Write a .csv file."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("wuglab")

    def cell(value: Any) -> Any:
        made = WriteOnlyCell(sheet, value)
        if isinstance(value, str):
            made.data_type = "s"  # or text that begins with "=" would become a formula
        return made

    for row in rows:
        sheet.append([cell(value) for value in row])
    book.save(scratch)

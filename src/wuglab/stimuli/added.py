"""Our columns beside the user's: naming them, and telling them from the user's afterwards."""

import hashlib
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

_MARK, _ADDED = "_wuglab", "wuglab_columns"
_ROW_NUMBERS = ("", "index", "level_0", "Unnamed: 0")  # as R and pandas call them
LONG_CELL, MANY_ROWS = 1000, 10
"""A cell of more characters than this, that would stand on more rows than this, is shortened."""


def _marks(columns: Iterable[Any], name: str) -> int:
    """The most marks that a column of this name has, or -1 if there is no such column."""
    rests = (column[len(name) :] for column in columns if isinstance(column, str) and column.startswith(name))
    return max((rest.count(_MARK) for rest in rests if not rest.replace(_MARK, "")), default=-1)


def free_name(columns: Iterable[Any], name: str) -> str:
    """The name under which to add one of our columns."""
    return name + _MARK * (_marks(columns, name) + 1)


def ours(table: pd.DataFrame, name: str) -> str:
    """The name under which one of our columns was added."""
    return name + _MARK * max(_marks(table.columns, name), 0)


def place_of(table: pd.DataFrame, name: str) -> int:
    """Where the last column of this name stands, or -1."""
    own = ours(table, name)
    return max((place for place, column in enumerate(table.columns) if column == own), default=-1)


def ours_after(table: pd.DataFrame, name: str, measure: str) -> list[str]:
    """Our column `model` or `seed`, in a list, if the result has it. A result remembers which columns are
    ours. One that has been through a file does not, and there ours follow the `measure`."""
    own = ours(table, name)
    remembered = own in table.columns and own in table.attrs.get(_ADDED, ())
    return [own] if remembered or place_of(table, name) > place_of(table, measure) >= 0 else []


def given_columns(table: pd.DataFrame, first: int) -> pd.DataFrame:
    """The user's own part of a result, less any row numbers. Unless the result remembers, ours begin at the
    place `first`."""
    added = table.attrs.get(_ADDED)
    own = [name not in added if added else place < first for place, name in enumerate(table.columns)]
    return table.iloc[:, [i for i, name in enumerate(table.columns) if own[i] and name not in _ROW_NUMBERS]]


def _short(cell: Any) -> Any:
    text = str(list(cell) if isinstance(cell, np.ndarray) else cell) if np.iterable(cell) else cell
    if not isinstance(text, str) or len(text) <= LONG_CELL:
        return cell
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
    return f"{text[:60]}… [{len(text):,} characters, {digest}]"


def shortened(table: pd.DataFrame, counts: np.ndarray) -> pd.DataFrame:
    """The table with each long cell cut short in the rows that will be repeated many times, so that a result
    grows no faster than its text. Equal cells stay equal, and others stay apart."""
    table, many = table.copy(), (counts > MANY_ROWS).tolist()
    for place, (_, column) in enumerate(table.items() if any(many) else ()):
        if column.dtype.kind == "O":
            cells = column.tolist()
            short = [_short(cell) if repeated else cell for cell, repeated in zip(cells, many)]
            if any(a is not b for a, b in zip(cells, short)):
                note = f"Cells of '{column.name}' over {LONG_CELL:,} characters are shortened in the result."
                warnings.warn(note, stacklevel=2)
                table.isetitem(place, pd.Series(short, index=table.index, dtype=object))
    return table


def extended(table: pd.DataFrame, rows: np.ndarray, added: Mapping[str, Any]) -> pd.DataFrame:
    """The user's columns at these `rows`, then ours. If each row is there once, the index is kept."""
    in_place = np.array_equal(rows, np.arange(len(table)))
    result = table.copy() if in_place else table.iloc[rows].reset_index(drop=True)
    result.attrs, width = {}, table.shape[1]
    for name, values in added.items():
        if (free := free_name(result.columns, name)) != name:
            warnings.warn(f"Your column '{name}' is kept as it is; the new one is '{free}'.", stacklevel=2)
        result[free] = values
    result.attrs = {_ADDED: list(result.columns[width:])}
    return result

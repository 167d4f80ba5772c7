"""Finding the user's columns in a table, and reading their cells as text."""

import numbers
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wuglab.errors import WuglabError, require_choice

MAX_CHARACTERS = 1_000_000
NAMES = "sentence prefix continuation suffix sentence_good sentence_bad image words candidates chat".split()
"""The columns that have a meaning to wuglab."""

Layouts = Sequence[Sequence[str]]
"""Sets of columns, any one of which makes a table usable."""

_SURROGATE = re.compile("[\ud800-\udfff]")


def plain(name: object) -> str:
    """A column name, without the differences of case and spacing that people introduce."""
    return re.sub(r"[\s_.-]+", "_", str(name).strip().casefold())


def names_of(names: Any) -> list[Any]:
    """One column's name, several, or None, as a list."""
    if isinstance(names, set | frozenset) and len(names) > 1:
        raise WuglabError("A set has no order, so the result would vary. Give a list.")
    return (
        [] if names is None else [names] if isinstance(names, str) or not np.iterable(names) else list(names)
    )


def first_layout(header: Sequence[object], layouts: Layouts) -> Sequence[str] | None:
    names = {plain(name) for name in header}
    return next((layout for layout in layouts if all(plain(name) in names for name in layout)), None)


def missing_columns(source: str, header: Sequence[object], layouts: Layouts) -> WuglabError:
    wanted = ", or ".join(" and ".join(f"'{name}'" for name in layout) for layout in layouts[:3])
    found = ", ".join(str(name)[:40] for name in header) or "none"
    return WuglabError(
        f"{source} needs the columns {wanted}, but its columns are: {found}. "
        "Rename them, or name yours with --column NAME=YOURS (in Python, columns={NAME: YOURS})."
    )


def as_text(cell: Any) -> str:
    """A cell's text. A whole number has no decimal point, whatever type its column has come to have."""
    if isinstance(cell, str):
        if not cell.isascii() and _SURROGATE.search(cell):
            raise WuglabError("holds half of a character, which is not text. Check the file's encoding.")
        return cell
    if isinstance(cell, numbers.Integral) and not isinstance(cell, bool):
        return str(cell)
    if isinstance(cell, float | np.floating) and abs(cell) < 2 ** (np.finfo(type(cell)).nmant + 1):
        return np.format_float_positional(cell, trim="-")
    raise WuglabError(
        f"holds {cell!r:.60} of the type {type(cell).__name__}, not text. "
        "Give the text that the model should "
        "see; for several parts, give a table with a column for each."
    )


def _as_table(given: Any) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, pd.Series):
        return given.to_frame("sentence")
    if isinstance(given, bytes | bytearray | Set) or not isinstance(given, Iterable):
        raise WuglabError(
            f"A {type(given).__name__} is not a table. "
            "Give a DataFrame, a list of sentences or a file's name."
        )
    rows = [given] if isinstance(given, str) else given if isinstance(given, Mapping) else list(given)
    try:
        if isinstance(rows, Mapping) or (rows and all(isinstance(row, Mapping) for row in rows)):
            return pd.DataFrame(rows)
    except (ValueError, TypeError) as error:
        raise WuglabError(
            f"This is not a table ({error}). Give each column as a list of one length."
        ) from None
    return pd.DataFrame({"sentence": pd.Series(dict(enumerate(rows)), dtype=object).reset_index(drop=True)})


class Columns:
    """A table whose columns are asked for by our names. `renamed` maps ours to the user's, and those that
    are `ignored` have no meaning in this table."""

    def __init__(
        self, table: Any, renamed: Mapping[str, str] | None = None, ignored: Collection[str] = ()
    ) -> None:
        self.table = _as_table(table)
        self.source: str = self.table.attrs.get("source", "the table")
        if not isinstance(renamed, Mapping | None):
            raise WuglabError("Give columns= as our names mapped to yours, such as {'sentence': 'text'}.")
        self._renamed, self._ignored = dict(renamed or {}), ignored
        self._read: set[str] = set()
        for ours, theirs in self._renamed.items():
            require_choice("column to name", ours, NAMES)
            if first_layout(list(self.table.columns), [[theirs]]) is None:
                raise missing_columns(self.source, list(self.table.columns), [[theirs]])

    def __len__(self) -> int:
        return len(self.table)

    def _places(self, name: str) -> list[int]:
        theirs = self._renamed.get(name, name)
        header, named_by_user = list(self.table.columns), name in self._renamed or name not in NAMES
        exact = [i for i, column in enumerate(header) if column == theirs and named_by_user]
        return exact or [i for i, column in enumerate(header) if plain(column) == plain(theirs)]

    def named(self, name: str) -> bool:
        """Whether the user has said which column this is."""
        return name in self._renamed

    def has(self, name: str) -> bool:
        """Whether the table has this column. One that the user has given another meaning does not count."""
        if name in self._ignored or not (places := self._places(name)):
            return False
        others = [
            other for other in self._renamed if other != name and name in NAMES and not self.named(name)
        ]
        return not any(self._places(other) == places for other in others)

    def layout(self, layouts: Layouts) -> Sequence[str]:
        """The first layout that the table has. One that the user has named comes first."""
        for layout in sorted(layouts, key=lambda names: not any(name in self._renamed for name in names)):
            if all(map(self.has, layout)):
                return layout
        raise missing_columns(self.source, list(self.table.columns), layouts)

    def _place(self, name: str) -> int:
        if not (places := self._places(name)):
            raise missing_columns(self.source, list(self.table.columns), [[name]])
        if len(places) > 1:
            raise WuglabError(f"{self.source} has more than one column called '{name}'. Rename all but one.")
        return places[0]

    def find(self, name: str) -> Any:
        """The table's own name for a column."""
        return self.table.columns[self._place(name)]

    def values(self, name: str) -> list[Any]:
        """A column's cells, with None for those that are missing."""
        column = self.table.iloc[:, self._place(name)]
        self._read.add(name)
        cells = list(column.array) if pd.api.types.is_float_dtype(column) else column.tolist()
        return [None if missing else value for value, missing in zip(cells, column.isna().tolist())]

    def require_read(self, *may_be_unread: str) -> None:
        """Refuse a column that the user has named and that nothing has asked for."""
        for name in self._renamed:
            if name not in self._read and name not in may_be_unread:
                raise WuglabError(
                    f"'{self._renamed[name]}' is named as the column '{name}', which is not used here "
                    f"({', '.join(sorted(self._read))} would be). Leave it out."
                )

    def text(self, cell: Any, row: int, name: str, may_be_empty: bool = False) -> str:
        """One cell, or one member of a cell, as text."""
        try:
            text = "" if cell is None else as_text(cell)
            if not may_be_empty and not text.strip():
                raise WuglabError("is empty. Fill it in, or delete the row.")
            if len(text) > MAX_CHARACTERS:
                raise WuglabError(
                    f"is over the limit of {MAX_CHARACTERS:,} characters. Split it over several rows."
                )
        except WuglabError as error:
            raise WuglabError(f"{self.where(row)}: '{name}' {error}") from None
        return text

    def texts(self, name: str, *, may_be_empty: bool = False) -> list[str]:
        """A column of what a model is to read."""
        return [self.text(cell, row, name, may_be_empty) for row, cell in enumerate(self.values(name))]

    def labels(self, name: str) -> list[str]:
        """A column of names for conditions or classes, which may be of any type."""
        cells = self.values(name)
        return [self.text(None if cell is None else str(cell), row, name) for row, cell in enumerate(cells)]

    def images(self) -> list[Any]:
        """Each row's image or None. A relative path is taken from the folder of the table's file."""
        if not self.has("image"):
            return [None] * len(self)
        folder = Path(self.table.attrs.get("folder", ""))
        images = []
        for cell in self.values("image"):
            if isinstance(cell, str | Path):
                name = Path(os.path.expanduser(str(cell).strip()))  # noqa: PTH111, since Path raises for ~x
                here = os.path.exists(name) and not os.path.exists(folder / name)  # noqa: PTH110, likewise
                cell = (name if here else folder / name) if str(cell).strip() else None
            images.append(cell)
        return images

    def where(self, row: int) -> str:
        """A row as the user would find it: by its line in the file, or by its label."""
        return f"{self.source}, row {self.table.index[row]}"

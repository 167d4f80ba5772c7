"""Finding the user's columns in a table, and adding ours beside them."""

import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab.errors import WuglabError

MAX_CHARACTERS = 1_000_000
NAMES = "sentence prefix continuation suffix sentence_good sentence_bad image words candidates chat".split()
"""The columns that have a meaning to wuglab."""

Layouts = Sequence[Sequence[str]]
"""Sets of columns, any one of which makes a table usable."""


def plain(name: object) -> str:
    """A column name, without the differences of case and spacing that people introduce."""
    return re.sub(r"[\s_.-]+", "_", str(name).strip().casefold())


def first_layout(header: Sequence[object], layouts: Layouts) -> Sequence[str] | None:
    names = {plain(name) for name in header}
    return next((layout for layout in layouts if all(plain(name) in names for name in layout)), None)


def missing_columns(source: str, header: Sequence[object], layouts: Layouts) -> WuglabError:
    wanted = ", or ".join(" and ".join(f"'{name}'" for name in layout) for layout in layouts)
    found = ", ".join(str(name)[:40] for name in header) or "none"
    return WuglabError(
        f"{source} needs the columns {wanted}, but its columns are: {found}. "
        "Rename them, or name yours with --column NAME=YOURS (in Python, columns={NAME: YOURS})."
    )


class Columns:
    """A table whose columns are asked for by our names. `renamed` maps ours to the user's."""

    def __init__(self, table: Any, renamed: Mapping[str, str] | None = None) -> None:
        if isinstance(table, str):
            table = [table]
        if not isinstance(table, pd.DataFrame | Mapping):
            rows = list(table)
            table = (
                rows if rows and isinstance(rows[0], Mapping) else {"sentence": pd.Series(rows, dtype=object)}
            )
        self.table: pd.DataFrame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
        self.source: str = self.table.attrs.get("source", "the table")
        self._renamed = dict(renamed or {})
        for theirs in self._renamed.values():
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
        return bool(self._places(name))

    def layout(self, layouts: Layouts) -> Sequence[str]:
        """The first layout that the table has. One that the user has named comes first."""
        for layout in sorted(layouts, key=lambda names: not any(name in self._renamed for name in names)):
            if all(map(self.has, layout)):
                return layout
        raise missing_columns(self.source, list(self.table.columns), layouts)

    def values(self, name: str) -> list[Any]:
        """A column's cells, with None for those that are missing."""
        self.layout([[name]])
        place, *others = self._places(name)
        if others:
            raise WuglabError(f"{self.source} has more than one column called '{name}'. Rename all but one.")
        column = self.table.iloc[:, place]
        return [None if missing else value for value, missing in zip(column.tolist(), column.isna())]

    def texts(self, name: str, *, may_be_empty: bool = False) -> list[str]:
        texts = ["" if value is None else str(value) for value in self.values(name)]
        for row, text in enumerate(texts):
            if not may_be_empty and not text.strip():
                raise WuglabError(f"{self.where(row)}: '{name}' is empty. Fill it in, or delete the row.")
            if len(text) > MAX_CHARACTERS:
                raise WuglabError(
                    f"{self.where(row)}: '{name}' is over the limit of {MAX_CHARACTERS:,} characters. "
                    "Split it over several rows."
                )
        return texts

    def images(self) -> list[Any]:
        """Each row's image or None. A relative path is taken from the folder of the table's file."""
        if not self.has("image"):
            return [None] * len(self)
        folder = Path(self.table.attrs.get("folder", ""))
        images = []
        for cell in self.values("image"):
            if isinstance(cell, str | Path):
                name = Path(str(cell).strip()).expanduser()
                beside = folder / name if (folder / name).exists() or not name.exists() else name
                cell = beside if str(cell).strip() else None
            images.append(cell)
        return images

    def where(self, row: int) -> str:
        """A row as the user would find it: by its line in the file, or by its label."""
        return f"{self.source}, row {self.table.index[row]}"

    def extended(self, added: Mapping[str, Any], rows: Sequence[int] | None = None) -> pd.DataFrame:
        """The user's columns unchanged, then ours. `rows` repeats their rows for a longer result."""
        result = self.table.copy() if rows is None else self.table.iloc[list(rows)].reset_index(drop=True)
        result.attrs = {}
        for name, values in added.items():
            ours = name
            while ours in result.columns:
                ours += "_wuglab"
            if ours != name:
                warnings.warn(
                    f"Your column '{name}' is kept as it is; the new one is '{ours}'.", stacklevel=3
                )
            result[ours] = values
        return result


def ours(table: pd.DataFrame, name: str) -> str:
    """The name under which one of our columns was added, if the user had a column of that name already."""
    while name + "_wuglab" in table.columns:
        name += "_wuglab"
    return name

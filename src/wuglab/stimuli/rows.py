"""From the numbered rows of a file or a sheet to a table."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from wuglab.errors import WuglabError
from wuglab.stimuli.columns import NAMES, Layouts, plain

HEADER_WITHIN = 50

Rows = list[tuple[int, list[Any]]]


def blank(cell: Any) -> bool:
    return cell is None or not str(cell).strip()


def likely_header(rows: Iterable[Sequence[Any]]) -> list[Any]:
    """For a message: the first of the widest rows, since a title above the header is narrower."""
    return max(([cell for cell in row if not blank(cell)] for row in rows), key=len, default=[])


def stimulus_places(header: Sequence[Any], layouts: Layouts) -> set[int]:
    """The columns whose text may be given to a model."""
    names = {plain(name) for layout in (*layouts, NAMES) for name in layout}
    return {place for place, name in enumerate(header) if plain(name) in names}


def from_rows(rows: Rows, source: str) -> pd.DataFrame:
    """A table from its header row and those below it."""
    filled = [(number, row) for number, row in rows if not all(map(blank, row))]
    if not filled:
        return pd.DataFrame()
    (_, header), *body = filled
    while blank(header[-1]):
        header = header[:-1]
    for number, row in body:
        if not all(map(blank, row[len(header) :])):
            raise WuglabError(
                f"{source}, row {number}: more cells than the header has names. "
                "Name every column, and put double quotes around a cell that holds the separator."
            )
        if len(header) > 1 and row[: len(header)] == header:
            raise WuglabError(f"{source}, row {number}: the header is repeated. Delete that row.")
    cells = [(row + [None] * len(header))[: len(header)] for _, row in body]
    names = ["" if name is None else str(name) for name in header]
    table = pd.DataFrame(cells, columns=names, index=[number for number, _ in body], dtype=object)
    used = [i for i, name in enumerate(names) if name.strip() or not all(blank(row[i]) for row in cells)]
    return table.iloc[:, used]

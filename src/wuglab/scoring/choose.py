"""`choose`: the probabilities of candidate continuations within their set."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wuglab.errors import WuglabError
from wuglab.scoring.items import Items, Reader
from wuglab.scoring.score import score_items
from wuglab.stimuli.columns import Columns


def choose(model: Any, table: Any, candidates: Sequence[str] | None = None, **options: Any) -> pd.DataFrame:
    """A row for each candidate continuation of each `prefix`, with its `probability` within the set.

    Without `candidates`, each row brings its own in a column `candidates`, separated by `|`.
    """
    reader = Reader(model, **options)
    columns = reader.table(table)
    prefix = columns.layout([("prefix",), ("sentence",)])[0]
    cells: list[Any] = [candidates] * len(columns) if candidates else columns.values("candidates")
    listed = [
        cell if np.iterable(cell) and not isinstance(cell, str) else str(cell or "").split("|")
        for cell in cells
    ]
    sets = [[member.strip() for member in members] for members in listed]
    for row, members in enumerate(sets):
        if not members or not all(members) or len(set(members)) < len(members):
            raise WuglabError(
                f"{columns.where(row)}: a candidate is empty or repeated. Give each once, as a|b|c."
            )
    rows = np.repeat(np.arange(len(columns)), [len(members) for members in sets])
    repeated = Columns(columns.table.iloc[rows], reader.renamed)
    flat = [member for members in sets for member in members]
    parts = {"prefix": repeated.texts(prefix, may_be_empty=True), "continuation": flat}
    if columns.named("suffix"):
        parts["suffix"] = repeated.texts("suffix", may_be_empty=True)
    found = score_items(Items(reader, repeated, parts, ["continuation"]))
    found = found.sort_values("row", kind="stable")
    found.insert(0, "candidate", [flat[row] for row in found["row"]])
    found["row"] = rows[found["row"]]
    found["probability"] = np.exp(
        found["logprob"] - found.groupby(["row", "variant"])["logprob"].transform(np.logaddexp.reduce)
    )
    return reader.result(columns, found)

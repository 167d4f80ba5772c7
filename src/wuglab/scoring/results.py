"""From what was found for items to the table that a user gets."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wuglab.scoring.items import Item, Items
from wuglab.stimuli.added import extended


def key_columns(items: Sequence[Item], flags: Sequence[str] | None = None) -> dict[str, Any]:
    """The columns that say whose each row of values is."""
    return {
        "row": np.array([item.row for item in items], dtype=np.int64),
        "variant": np.array([item.text.variant for item in items], dtype=np.int64),
        "flag": pd.array([item.flag() for item in items] if flags is None else flags, dtype="str"),
    }


def warn_of_flags(items: Items, rows: Sequence[int], flags: Sequence[str], model: str = "") -> None:
    """One warning for all that is flagged in a table."""
    if flagged := {items.owners[row]: flag for row, flag in zip(reversed(rows), reversed(flags)) if flag}:
        row = min(flagged)
        where = f"{model}, {items.columns.where(row)}" if model else items.columns.where(row)
        warnings.warn(f"{where}: {flagged[row]} ({len(flagged)} flagged in all).", stacklevel=2)


def labelled(items: Items, found: pd.DataFrame, model: str = "") -> pd.DataFrame:
    """Values with their `key_columns`, in the table's order: with its `row`, and the `model` and the `seed`
    if there are several."""
    warn_of_flags(items, found["row"].tolist(), found["flag"].tolist(), model)
    owners = np.asarray(items.owners, dtype=np.int64)[found["row"]]
    order = np.lexsort((found["row"], found["variant"], owners))
    found, words = found.assign(row=owners).iloc[order], items.reader.words
    keys: dict[str, Any] = {"model": model} if model else {}
    if words and len(words.seeds) > 1:
        keys["seed"] = np.array(words.seeds)[found["variant"]]
    return found.drop(columns=["variant", "flag"]).assign(**keys, flag=found["flag"].array)


def beside(table: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """The user's table with `labelled` values. It has a column `flag` only if something is flagged."""
    unshown = ["row"] if (found["flag"] != "").any() else ["row", "flag"]
    return extended(table, found["row"].to_numpy(), {n: found[n].array for n in found if n not in unshown})

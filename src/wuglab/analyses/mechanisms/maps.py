"""The maps' tables, and how alike two conditions' maps are."""

from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.estimates import BOUNDS, clusters_in
from wuglab.analyses.learning import in_usual_order
from wuglab.sources.contrast import CUES
from wuglab.sources.items import WORD
from wuglab.stats.similarity import concordance, correlation

MEASURES = {"concordance": concordance, "correlation": correlation}


def before_last_block(tables: Tables, rows: pd.DataFrame) -> pd.DataFrame:
    """An edit at the last block only reads the model's behaviour again."""
    last = rows["model"].map({name: model.layers - 1 for name, model in tables.models.items()})
    return rows[(rows["layer"] < last).fillna(False)]


def _similarities(items: pd.DataFrame) -> Iterator[list[object]]:
    """Of one model's and method's maps: real words' with each other, and the cues' with each other. Each two
    are paired by seed and item."""
    keys = [name for name in ("seed", "item", "levels") if name in items]
    wide = items.pivot(index=["condition", *keys], columns=["layer", "region"], values="odds")
    words = [name for name in items if name.startswith(WORD)]
    for first, second in combinations(items["condition"].unique(), 2):
        if first == "real" or {first, second} <= set(CUES):
            rows = items[items["condition"] == first].drop_duplicates(keys).set_index(keys)[words]
            rows = rows[rows.index.isin(wide.loc[second].index)]
            a, b = [wide.loc[name].loc[rows.index].to_numpy() for name in (first, second)]
            for name, measure in MEASURES.items() if len(rows) else ():
                yield [first, second, name, *measure(a, b, clusters_in(rows.reset_index()))]


def summarise(tables: Tables) -> dict[str, pd.DataFrame]:
    if "map_by_item" not in tables:
        return {}
    items = in_usual_order(tables["map_by_item"])
    cells = items.groupby(["model", "method", "condition", "layer", "region"], sort=False, as_index=False)
    rows = [
        [*key, *row]
        for key, own in before_last_block(tables, items).groupby(["model", "method"], sort=False)
        for row in _similarities(own)
    ]
    alike = pd.DataFrame(rows, columns=["model", "method", "first", "second", "measure", *BOUNDS])
    return {"map": cells.agg(odds=("odds", "mean"), accuracy=("flipped", "mean"))} | (
        {"map_similarity": alike} if rows else {}
    )

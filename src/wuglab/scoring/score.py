"""`score`: log-probabilities by item, word, token or region."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wuglab.engine.queries import scorable, summed
from wuglab.engine.stream import totals
from wuglab.scoring import units
from wuglab.scoring.items import Item, Items, Reader, key_columns
from wuglab.scoring.options import check_unit


def by_item(items: Items, block: Sequence[Item]) -> pd.DataFrame:
    reader, model = items.reader, items.reader.model
    spans = [item.tokens for item in block]
    queries = (
        q for i, item in enumerate(block) for q in summed(model, item.text, spans[i], i, pll=reader.pll)
    )
    logprobs = totals(model, queries, len(block), reader.vectors, lambda i: items.columns.where(block[i].row))
    counts = np.array([len(scorable(model, span)) for span in spans], dtype=np.int64)
    found = {"logprob": np.where(counts > 0, logprobs, np.nan), "n_tokens": counts}
    return pd.DataFrame(found | key_columns(block, [items.flag(item) for item in block]))


def score_items(items: Items, by: str = "item", details: bool = False, top: int = 0) -> pd.DataFrame:
    scorer = {
        "item": lambda block: by_item(items, block),
        "token": lambda block: units.by_token(items, block, details, top),
        "word": lambda block: units.by_word(items, block),
        "region": lambda block: units.by_region(items, block),
    }[by]
    return pd.concat([scorer(items.encode(rows)) for rows in items.blocks()], ignore_index=True)


def score(
    model: Any,
    table: Any,
    by: str = "item",
    *,
    regions: Sequence[str] | None = None,
    details: bool = False,
    top: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Score a table, or a list of sentences, `by` item, word, token or region.

    The table has `sentence`, or `prefix` and `continuation`, or the columns that `regions` names; and
    optionally `image`. By token, `details` adds rank and entropy, and `top` the likeliest tokens too.
    The `options` are those of `wuglab.scoring.items.Reader`. A masked model gives pseudo-log-likelihoods.
    """
    check_unit(by, regions, details or bool(top))
    reader = Reader(model, **options)
    items = reader.items(table, regions)
    return reader.result(items.columns, score_items(items, by, details, top))

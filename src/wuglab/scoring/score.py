"""`score`: log-probabilities by item, word, token or region."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wuglab.engine.modes import exact
from wuglab.engine.queries import scorable, summed
from wuglab.engine.stream import totals
from wuglab.scoring import units
from wuglab.scoring.evaluate import evaluate
from wuglab.scoring.items import Item, Items, table_items
from wuglab.scoring.options import check_unit
from wuglab.scoring.reader import Reader, table_from
from wuglab.scoring.results import key_columns
from wuglab.scoring.shards import ShardStore, in_shards
from wuglab.stimuli.columns import Columns, names_of
from wuglab.stimuli.tables import stimulus_layouts


def by_item(items: Items, block: Sequence[Item]) -> pd.DataFrame:
    reader, model = items.reader, items.reader.model
    spans = [item.tokens for item in block]
    queries = (
        q for i, item in enumerate(block) for q in summed(model, item.text, spans[i], i, pll=reader.pll)
    )
    logprobs = totals(model, queries, len(block), reader.vectors, lambda i: items.where(block[i].row))
    counts = np.array([len(scorable(model, span)) for span in spans], dtype=np.int64)
    found = {"logprob": np.where(counts > 0, logprobs, np.nan), "n_tokens": counts}
    return pd.DataFrame(found | key_columns(block))


@dataclass
class Scoring:
    """The task of scoring items `by` some unit."""

    items: Items
    by: str = "item"
    details: bool = False
    top: int = 0

    def survey(self) -> np.ndarray:
        items, counts = self.items, []
        for item in items.survey():
            spans = (
                items.words(item)
                if self.by == "word"
                else item.regions.values()
                if self.by == "region"
                else []
            )
            items.longest = max([items.longest, *(end - start for start, end in spans)])
            counts.append(len(item.tokens) if self.by == "token" else len(spans) or 1)
        return np.array(counts, dtype=np.int64)

    def run(self, store: ShardStore | None = None) -> pd.DataFrame:
        items = self.items
        scorer = {
            "item": lambda block: by_item(items, block),
            "token": lambda block: units.by_token(items, block, self.details, self.top),
            "word": lambda block: units.by_word(items, block),
            "region": lambda block: units.by_region(items, block),
        }[self.by]

        def settings(item: Item) -> list[Any]:
            return [
                self.by,
                bool(self.details or self.top),
                self.top,
                self.by == "word" and items.words(item),
            ]

        return in_shards([items], scorer, settings, store)


@exact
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
    """Score a table, a list of sentences or a file, `by` item, word, token or region.

    The table has `sentence`, or `prefix` and `continuation`, or the columns that `regions` names; and
    optionally `image`. By token, `details` adds rank and entropy, and `top` the likeliest tokens too. A
    masked model gives pseudo-log-likelihoods.

    `model` may be a list, or a mapping from labels to models; the result then gains a column `model`. The
    `options` are those of `wuglab.scoring.reader.Reader`, and `out`, a file to write the result to, which is
    checked first.
    """
    names, renamed = names_of(regions), options.get("columns")
    check_unit(by, names, details, top)
    columns = Columns(table_from(table, stimulus_layouts(names), renamed), renamed)

    def plan(reader: Reader) -> list[Scoring]:
        return [Scoring(table_items(reader, columns.table, names), by, details, top)]

    return evaluate(model, columns.table, plan, [columns.source], **options)

"""`score`: log-probabilities by item, word, token or region."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wuglab.engine.modes import exact
from wuglab.engine.queries import scorable, summed
from wuglab.engine.stream import totals
from wuglab.scoring import units
from wuglab.scoring.arguments import Models, TableLike, WordsLike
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
    model: Models,
    table: TableLike,
    by: str = "item",
    *,
    regions: Sequence[str] | None = None,
    details: bool = False,
    top: int = 0,
    start: str = "auto",
    chat: str | None = None,
    separator: str | None = None,
    columns: Mapping[str, str] | None = None,
    words: WordsLike | None = None,
    pll: str = "word",
    device: str = "auto",
    dtype: str = "auto",
    out: str | Path | None = None,
) -> pd.DataFrame:
    """Score sentences or continuations, by item, word, token or region.

    A masked model gives pseudo-log-likelihoods.

    Args:
        model: A hub name, `NAME@REVISION`, a folder or a loaded model; or several, as a list or as a mapping
            from labels.
        table: A table, a list of sentences or a file. It has `sentence`, or `prefix` and `continuation`, or
            the columns that `regions` names; and optionally `image` and `words`, a segmentation.
        by: `item`, `word`, `token` or `region`.
        regions: The columns that hold the text's regions, in order.
        details: By token: add `rank` and `entropy`.
        top: By token: add those, and this many likeliest tokens.
        start: `auto` puts one start token first, `none` puts none, and `space` adds a leading space.
        chat: A user's turn. The text is then the assistant's reply, in the model's chat template.
        separator: Join the parts of a text with exactly this, in place of the usual spacing.
        columns: Our name for a column, mapped to yours, such as `{"sentence": "text"}`. Two are read only if
            mapped: `chat`, each row's own turn, and `suffix`, what a masked model sees after the
            continuation.
        words: Learned words, or their file. Each row is used once for each of their seeds.
        pll: For masked models: `word` also masks a word's later pieces, and `original` does not.
        device: As for `load`, where the model is given by name.
        dtype: As for `load`, where the model is given by name.
        out: A file to write the result to. It is checked first, and an interrupted long call resumes.

    Returns:
        The table's columns, with `logprob` in nats. By item, it also has `n_tokens`. By word: `word`,
        `word_index`, `start`, `end`, `n_tokens`, and in bits `surprisal` (corrected for word boundaries) and
        `surprisal_raw`. By token: `token`, `token_index`, `start`, `end` and `surprisal_raw`, with any
        `top1`, `top1_logprob` and so on. By region: `region`, `content`, `start`, `end`, `n_tokens` and
        `surprisal_raw`. Then come `model` with several models, `seed` with several seeds of learned words,
        and `flag` if a row is doubtful.
    """
    names = names_of(regions)
    check_unit(by, names, details, top)
    given = Columns(table_from(table, stimulus_layouts(names), columns), columns)

    def plan(reader: Reader) -> list[Scoring]:
        return [Scoring(table_items(reader, given.table, names), by, details, top)]

    reader_for = partial(
        Reader,
        start=start,
        chat=chat,
        separator=separator,
        columns=columns,
        words=words,
        pll=pll,
        device=device,
        dtype=dtype,
    )
    return evaluate(model, given.table, plan, [given.source], reader_for, out)

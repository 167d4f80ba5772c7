"""`score`, `choose` and `generate`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wuglab.engine.generate import continue_greedily
from wuglab.engine.queries import scorable, summed
from wuglab.engine.stream import totals
from wuglab.errors import WuglabError, require_choice
from wuglab.scoring import units
from wuglab.scoring.items import Item, Items, Reader, key_columns
from wuglab.stimuli.columns import Columns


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
    require_choice("unit to score by", by, ("item", "word", "token", "region"))
    if (details or top) and by != "token":
        raise WuglabError("Rank, entropy and the top tokens are given for tokens only. Score by token.")
    if by == "region" and not regions:
        raise WuglabError(
            "Name the columns that hold the regions, in order, with --regions (in Python, regions=)."
        )
    reader = Reader(model, **options)
    items = reader.items(table, regions)
    return reader.result(items.columns, score_items(items, by, details, top))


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


def generate(model: Any, table: Any, tokens: int = 12, **options: Any) -> pd.DataFrame:
    """Continue each sentence greedily, for at most `tokens` tokens, in a column `generated`."""
    reader = Reader(model, **options)
    items = reader.items(table)
    block = items.encode()
    grown = continue_greedily(reader.model, [item.text for item in block], tokens, reader.vectors)
    decode, names, texts = reader.model.tokens.decode, reader.names, []
    for item, ids in zip(block, grown):
        own = item.text.ids[item.text.first :]  # decoded with them, or the first space could be dropped
        texts.append(decode(own + ids, names)[len(decode(own, names)) :])
    return reader.result(
        items.columns, pd.DataFrame({"generated": texts} | key_columns(block, [""] * len(block)))
    )

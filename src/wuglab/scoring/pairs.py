"""Minimal pairs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wuglab.engine.queries import Query, summed
from wuglab.engine.stream import totals
from wuglab.scoring.items import Item, Items, Reader, key_columns
from wuglab.stimuli.columns import Columns
from wuglab.stimuli.tables import PAIRS


def members(reader: Reader, columns: Columns) -> list[Items]:
    """The good and the bad member of each pair, after the row's `prefix` if the model is an
    encoder-decoder."""
    given = {"prefix": columns.texts("prefix")} if reader.model.kind == "seq2seq" else {}
    return [
        Items(reader, columns, {**given, name: columns.texts(name)}, [name]) for name in columns.layout(PAIRS)
    ]


def pair_flag(items: Items, good: Item, bad: Item) -> str:
    alike = "the two sentences tokenise alike" if good.text.ids == bad.text.ids else ""
    return "; ".join(dict.fromkeys(filter(None, [alike, items.flag(good), items.flag(bad)])))


def _margins(items: Items, goods: Sequence[Item], bads: Sequence[Item]) -> pd.DataFrame:
    reader, model = items.reader, items.reader.model

    def queries() -> Iterator[Query]:
        for output, (good, bad) in enumerate(zip(goods, bads)):
            if good.text.ids != bad.text.ids:
                yield from summed(model, good.text, good.tokens, output, 1, reader.pll)
                yield from summed(model, bad.text, bad.tokens, output, -1, reader.pll)

    margins = totals(
        model, queries(), len(goods), reader.vectors, lambda i: items.columns.where(goods[i].row)
    )
    # With no start token, members that differ in their first token cannot be compared.
    margins[
        [not good.text.first and good.text.ids[0] != bad.text.ids[0] for good, bad in zip(goods, bads)]
    ] = np.nan
    found = {"margin": margins, "correct": pd.arrays.BooleanArray(margins > 0, mask=~(np.abs(margins) > 0))}
    return pd.DataFrame(
        found | key_columns(goods, [pair_flag(items, good, bad) for good, bad in zip(goods, bads)])
    )


def pairs(model: Any, table: Any, **options: Any) -> pd.DataFrame:
    """Compare `sentence_good` with `sentence_bad`. `margin` is in nats, and `correct` is missing for a tie.

    The `options` are those of `wuglab.scoring.items.Reader`.
    """
    reader = Reader(model, **options)
    columns = reader.table(table)
    good, bad = members(reader, columns)
    blocks = [_margins(good, good.encode(rows), bad.encode(rows)) for rows in good.blocks()]
    return reader.result(columns, pd.concat(blocks, ignore_index=True))

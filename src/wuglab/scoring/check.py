"""Showing what would be fed and scored, without running the model."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from wuglab.engine.queries import scorable
from wuglab.scoring.items import Item, Reader
from wuglab.scoring.pairs import members, pair_flag
from wuglab.stimuli.tables import PAIRS, SENTENCES


def show_tokens(reader: Reader, item: Item) -> dict[str, Any]:
    """The tokens that are only context, and those that are scored."""
    model, text = reader.model, item.text
    scored = scorable(model, item.tokens)
    pieces = model.tokens.pieces(text.ids, reader.names)
    before = pieces[: scored.start]
    if isinstance(text.context, tuple):
        before = [*model.tokens.pieces(text.context), "=>", *before]
    elif text.context:
        before[: len(text.context.ids)] = [f"({len(text.context.ids)} tokens of frame and image)"]
    return {
        "text": text.text,
        "before": " ".join(before),
        "scored": " ".join(pieces[scored.start : scored.stop]),
        "after": " ".join(pieces[scored.stop :]),
        "n_tokens": len(scored),
    }


def check(model: Any, table: Any, *, regions: Sequence[str] | None = None, **options: Any) -> pd.DataFrame:
    """A row for each text: its tokens `before`, `scored` and `after`, and a `flag` for anything doubtful."""
    reader = Reader(model, **options)
    reader.variants = 1
    columns = reader.table(table)
    if not regions and columns.layout([*PAIRS, *SENTENCES]) in PAIRS:
        good, bad = members(reader, columns)
        found = [(item, pair_flag(good, *pair)) for pair in zip(good.encode(), bad.encode()) for item in pair]
    else:
        items = reader.items(table, regions)
        found = [(item, items.flag(item)) for item in items.encode()]
    return pd.DataFrame(
        [{"row": columns.table.index[i.row], **show_tokens(reader, i), "flag": flag} for i, flag in found]
    )

"""Showing what would be fed and scored, without running the model."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from wuglab.engine.queries import scorable
from wuglab.scoring.items import Item, table_items
from wuglab.scoring.pairs import Comparison
from wuglab.scoring.reader import Reader
from wuglab.stimuli.columns import Columns, names_of
from wuglab.stimuli.minimal_pairs import holds_pairs, pair_columns, read_pairs
from wuglab.stimuli.tables import SENTENCES, names_file, read_table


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


def check(
    model: Any, table: Any, *, regions: Sequence[str] | None = None, layout: str | None = None, **options: Any
) -> pd.DataFrame:
    """A row for each text: its tokens `before`, `scored` and `after`, and a `flag` for anything doubtful.

    The table is one for `score` or for `pairs`, and so are `regions`, `layout` and the `options`.
    """
    reader, names = Reader(model, **options), names_of(regions)
    reader.variants = 1
    if names_file(table):
        table = read_table(table, [names]) if names else read_pairs(table, reader.renamed, others=SENTENCES)
    columns = Columns(table, reader.renamed)
    if layout is not None or (not names and holds_pairs(columns)):
        task = Comparison(reader, pair_columns(columns.table, reader.renamed, layout), None)
        items, both = task.items, zip(task.items.encode(), task.bad.encode())
        found = [(item, task.flag(*pair)) for pair in both for item in pair]
    else:
        items = table_items(reader, columns.table, names)
        found = [(item, item.flag()) for item in items.encode()]
    columns = items.columns
    return pd.DataFrame(
        [{"row": columns.table.index[i.row], **show_tokens(reader, i), "flag": flag} for i, flag in found]
    )

"""Showing what would be fed and scored, without running the model."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from wuglab.engine.queries import scorable
from wuglab.scoring.arguments import ModelLike, TableLike, WordsLike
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
    model: ModelLike,
    table: TableLike,
    *,
    regions: Sequence[str] | None = None,
    layout: str | None = None,
    start: str = "auto",
    chat: str | None = None,
    separator: str | None = None,
    columns: Mapping[str, str] | None = None,
    words: WordsLike | None = None,
    pll: str = "word",
    device: str = "auto",
    dtype: str = "auto",
) -> pd.DataFrame:
    """Show the tokens that a model would be given and those that would be scored, without scoring them.

    Args:
        model: A hub name, `NAME@REVISION`, a folder or a loaded model.
        table: One for `score` or for `pairs`.
        regions: As for `score`.
        layout: As for `pairs`.
        start: As for `score`.
        chat: As for `score`.
        separator: As for `score`.
        columns: As for `score`.
        words: As for `score`.
        pll: As for `score`.
        device: As for `score`.
        dtype: As for `score`.

    Returns:
        A row for each text: the table's `row`, the `text`, the tokens that come `before`, are `scored` and
        come `after`, `n_tokens`, and a `flag` for anything doubtful.
    """
    reader = Reader(
        model,
        start=start,
        chat=chat,
        separator=separator,
        columns=columns,
        words=words,
        pll=pll,
        device=device,
        dtype=dtype,
    )
    names = names_of(regions)
    reader.variants = 1
    if names_file(table):
        table = read_table(table, [names]) if names else read_pairs(table, reader.renamed, others=SENTENCES)
    given = Columns(table, reader.renamed)
    if layout is not None or (not names and holds_pairs(given)):
        task = Comparison(reader, pair_columns(given.table, reader.renamed, layout), None)
        items, both = task.items, zip(task.items.encode(), task.bad.encode())
        found = [(item, task.flag(*pair)) for pair in both for item in pair]
    else:
        items = table_items(reader, given.table, names)
        found = [(item, item.flag()) for item in items.encode()]
    rows = items.columns.table.index
    return pd.DataFrame([{"row": rows[i.row], **show_tokens(reader, i), "flag": flag} for i, flag in found])

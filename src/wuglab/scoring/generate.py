"""`generate`: greedy continuations of a table's sentences."""

from collections.abc import Mapping

import pandas as pd

from wuglab.engine.generate import continue_greedily
from wuglab.engine.modes import exact
from wuglab.errors import require_whole_number
from wuglab.scoring.arguments import ModelLike, TableLike, WordsLike, refusing
from wuglab.scoring.items import table_items
from wuglab.scoring.reader import Reader
from wuglab.scoring.results import beside, key_columns, labelled


@exact
@refusing("pll", ["word"], "generate() masks nothing")
def generate(
    model: ModelLike,
    table: TableLike,
    tokens: int = 12,
    *,
    start: str = "auto",
    chat: str | None = None,
    separator: str | None = None,
    columns: Mapping[str, str] | None = None,
    words: WordsLike | None = None,
    device: str = "auto",
    dtype: str = "auto",
) -> pd.DataFrame:
    """Continue each text greedily.

    Args:
        model: A causal model, by hub name, by folder or loaded.
        table: The prompts, as for `score`.
        tokens: The most tokens to add. An end token stops a text sooner.
        start: As for `score`.
        chat: As for `score`.
        separator: As for `score`.
        columns: As for `score`.
        words: As for `score`.
        device: As for `score`.
        dtype: As for `score`.

    Returns:
        The table's columns and `generated`. Then come `seed` with several seeds of learned words, and `flag`
        if a row is doubtful.
    """
    require_whole_number("tokens", tokens, 1)
    reader = Reader(
        model,
        start=start,
        chat=chat,
        separator=separator,
        columns=columns,
        words=words,
        device=device,
        dtype=dtype,
    )
    items = table_items(reader, table)
    block = items.encode()
    grown = continue_greedily(reader.model, [item.text for item in block], tokens, reader.vectors)
    decode, names, texts = reader.model.tokens.decode, reader.names, []
    for item, ids in zip(block, grown):
        own = item.text.ids[item.text.first :]  # decoded with them, or the first space could be dropped
        texts.append(decode(own + ids, names)[len(decode(own, names)) :])
    return beside(
        items.columns.table, labelled(items, pd.DataFrame({"generated": texts} | key_columns(block)))
    )

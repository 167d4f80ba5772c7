"""`generate`: greedy continuations of a table's sentences."""

from typing import Any

import pandas as pd

from wuglab.engine.generate import continue_greedily
from wuglab.engine.modes import exact
from wuglab.errors import require_whole_number
from wuglab.scoring.items import table_items
from wuglab.scoring.reader import Reader
from wuglab.scoring.results import beside, key_columns, labelled


@exact
def generate(model: Any, table: Any, tokens: int = 12, **options: Any) -> pd.DataFrame:
    """Continue each sentence greedily, for at most `tokens` tokens, in a column `generated`."""
    require_whole_number("tokens", tokens, 1)
    reader = Reader(model, **options)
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

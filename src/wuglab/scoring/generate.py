"""`generate`: greedy continuations of a table's sentences."""

from typing import Any

import pandas as pd

from wuglab.engine.generate import continue_greedily
from wuglab.scoring.items import Reader, key_columns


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

"""Scoring a contrast's minimal pairs."""

from collections.abc import Sequence

import pandas as pd

from wuglab.analyses.learning.words import by_condition
from wuglab.engine.model import Model
from wuglab.scoring.pairs import pairs
from wuglab.sources.contrast import minimal_pairs
from wuglab.sources.items import ItemSet, item_keys, level_pairs, take_items, with_new_words
from wuglab.store.results import Result


def test_behaviour(
    model: Model, sets: Sequence[ItemSet], numbers: Sequence[range], **learned: Result
) -> Result:
    """Some items of each set, in each two levels: with real words, or one seed's words in each condition."""
    words, conditions = by_condition(learned), list(learned) or ["real"]
    chosen = [take_items(items, own) for items, own in zip(sets, numbers) if own]
    tested = [
        pair
        for items in chosen
        for pair in level_pairs(with_new_words(items, words.names) if words else items)
    ]
    table = pd.concat(map(minimal_pairs, tested), ignore_index=True)
    found = pairs(model, table, words=words, chat=sets[0].chat, margin_only=True)
    first, second = (
        found["margin"].to_numpy().reshape(-1, 2, len(conditions)).transpose(1, 2, 0).reshape(2, -1)
    )
    keys = pd.DataFrame({"condition": conditions}).merge(pd.concat(map(item_keys, tested)), how="cross")
    return {"margins_by_item": keys.assign(margin_first=first, margin_second=second)}

"""Scoring a contrast's minimal pairs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wuglab.analyses.learning.words import by_condition, words_in
from wuglab.engine.model import Model
from wuglab.scoring.pairs import pairs
from wuglab.scoring.score import score
from wuglab.sources.contrast import minimal_pairs, with_wrong_targets
from wuglab.sources.items import (
    ItemSet,
    exchanged,
    item_keys,
    level_pairs,
    roles_of,
    take_items,
    with_new_words,
)
from wuglab.stimuli.text import join
from wuglab.store.results import Result
from wuglab.store.values import Words


def _around_target(items: ItemSet, context: str) -> pd.DataFrame:
    place = list(items.texts).index(roles_of(items).target)
    rows = [
        ("".join(row[:place]), row[place], "".join(row[place + 1 :]))
        for row in items.texts.to_numpy().tolist()
    ]
    table = pd.DataFrame(rows, columns=["prefix", "continuation", "suffix"])
    return table.assign(prefix=f"{context} " + table["prefix"]) if context else table


def margins_by_item(
    model: Model,
    sets: Sequence[ItemSet],
    numbers: Sequence[range],
    target_only: bool,
    words: Words | None,
    conditions: Sequence[str],
    context: str = "",
) -> pd.DataFrame:
    """Some items of each set, in each two levels, under each condition's words and after any `context`.

    With `target_only`, which is for masked models, just the target is masked and scored. Items that have
    opposite words are scored again with those words `matching` the slot.
    """
    chosen = [take_items(items, own) for items, own in zip(sets, numbers) if own]
    tested = [
        pair
        for items in chosen
        for pair in level_pairs(with_new_words(items, words.names) if words else items)
    ]
    keys = pd.concat(map(item_keys, tested), ignore_index=True)
    crossed = np.repeat([bool(roles_of(i).opposite) for i in tested], [len(i) // 2 for i in tested])
    tested += [exchanged(items, opposite) for items in tested if (opposite := roles_of(items).opposite)]
    if target_only:
        table = pd.concat([_around_target(i, context) for i in (*tested, *map(with_wrong_targets, tested))])
        found = score(model, table, words=words, separator="", columns={"suffix": "suffix"})
        margins = np.subtract(*found["logprob"].to_numpy().reshape(2, -1))
    else:
        table = pd.concat(map(minimal_pairs, tested), ignore_index=True)
        table = table.assign(prefix=context) if context else table
        found = pairs(model, table, words=words, chat=sets[0].chat, margin_only=True)
        margins = found["margin"].to_numpy()
    margins = margins.reshape(-1, 2, len(conditions)).T  # condition, level, item
    flags = found.get("flag", pd.Series("", found.index)).to_numpy(object)
    flags = flags.reshape(1 + target_only, -1, 2, len(conditions)).max(axis=(0, 2)).T  # any of an item's
    columns = {"margin_first": margins[:, 0, : len(keys)], "margin_second": margins[:, 1, : len(keys)]}
    for level, name in enumerate(("matching_first", "matching_second") if crossed.any() else ()):
        columns[name] = np.full((len(conditions), len(keys)), np.nan)
        columns[name][:, crossed] = margins[:, level, len(keys) :]
    columns["flag"] = flags[:, : len(keys)]
    keys = pd.DataFrame({"condition": conditions}).merge(keys, how="cross")
    return keys.assign(**{name: values.flatten() for name, values in columns.items()})


def test_behaviour(
    model: Model,
    sets: Sequence[ItemSet],
    numbers: Sequence[range],
    target_only: bool,
    real: str = "real",
    **learned: Result,
) -> Result:
    """With the sets' own words, as the condition `real`, or with one seed's words in each condition."""
    words, conditions = by_condition(learned), list(learned) or [real]
    return {"margins_by_item": margins_by_item(model, sets, numbers, target_only, words, conditions)}


def test_in_context(
    model: Model,
    sets: Sequence[ItemSet],
    numbers: Sequence[range],
    target_only: bool,
    language: Result,
    untrained: Result,
) -> Result:
    """With one seed's untrained words, after the sentences that it drew, in a random order."""
    words = words_in(untrained)
    context = join(language["training_sets"]["sentence"].sample(frac=1, random_state=words.seeds[0]))[0]
    return {
        "margins_by_item": margins_by_item(model, sets, numbers, target_only, words, ["context"], context)
    }

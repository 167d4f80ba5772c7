"""The jobs that test real and new words on minimal pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wuglab.engine.model import Model
from wuglab.errors import WuglabError
from wuglab.models.frames import Frame
from wuglab.models.tokens import Tokens
from wuglab.scoring.pairs import pairs
from wuglab.stimuli.templates import Design, Entry, Split
from wuglab.store.results import Result
from wuglab.study.contrast.words import by_condition, chat_for
from wuglab.study.jobs import digest

_DRAWN: dict[str, list[dict[str, Entry]]] = {}
"""Pools of items by all that they depend on, since every seed's job asks for the same ones."""


@dataclass(frozen=True)
class Materials:
    """All that test items depend on."""

    design: Design
    single_tokens: bool
    pool: int
    chat: str

    def lists(self, tokens: Tokens, split: Split) -> dict[str, list[Entry]]:
        """The word lists, without two-form entries that the model splits into pieces."""
        lists = self.design.lists(split)
        for name, entries in lists.items():
            if self.single_tokens:
                words = [form for entry in entries if len(entry) > 1 for form in entry if " " not in form]
                split_up = {word for word, token in zip(words, tokens.single(words)) if token is None}
                lists[name] = [entry for entry in entries if split_up.isdisjoint(entry)]
            if not lists[name]:
                raise WuglabError(
                    f"No {split} entry of 'lexicon.{name}' is one token in both forms for this model. "
                    "Add commoner words, or set contrast.single_tokens = false."
                )
        return lists

    def items(
        self, model: Model, template: str, split: Split, count: int, deal: int = 0
    ) -> dict[int, dict[str, Entry]]:
        """By their numbers, the `deal`-th `count` items of the pool."""
        lists = self.lists(model.tokens, split)
        key = digest([self.design, template, lists, max(self.pool, count)])
        if key not in _DRAWN:
            _DRAWN[key] = self.design.draw(template, lists, max(self.pool, count))
        pool = _DRAWN[key]
        return {n % len(pool): pool[n % len(pool)] for n in range(deal * count, (deal + 1) * count)}


def count_words(model: Model, materials: Materials) -> Result:
    whole, kept = materials.design.lists("test"), materials.lists(model.tokens, "test")
    rows = [(name, len(materials.design.lexicon[name]), len(whole[name]), len(kept[name])) for name in whole]
    frame = model.tokens.frame_text(Frame(chat=chat_for(model, materials.chat)))
    return {
        "lexicon": pd.DataFrame(rows, columns=["list", "entries", "for_testing", "kept"]),
        "frames": pd.DataFrame({"frame": [frame]}),
    }


def test_behaviour(
    model: Model, materials: Materials, templates: Sequence[str], count: int, deal: int, **learned: Result
) -> Result:
    """Each item in both levels: with real words, or with one seed's words in each condition."""
    words = by_condition(learned)
    rows = [
        (
            number,
            item,
            *materials.design.pair(template, entries, level, words.names[level] if words else None),
        )
        for number, template in enumerate(templates)
        for item, entries in materials.items(model, template, "test", count, deal).items()
        for level in (0, 1)
    ]
    table = pd.DataFrame(rows, columns=["template", "item", "sentence_good", "sentence_bad"])
    conditions = list(learned) or ["real"]
    found = pairs(model, table, words=words, chat=chat_for(model, materials.chat), margin_only=True)
    first, second = (
        found["margin"].to_numpy().reshape(-1, 2, len(conditions)).transpose(1, 2, 0).reshape(2, -1)
    )
    keys = {name: np.tile(table[name][::2], len(conditions)) for name in ("template", "item")}
    by_item = pd.DataFrame(
        {
            "condition": np.repeat(conditions, len(table) // 2),
            **keys,
            "margin_first": first,
            "margin_second": second,
        }
    )
    return {"margins_by_item": by_item} | (
        {} if learned or deal else {"examples": table.groupby("template").head(4)}
    )

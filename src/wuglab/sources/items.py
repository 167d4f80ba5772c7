"""Stimuli in the one form that every analysis reads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from wuglab.sources.files import ImageFile
from wuglab.stimuli.text import join
from wuglab.store.digests import digest

WORD = "word:"
"""Begins the name of each column that says which entry of a word list an item has."""

FEWEST_WORDS = 5


def sampled_words(by_slot: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
    """The columns of clusters, from each slot's entry in each item. A slot with fewer than `FEWEST_WORDS` is
    no sample of anything, and is a fixed part of the design, as the template's own words are."""
    return {WORD + slot: words for slot, words in by_slot.items() if len(set(words)) >= FEWEST_WORDS}


@dataclass(frozen=True)
class Roles:
    """What the regions are for in a contrast: the `slots` carry a feature, which has these `levels`, the
    `target` agrees with it, and the `opposite` regions have the next level's form. Where there are several
    sets of new words, `word_set` is the one to test, or None for each in turn."""

    factor: str
    levels: tuple[str, ...]
    slots: tuple[str, ...]
    target: str
    opposite: tuple[str, ...] = ()
    word_set: int | None = None


@dataclass(frozen=True, eq=False)
class ItemSet:
    """Sentences that have the same regions. The three tables have a row for each item and condition.

    Attributes:
        texts: A column for each region, in order.
        conditions: A column for each factor.
        clusters: What was sampled: `item`, and `word:SLOT` for each word that was drawn from a list.
        separator: What joins the regions, or None for the usual spacing.
        chat: The user's turn that the sentences answer, if any.
        images: Each row's image, if any row has one.
        roles: In a contrast, where an item has a row for each level, one after another.
    """

    texts: pd.DataFrame
    conditions: pd.DataFrame
    clusters: pd.DataFrame
    separator: str | None = ""
    chat: str | None = None
    images: Sequence[ImageFile | None] = ()
    roles: Roles | None = None

    @cached_property
    def digest(self) -> str:
        return digest([getattr(self, field.name) for field in fields(self)])

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def keys(self) -> pd.DataFrame:
        """The columns that say which item and condition each row is."""
        return pd.concat([self.conditions, self.clusters], axis=1)

    def sentences(self) -> list[str]:
        return [join(parts, self.separator)[0] for parts in self.texts.to_numpy().tolist()]

    def rows(self, places: Any) -> "ItemSet":
        """Some of the rows, by place."""
        places = np.arange(len(self))[places]
        names = ("texts", "conditions", "clusters")
        tables = {name: getattr(self, name).iloc[places].reset_index(drop=True) for name in names}
        return replace(self, **tables, images=[self.images[place] for place in places] if self.images else ())

    def shards(self, size: int) -> Iterator["ItemSet"]:
        """Whole items, in order, about `size` rows at a time."""
        codes = pd.factorize(self.clusters["item"])[0]
        sizes = np.bincount(codes)
        shard = ((np.cumsum(sizes) - sizes) // size)[codes]
        return (self.rows(places) for places in pd.Series(shard).groupby(shard).indices.values())


def roles_of(items: ItemSet) -> Roles:
    assert items.roles, "only the sources of contrasts are given to the analyses that ask"
    return items.roles


def before_target(items: ItemSet) -> list[str]:
    regions = list(items.texts)
    return regions[: regions.index(roles_of(items).target)]


def from_slot(items: ItemSet) -> list[str]:
    """The regions before the target that can know the feature. There are none if the target comes first."""
    regions, slots = before_target(items), roles_of(items).slots
    return regions[next((place for place, name in enumerate(regions) if name in slots), len(regions)) :]


def take_items(items: ItemSet, numbers: range) -> ItemSet:
    """A contrast's items by number, going round to the first if they run out."""
    size = len(roles_of(items).levels)
    chosen = pd.unique(np.array(numbers) % (len(items) // size))
    return items.rows((chosen[:, None] * size + np.arange(size)).flatten())


def with_new_words(items: ItemSet, names: Sequence[str]) -> ItemSet:
    """A contrast with each level's new word in its slot."""
    roles = roles_of(items)
    (slot,) = roles.slots
    table = np.array(names, dtype=object).reshape(-1, len(roles.levels))
    turn = items.clusters["item"].to_numpy() % len(table)
    sets = turn if roles.word_set is None else np.full_like(turn, roles.word_set)
    words = table[sets, items.conditions[roles.factor].map(roles.levels.index).to_numpy()]
    spaces = items.texts[slot].str.extract(r"^(\s*)")[0]
    clusters = items.clusters.drop(columns=WORD + slot, errors="ignore")
    if len(table) > 1:
        clusters["new_words"] = ["/".join(own) for own in table[sets]]
    return replace(items, texts=items.texts.assign(**{slot: spaces + words}), clusters=clusters)


def level_pairs(items: ItemSet) -> Iterator[ItemSet]:
    """A contrast for each two levels, of the items whose target tells them apart. With more than two levels,
    the condition `levels` names them."""
    roles = roles_of(items)
    size = len(roles.levels)
    if size == 2:
        yield items
        return
    targets = items.texts[roles.target].to_numpy().reshape(-1, size)
    for first, second in combinations(range(size), 2):
        starts = np.flatnonzero(targets[:, first] != targets[:, second])[:, None] * size
        pair, levels = (
            items.rows((starts + [first, second]).flatten()),
            (roles.levels[first], roles.levels[second]),
        )
        turned = items.rows((starts + [(second - 1) % size, (first - 1) % size]).flatten())
        if len(pair):
            yield replace(
                pair,
                texts=pair.texts.assign(**{name: turned.texts[name] for name in roles.opposite}),
                conditions=pair.conditions.assign(levels="-".join(levels)),
                roles=replace(roles, levels=levels),
            )


def exchanged(items: ItemSet, regions: Sequence[str]) -> ItemSet:
    """A two-level contrast in which each sentence has the other level's words in these regions."""
    theirs = {name: items.texts[name].to_numpy()[items.texts.index ^ 1] for name in regions}
    return replace(items, texts=items.texts.assign(**theirs))


def with_fixed_opposite(items: ItemSet) -> ItemSet:
    """A two-level contrast in which both members of a pair have the same opposite words: the first level's in
    even items, and the second's in odd ones."""
    rows = items.texts.index // 2 * 2 + 1 - items.clusters["item"].to_numpy() % 2
    fixed = {name: items.texts[name].to_numpy()[rows] for name in roles_of(items).opposite}
    return replace(items, texts=items.texts.assign(**fixed))


def item_keys(items: ItemSet) -> pd.DataFrame:
    """A row for each item of a two-level contrast: its other conditions, and its clusters."""
    return items.keys.drop(columns=roles_of(items).factor)[::2].reset_index(drop=True)

"""Templates with `{slots}`, and drawing items for a contrast between two levels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

Entry = tuple[str, ...]
"""One form of a word, or one for each level."""

Split = Literal["test", "train", "development"]
_SPLITS: tuple[Split, ...] = ("test", "train", "test", "development", "test", "train")
_SLOT = re.compile(r"\{([^{}]+)\}")


def slots_of(template: str) -> list[str]:
    return _SLOT.findall(template)


def regions_of(template: str) -> dict[str, str]:
    """The template cut into regions: one for each slot, and one for each stretch of text between slots.

    A space goes with the region that follows it, as it does in a token.
    """
    regions: dict[str, str] = {}
    for piece in filter(None, re.split(r"(\s*\{[^{}]+\})", template)):
        name = next(iter(slots_of(piece)), piece.strip())
        while name in regions or (not slots_of(piece) and name in slots_of(template)):
            name += "'"
        regions[name] = piece
    return regions


def fill(template: str, words: Mapping[str, str]) -> str:
    return _SLOT.sub(lambda slot: words[slot[1]], template)


def list_of(slot: str) -> str:
    """The word list that fills a slot: `attractor2` takes a second word from `attractor`."""
    return slot.rstrip("0123456789")


def entry_of(text: str) -> Entry:
    return tuple(form.strip() for form in text.split("/"))


def split_of(index: int) -> Split:
    """Half of a held-out list is for testing. Its place decides, so no model changes a word's split."""
    return _SPLITS[index % len(_SPLITS)]


@dataclass(frozen=True)
class Design:
    """`slot` has the feature, `target` agrees with it, and the `opposite` lists take the other level."""

    slot: str
    target: str
    opposite: Sequence[str]
    held_out: Sequence[str]
    lexicon: Mapping[str, Sequence[str]]
    new_words: bool

    def lists(self, split: Split) -> dict[str, list[Entry]]:
        return {
            name: [
                entry_of(e)
                for i, e in enumerate(entries)
                if name not in self.held_out or split_of(i) == split
            ]
            for name, entries in self.lexicon.items()
        }

    def draw(self, template: str, lists: Mapping[str, Sequence[Entry]], count: int) -> list[dict[str, Entry]]:
        """Up to `count` different items. The n-th item of every template has the same target."""
        random = np.random.default_rng(0)
        turns = {name: random.permutation(len(lists[name])) for name in (self.target, self.slot)}
        free = [slot for slot in dict.fromkeys(slots_of(template)) if slot not in turns]
        items, seen = [], set()
        for index in range(count):
            for _ in range(30):
                laps = index // len(turns[self.slot])  # so that a slot's word meets every target
                item = {
                    name: lists[name][turns[name][(index + laps * (name == self.slot)) % len(turns[name])]]
                    for name in turns
                }
                for slot in free:
                    unused = [entry for entry in lists[list_of(slot)] if entry not in item.values()] or lists[
                        list_of(slot)
                    ]
                    item[slot] = unused[int(random.integers(len(unused)))]
                # A new word takes the slot, so items that differ only there would be one item twice.
                key = tuple(entry for name, entry in item.items() if name != self.slot or not self.new_words)
                if key not in seen:
                    seen.add(key)
                    items.append(item)
                    break
        return items

    def forms(
        self, item: Mapping[str, Entry], level: int, new_word: str | None = None, others: int | None = None
    ) -> dict[str, str]:
        """The item's words at a level. `others` is the level of the opposite lists, if not the other one."""
        opposite = 1 - level if others is None else others
        words = {
            slot: entry[(opposite if list_of(slot) in self.opposite else level) % len(entry)]
            for slot, entry in item.items()
        }
        return words | ({self.slot: new_word} if new_word else {})

    def pair(
        self, template: str, item: Mapping[str, Entry], level: int, new_word: str | None = None
    ) -> tuple[str, str]:
        """The sentence whose target agrees, and the one whose target does not."""
        words = self.forms(item, level, new_word)
        return fill(template, words), fill(template, words | {self.target: item[self.target][1 - level]})


def expand(sentences: Sequence[str], lists: Mapping[str, Sequence[Entry]], count: int) -> list[str]:
    """Up to `count` different sentences, from some that may have slots for words of one form."""
    made = []
    for index in range(max(count, len(sentences))):
        sentence, lap = sentences[index % len(sentences)], index // len(sentences)
        turn = lap + index % len(sentences) // 2
        made.append(
            fill(
                sentence,
                {
                    s: (words := lists[list_of(s)])[(turn + i) % len(words)][0]
                    for i, s in enumerate(slots_of(sentence))
                },
            )
        )
    return list(dict.fromkeys(made))[:count]

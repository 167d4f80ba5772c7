"""Templates with `{slots}`, and drawing words for them."""

import math
import re
from collections.abc import Container, Mapping, Sequence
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


def list_of(slot: str, lists: Container[str] = ()) -> str:
    """The word list that fills a slot: `attractor2` takes a second word from `attractor`."""
    return slot if slot in lists else slot.rstrip("0123456789")


def entry_of(text: str) -> Entry:
    return tuple(form.strip() for form in text.split("/"))


def split_of(index: int) -> Split:
    """Half of a held-out list is for testing. Its place decides, so no model changes a word's split."""
    return _SPLITS[index % len(_SPLITS)]


def draw_items(
    slots: Sequence[str],
    lists: Mapping[str, Sequence[Entry]],
    count: int,
    rotated: Sequence[str] = (),
    replaced: str | None = None,
) -> list[dict[str, Entry]]:
    """Up to `count` different items, each with an entry for every slot.

    The `rotated` slots, at most two, take their entries in turn, so that all are used equally and each of one
    meets each of the other. The rest are drawn at random, with no entry twice in an item. A new word will
    take the slot that is `replaced`, so items that differ only there count as one.
    """
    random = np.random.default_rng(0)
    turns = {name: random.permutation(len(lists[list_of(name, lists)])) for name in rotated}
    free = [slot for slot in dict.fromkeys(slots) if slot not in turns]
    possible = math.prod(len(lists[list_of(slot, lists)]) for slot in {*slots} - {replaced})
    items: list[dict[str, Entry]] = []
    seen = set()
    for index in range(count):
        for _ in range(30 * (len(items) < possible)):
            item = {
                name: lists[list_of(name, lists)][turn[(index + place * (index // len(turn))) % len(turn)]]
                for place, (name, turn) in enumerate(turns.items())
            }
            for slot in free:
                entries = lists[list_of(slot, lists)]
                unused = [entry for entry in entries if entry not in item.values()] or entries
                item[slot] = unused[int(random.integers(len(unused)))]
            key = tuple(entry for name, entry in item.items() if name != replaced)
            if key not in seen:
                seen.add(key)
                items.append(item)
                break
    return items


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
                    s: (words := lists[list_of(s, lists)])[(turn + i) % len(words)][0]
                    for i, s in enumerate(slots_of(sentence))
                },
            )
        )
    return list(dict.fromkeys(made))[:count]

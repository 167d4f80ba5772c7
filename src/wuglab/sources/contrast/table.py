"""A user's own test sentences, in each of which the right new word is compared with the others."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab.errors import WuglabError
from wuglab.sources.contrast.parts import Feature
from wuglab.sources.items import ItemSet, Roles, sampled_words
from wuglab.sources.table import factor_labels
from wuglab.stimuli.columns import Columns
from wuglab.stimuli.cues import neighbours, new_words_in
from wuglab.stimuli.minimal_pairs import BAD, GOOD
from wuglab.stimuli.tables import read_table
from wuglab.stimuli.templates import Entry
from wuglab.stimuli.validation import Several, Strict

Surroundings = tuple[str, str]
"""The text before a word, with the space that ends it, and the text after."""

_LAYOUTS = [[GOOD, BAD], ["sentence"]]


class Part(Strict):
    """The items that have these `levels` of the factors, and one set of new words. An item has a frame for
    each level of the contrast."""

    levels: list[str]
    word_set: int
    items: list[list[Surroundings]]


class TestTable(Strict):
    """In the study file, `table` names the file. Here, it holds the sentences."""

    table: list[Part]
    factors: Several[str] = []

    def item_sets(self, feature: Feature, real: Sequence[Entry], chat: str | None) -> list[ItemSet]:
        """With the `real` words in the slot, in turn."""
        found = []
        for number, part in enumerate(self.table):
            entries = [real[(number + item) % len(real)] for item in range(len(part.items))]
            texts = [
                (before.rstrip(), before[len(before.rstrip()) :] + word, after)
                for frames, entry in zip(part.items, entries)
                for (before, after), word in zip(frames, entry)
            ]
            cell = {"template": number, **dict(zip(self.factors, part.levels))}
            words = sampled_words({feature.slot: ["/".join(entry) for entry in entries]})
            clusters = pd.DataFrame({"item": range(len(entries)), **words})
            found.append(
                ItemSet(
                    pd.DataFrame(
                        texts, columns=[f"before {feature.slot}", feature.slot, f"after {feature.slot}"]
                    ),
                    pd.DataFrame([cell | {feature.name: level} for level in feature.levels] * len(entries)),
                    clusters.loc[clusters.index.repeat(len(feature.levels))].reset_index(drop=True),
                    chat=chat,
                    roles=Roles(
                        feature.name, tuple(feature.levels), (feature.slot,), feature.slot, (), part.word_set
                    ),
                )
            )
        return found

    def unfamiliar(self, levels: Sequence[str], taught: Sequence[set[tuple[str, str]]]) -> pd.DataFrame:
        """The `template`, `item` and, of more than two, `levels` of each comparison in which neither word has
        a neighbour that it was `taught` beside and the other was not."""
        rows = []
        for number, part in enumerate(self.table):
            own = taught[part.word_set * len(levels) :]
            for (item, frames), (a, b) in product(enumerate(part.items), combinations(range(len(levels)), 2)):
                if not any(neighbours(*frames[x]) & (own[x] - own[y]) for x, y in ((a, b), (b, a))):
                    rows.append((number, item, f"{levels[a]}-{levels[b]}"))
        return pd.DataFrame(rows, columns=["template", "item", "levels"]).iloc[:, : 2 + (len(levels) > 2)]


def _frames(columns: Columns, names: Sequence[str], size: int) -> Iterator[tuple[int, int, Surroundings]]:
    """Each row's number, with a word and a frame that it belongs in. A pair's bad sentence, unless it only
    has the wrong word, is a frame for the other word."""
    layout = columns.layout(_LAYOUTS)
    if len(layout) == 2 and size > 2:
        raise WuglabError(
            f"{columns.source} has pairs, which suit two levels. "
            "Give a column 'sentence', with the right word in each."
        )
    for row, texts in enumerate(zip(*map(columns.texts, layout))):
        found = []
        for text in map(str.strip, texts):
            if len(matches := new_words_in(text, names)) != 1:
                raise WuglabError(
                    f"{columns.where(row)}: '{text:.80}' has {len(matches)} new words. Write exactly one of "
                    f"{', '.join(names):.200} in it."
                )
            found.append((names.index(matches[0][0]), (text[: matches[0].start()], text[matches[0].end() :])))
        yield row, *found[0]
        if found[-1][1] != found[0][1]:
            if found[-1][0] != found[0][0]:
                raise WuglabError(
                    f"{columns.where(row)}: the pair differs in its new word and elsewhere too. "
                    "Let it differ in only one of them."
                )
            yield row, found[0][0] ^ 1, found[-1][1]


def read_test_table(
    path: Path, names: Sequence[str], size: int, factors: Sequence[str]
) -> list[dict[str, Any]]:
    """The content of `TestTable.table`, for a contrast of `size` levels.

    An item is the rows that share an `item`, if there is that column, and otherwise the n-th different
    sentence of each word.
    """
    columns = Columns(read_table(path, [[*layout, *factors] for layout in _LAYOUTS]))
    cells = list(zip(*(factor_labels(columns, name) for name in factors))) or [()] * len(columns)
    items = factor_labels(columns, "item") if columns.has("item") else [""] * len(columns)
    grouped: dict[tuple[Any, int], dict[str, list[dict[Surroundings, None]]]] = {}
    for row, word, frame in _frames(columns, names, size):
        by_level = grouped.setdefault((cells[row], word // size), {}).setdefault(
            items[row], [{} for _ in range(size)]
        )
        by_level[word % size][frame] = None
    parts = []
    for (cell, word_set), by_item in grouped.items():
        own = names[word_set * size :][:size]
        found: list[tuple[Surroundings, ...]] = []
        for item, by_level in by_item.items():
            if len(set(map(len, by_level))) > 1:
                counts = ", ".join(f"{len(frames)} for {name}" for name, frames in zip(own, by_level))
                among = "".join(f" in '{label}'" for label in cell) + f" in the item {item}" * bool(item)
                raise WuglabError(
                    f"{columns.source} has different numbers of sentences{among}: {counts}. Give each word "
                    "equally many, since they are tested in matched sets."
                )
            for frame in (
                f for n, frames in enumerate(by_level) for f in frames if any(f in e for e in by_level[:n])
            ):
                raise WuglabError(
                    f"{columns.source} has '{'___'.join(frame):.80}' for two words, so neither is the right "
                    "one there. Delete one."
                )
            found += zip(*by_level)
        parts.append({"levels": list(cell), "word_set": word_set, "items": list(dict.fromkeys(found))})
    if not parts:
        raise WuglabError(f"{columns.source} has no rows. Add some.")
    return parts

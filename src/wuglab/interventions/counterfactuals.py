"""Pairs of a base and a source, each with the label that should follow it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from wuglab.errors import WuglabError
from wuglab.interventions.edits import columns_of, with_residuals
from wuglab.interventions.traced import Traced, stretches, traced_tokens
from wuglab.scoring.arguments import ModelLike, TableLike, WordsLike
from wuglab.scoring.items import Item, Items, region_parts
from wuglab.scoring.reader import Reader
from wuglab.scoring.results import warn_of_flags
from wuglab.stimuli.columns import names_of
from wuglab.store.values import Site

BASE, SOURCE = 0, 1


class Counterfactuals:
    """What `wuglab.counterfactuals` returns. The unedited computation is kept from one call to the next.

    Attributes:
        table: A row for each example: `pair`, `base_class`, `source_class`, any `seed`, and the texts `base`
            and `source`.
        classes: The classes, in order of appearance.
        model: The loaded model.
        items: The tokenised texts.
        texts: `texts[example, side, label]` indexes `items`: the base or the source, followed by either's
            label.
    """

    def __init__(
        self,
        reader: Reader,
        items: Sequence[Item],
        texts: np.ndarray,
        table: pd.DataFrame,
        classes: tuple[str, ...],
    ) -> None:
        used, inverse = np.unique(texts, return_inverse=True)
        self.reader, self.model, self.classes = reader, reader.model, classes
        self.items, self.texts = [items[i] for i in used], inverse.reshape(texts.shape)
        self.table = table.reset_index(drop=True)
        self._traced: Traced | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def select(self, examples: slice | list[int] | np.ndarray) -> "Counterfactuals":
        """Some of the examples, by their places or by a mask."""
        return Counterfactuals(
            self.reader, self.items, self.texts[examples], self.table.iloc[examples], self.classes
        )

    def traced(self, sites: Sequence[Site]) -> Traced:
        """The unedited computation, with the activations that edits at these sites need."""
        self.model.refresh()
        found = self._traced
        if (
            found is None
            or found.state is not self.model.state
            or not with_residuals(self.model, sites) <= found.trace.points
        ):
            layers = range(len(self.model.blocks))
            every_layer = [
                Site(layer, "", component)
                for component in {site.component for site in sites}
                for layer in layers
            ]
            found = self._traced = None  # freed before the next is made
            found = self._traced = Traced(self.reader, self.items, every_layer)
        return found

    def parts(self, sites: Sequence[Site]) -> Iterator["Counterfactuals"]:
        """The examples, in as few parts as memory allows."""
        points = {
            (layer, c)
            for c in {"residual", *(s.component for s in sites)}
            for layer in range(len(self.model.blocks))
        }
        sizes = [traced_tokens(self.reader, self.items[text]) for text in self.texts[:, BASE, BASE]]
        for stretch in stretches(self.reader, points, sizes):
            yield self if len(stretch) == len(self) else self.select(list(stretch))

    def is_second(self, side: int) -> np.ndarray:
        """Whether each example's base or source is of the second class."""
        if len(self.classes) != 2:
            raise WuglabError(
                f"This needs two classes, and there are {len(self.classes)}. "
                "Give counterfactuals() condition=, a column with two values."
            )
        return (self.table[("base_class", "source_class")[side]] == self.classes[1]).to_numpy()

    def activations(self, sites: Sequence[Site]) -> list[tuple[np.ndarray, np.ndarray]]:
        """At each site, the activations of the bases and sources, each text once, and whether of the second
        class."""
        found: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in sites]
        for part in self.parts(sites):
            texts, first = np.unique(
                np.r_[part.texts[:, BASE, BASE], part.texts[:, SOURCE, SOURCE]], return_index=True
            )
            second = (
                np.r_[part.is_second(BASE), part.is_second(SOURCE)][first]
                if len(self.classes) == 2
                else first < 0
            )
            for site, parts in zip(sites, found):
                values, present = part.traced(sites).values(site, texts)
                parts.append(
                    (values[:, columns_of(self.model, site, values.shape[1])].numpy(), second[present])
                )
        return [
            (np.concatenate([x for x, _ in parts]), np.concatenate([y for _, y in parts])) for parts in found
        ]


def counterfactuals(
    model: ModelLike,
    base: TableLike,
    source: TableLike,
    regions: Sequence[str],
    *,
    label: str = "label",
    condition: str | None = None,
    both_ways: bool = True,
    following: Sequence[str] = (),
    start: str = "auto",
    chat: str | None = None,
    separator: str | None = None,
    columns: Mapping[str, str] | None = None,
    words: WordsLike | None = None,
    pll: str = "word",
    device: str = "auto",
    dtype: str = "auto",
) -> Counterfactuals:
    """Pair each row of `base` with that row of `source`.

    Args:
        model: A hub name, `NAME@REVISION`, a folder or a loaded model.
        base: The texts to edit: a table or file with the columns `regions` and `label`.
        source: The texts that activations are taken from, with the same columns.
        regions: The columns that hold the text's regions, in order.
        label: The column of the words that should come next.
        condition: A column of two classes, for the methods that need them. By default the labels are the
            classes.
        both_ways: Whether each pair is also used with its base as the source.
        following: Columns of text after the label, which a masked model sees.
        start: As for `score`.
        chat: As for `score`.
        separator: As for `score`.
        columns: As for `score`.
        words: As for `score`.
        pll: As for `score`.
        device: As for `score`.
        dtype: As for `score`.

    Returns:
        The examples, for `fit`, `intervene` and `attribute`.
    """
    reader = Reader(
        model,
        start=start,
        chat=chat,
        separator=separator,
        columns=columns,
        words=words,
        pll=pll,
        device=device,
        dtype=dtype,
    )
    regions, following = names_of(regions), names_of(following)
    sides = [reader.table(side, [[*regions, label, *following]]) for side in (base, source)]
    if len(sides[BASE]) != len(sides[SOURCE]) or not len(sides[BASE]):
        raise WuglabError(
            f"There are {len(sides[BASE])} bases and {len(sides[SOURCE])} sources. Give one of each a pair."
        )
    if label in (*regions, *following):
        raise WuglabError(f"'{label}' is the label, so leave it out of the regions.")
    labels = [side.texts(label) for side in sides]
    classes = [
        [text.strip() for text in (side.labels(condition) if condition else side.texts(label))]
        for side in sides
    ]
    items: list[Item] = []
    for side in sides:
        parts = region_parts(side, regions)
        after = {name: side.texts(name) for name in following}
        both = [Items(reader, side, {**parts, label: words, **after}, [label]) for words in labels]
        block = [item for each in both for item in each.encode()]
        warn_of_flags(both[0], [item.row for item in block], [item.flag() for item in block])
        items += block
    count = len(items) // 4
    texts = np.arange(len(items)).reshape(2, 2, count).transpose(2, 0, 1)
    rows = [item.row for item in items[:count]]
    table = pd.DataFrame(
        {
            "pair": rows,
            "base_class": np.array(classes[BASE])[rows],
            "source_class": np.array(classes[SOURCE])[rows],
        }
    )
    if reader.words:
        table["seed"] = [reader.words.seeds[item.text.variant] for item in items[:count]]
    if both_ways:
        turned = table.rename(columns={"base_class": "source_class", "source_class": "base_class"})
        texts = np.stack([texts, texts[:, ::-1, ::-1]], axis=1).reshape(-1, 2, 2)
        table = pd.concat([table, turned]).sort_index(kind="stable")
    for name, own in (("base", texts[:, BASE, BASE]), ("source", texts[:, SOURCE, SOURCE])):
        table[name] = [items[i].text.text[: items[i].scored[0]].rstrip() for i in own]
    return Counterfactuals(reader, items, texts, table, tuple(dict.fromkeys(classes[BASE] + classes[SOURCE])))

"""A table's rows as items: texts with named regions, ready for a model."""

import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wuglab import progress
from wuglab.engine.loading import load
from wuglab.errors import WuglabError, require_choice
from wuglab.models.encoded import Encoded
from wuglab.models.frames import Frame
from wuglab.models.pictures import open_image
from wuglab.scoring.options import check_pll
from wuglab.stimuli.columns import Columns
from wuglab.stimuli.tables import SENTENCES
from wuglab.stimuli.text import Span, join, word_spans
from wuglab.store.values import Site, Words

_BLOCK = 8192
_INVISIBLE = re.compile("[\u00a0\u00ad\u200b\u202f\ufeff]")  # come with text that is copied from a page


@dataclass(frozen=True, slots=True)
class Item:
    """One row of a table under one seed's new words. `scored` is the span of characters that gets a score."""

    row: int
    text: Encoded
    regions: Mapping[str, Span]
    scored: Span

    @property
    def tokens(self) -> range:
        """The scored tokens. One that begins before the scored span and ends inside it is among them."""
        if self.scored == (0, len(self.text.text)):
            return self.text.own
        found = self.text.tokens(self.scored)
        return range(found.start - bool(self.text.straddling(self.scored[0])), found.stop)

    def places(self, site: Site) -> range:
        """The tokens that a site picks. An empty region has none."""
        require_choice("region", site.region, self.regions)
        start, end = self.regions[site.region]
        found = self.text.tokens((start, end))
        if start < end and self.text.straddling(start):
            found = range(found.start - 1, found.stop)
        return {"last": found[-1:], "first": found[:1], "all": found}[site.position]


class Reader:
    """How a model is given text. Every call that takes a table takes these options.

    - `start`: `auto` feeds one start token, `none` feeds none, and `space` is `auto` and a leading space.
    - `chat`: a user's turn. The text is then the assistant's reply, in the model's chat template.
    - `separator`: join the parts with exactly this, in place of the usual spacing.
    - `columns`: our name for a column, mapped to the table's own. Two are read only if mapped: `chat`,
      each row's own turn, and `suffix`, what a masked model sees after the continuation.
    - `words`: learned words. With several seeds, the result has each row once for each `seed`.
    - `pll`: for masked models, `word` also masks the later pieces of a word, and `original` does not.
    """

    def __init__(
        self,
        model: Any,
        *,
        start: str = "auto",
        chat: str | None = None,
        separator: str | None = None,
        columns: Mapping[str, str] | None = None,
        words: Words | None = None,
        pll: str = "word",
    ) -> None:
        check_pll(pll)
        self.frame = Frame(start, chat)
        self.model = load(model)
        self.separator, self.renamed, self.words, self.pll = separator, columns, words, pll
        self.vectors = self.model.vectors(words)
        self.names = words.names if words else ()
        self.variants = len(words.seeds) if words else 1

    def table(self, table: Any) -> Columns:
        return Columns(table, self.renamed)

    def items(self, table: Any, regions: Sequence[str] | None = None) -> "Items":
        """Items from `sentence`, from `prefix` and `continuation`, or from region columns."""
        columns = self.table(table)
        if regions:
            parts = {name: columns.texts(name, may_be_empty=True) for name in regions}
            return Items(self, columns, parts, list(parts))
        if columns.layout(SENTENCES) == ("sentence",):
            if not columns.named("sentence") and columns.has("prefix") and columns.has("continuation"):
                raise WuglabError(
                    f"{columns.source} has 'sentence' as well as 'prefix' and 'continuation'. Say which to "
                    "score: --column sentence=sentence or --column prefix=prefix (in Python, columns={...})."
                )
            return Items(self, columns, {"sentence": columns.texts("sentence")}, ["sentence"])
        names = ["prefix", "continuation", *(["suffix"] if columns.named("suffix") else [])]
        parts = {name: columns.texts(name, may_be_empty=name != "continuation") for name in names}
        return Items(self, columns, parts, ["continuation"])

    def result(self, columns: Columns, found: pd.DataFrame) -> pd.DataFrame:
        """The user's table with what was found. `found` has `row`, `variant` and `flag` beside its values."""
        found = found.sort_values(["row", "variant"], kind="stable")
        added = {name: found[name].array for name in found if name not in ("row", "variant", "flag")}
        if self.words and self.variants > 1:
            added = {"seed": np.array(self.words.seeds)[found["variant"]], **added}
        flagged = found[found["flag"] != ""]
        if len(flagged):
            added["flag"] = found["flag"].array
            first, count = flagged.iloc[0], flagged["row"].nunique()
            warnings.warn(
                f"{columns.where(first['row'])}: {first['flag']} ({count} flagged in all).", stacklevel=3
            )
        in_place = np.array_equal(found["row"], np.arange(len(columns)))
        return columns.extended(added, None if in_place else found["row"].tolist())


class Items:
    """Checks every row at once, and tokenises a block of rows at a time."""

    def __init__(
        self, reader: Reader, columns: Columns, parts: Mapping[str, Sequence[str]], scored: Sequence[str]
    ) -> None:
        self.reader, self.columns, self._parts, self._scored = reader, columns, dict(parts), scored
        self._sources: Sequence[str] | None = None
        if reader.model.kind == "seq2seq":
            if "prefix" not in parts:
                raise WuglabError(
                    f"{reader.model.name} is an encoder-decoder, which scores a continuation given a prefix. "
                    "Give the columns 'prefix' and 'continuation'."
                )
            self._sources = self._parts.pop("prefix")
        self._chats = columns.texts("chat") if columns.named("chat") else None
        self._images = columns.images()
        files = {image: row for row, image in enumerate(self._images) if isinstance(image, Path)}
        for image, row in files.items():
            try:
                open_image(image)
            except WuglabError as error:
                raise WuglabError(f"{columns.where(row)}: {error}") from None

    def __len__(self) -> int:
        return len(self.columns)

    def encode(self, rows: Sequence[int] | None = None) -> list[Item]:
        """The rows' items, each row once for each seed of the new words."""
        reader, tokens = self.reader, self.reader.model.tokens
        chosen = range(len(self)) if rows is None else rows
        joined = [join([part[row] for part in self._parts.values()], reader.separator) for row in chosen]
        texts = tokens.encode(
            [text for text, _ in joined],
            reader.frame,
            reader.names,
            [self._images[row] for row in chosen],
            lambda i: self.columns.where(chosen[i]),
            self._chats and [self._chats[row] for row in chosen],
        )
        if self._sources is not None:
            sources = tokens.encoder_ids([self._sources[row].strip() for row in chosen])
            for row, source in zip(chosen, sources):
                if len(source) > reader.model.context:
                    raise WuglabError(
                        f"{self.columns.where(row)}: the prefix is over the encoder's limit of "
                        f"{reader.model.context} tokens. Shorten it."
                    )
            texts = [replace(text, context=source) for text, source in zip(texts, sources)]
        items = []
        for row, text, (_, spans) in zip(chosen, texts, joined):
            regions = dict(zip(self._parts, spans))
            scored = (regions[self._scored[0]][0], regions[self._scored[-1]][1])
            if reader.model.kind == "masked" and self._segmentations[row]:
                text = _segmented(text, self.words(Item(row, text, regions, scored)))
            items += [
                Item(row, replace(text, variant=v) if v else text, regions, scored)
                for v in range(reader.variants)
            ]
        return items

    @cached_property
    def _segmentations(self) -> list[Any]:
        """The user's own words for each row, as text or as a list, if the table has a column `words`."""
        cells = self.columns.values("words") if self.columns.has("words") else [None] * len(self)
        return [list(c) if np.iterable(c) and not isinstance(c, str) else str(c or "") for c in cells]

    def words(self, item: Item) -> list[Span]:
        """The words of an item's scored text."""
        try:
            return word_spans(item.text.text, item.scored, self._segmentations[item.row])
        except WuglabError as error:
            where, remedy = self.columns.where(item.row), "If it is no segmentation, rename it."
            raise WuglabError(f"{where}, column 'words': {error} {remedy}") from None

    def blocks(self) -> Iterator[list[int]]:
        """Rows in blocks of similar texts, which share the most."""
        parts = list(self._parts.values())
        order = sorted(
            range(len(self)), key=lambda row: (str(self._images[row]), *(part[row] for part in parts))
        )
        size = max(1, _BLOCK // self.reader.variants)
        if len(order) <= size:
            yield order
            return
        with progress.task("Scoring", len(order)) as advance:
            for start in range(0, len(order), size):
                yield order[start : start + size]
                advance(min(size, len(order) - start))

    def flag(self, item: Item, edges: Sequence[int] = ()) -> str:
        """What a user should know before trusting this item's score."""
        text, unknown = item.text, self.reader.model.tokens.unknown
        notes = []
        if unknown in text.ids[text.first :]:
            unknowns = [
                text.text[slice(*span)]
                for i, span in zip(text.ids[text.first :], text.offsets)
                if i == unknown
            ]
            notes.append(f"unknown token for '{' '.join(unknowns[:5])}'")
        if hidden := _INVISIBLE.search(text.text):
            notes.append(f"an invisible {unicodedata.name(hidden[0]).lower()} at character {hidden.start()}")
        for edge in sorted({*edges, *(start for start, _ in item.regions.values() if start)}):
            if token := text.straddling(edge):
                notes.append(f"the token '{token.strip()}' spans a join")
        return "; ".join(dict.fromkeys(notes))


def _segmented(text: Encoded, words: Sequence[Span]) -> Encoded:
    """The text with the user's words, in place of the tokenizer's, deciding what is masked together."""
    word_ids = list(text.word_ids)
    for number, span in enumerate(words, 1):
        for place in text.tokens(span):
            word_ids[place - text.first] = -number
    return replace(text, word_ids=word_ids)


def key_columns(items: Sequence[Item], flags: Sequence[str]) -> dict[str, Any]:
    """The columns that `Reader.result` needs."""
    return {
        "row": np.array([item.row for item in items], dtype=np.int64),
        "variant": np.array([item.text.variant for item in items], dtype=np.int64),
        "flag": pd.array(flags, dtype="str"),
    }

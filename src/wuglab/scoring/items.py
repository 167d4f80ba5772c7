"""A table's rows as items: texts with named regions, ready for a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wuglab.engine.model import Model
from wuglab.engine.queries import require_room
from wuglab.errors import WuglabError, require_choice
from wuglab.models.encoded import Encoded
from wuglab.models.pictures import Picture, open_image
from wuglab.scoring.reader import Reader
from wuglab.stimuli.columns import Columns, names_of
from wuglab.stimuli.oddities import oddities
from wuglab.stimuli.tables import SENTENCES, stimulus_layouts
from wuglab.stimuli.text import Span, join, word_spans
from wuglab.store.values import Site

_BLOCK = 8192
_MOST_NOTES = 6
_IMAGE_TOKEN_COST = 8  # in text tokens, since the vision encoder reads many patches for each


@dataclass(frozen=True, slots=True)
class Item:
    """One row of a table under one seed's new words. `scored` is the span of characters that gets a score,
    and `notes` are the doubts about it."""

    row: int
    text: Encoded
    regions: Mapping[str, Span]
    scored: Span
    notes: Sequence[str] = ()

    @property
    def tokens(self) -> range:
        """The scored tokens. One that begins before the scored span and ends inside it is among them."""
        return self.text.own if self.scored == (0, len(self.text.text)) else self.text.covering(self.scored)

    def cost(self, model: Model, shared: int = 0) -> int:
        """About how many tokens the model computes for this item, if it has the first `shared` already."""
        length, context = len(self.text.ids), self.text.context
        if model.kind == "masked":  # a copy of the text for each scored token
            return len(self.tokens) * min(length, model.context)
        if length > model.context:  # windows that overlap by half, and none before the first that is scored
            length = min(2 * length, model.context + 2 * len(self.tokens))
        if isinstance(context, Picture):
            return length - shared if shared else length + _IMAGE_TOKEN_COST * len(context.ids)
        return length - shared + len(context or ())

    def places(self, site: Site) -> range:
        """The tokens that a site picks. An empty region has none."""
        require_choice("region", site.region, self.regions)
        found = self.text.covering(self.regions[site.region])
        return {"last": found[-1:], "first": found[:1], "all": found}[site.position]

    def flag(self, edges: Sequence[int] = (), more: Sequence[str] = ()) -> str:
        """What a user should know before trusting this item's score. No token should span one of `edges`."""
        notes = [*more, *self.notes]
        for edge in sorted({*edges, *(start for start, _ in self.regions.values() if start)}):
            if token := self.text.straddling(edge):
                notes.append(f"the token '{token.strip()}' spans a join")
        notes = list(dict.fromkeys(filter(None, notes)))
        rest = [f"and {len(notes) - _MOST_NOTES} more"] if len(notes) > _MOST_NOTES else []
        return "; ".join(notes[:_MOST_NOTES] + rest)


class Items:
    """Texts that are joined from `parts`, and tokenised a block at a time.

    There is one for each row of the table, or for each entry of `owners`, which names its row.
    """

    def __init__(
        self,
        reader: Reader,
        columns: Columns,
        parts: Mapping[str, Sequence[str]],
        scored: Sequence[str],
        owners: Sequence[int] | None = None,
    ) -> None:
        self.reader, self.columns, self._parts = reader, columns, dict(parts)
        self.owners = range(len(columns)) if owners is None else owners
        self._sources: Sequence[str] | None = None
        if reader.model.kind == "seq2seq":
            if "prefix" not in parts or len(parts) == 1:
                raise WuglabError(
                    f"{reader.model.name} is an encoder-decoder, which scores a continuation given a "
                    "prefix. Give the columns 'prefix' and 'continuation'."
                )
            self._sources = [join([text], reader.separator)[0] for text in self._parts.pop("prefix")]
        self._scored = [name for name in scored if name in self._parts]
        self._chats = self._each(columns.texts("chat")) if columns.named("chat") else None
        self._images = self._each(columns.images())
        self._kept: dict[int, Item] = {}
        self.longest = 0
        """The most characters in a word, region or candidate of the result, once a task has surveyed it."""
        columns.require_read("words")
        files = {image: row for row, image in enumerate(self._images) if isinstance(image, Path)}
        for image, row in files.items():
            try:
                open_image(image)
            except WuglabError as error:
                raise WuglabError(f"{self.where(row)}: {error}") from None

    def __len__(self) -> int:
        return len(self.owners)

    def _each(self, cells: Sequence[Any]) -> list[Any]:
        return [cells[owner] for owner in self.owners]

    def where(self, row: int) -> str:
        return self.columns.where(self.owners[row])

    def survey(self) -> Iterator[Item]:
        """Every item in order, under one seed. This meets all that can be refused before a model runs."""
        for start in range(0, len(self), _BLOCK):
            for item in self._tokenise(range(start, min(start + _BLOCK, len(self)))):
                self.reader.surveyed_tokens += item.cost(self.reader.model) * self.reader.variants
                self.reader.room -= len(item.text.ids)
                if self.reader.room >= 0:
                    self._kept[item.row] = item
                yield item

    def encode(self, rows: Sequence[int] | None = None) -> list[Item]:
        """The rows' items, each row once for each seed of the new words."""
        chosen = range(len(self)) if rows is None else rows
        fresh = iter(self._tokenise([row for row in chosen if row not in self._kept]))
        items = [self._kept.pop(row) if row in self._kept else next(fresh) for row in chosen]
        return [
            Item(item.row, replace(item.text, variant=v), item.regions, item.scored, item.notes)
            if v
            else item
            for item in items
            for v in range(self.reader.variants)
        ]

    def _tokenise(self, rows: Sequence[int]) -> list[Item]:
        reader, model = self.reader, self.reader.model
        doubts: list[list[str]] = [[] for _ in rows]
        joined = [
            join([part[row] for part in self._parts.values()], reader.separator, notes)
            for row, notes in zip(rows, doubts)
        ]
        texts = model.tokens.encode(
            [text for text, _ in joined],
            reader.frame,
            reader.names,
            [self._images[row] for row in rows],
            lambda i: self.where(rows[i]),
            self._chats and [self._chats[row] for row in rows],
        )
        if self._sources is not None:
            sources = model.tokens.encode_sources([self._sources[row] for row in rows])
            for row, source, notes in zip(rows, sources, doubts):
                self._require_source(row, source)
                notes += [f"in the prefix, {note}" for note in self._doubts(source)]
            texts = [replace(text, context=source.ids) for text, source in zip(texts, sources)]
        items = []
        for row, text, (_, spans), notes in zip(rows, texts, joined, doubts):
            require_room(model, text)
            notes[:0] = self._doubts(text)
            if chat := self._chats[row] if self._chats else reader.frame.chat:
                notes += [f"in the chat prompt, {note}" for note in oddities(chat, reader.names)]
            regions = dict(zip(self._parts, spans))
            scored = (regions[self._scored[0]][0], regions[self._scored[-1]][1])
            item = Item(row, text, regions, scored, notes or ())
            if model.kind == "masked" and self._segmentations[row]:
                item = replace(item, text=_segmented(text, self.words(item)))
            items.append(item)
        return items

    def _require_source(self, row: int, source: Encoded) -> None:
        model = self.reader.model
        if not source.ids or len(source.ids) > model.context:
            problem = f"over the encoder's limit of {model.context} tokens" if source.ids else "empty"
            raise WuglabError(f"{self.where(row)}: the prefix is {problem}. Change it.")
        if max(source.ids) >= model.tokens.known:
            raise WuglabError(f"{self.where(row)}: the model has no vector for one of the prefix's tokens.")

    def _doubts(self, text: Encoded) -> list[str]:
        tokens, own = self.reader.model.tokens, text.ids[text.first : text.first + len(text.offsets)]
        notes = oddities(text.text, self.reader.names)
        if tokens.unknown in own:
            unknowns = [text.text[slice(*span)] for i, span in zip(own, text.offsets) if i == tokens.unknown]
            notes.insert(0, f"unknown token for '{' '.join(unknowns[:5]):.60}'")
        if special := tokens.specials.intersection(own) - {tokens.unknown}:
            notes.append(f"'{tokens.pieces([min(special)])[0]}' is a model's special token, not text")
        return notes

    @cached_property
    def _segmentations(self) -> list[Any]:
        """The user's own words for each row, as text or as a list, if the table has a column `words`."""
        columns = self.columns
        cells = columns.values("words") if columns.has("words") else [None] * len(columns)
        return self._each(
            [
                [columns.text(word, row, "words", True) for word in cell]
                if isinstance(cell, list | tuple | np.ndarray)
                else columns.text(cell, row, "words", True)
                for row, cell in enumerate(cells)
            ]
        )

    def words(self, item: Item) -> list[Span]:
        """The words of an item's scored text."""
        segmentation = self._segmentations[item.row]
        try:
            return word_spans(item.text.text, item.scored, segmentation)
        except WuglabError as error:
            remedy = "If it is no segmentation, rename it."
            raise WuglabError(f"{self.where(item.row)}, column 'words': {error} {remedy}") from None

    def blocks(self) -> Iterator[list[int]]:
        """Rows in blocks of similar texts, which share the most."""
        parts = list(self._parts.values())
        # An image in memory is known by where it first appears, since its address differs from run to run.
        first: dict[int, int] = {}
        images = [
            str(image) if isinstance(image, Path | None) else f"{first.setdefault(id(image), row):012}"
            for row, image in enumerate(self._images)
        ]
        order = sorted(range(len(self)), key=lambda row: (images[row], *(part[row] for part in parts)))
        size = max(1, _BLOCK // self.reader.variants)
        for start in range(0, max(len(order), 1), size):
            yield order[start : start + size]


def continued_parts(reader: Reader, columns: Columns, prefix: str = "prefix") -> dict[str, list[str]]:
    """Each row's prefix, and its suffix if that is named and the model can see it."""
    parts = {"prefix": columns.texts(prefix, may_be_empty=True), "continuation": []}
    suffixes = columns.texts("suffix", may_be_empty=True) if columns.named("suffix") else None
    return parts | ({"suffix": suffixes} if suffixes and reader.model.kind == "masked" else {})


def region_parts(columns: Columns, regions: Sequence[str]) -> dict[str, list[str]]:
    if len({columns.find(name) for name in regions}) < len(regions):
        raise WuglabError(
            f"A column is twice among the regions {', '.join(map(str, regions))}. Name each once."
        )
    return {name: columns.texts(name, may_be_empty=True) for name in regions}


def table_items(reader: Reader, table: Any, regions: Any = None) -> Items:
    """Items from `sentence`, from `prefix` and `continuation`, or from region columns."""
    regions = names_of(regions)
    columns = reader.table(table, stimulus_layouts(regions))
    if regions:
        return Items(reader, columns, region_parts(columns, regions), regions)
    if columns.layout(SENTENCES) != ("sentence",):
        parts = continued_parts(reader, columns) | {"continuation": columns.texts("continuation")}
        return Items(reader, columns, parts, ["continuation"])
    sentences = columns.texts("sentence")
    if not columns.named("sentence") and columns.has("prefix"):
        prefixes = columns.texts("prefix", may_be_empty=True)
        continued = columns.has("continuation")
        if continued or not all(s.strip().startswith(p.strip()) for s, p in zip(sentences, prefixes)):
            raise WuglabError(
                f"{columns.source} has 'sentence' as well as 'prefix'. Say which to score: --column "
                f"sentence=sentence for the sentence alone, or --column continuation="
                f"{'continuation' if continued else 'sentence'} for that after the prefix (in Python, "
                "columns={...})."
            )
    return Items(reader, columns, {"sentence": sentences}, ["sentence"])


def _segmented(text: Encoded, words: Sequence[Span]) -> Encoded:
    """The text with the user's words, in place of the tokenizer's, deciding what is masked together."""
    word_ids = list(text.word_ids)
    for number, span in enumerate(words, 1):
        for place in text.tokens(span):
            word_ids[place - text.first] = -number
    return replace(text, word_ids=word_ids)

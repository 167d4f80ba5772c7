"""Stimuli from templates and a lexicon, with any number of crossed factors."""

import copy
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator

from wuglab.errors import suggest
from wuglab.sources.base import StimulusSource, required_chat
from wuglab.sources.files import Folders, nested, path_for, read_entries
from wuglab.sources.items import ItemSet, sampled_words
from wuglab.stimuli.templates import Entry, Split, draw_items, entry_of, fill, list_of, regions_of, slots_of
from wuglab.stimuli.validation import Several, Strict, as_list

if TYPE_CHECKING:
    from wuglab.models.tokens import Tokens

MOST_ITEMS, _MOST_SENTENCES = 100_000, 2_000_000


class Template(BaseModel):
    """Every key but `text` is a factor."""

    model_config = ConfigDict(extra="allow", frozen=True)
    __pydantic_extra__: dict[str, int | str]
    text: str = Field(min_length=1)

    @property
    def factors(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


def _regions(template: Mapping[str, str], words: Mapping[str, str]) -> list[str]:
    """An empty word takes its space with it."""
    filled = ((piece, fill(piece, words)) for piece in template.values())
    parts = [text if text.strip() or text == piece else "" for piece, text in filled]
    first = next((place for place, part in enumerate(parts) if part), 0)
    return [part.lstrip() if place == first > 0 else part for place, part in enumerate(parts)]


class Templates(StimulusSource):
    """What the sources that fill templates from word lists have in common."""

    templates: list[Template] = Field(min_length=1)
    lexicon: dict[str, list[str]]

    @classmethod
    def _with_lexicon(
        cls, data: dict[str, Any], folders: Folders, levels: Callable[[str], Any]
    ) -> dict[str, Any]:
        data = copy.deepcopy(data)
        for name, given in nested(data, "lexicon").items():
            if isinstance(given, str):
                own = [str(level) for level in levels(name)] if isinstance(levels(name), list) else []
                data["lexicon"][name] = read_entries(given, path_for(folders, f"lexicon.{name}", given), own)
        return data

    @model_validator(mode="after")
    def _fillable(self) -> Self:
        for number, template in enumerate(self.templates, 1):
            first = self.templates[0].factors
            for slot in slots_of(template.text):
                if not self.lexicon.get(list_of(slot, self.lexicon)):
                    raise ValueError(
                        f"template {number} has the slot {{{slot}}}, for which [lexicon] has no words. "
                        f"{suggest(slot, self.lexicon)}"
                    )
            for name in template.factors.keys() ^ first.keys():
                raise ValueError(
                    f"the factor '{name}' is in only some templates (see template {number}). Give all the "
                    "same keys."
                )
            for name, level in template.factors.items():
                if type(level) is not type(first[name]):
                    raise ValueError(
                        f"the factor '{name}' is a number in some templates and text in others. Choose one."
                    )
        return self

    @property
    def cells(self) -> list[dict[str, Any]]:
        """The factors of each template."""
        return [template.factors for template in self.templates]

    def template_levels(self) -> dict[str, list[Any]]:
        """The factors whose levels are templates. With no keys to tell several apart, they are numbered."""
        cells = self.cells
        if not cells[0] and len(cells) > 1:
            return {"template": list(range(len(cells)))}
        return {name: list(dict.fromkeys(cell[name] for cell in cells)) for name in cells[0]}

    def _pieces(self, template: Template) -> dict[str, str]:
        """The template's regions by name."""
        return regions_of(template.text)

    def _item_set(
        self,
        number: int,
        items: Sequence[Mapping[str, Entry]],
        conditions: Sequence[Mapping[str, str]],
        form: Callable[[str, Mapping[str, str]], int],
        **options: Any,
    ) -> ItemSet:
        """Each item in each condition of one template. `form` says which of its forms a slot has there."""
        template = self.templates[number]
        regions, slots = self._pieces(template), list(dict.fromkeys(slots_of(template.text)))
        forms = [{slot: form(slot, condition) for slot in slots} for condition in conditions]
        texts = [
            _regions(regions, {slot: item[slot][own[slot] % len(item[slot])] for slot in slots})
            for item in items
            for own in forms
        ]
        words = {slot: ["/".join(item[slot]) for item in items] for slot in items[0]}
        clusters = pd.DataFrame({"item": range(len(items)), **sampled_words(words)})
        return ItemSet(
            pd.DataFrame(texts, columns=list(regions)),
            pd.DataFrame(
                [{"template": number, **dict(sorted(template.factors.items())), **c} for c in conditions]
                * len(items)
            ),
            clusters.loc[clusters.index.repeat(len(conditions))].reset_index(drop=True),
            **options,
        )


def _by_place(template: Template) -> dict[str, str]:
    """The regions, with each stretch of text named for what follows it."""
    regions = regions_of(template.text)
    later = [f"before {name}" for name in list(regions)[1:]] + ["at the end"]
    return {name if slots_of(piece) else place: piece for (name, piece), place in zip(regions.items(), later)}


class Factor(Strict):
    """The `lists` have a form for each of the `levels`."""

    levels: Several[str] = Field(min_length=2)
    lists: Several[str] = Field(min_length=1)


class CrossedTemplates(Templates):
    """Every item stands in every template, at every combination of the factors' levels."""

    factors: dict[str, Factor] = {}
    items: int = Field(default=40, ge=1, le=MOST_ITEMS)
    chat: str = ""

    @classmethod
    def with_files(cls, data: dict[str, Any], folders: Folders) -> dict[str, Any]:
        def levels(name: str) -> Any:
            factors = [f for f in nested(data, "factors").values() if isinstance(f, dict)]
            own = [factor for factor in factors if name in as_list(factor.get("lists"))]
            return own[0].get("levels") if len(own) == 1 else None

        return cls._with_lexicon(data, folders, levels)

    def _varying(self, name: str) -> dict[str, Factor]:
        return {key: factor for key, factor in self.factors.items() if name in factor.lists}

    @model_validator(mode="after")
    def _crossable(self) -> Self:
        used = {list_of(slot, self.lexicon) for t in self.templates for slot in slots_of(t.text)}
        for name in (*self.factors, *self.templates[0].factors):
            if name == "template" or (name in self.factors and name in self.templates[0].factors):
                raise ValueError(f"there is a factor '{name}' already. Rename this one.")
        for key, factor in self.factors.items():
            for name in set(factor.lists) - used:
                raise ValueError(
                    f"'factors.{key}' names the list '{name}', which no template has. {suggest(name, used)}"
                )
        for name, entries in self.lexicon.items():
            cells = [",".join(cell) for cell in product(*(f.levels for f in self._varying(name).values()))]
            for entry, count in Counter(entries).items():
                if len(entry_of(entry)) != len(cells) or count > 1:
                    shape = (
                        f"as '{'/'.join(cells)}'"
                        if len(cells) > 1
                        else "with no slash, or name the list in a factor"
                    )
                    raise ValueError(
                        f"'lexicon.{name}' has the entry '{entry}'. Write each entry once, {shape}."
                    )
        size = self.items * len(self.templates) * math.prod(len(f.levels) for f in self.factors.values())
        if size > _MOST_SENTENCES:
            raise ValueError(
                f"it would have {size:,} sentences, and the limit is {_MOST_SENTENCES:,}. Lower 'items'."
            )
        return self

    def levels(self) -> dict[str, list[Any]]:
        return {name: factor.levels for name, factor in self.factors.items()} | self.template_levels()

    def _pieces(self, template: Template) -> dict[str, str]:
        """Regions of one name are compared across templates, so a stretch of text is known by the slot that
        it leads to. It has its own words for a name only if they say the same."""
        own = _by_place(template)
        uses = {(place, piece.strip()) for each in self.templates for place, piece in _by_place(each).items()}
        places, texts = (Counter(column) for column in zip(*uses))
        plain = {
            place
            for place, text in uses
            if places[place] == texts[text] == 1 and not slots_of(text) and text not in places
        }
        return {piece.strip() if place in plain else place: piece for place, piece in own.items()}

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"factors": list(self.factors.items())}

    def item_sets(self, tokens: "Tokens | None", split: Split = "test", at_least: int = 0) -> list[ItemSet]:
        lists = {name: [entry_of(entry) for entry in entries] for name, entries in self.lexicon.items()}
        slots = list(dict.fromkeys(slot for template in self.templates for slot in slots_of(template.text)))
        longest = sorted(slots, key=lambda slot: -len(lists[list_of(slot, lists)]))[:1]
        items = draw_items(slots, lists, self.items, longest)
        crossed = product(*(factor.levels for factor in self.factors.values()))
        conditions = [dict(zip(self.factors, cell)) for cell in crossed]

        def form(slot: str, condition: Mapping[str, str]) -> int:
            place = 0
            for name, factor in self._varying(list_of(slot, lists)).items():
                place = place * len(factor.levels) + factor.levels.index(condition[name])
            return place

        chat = required_chat(tokens, self.chat)
        return [self._item_set(n, items, conditions, form, chat=chat) for n in range(len(self.templates))]

"""A contrast: templates in which one slot has a feature and a target must agree with it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import pandas as pd
from pydantic import Field, model_validator

from wuglab.errors import WuglabError
from wuglab.report.page import Section
from wuglab.sources.base import Example, chat_for
from wuglab.sources.contrast.checks import check_exposures, check_lexicon, check_templates
from wuglab.sources.contrast.parts import Feature, LanguageCue, NewWords, PictureSet, VisionCue
from wuglab.sources.contrast.recipes import RECIPES
from wuglab.sources.contrast.section import stimulus_section
from wuglab.sources.contrast.table import TestTable, read_test_table
from wuglab.sources.files import Folders, image_files, nested, path_for, read_entries, read_sentences
from wuglab.sources.items import ItemSet, Roles, exchanged, level_pairs, roles_of, take_items, with_new_words
from wuglab.sources.templates import MOST_ITEMS, Template, Templates
from wuglab.stimuli.cues import words_in_exposure
from wuglab.stimuli.templates import (
    Entry,
    Split,
    draw_items,
    entry_of,
    expand,
    fill,
    list_of,
    slots_of,
    split_of,
)
from wuglab.stimuli.validation import Several, as_list

if TYPE_CHECKING:
    from wuglab.models.tokens import Tokens

CUES = {"language": "text", "vision": "pictures"}
"""What new words may be taught by, and its name in a sentence."""


def with_wrong_targets(items: ItemSet) -> ItemSet:
    """A two-level contrast in which each sentence has the other level's target."""
    return exchanged(items, [roles_of(items).target])


def minimal_pairs(items: ItemSet) -> pd.DataFrame:
    sentences = {"sentence_good": items.texts, "sentence_bad": with_wrong_targets(items).texts}
    return pd.DataFrame({name: list(map("".join, t.to_numpy().tolist())) for name, t in sentences.items()})


def _strings(value: Any) -> list[str]:
    return [str(each) for each in value] if isinstance(value, list) else []


class Contrast(Templates):
    """Each template has a `pool` of items, of which each of the `seeds` is tested on `items`. With `cues`,
    each level has a new word, and exposures that teach it, and a `test` table may replace the templates.
    `labels` are what the report calls any levels, factors or regions."""

    recipe: Literal["default", "matched", "paper"] = "default"
    seeds: int = Field(default=20, ge=1, le=10_000)
    cues: Several[Literal["language", "vision"]] = []
    chat: str = "Complete the sentence."
    pool: int = Field(default=700, ge=1, le=MOST_ITEMS)
    items: int = Field(default=700, ge=1)
    contrast: Feature
    templates: list[Template] = []
    test: TestTable | None = None
    words: NewWords | None = None
    language: LanguageCue | None = None
    vision: VisionCue | None = None
    labels: dict[str, str] = {}

    default_analyses: ClassVar[tuple[str, ...]] = ("behaviour",)
    growing: ClassVar[tuple[str, ...]] = ("seeds",)
    incidental: ClassVar[tuple[str, ...]] = ("labels",)

    @classmethod
    def with_files(cls, data: dict[str, Any], folders: Folders) -> dict[str, Any]:
        levels, names = (
            _strings(nested(data, "contrast").get("levels")),
            _strings(nested(data, "words").get("names")),
        )
        data = cls._with_lexicon(data, folders, lambda _: levels)
        for key in ("anchors", "reference"):
            if isinstance(given := nested(data, "words").get(key), str):
                data["words"][key] = read_entries(given, path_for(folders, f"words.{key}", given), levels)
        texts = [
            ("language", "sentences"),
            ("language", "development"),
            ("vision", "captions"),
            ("words", "prompts"),
        ]
        for table, key in texts:
            if isinstance(given := nested(data, table).get(key), str):
                file = path_for(folders, f"{table}.{key}", given)
                data[table][key] = read_sentences(file, names if table == "language" else ())
        if isinstance(given := nested(data, "test").get("table"), str) and names and levels:
            file, factors = path_for(folders, "test.table", given), as_list(data["test"].get("factors", []))
            data["test"]["table"] = read_test_table(file, names, len(levels), list(map(str, factors)))
        for level in nested(data, "vision", "pictures"):
            if isinstance(given := nested(data, "vision", "pictures", level).get("folder"), str):
                folder = path_for(folders, f"vision.pictures.{level}.folder", given)
                data["vision"]["pictures"][level] = {"files": image_files(folder)}
        return data

    @classmethod
    def preset(cls, data: Mapping[str, Any]) -> dict[str, Any]:
        values = RECIPES.get(str(data.get("recipe")), {})
        return {key: table for key, table in values.items() if key != "vision" or data.get(key)}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        check_lexicon(self)
        check_templates(self)
        if self.cues:
            check_exposures(self)
        return self

    def implied_analyses(self) -> list[str]:
        return ["learning"] if self.cues else []

    def levels(self) -> dict[str, list[Any]]:
        return {self.contrast.name: self.contrast.levels} | self.template_levels()

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"cues": sorted(self.cues)}

    def design(self) -> Any:
        return self.contrast, self.templates, self.test

    @property
    def cells(self) -> list[dict[str, Any]]:
        return (
            [dict(zip(self.test.factors, part.levels)) for part in self.test.table]
            if self.test
            else super().cells
        )

    @property
    def cell_factors(self) -> list[str]:
        """What results are broken down by: the templates' factors, and with many levels, which two."""
        return [*(self.template_levels() or ["template"]), *["levels"] * (len(self.contrast.levels) > 2)]

    def label(self, name: str) -> str:
        return self.labels.get(name, name)

    def with_cells(self, table: pd.DataFrame) -> pd.DataFrame:
        """With a column `cell` that spells out the `cell_factors` that vary: "attractors: 2"."""
        spelled = [
            [
                self.label(value)
                if isinstance(value, str)
                else f"{self.label(name).capitalize()}: {value + (name == 'template')}"
                for value in table[name].tolist()
            ]
            for name in self.cell_factors
            if table[name].nunique() > 1
        ]
        return table.assign(cell=list(map(", ".join, zip(*spelled))) or "All items")

    def target_of(self, template: Template) -> str:
        """The slot that agrees. In place of `{verb}` there may be a `{verb2}`, with a list of its own."""
        slots, target = slots_of(template.text), self.contrast.target
        others = (slot for slot in slots if slot in self.lexicon and list_of(slot) == target)
        return target if target in slots else next(others, target)

    def also_agreeing(self, templates: Iterable[Template]) -> list[str]:
        """Other slots whose words change with the level, and so may be what the target follows."""
        own = {self.contrast.slot, *self.contrast.opposite}
        lists = {
            slot: list_of(slot, self.lexicon)
            for template in templates
            for slot in slots_of(template.text)
            if slot != self.target_of(template)
        }
        return [
            slot
            for slot, name in lists.items()
            if name not in own and any(len(set(entry_of(entry))) > 1 for entry in self.lexicon[name])
        ]

    def with_placebo(self) -> Self:
        """The contrast with its placebo words in the slot."""
        own = {self.contrast.slot: self.lexicon[self.contrast.placebo]}
        return self.model_copy(update={"lexicon": self.lexicon | own})

    @property
    def control_cue(self) -> str:
        """The cue whose exposures the controls get: the pictures, if there are any."""
        return max(self.cues)

    @property
    def anchors(self) -> list[str]:
        assert self.words
        return self.words.anchors or self.lexicon[self.contrast.slot]

    def lists(self, split: Split, tokens: "Tokens | None" = None) -> dict[str, list[Entry]]:
        """The word lists of a split, less the entries of several forms that the model splits into pieces. If
        that would empty a list, the model has few whole words of this language, and nothing is dropped."""
        lists = {}
        for name, given in self.lexicon.items():
            held_out = name in self.contrast.held_out
            lists[name] = [entry_of(e) for i, e in enumerate(given) if not held_out or split_of(i) == split]
            if not lists[name]:
                raise WuglabError(
                    f"'lexicon.{name}' has no entry left for {split} items. A held-out list needs at least 4."
                )
        if not tokens or not self.contrast.single_tokens:
            return lists
        entries = [entry for own in lists.values() for entry in own if len(entry) > 1]
        words = [form for entry in entries for form in entry if " " not in form]
        split_up = {word for word, token in zip(words, tokens.single(words)) if token is None}
        kept = {
            name: [e for e in own if len(e) == 1 or split_up.isdisjoint(e)] for name, own in lists.items()
        }
        return kept if all(kept.values()) else lists

    def item_sets(self, tokens: "Tokens | None", split: Split = "test", at_least: int = 0) -> list[ItemSet]:
        """The n-th item of every template has the same target."""
        feature, lists, found = self.contrast, self.lists(split, tokens), []
        if self.test:
            return self.test.item_sets(feature, lists[feature.slot], chat_for(tokens, self.chat))

        def form(slot: str, condition: Mapping[str, str]) -> int:
            return feature.levels.index(condition[feature.name]) + (list_of(slot, lists) in feature.opposite)

        for number, template in enumerate(self.templates):
            slots, target = slots_of(template.text), self.target_of(template)
            items = draw_items(
                slots,
                lists,
                max(self.pool, at_least),
                (target, feature.slot),
                feature.slot if self.cues else None,
            )
            opposite = tuple(slot for slot in slots if list_of(slot, lists) in feature.opposite)
            roles = Roles(feature.name, tuple(feature.levels), (feature.slot,), target, opposite)
            conditions = [{feature.name: level} for level in feature.levels]
            found.append(
                self._item_set(number, items, conditions, form, chat=chat_for(tokens, self.chat), roles=roles)
            )
        return found

    def exposure_counts(self, held_out: bool = False) -> list[int]:
        """How many of the language cue's sentences hold each word."""
        assert self.words
        names = self.words.names
        counts = Counter(
            w for text in self.sentences(held_out) for w in set(words_in_exposure(text, names, ""))
        )
        return [counts[word] for word in range(len(names))]

    def sentences(self, held_out: bool) -> list[str]:
        """The language cue's exposures, with any slots filled."""
        assert self.language
        given = self.language.development if held_out else self.language.sentences
        lists = {name: [entry_of(entry) for entry in entries] for name, entries in self.lexicon.items()}
        return given and expand(given, lists, self.language.development_size if held_out else len(given))

    def pictures(self, held_out: bool) -> list[tuple[PictureSet, range]]:
        """Each level's pictures, with the numbers of those that are taught or held out."""
        assert self.vision
        vision, found = self.vision, []
        for source in (vision.pictures[level] for level in self.contrast.levels):
            available = len(source.files) or 10**9
            spare = min(vision.development_images, max(2, available // 4))
            taught = min(vision.images, available - spare, vision.most_images or available)
            found.append((source, range(available - spare, available) if held_out else range(taught)))
        return found

    def fewest_exposures(self, cue: str) -> int:
        """The sentences or pictures of the word that has fewest."""
        return min(self.exposure_counts() if cue == "language" else (len(n) for _, n in self.pictures(False)))

    def captions(self) -> list[list[str]]:
        """Each word's captions."""
        assert self.vision and self.words
        captions, size = self.vision.captions, self.vision.captions_per_word
        step = size * self.vision.own_captions
        return [
            [fill(caption, {"word": name}) for caption in captions[n * step :][:size] or captions[:size]]
            for n, name in enumerate(self.words.names)
        ]

    def tables(self, tokens: "Tokens", sets: Sequence[ItemSet]) -> dict[str, pd.DataFrame]:
        from wuglab.models.frames import Frame

        whole, kept = self.lists("test"), self.lists("test", tokens)
        rows = [(name, len(self.lexicon[name]), len(whole[name]), len(kept[name])) for name in sorted(whole)]
        examples = [
            pair.keys[["template", "item"]].join(minimal_pairs(pair))
            for items in sets
            for pair in level_pairs(take_items(items, range(2)))
        ]
        return {
            "lexicon": pd.DataFrame(rows, columns=["list", "entries", "for_testing", "kept"]),
            "frames": pd.DataFrame({"frame": [tokens.frame_text(Frame(chat=chat_for(tokens, self.chat)))]}),
            "examples": pd.concat(examples, ignore_index=True),
        }

    def remarks(self, tokens: "Tokens") -> list[str]:
        whole, kept = self.lists("test"), self.lists("test", tokens)
        counts = ", ".join(f"{name} {len(kept[name])} of {len(whole[name])}" for name in whole)
        return [f"Test words kept for this tokenizer: {counts}"]

    def examples(self) -> list[Example]:
        names, shown = self.words.names if self.words and self.cues else (), []
        for cell, items in zip(self.cells, self.model_copy(update={"pool": 3}).item_sets(None)):
            label = ", ".join(f"{name} {value}" for name, value in cell.items()) or "test"
            real, new = (
                minimal_pairs(next(level_pairs(each)))
                for each in (items, with_new_words(items, names) if names else items)
            )
            shown += [
                (f"{label}, good", real["sentence_good"].iloc[-2]),
                (f"{label}, bad", new["sentence_bad"].iloc[-1]),
            ]
        if "language" in self.cues:
            shown += [("exposure", sentence) for sentence in self.sentences(False)[:2]]
        if "vision" in self.cues:
            shown += [("caption", captions[0]) for captions in self.captions()]
        return [Example(label, text, self.chat or None, names) for label, text in shown]

    def section(self, tables: Mapping[str, pd.DataFrame]) -> Section:
        return stimulus_section(self, tables)

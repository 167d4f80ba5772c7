"""Doubly quantified sentences, aligned item by item across languages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from wuglab.sources.items import WORD, ItemSet
from wuglab.sources.scope.factorial import ANAPHORS, REGIONS, Condition, Factorial
from wuglab.stimuli.templates import Split, fill
from wuglab.stimuli.validation import Strict

ROLES = ("subject", "object", "verb")
READINGS = ("surface", "inverse")
_SPLITS: tuple[Split, ...] = ("train", "test", "development", "train", "test", "train")
_SHARES: dict[Split, float] = {"development": 0.15, "test": 0.35}


class Frames(Strict):
    """One construction in one language, for the notes' measures. The sentences lack their full stop, and
    `opening` begins both continuations. `control_one` forces the reading with one of the indefinite noun, and
    `control_many` the other."""

    sentence: str
    control_one: str
    control_many: str
    opening: str
    one: str
    many: str


class Language(Strict):
    """`chance_bits` is the cost of a character to a reader who knows only how common each character is."""

    name: str
    own_name: str
    tag: str
    stop: str = Field(min_length=1)
    separator: str
    chance_bits: float
    samples: list[str] = Field(min_length=5)
    question: str
    constructions: dict[str, Frames]
    scope: dict[str, Factorial] = {}
    nouns: dict[str, dict[str, str]]
    verbs: dict[str, dict[str, str]]

    def words(self, item: Mapping[str, str]) -> dict[str, str]:
        """What fills each slot in an item."""
        entries = {role: (self.verbs if role == "verb" else self.nouns)[item[role]] for role in ROLES}
        return {f"{role}.{form}": text for role, forms in entries.items() for form, text in forms.items()}

    def templates(self, construction: str) -> list[str]:
        design = self.scope[construction].templates() if construction in self.scope else ()
        return [*dict(self.constructions[construction]).values(), *design]

    def realise(self, construction: str, item: Mapping[str, str]) -> dict[str, str]:
        """The construction's frames with an item's words in them."""
        words = self.words(item)
        texts = {name: fill(frame, words) for name, frame in self.constructions[construction]}
        return {
            name: text if name in ("one", "many") else text[:1].upper() + text[1:]
            for name, text in texts.items()
        }


def cross(
    subjects: Sequence[str], objects: Sequence[str], verbs: Mapping[str, str], count: int | None
) -> pd.DataFrame:
    """Items, with the `split` that all three of their words belong to.

    Without a `count`, the lists are fully crossed. With one, that many are drawn within the splits, so that
    every item can serve in fitting or testing a direction.
    """
    lists = (subjects, objects, list(verbs))
    rows = []
    for places in product(*(range(len(words)) for words in lists)):
        splits = {_SPLITS[place % len(_SPLITS)] for place in places}
        rows.append(
            [
                *(words[place] for words, place in zip(lists, places)),
                splits.pop() if len(splits) == 1 else "mixed",
            ]
        )
    items = pd.DataFrame(rows, columns=[*ROLES, "split"])
    items = items[items["subject"] != items["object"]]
    if count is not None:
        order = items.iloc[np.random.default_rng(0).permutation(len(items))]
        held_out = [
            order[order["split"] == split].head(round(count * share)) for split, share in _SHARES.items()
        ]
        items = pd.concat([order[order["split"] == "train"].head(count - sum(map(len, held_out))), *held_out])
    return items.assign(plausible=items["verb"].map(verbs), item=range(len(items))).reset_index(drop=True)


def _clusters(items: Iterable[Mapping[Any, Any]]) -> pd.DataFrame:
    return pd.DataFrame([{"item": own["item"]} | {WORD + role: own[role] for role in ROLES} for own in items])


@dataclass(frozen=True)
class Cell:
    """One construction in one language. `inverse` is the continuation, `one` or `many`, of the inverse
    reading."""

    code: str
    language: Language
    construction: str
    inverse: str
    items: Sequence[Mapping[str, Any]]

    @property
    def name(self) -> str:
        return f"{self.code}-{self.construction}"

    @property
    def labels(self) -> dict[str, str]:
        return {"language": self.code, "construction": self.construction}

    @property
    def readings(self) -> tuple[str, str]:
        """`one` and `many`, in the order surface, inverse."""
        return ("one", "many") if self.inverse == "many" else ("many", "one")

    @property
    def controls(self) -> list[str]:
        return [f"control_{reading}" for reading in self.readings]

    @property
    def design(self) -> Factorial | None:
        return self.language.scope.get(self.construction)

    def factorial(self, items: Sequence[Mapping[str, Any]], conditions: Sequence[Condition] = ()) -> ItemSet:
        """Some items in some conditions of the design, or in all, before each anaphor."""
        design, language = self.language.scope[self.construction], self.language
        rows = list(product(conditions or design.conditions, items, ANAPHORS))
        texts = [
            design.regions(condition, anaphor, language.words(item), language.stop, language.separator)
            for condition, item, anaphor in rows
        ]
        factors = pd.DataFrame([(*both, anaphor) for both, _, anaphor in rows], columns=list(design.levels))
        return ItemSet(
            pd.DataFrame(texts, columns=list(REGIONS)),
            factors.assign(**self.labels)[[*self.labels, *factors]],
            _clusters(item for _, item, _ in rows),
        )

    def texts(self) -> pd.DataFrame:
        return pd.DataFrame(
            [{**item, **self.language.realise(self.construction, item)} for item in self.items]
        )

    def item_set(self, texts: pd.DataFrame, separator: str | None = None) -> ItemSet:
        """The items in `texts`, as the ambiguous sentence and as each control, before each continuation."""
        contexts = dict(
            zip(("ambiguous", "surface control", "inverse control"), ("sentence", *self.controls))
        )
        between = self.language.separator if separator is None else separator
        rows = [
            (text, context, column, reading, continuation)
            for context, column in contexts.items()
            for text in texts.to_dict("records")
            for reading, continuation in zip(READINGS, self.readings)
        ]
        regions = [
            (t[column], self.language.stop, between + t["opening"], t[rest]) for t, _, column, _, rest in rows
        ]
        conditions = [(self.code, self.construction, context, reading) for _, context, _, reading, _ in rows]
        return ItemSet(
            pd.DataFrame(regions, columns=["body", "stop", "opening", "rest"]),
            pd.DataFrame(conditions, columns=["language", "construction", "context", "reading"]),
            _clusters(text for text, *_ in rows),
        )

    def ambiguous(self, texts: pd.DataFrame, separator: str | None = None) -> ItemSet:
        """The same without the controls."""
        return self.item_set(texts, separator).rows(slice(2 * len(texts)))

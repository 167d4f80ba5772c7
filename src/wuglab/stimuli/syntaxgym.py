"""Reading a SyntaxGym suite."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import BaseModel, Field

from wuglab.errors import WuglabError
from wuglab.stimuli.files import name_of, parse_json, read_text
from wuglab.stimuli.formula import Formula, Reference, parse
from wuglab.stimuli.validation import validated

_BEFORE_PUNCTUATION = re.compile(r" +(?=[.,;:!?](?:\s|$))")  # suites are written pre-tokenised


class _Region(BaseModel):
    region_number: int
    content: str | None


class _Condition(BaseModel):
    condition_name: str
    regions: list[_Region]


class _Item(BaseModel):
    item_number: int
    conditions: list[_Condition] = Field(min_length=1)


class _Prediction(BaseModel):
    formula: str


class _Meta(BaseModel):
    name: str = ""
    metric: Literal["sum"] = "sum"


class _File(BaseModel):
    meta: _Meta = _Meta()
    region_meta: dict[int, str] = {}
    predictions: list[_Prediction | str]
    items: list[_Item] = Field(min_length=1)


@dataclass(frozen=True)
class Suite:
    name: str
    source: str
    region_names: dict[int, str]
    predictions: list[Formula]
    sentences: dict[tuple[int, str], dict[int, str]]

    def table(self) -> pd.DataFrame:
        """A row for each item and condition, with a column for each region's number."""
        table = pd.DataFrame(
            [
                (*key, *(regions.get(n, "") for n in self.region_names))
                for key, regions in self.sentences.items()
            ],
            columns=["item_number", "condition", *map(str, self.region_names)],
            index=[f"'item {item}, {condition}'" for item, condition in self.sentences],
        )
        table.attrs["source"] = self.source
        return table

    def holds(self, surprisals: Mapping[tuple[str, int], float]) -> bool | None:
        """Whether one item's surprisals, by condition and region, meet every prediction."""

        def surprisal(reference: Reference) -> float:
            condition, region = reference
            if region is not None:
                return surprisals[condition, region]
            return sum(v for (c, _), v in surprisals.items() if c == condition and not math.isnan(v))

        verdicts = [formula.holds(surprisal) for formula in self.predictions]
        return False if False in verdicts else None if None in verdicts or not verdicts else True


def read_suite(path: str | Path, encoding: str | None = None) -> Suite:
    source = name_of(path)
    file = validated(_File, parse_json(read_text(path, encoding), source), source)
    sentences: dict[tuple[int, str], dict[int, str]] = {}
    for item in file.items:
        for condition in item.conditions:
            key = (item.item_number, condition.condition_name)
            regions = {
                region.region_number: _BEFORE_PUNCTUATION.sub("", region.content or "")
                for region in condition.regions
            }
            if key in sentences or len(regions) < len(condition.regions):
                raise WuglabError(
                    f"{source}: item {key[0]}, '{key[1]}' or a region of it is repeated. Renumber it."
                )
            sentences[key] = regions
    names = {
        n: file.region_meta.get(n, str(n))
        for n in sorted({n for regions in sentences.values() for n in regions})
    }
    predictions = []
    for number, prediction in enumerate(file.predictions, 1):
        try:
            formula = parse(prediction if isinstance(prediction, str) else prediction.formula)
            for name, region in formula.references:
                if region is not None and region not in names:
                    raise WuglabError(f"there is no region {region}. Use one of {list(names)}.")
                for item in file.items:
                    if (item.item_number, name) not in sentences:
                        raise WuglabError(
                            f"item {item.item_number} has no condition '{name}'. Check its spelling."
                        )
        except WuglabError as error:
            raise WuglabError(f"{source}, prediction {number}: {error}") from None
        predictions.append(formula)
    return Suite(file.meta.name or Path(path).stem, source, names, predictions, sentences)

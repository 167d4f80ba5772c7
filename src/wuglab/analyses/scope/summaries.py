"""Each item's interaction of determiner, quantifier and anaphor, and their means."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.effects.design import condition_numbers
from wuglab.analyses.effects.terms import terms_of
from wuglab.analyses.estimates import estimates
from wuglab.analyses.readings.summaries import CELL
from wuglab.sources.items import WORD
from wuglab.sources.scope.factorial import BASELINE, NUMERAL, Factorial
from wuglab.sources.scope.languages import ROLES

_ITEM = [*CELL, "item", *(WORD + role for role in ROLES)]


def _interactions(rows: pd.DataFrame, design: Factorial) -> Iterator[pd.DataFrame]:
    crossed = rows[rows["determiner"] != NUMERAL]
    scores = crossed.assign(cell=condition_numbers(crossed, design.levels))
    scores = scores.pivot(index=_ITEM, columns="cell", values="logprob")
    for term in terms_of(design.levels, {}):
        if len(term.compared) == len(design.levels):
            name = design.levels["quantifier"][term.compared["quantifier"]]
            effects = pd.DataFrame({"effect": scores.to_numpy() @ term.weights}, scores.index)
            yield effects.reset_index().assign(quantifier=name, placebo=name in design.placebos)


def _numeral(rows: pd.DataFrame) -> pd.DataFrame:
    """How much likelier the plural anaphor is after an overt numeral than after the specific determiner."""
    scores = rows[rows["quantifier"] == BASELINE].set_index([*_ITEM, "determiner", "anaphor"])["logprob"]
    plural = scores.xs("many", level="anaphor") - scores.xs("one", level="anaphor")
    effects = np.subtract(*(plural.xs(name, level="determiner") for name in (NUMERAL, "specific")))
    return effects.rename("effect").reset_index()


def summarise(tables: Tables) -> dict[str, pd.DataFrame]:
    if "anaphors" not in tables:
        return {}
    files = tables.stimuli.language_files
    parts: list[pd.DataFrame] = []
    for (_, code, construction), rows in tables["anaphors"].groupby(CELL, sort=False):
        parts += _interactions(rows, files[code].scope[construction])
    items = pd.concat(parts, ignore_index=True)
    nouns = items[~items["placebo"]].melt(
        [*CELL, "quantifier", "effect"], [WORD + role for role in ROLES], "role", "word"
    )
    by_word = nouns.groupby([*CELL, "quantifier", "role", "word"], sort=False, as_index=False)
    by_word = by_word.agg(estimate=("effect", "mean"), n=("effect", "size"))
    return {
        "scope_by_item": items,
        "scope": estimates(items, "effect", [*CELL, "quantifier", "placebo"]).rename(
            columns={"mean": "estimate"}
        ),
        "scope_by_word": by_word.assign(role=by_word["role"].str.removeprefix(WORD)),
        "numeral": estimates(_numeral(tables["anaphors"]), "effect", CELL),
    }

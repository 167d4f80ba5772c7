"""The mixed model of a factorial design, coded so that its coefficients are the design's terms."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from wuglab.analyses.effects.terms import Levels, Term, varying
from wuglab.errors import WuglabError
from wuglab.sources.items import WORD
from wuglab.stats.mixed import mixed_model

COLUMNS = ["term", "estimate", "se", "df", "p", "low", "high", "formula", "note"]


def fit_region(rows: pd.DataFrame, terms: Sequence[Term], levels: Levels, random: str | None) -> pd.DataFrame:
    """The fixed effects for one model's scores in one region, or a `note` on why there are none."""
    levels, factorial = varying(levels), [term for term in terms if term.compared]
    data = pd.DataFrame({"bits": rows["surprisal_raw"], "item": rows["item"]})
    for place, term in enumerate(factorial):
        codes = [(rows[n].astype(str) == levels[n][p]) - 1 / len(levels[n]) for n, p in term.compared.items()]
        data[f"x{place}"] = np.prod(codes, axis=0)
    shown = {f"x{place}": term.name for place, term in enumerate(factorial)}
    for place, name in enumerate(name for name in rows if name.startswith(WORD) and rows[name].nunique() > 1):
        data[f"w{place}"], shown[f"w{place}"] = rows[name].fillna(""), name.removeprefix(WORD)
    if random is None:
        within = [
            x
            for x, term in zip(shown, factorial)
            if len(term.compared) == 1 and data.groupby("item")[x].nunique().max() > 1
        ]
        slopes = within if len(within) + 1 < len(data) / data["item"].nunique() else []
        by_item = [f"({' + '.join(['1', *slopes])} || item)" if slopes else "(1 | item)"] if within else []
        coded = " + ".join([*by_item, *(f"(1 | {name})" for name in shown if name[0] == "w")])
    else:
        mains = {n: [x for x, t in zip(shown, factorial) if list(t.compared) == [n]] for n in levels}
        names = {n: " + ".join(xs) for n, xs in mains.items()} | {shown[w]: w for w in shown if w[0] == "w"}
        coded = re.sub(r"\w+", lambda found: names.get(found[0], found[0]), random)
    formula = f"bits ~ {' + '.join(filter(None, [*list(shown)[: len(factorial)], coded]))}"
    readable = re.sub(r"\b[xw]\d+\b", lambda found: shown.get(found[0], found[0]), formula)
    try:
        with warnings.catch_warnings(action="ignore"):  # the table carries the note
            fitted = mixed_model(data, formula)
    except WuglabError as error:
        return pd.DataFrame({"formula": [readable], "note": str(error).replace(formula, readable)}).reindex(
            columns=COLUMNS
        )
    return fitted.assign(term=fitted["term"].replace(shown), formula=readable)[COLUMNS]

"""The terms of a factorial design, each as weights on its conditions."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product
from typing import Any

import numpy as np

from wuglab.errors import WuglabError, suggest

Levels = Mapping[str, Sequence[Any]]
MOST_CONDITIONS = 256
_COEFFICIENT = re.compile(r"(\d*\.?\d+)\s*\*\s*(.*)", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Term:
    """`weights` has one for each condition, with the last factor changing fastest. `compared` gives the level
    of each of its factors that is set against the first, and is empty for a user's contrast."""

    name: str
    weights: np.ndarray
    compared: Mapping[str, int]


def varying(levels: Levels) -> dict[str, list[str]]:
    """The factors that have more than one level, with the levels as text."""
    return {name: [str(level) for level in own] for name, own in levels.items() if len(own) > 1}


def _weights(levels: Levels, given: Mapping[str, np.ndarray]) -> np.ndarray:
    """Weights on some factors' levels, averaged over the other factors."""
    parts = (given.get(name, np.full(len(own), 1 / len(own))) for name, own in levels.items())
    return reduce(np.kron, parts, np.ones(1))


def _condition(text: str, levels: Levels, name: str) -> np.ndarray:
    chosen: dict[str, np.ndarray] = {}
    for part in (part.strip() for part in text.split(",")):
        found = [
            (factor, place)
            for factor, own in levels.items()
            for place, level in enumerate(own)
            if re.sub(r"\s*=\s*", "=", part) in (level, f"{factor}={level}")
        ]
        if not found:
            known = [level for own in levels.values() for level in own]
            raise WuglabError(
                f"The contrast '{name}' has '{part}', which is no factor's level. {suggest(part, known)} Put "
                "spaces around + and -."
            )
        if len(found) > 1:
            raise WuglabError(
                f"In the contrast '{name}', '{part}' is a level of several factors. "
                f"Write {found[0][0]}={part}."
            )
        ((factor, place),) = found
        if factor in chosen:
            raise WuglabError(
                f"The contrast '{name}' has two levels of '{factor}' in '{text}'. Join them by +."
            )
        chosen[factor] = np.eye(len(levels[factor]))[place]
    return _weights(levels, chosen)


def _contrast(name: str, text: str, levels: Levels) -> Term:
    pieces = re.split(r"(?:^|\s)([+−-])\s", text.strip())
    signs, parts = ["+", *pieces[1::2]], pieces[::2]
    weights = _weights(levels, {}) * 0
    for place, (sign, part) in enumerate(zip(signs, parts)):
        if part or place or len(parts) == 1:
            scaled = _COEFFICIENT.fullmatch(part.strip())
            size, condition = (float(scaled[1]), scaled[2]) if scaled else (1.0, part)
            weights += (size if sign == "+" else -size) * _condition(condition, levels, name)
    if not np.isfinite(weights).all() or abs(weights.sum()) > 1e-9 or np.abs(weights).max() < 1e-9:
        raise WuglabError(
            f"The contrast '{name}' must compare conditions, with weights that add up to 0, as in "
            "'a - b' or 'a - 0.5*b - 0.5*c'."
        )
    return Term(name, weights.round(12), {})


def terms_of(levels: Levels, contrasts: Mapping[str, str]) -> list[Term]:
    """Every main effect and interaction, and then the contrasts.

    The effect of a level is that level less the factor's first, averaged over the other factors, and an
    interaction is the difference of such differences.
    """
    levels = varying(levels)
    if not levels:
        raise WuglabError(
            "Effects need a factor with at least two levels. Name one, or use the analysis 'scores'."
        )
    if (count := math.prod(map(len, levels.values()))) > MOST_CONDITIONS:
        raise WuglabError(
            f"The factors {', '.join(levels)} make {count:,} conditions, and the limit is {MOST_CONDITIONS}. "
            "Leave out any column that is not a factor."
        )
    terms = []
    for names in (names for size in range(len(levels)) for names in combinations(levels, size + 1)):
        for places in product(*(range(1, len(levels[name])) for name in names)):
            compared = dict(zip(names, places))
            steps = {n: np.eye(len(levels[n]))[p] - np.eye(len(levels[n]))[0] for n, p in compared.items()}
            label = ":".join(
                n if len(levels[n]) == 2 else f"{n}[{levels[n][p]}]" for n, p in compared.items()
            )
            terms.append(Term(label, _weights(levels, steps), compared))
    for name in set(contrasts) & {term.name for term in terms}:
        raise WuglabError(f"The contrast '{name}' has the name of an effect. Rename it.")
    return terms + [_contrast(name, text, levels) for name, text in contrasts.items()]

"""A formula's columns of numbers, coded and named as R's `model.matrix` does it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wuglab.errors import WuglabError
from wuglab.stats.clusters import Clustering
from wuglab.stats.formulas import ModelFormula, Term
from wuglab.stats.numbers import cell_texts
from wuglab.stats.variables import Factor, Value, column_of, evaluate, label_of, missing_in, numbers_of

MOST_COLUMNS = 500


@dataclass(frozen=True)
class RandomEffects:
    """Columns whose coefficients vary together between groups."""

    columns: np.ndarray
    groups: Clustering
    name: str


@dataclass(frozen=True)
class Design:
    """What is fitted, for the rows with nothing missing. `aliased` names the fixed columns that were left
    out because earlier ones determine them."""

    response: np.ndarray
    fixed: np.ndarray
    names: list[str]
    aliased: list[str]
    random: list[RandomEffects]


def _coding(label: str, value: Value, full: bool) -> tuple[np.ndarray, list[str]]:
    """A variable's columns and their names. A factor has one for each level if `full`, or else contrasts."""
    from formulaic.transforms import contrasts

    if not isinstance(value, Factor):
        columns = value.reshape(len(value), -1)
        return columns, [f"{label}{i + 1}" for i in range(value.shape[1])] if columns.shape[1] > 1 else [
            label
        ]
    levels = list(value.values.categories)
    if not 2 <= len(levels) <= MOST_COLUMNS:
        remedy = "Leave it out" if len(levels) < 2 else f"Make it a random term, (1 | {label})"
        raise WuglabError(
            f"The number of levels of '{label}' in the complete rows is {len(levels)}. {remedy}."
        )
    if full or value.contrast == "contr.treatment":
        matrix, levels = np.eye(len(levels))[:, 1 - full :], levels[1 - full :]
    else:
        kind = contrasts.SumContrasts if value.contrast == "contr.sum" else contrasts.HelmertContrasts
        matrix, levels = np.asarray(kind().get_coding_matrix(levels)), list(range(1, len(levels)))
    return matrix[value.values.codes], [f"{label}{level}" for level in levels]


def _matrix(terms: Sequence[Term], values: Mapping[str, Value], rows: int) -> tuple[np.ndarray, list[str]]:
    """As in R, a factor has contrasts if an earlier term holds the rest of its own. Without an intercept, the
    first factor stands in for it."""
    blocks, has_intercept = [np.empty((rows, 0))], () in terms
    names: list[str] = []
    for place, term in enumerate(terms):
        codings = []
        for label in term:
            rest = set(term) - {label}
            full = bool(rest) and not any(rest <= set(earlier) for earlier in terms[:place])
            if not has_intercept and isinstance(values[label], Factor):
                full = has_intercept = True
            codings.append(_coding(label, values[label], full))
        if len(names) + math.prod(len(parts) for _, parts in codings) > MOST_COLUMNS:
            raise WuglabError(f"The formula has more than {MOST_COLUMNS} coefficients. Simplify it.")
        block, own = np.ones((rows, 1)), [""]
        for columns, parts in codings:
            block = (columns[:, :, None] * block[:, None, :]).reshape(rows, -1)
            own = [f"{name}:{part}" if name else part for part in parts for name in own]
        blocks.append(block)
        names += own if term else ["(Intercept)"]
    return np.hstack(blocks), names


def _independent(matrix: np.ndarray) -> np.ndarray:
    """Which columns are not a combination of earlier ones."""
    reduced = np.asarray(np.linalg.qr(matrix, mode="r"))
    basis, kept = np.empty((len(reduced), 0)), []
    for column in reduced.T:
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)
        kept.append(np.linalg.norm(rest) > 1e-7 * np.linalg.norm(column))
        basis = np.column_stack([basis, rest / np.linalg.norm(rest)]) if kept[-1] else basis
    return np.array(kept, dtype=bool)


def _labels(tokens: Sequence[str], table: pd.DataFrame) -> Factor:
    """A grouping column's cells are labels, so '01' is not '1', and an empty text is a label too."""
    if len(tokens) > 1:
        if not isinstance(value := evaluate(tokens, table), Factor):
            raise WuglabError(f"'{label_of(tokens)}' cannot form groups. Name a column after the bar.")
        return value
    column = column_of(table, tokens[0])
    return Factor(
        pd.Categorical(cell_texts(column).mask(column.isna()) if column.dtype == object else column)
    )


def _at(value: Value, rows: np.ndarray) -> Value:
    if isinstance(value, Factor):
        return replace(value, values=value.values[rows].remove_unused_categories())
    return value[rows]


def build_design(formula: ModelFormula, table: pd.DataFrame) -> Design:
    """As in R, variables are computed on the whole table, and then incomplete rows are left out."""
    terms = [*formula.fixed, *(term for each in formula.random for term in each.terms)]
    used = dict.fromkeys(label for term in terms for label in term)
    values = {label: evaluate(formula.variables[label], table) for label in used}
    labels = {n: _labels(formula.variables[n], table) for each in formula.random for n in each.grouping}
    response = numbers_of(evaluate(formula.response, table))
    if response.ndim > 1:
        raise WuglabError(f"'{label_of(formula.response)}' is not one column. Give one response.")
    rows = ~np.any([missing_in(each) for each in (response, *values.values(), *labels.values())], axis=0)
    if not (count := int(rows.sum())):
        raise WuglabError("No row has a value in every column of the formula. Leave out the empty columns.")
    values, random = {label: _at(value, rows) for label, value in values.items()}, []
    for each in formula.random:
        groups, *others = (Clustering.of(labels[name].values.codes[rows]) for name in each.grouping)
        for other in others:
            groups = groups.crossed_with(other)
        random.append(RandomEffects(_matrix(each.terms, values, count)[0], groups, ":".join(each.grouping)))
    fixed, names = _matrix(formula.fixed, values, count)
    if not fixed.any():
        raise WuglabError("The formula has no fixed effect to estimate. Add a term, or keep the intercept.")
    kept = _independent(fixed)
    estimable, aliased = ([n for n, keep in zip(names, kept) if keep == wanted] for wanted in (True, False))
    return Design(response[rows], fixed[:, kept], estimable, aliased, random)

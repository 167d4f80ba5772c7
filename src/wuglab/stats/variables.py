"""The variables of a model's formula: a column, or arithmetic and a fixed set of R's functions on columns.

Formulas come from study files, so nothing here is passed to Python's `eval`.
"""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from wuglab.errors import WuglabError, require_choice, require_whole_number
from wuglab.stats.numbers import TRUTH, cell_texts, parse_numbers

_NAME = r"`[^`]+`|[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""{_NAME}|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|"[^"]*"|'[^']*'|\|\||\*\*|[<>=!]=|%in%|\S"""
)
_CONTRASTS = ("contr.treatment", "contr.sum", "contr.helmert")


@dataclass(frozen=True)
class Factor:
    """Each row's level, and how the levels are to be coded."""

    values: pd.Categorical
    contrast: str = "contr.treatment"


Value = np.ndarray | Factor
"""Numbers come as one column, or as several from `poly`."""


def tokens_of(text: str) -> list[str]:
    return ["^" if token == "**" else token for token in _TOKEN.findall(text)]


def is_name(token: str) -> bool:
    return bool(re.fullmatch(_NAME, token))


def label_of(tokens: Sequence[str]) -> str:
    """An expression as R prints it."""
    parts = []
    for before, token in zip(["(", *tokens], tokens):
        binary = before == ")" or before[-1] in "`.\"'_" or before[-1].isalnum()
        if token in ("*", "=", "==", "!=", "<", "<=", ">", ">=") or (token in ("+", "-") and binary):
            token = f" {token} "
        elif token[0] in "`'" and len(token) > 1:
            inner = token[1:-1]
            token = f'"{inner}"' if token[0] == "'" else inner if is_name(inner) else token
        parts.append(", " if token == "," else token)
    return "".join(parts)


def column_of(table: pd.DataFrame, token: str) -> pd.Series:
    name = token.strip("`")
    require_choice("column", name, table.columns)
    if isinstance(column := table[name], pd.DataFrame):
        raise WuglabError(f"The table has more than one column called '{name}'. Rename all but one.")
    return column


def _logical(truth: np.ndarray) -> Factor:
    return Factor(pd.Categorical.from_codes(np.nan_to_num(truth, nan=-1).astype(int), ["FALSE", "TRUE"]))


def _read(column: pd.Series) -> Value:
    """Numbers, if every cell holds one, even as text. Otherwise a factor."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Factor(column.array)
    numbers, others = parse_numbers(column)
    if column.dtype.kind in "iuf":
        return numbers
    texts = cell_texts(column)
    if others.any():
        return Factor(pd.Categorical(texts.mask(texts.isin(("", "NA")))))
    return _logical(numbers) if texts[~np.isnan(numbers)].str.lower().isin(list(TRUTH)).all() else numbers


def numbers_of(value: Value | float) -> np.ndarray:
    """Truth values count as 0 and 1."""
    if not isinstance(value, Factor):
        return np.asarray(value, dtype=float)
    levels = pd.Series(value.values.categories)
    numbers, others = parse_numbers(levels)
    if others.any():
        raise WuglabError(f"'{levels[others].iloc[0]}' stands where a number is needed. Mend that cell.")
    return np.append(numbers, np.nan)[value.values.codes]


def _factor(x: Value) -> Factor:
    if isinstance(x, Factor):
        return x
    values = pd.Categorical(x)
    return Factor(
        values.rename_categories([np.format_float_positional(n, trim="-") for n in values.categories])
    )


def _coded(x: Value, contr: str = "contr.treatment") -> Factor:
    require_choice("contrast", contr, _CONTRASTS)
    return replace(_factor(x), contrast=contr)


def _relevel(x: Value, ref: str | float) -> Factor:
    factor, first = _factor(x), ref if isinstance(ref, str) else f"{ref:g}"
    levels = {str(level): level for level in factor.values.categories}
    require_choice("level", first, levels)
    return replace(factor, values=factor.values.reorder_categories([levels.pop(first), *levels.values()]))


def _scale(x: Value, center: bool = True, scale: bool = True) -> np.ndarray:
    if not isinstance(center, bool) or not isinstance(scale, bool):
        raise WuglabError("Give center and scale as TRUE or FALSE, or write the arithmetic in I().")
    numbers = numbers_of(x) - (np.nanmean(numbers_of(x)) if center else 0)
    return numbers / np.sqrt(np.nansum(numbers**2) / ((~np.isnan(numbers)).sum() - 1)) if scale else numbers


def _poly(x: Value, degree: float = 1, raw: bool = False) -> np.ndarray:
    from formulaic.transforms import poly

    numbers, whole = numbers_of(x), int(degree) if degree == int(degree) else degree
    known = ~np.isnan(numbers)
    require_whole_number("The degree", whole, 1, min(len(np.unique(numbers[known])) - 1, 10))
    columns = np.full((len(numbers), int(degree)), np.nan)
    columns[known] = np.asarray(poly(numbers[known], degree=int(degree), raw=raw))
    return columns


def _numeric(function: Callable[[np.ndarray], np.ndarray]) -> Callable[[Value], np.ndarray]:
    return lambda x: function(numbers_of(x))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "I": lambda x: x,
    "log": lambda x, base=np.e: np.log(numbers_of(x)) / np.log(base),
    **{name: _numeric(getattr(np, name)) for name in ("log2", "log10", "log1p", "exp", "sqrt", "abs")},
    "scale": _scale,
    "poly": _poly,
    "as.numeric": numbers_of,
    "factor": _factor,
    "as.factor": _factor,
    "relevel": _relevel,
    "C": _coded,
}
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_CONSTANTS = {"TRUE": True, "FALSE": False, "T": True, "F": False} | {
    spelling: name for name in _CONTRASTS for spelling in (name, name.removeprefix("contr."))
}


def missing_in(value: Value) -> np.ndarray:
    if isinstance(value, Factor):
        return value.values.codes < 0
    return np.asarray(np.isnan(value).reshape(len(value), -1).any(1))


class _Expression:
    """Python's parser reads the expression once its names and strings have become `_0`, `_1` and so on."""

    def __init__(self, tokens: Sequence[str], table: pd.DataFrame) -> None:
        self._table, self.missing = table, np.zeros(len(table), dtype=bool)
        self._words = {f"_{i}": t for i, t in enumerate(tokens) if is_name(t) or (t[0] in "\"'" and t[1:])}
        parts = (f"_{i}" if f"_{i}" in self._words else t.replace("^", "**") for i, t in enumerate(tokens))
        self.tree = ast.parse(" ".join(parts), mode="eval").body

    def _option(self, node: ast.expr) -> Any:
        word = self._words[node.id] if isinstance(node, ast.Name) else None
        return _CONSTANTS[word] if word in _CONSTANTS else self.value(node)

    def _compared(self, compare: Callable[[Any, Any], Any], left: Any, right: Any) -> Factor:
        if isinstance(right, str) and compare in (operator.eq, operator.ne):
            found = compare(np.asarray(_factor(left).values.astype(str)), right)
        else:
            found = compare(numbers_of(left), numbers_of(right))
        return _logical(np.where(self.missing, np.nan, found))

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return np.float64(number)
            case ast.Name(key) if not is_name(self._words[key]):
                return self._words[key][1:-1]
            case ast.Name(key):
                self.missing |= missing_in(column := _read(column_of(self._table, self._words[key])))
                return column
            case ast.UnaryOp(ast.USub(), operand):
                return -numbers_of(self.value(operand))
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return _ARITHMETIC[type(sign)](numbers_of(self.value(left)), numbers_of(self.value(right)))
            case ast.Compare(left, [sign], [right]) if type(sign) in _COMPARISONS:
                return self._compared(_COMPARISONS[type(sign)], self.value(left), self.value(right))
            case ast.Call(ast.Name(key), [first, *options], keywords):
                require_choice("function in a formula", self._words[key], FUNCTIONS)
                named = {self._words.get(str(each.arg), ""): self._option(each.value) for each in keywords}
                return FUNCTIONS[self._words[key]](self.value(first), *map(self._option, options), **named)
        raise SyntaxError


def _require_no_stray_text(factor: Factor, name: str) -> None:
    """One mistyped cell would make a column of numbers a factor with a term for each."""
    levels = pd.Series(factor.values.categories)
    others = parse_numbers(levels)[1]
    if (~others).sum() > max(2 * others.sum(), 3):
        raise WuglabError(
            f"The column '{name}' holds numbers, but also '{levels[others].iloc[0]}'. "
            f"Mend that cell, or write factor({name}) if the numbers are labels."
        )


def evaluate(tokens: Sequence[str], table: pd.DataFrame) -> Value:
    """A variable's value in each row of the table."""
    label = label_of(tokens)
    try:
        with np.errstate(all="ignore"):
            expression = _Expression(tokens, table)
            value = expression.value(expression.tree)
        if isinstance(value, str) or len(missing_in(value)) != len(table):
            raise TypeError
    except WuglabError as error:
        raise WuglabError(f"In '{label}': {error}" if len(tokens) > 1 else str(error)) from None
    except (SyntaxError, TypeError, ValueError, ArithmeticError, RecursionError, NotImplementedError):
        raise WuglabError(
            f"Cannot read '{label}'. Use columns, arithmetic and these functions, "
            f"written as in R: {', '.join(FUNCTIONS)}."
        ) from None
    if isinstance(value, Factor):
        if len(tokens) == 1 and not isinstance(column_of(table, tokens[0]).dtype, pd.CategoricalDtype):
            _require_no_stray_text(value, label)
    elif (wrong := missing_in(np.where(np.isinf(value), np.nan, value)) & ~expression.missing).any():
        raise WuglabError(
            f"'{label}' is not a finite number in row {table.index[wrong.argmax()]}. "
            "Leave out such rows, or change the formula."
        )
    return value

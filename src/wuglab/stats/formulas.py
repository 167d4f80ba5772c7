"""The structure of an lme4-style formula: its response, its fixed terms and its random terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wuglab.errors import WuglabError
from wuglab.stats.variables import is_name, label_of, tokens_of

_MOST_TOKENS, _MOST_TERMS = 600, 5000
_SIGNS = ("+", "-", "*", ":", "/", "^", "%in%", "(", ")")

Term = tuple[str, ...]
"""The labels of the variables that are multiplied. The intercept has none."""


@dataclass(frozen=True)
class RandomTerm:
    """Effects that vary together between the groups that some columns form."""

    terms: list[Term]
    grouping: Term


@dataclass(frozen=True)
class ModelFormula:
    """A formula, with terms in R's order. `variables` has each label's tokens."""

    response: list[str]
    fixed: list[Term]
    random: list[RandomTerm]
    variables: dict[str, list[str]]


def _closing(tokens: Sequence[str], start: int) -> int:
    depth = 0
    for place in range(start, len(tokens)):
        depth += (tokens[place] == "(") - (tokens[place] == ")")
        if not depth:
            return place
    raise SyntaxError("a bracket is not closed")


def _most_terms(node: Any) -> float:
    """A bound on the work of multiplying out one of formulaic's syntax trees."""
    if not hasattr(node, "operator"):
        return 1
    sizes, sign = [_most_terms(each) for each in node.args], node.operator.symbol
    if sign in ("^", "**"):
        if not str(power := getattr(node.args[1], "token", "")).isdigit() or not 0 < int(power) < 10:
            raise SyntaxError("a power of terms must be from 1 to 9; a column's square is I(x^2)")
        size = sizes[0] ** int(power)
    else:
        size = sum(sizes) if sign in ("+", "-") else math.prod(sizes) + (sign != ":") * sum(sizes)
    if size > _MOST_TERMS:
        raise SyntaxError("it has too many terms")
    return size


def _terms(tokens: Sequence[str], variables: dict[str, list[str]]) -> list[Term]:
    """Multiply out a sum of terms, and add its variables to `variables`. formulaic would run a variable as
    Python, so it sees only their numbers."""
    from formulaic import Formula
    from formulaic.parser import DefaultFormulaParser

    labels: dict[str, int] = {}
    parts: list[str] = []
    place = 0
    while place < len(tokens):
        token, end = tokens[place], place + 1
        if is_name(token):
            end = _closing(tokens, end) + 1 if tokens[end : end + 1] == ["("] else end
            variables[label := label_of(tokens[place:end])] = list(tokens[place:end])
            token = f"v{labels.setdefault(label, len(labels))}"
        elif not (token in (*_SIGNS, "0", "1") or (token.isdigit() and parts[-1:] == ["^"])):
            raise SyntaxError(f"'{token}' is out of place")
        parts.append(token)
        place = end
    names = {f"v{number}": label for label, number in labels.items()}
    try:
        _most_terms(DefaultFormulaParser().get_ast(" ".join(parts)))
        found = [{factor.expr for factor in term.factors} for term in Formula(" ".join(parts))]
    except Exception as error:  # formulaic raises many kinds, whose messages quote the numbered variables
        raise error if type(error) is SyntaxError else SyntaxError("a term or a sign is missing") from None
    if not parts or any(term != {"1"} and not term <= set(names) for term in found):
        raise SyntaxError("a term or a sign is missing")
    return [tuple(label for name, label in names.items() if name in term) for term in found]


def _bar(tokens: Sequence[str]) -> int | None:
    """The place of a bar that is in no further brackets."""
    bars = (place for place, token in enumerate(tokens) if token in ("|", "||"))
    return next((place for place in bars if tokens[:place].count("(") == tokens[:place].count(")")), None)


def _random_terms(tokens: Sequence[str], bar: int, variables: dict[str, list[str]]) -> list[RandomTerm]:
    terms = _terms(tokens[:bar], variables)
    groupings = [term for term in _terms(tokens[bar + 1 :], variables) if term]
    if not terms or not groupings:
        raise SyntaxError("a random term needs an effect and a grouping column")
    blocks = [terms] if tokens[bar] == "|" else [[term] for term in terms]
    return [RandomTerm(block, grouping) for grouping in groupings for block in blocks]


def _parse(tokens: list[str]) -> ModelFormula:
    if len(tokens) > _MOST_TOKENS:
        raise SyntaxError("it is too long")
    if tokens.count("~") != 1 or "~" in (tokens[0], tokens[-1]):
        raise SyntaxError("it needs a response, one ~, and terms")
    place = tokens.index("~") + 1
    response, fixed, random = tokens[: place - 1], ["1"], []
    variables: dict[str, list[str]] = {}
    tokens = [*response, "+", *tokens[place:]]
    while place < len(tokens):
        end = _closing(tokens, place) + 1
        inner = tokens[place + 1 : end - 1]
        if (bar := _bar(inner)) is None:
            fixed += ["+"] * (place == len(response) + 1) + tokens[place:end]
        elif tokens[place - 1] == "+" and tokens[end : end + 1] in ([], ["+"], ["-"]):
            random += _random_terms(inner, bar, variables)
            fixed = fixed[:-1] if len(fixed) > 1 else fixed
        else:
            raise SyntaxError("a random term must be added with +")
        place = end
    return ModelFormula(response, _terms(fixed, variables), random, variables)


def parse_formula(formula: str) -> ModelFormula:
    try:
        return _parse(tokens_of(formula) if isinstance(formula, str) else [])
    except SyntaxError as error:
        raise WuglabError(
            f"Cannot read the formula '{formula!s:.200}': {error}. Write it like 'y ~ x + (1 | item)', "
            "with backticks around a column's name if it has spaces or signs."
        ) from None

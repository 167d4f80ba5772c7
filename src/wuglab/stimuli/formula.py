"""SyntaxGym's prediction formulas. They are parsed, never passed to `eval`."""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wuglab.errors import WuglabError

MAX_NESTING, MAX_LENGTH = 50, 10_000

_TOKEN = re.compile(r"\s*(?:\(\s*(\d{1,9}|\*)\s*;\s*%([^%]+)%\s*\)|(\d+\.?\d*|\.\d+)|(\S))")
_CLOSING = {"(": ")", "[": "]"}
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "&": operator.and_,
    "|": operator.or_,
    "<": operator.lt,
    ">": operator.gt,
    "=": lambda a, b: abs(a - b) <= 1e-3 + 1e-5 * abs(b),
    "+": operator.add,
    "-": operator.sub,
}
_LEVELS = ((("&", "|"), bool, bool), (("<", ">", "="), float, bool), (("+", "-"), float, float))
"""From the loosest binding to the tightest: the operators, what they take, and what they give."""

Reference = tuple[str, int | None]
"""A condition and a region's number, or None for every region."""


@dataclass(frozen=True)
class Formula:
    """Steps in postfix order."""

    steps: tuple[str | float | Reference, ...]

    @property
    def references(self) -> list[Reference]:
        return [step for step in self.steps if isinstance(step, tuple)]

    def holds(self, surprisal: Callable[[Reference], float]) -> bool | None:
        """None if a surprisal that it needs is missing."""
        stack: list[Any] = []
        for step in self.steps:
            if isinstance(step, str):
                right = stack.pop()
                stack.append(_OPERATORS[step](stack.pop(), right))
            else:
                stack.append(surprisal(step) if isinstance(step, tuple) else step)
                if math.isnan(stack[-1]):
                    return None
        return bool(stack[0])


def parse(text: str) -> Formula:
    if len(text) > MAX_LENGTH:
        raise WuglabError(
            f"the formula is over the limit of {MAX_LENGTH:,} characters. Split it into several."
        )
    tokens: list[Any] = [
        symbol or (float(number) if number else (condition, None if region == "*" else int(region)))
        for region, condition, number, symbol in reversed(_TOKEN.findall(text.strip()))
    ]
    steps: list[str | float | Reference] = []

    def wrong(problem: str) -> WuglabError:
        return WuglabError(f"the formula '{text[:80]}' {problem}. Write it like (2;%a%) < (2;%b%).")

    def expression(level: int, nesting: int) -> type:
        if level == len(_LEVELS):
            return operand(nesting)
        symbols, takes, gives = _LEVELS[level]
        kind = expression(level + 1, nesting)
        while tokens and tokens[-1] in symbols:
            symbol = tokens.pop()
            if kind is not takes or expression(level + 1, nesting) is not takes:
                raise wrong(
                    f"needs {'comparisons' if takes is bool else 'numbers'} on both sides of '{symbol}'"
                )
            steps.append(symbol)
            kind = gives
        return kind

    def operand(nesting: int) -> type:
        if not tokens:
            raise wrong("ends too early")
        token = tokens.pop()
        if token == "-" and tokens and not isinstance(tokens[-1], str):
            steps.extend((0.0, tokens.pop(), "-"))
            return float
        if not isinstance(token, str):
            steps.append(token)
            return float
        if token not in _CLOSING:
            raise wrong(f"has an unexpected '{token}'")
        if nesting == MAX_NESTING:
            raise WuglabError(f"the formula is nested past the limit of {MAX_NESTING} brackets. Flatten it.")
        kind = expression(0, nesting + 1)
        if not tokens or tokens.pop() != _CLOSING[token]:
            raise wrong(f"does not close a '{token}'")
        return kind

    kind = expression(0, 0)
    if tokens or kind is not bool:
        raise wrong("has something left over at its end" if tokens else "compares nothing")
    return Formula(tuple(steps))

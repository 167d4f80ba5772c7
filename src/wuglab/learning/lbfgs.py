"""Minimising many functions side by side with L-BFGS, each exactly as if it were alone."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

import numpy as np

_MEMORY, _ENOUGH_FALL = 20, 1e-4


class Minimum(NamedTuple):
    """The lowest `point` found, and the lowest value so far after each evaluation."""

    point: np.ndarray
    values: list[float]
    converged: bool


def _direction(gradient: np.ndarray, pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Newton's step, under the curvature that earlier steps and their changes of gradient have shown."""
    if not pairs:
        return -gradient / max(1.0, float(np.linalg.norm(gradient)))
    found, shares = -gradient, []
    for step, change in reversed(pairs):
        shares.append(step @ found / (step @ change))
        found = found - shares[-1] * change
    step, change = pairs[-1]
    found = found * (step @ change / (change @ change))
    for (step, change), share in zip(pairs, reversed(shares)):
        found = found + (share - change @ found / (step @ change)) * step
    return found


def _descend(
    point: np.ndarray, tolerance: float, most: int
) -> Generator[np.ndarray, tuple[float, np.ndarray], Minimum]:
    """Yields the points to evaluate, and is sent the value and gradient at each."""
    value, gradient = yield point
    pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MEMORY)
    values, step, fall = [value], _direction(gradient, pairs), np.inf
    while not (converged := max(fall, -gradient @ step) <= tolerance) and len(values) < most:
        tried, slope = yield point + step
        if tried <= value + _ENOUGH_FALL * (gradient @ step):
            if step @ (slope - gradient) > 1e-3 * (step @ step):
                pairs.append((step, slope - gradient))
            point, fall, value, gradient = point + step, value - tried, tried, slope
            step = _direction(gradient, pairs)
        else:  # back, to the lowest point of the parabola through what is known
            promised = -gradient @ step
            step, fall = step * max(0.1, promised / (2 * (tried - value + promised))), 0.0
        values.append(value)
    return Minimum(point, values, bool(converged))


def minimise(
    evaluate: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    starts: np.ndarray,
    tolerances: Sequence[float],
    most: int,
) -> list[Minimum]:
    """A minimum near each row of `starts`, within the `most` evaluations.

    `evaluate` takes the numbers of the functions that are still going and a point for each, and gives their
    values and gradients. A function has converged when neither the last step gained more than its tolerance
    nor the next one promises to.
    """
    descents = [_descend(start, tolerance, most) for start, tolerance in zip(starts, tolerances)]
    asked, found = {number: next(each) for number, each in enumerate(descents)}, {}
    while asked:
        for number, value, gradient in zip(list(asked), *evaluate(*map(np.array, zip(*asked.items())))):
            try:
                asked[number] = descents[number].send((float(value), gradient))
            except StopIteration as end:
                found[number] = end.value
                del asked[number]
    return [found[number] for number in range(len(descents))]

"""Learned words, as the jobs that need them receive them."""

from dataclasses import replace

from wuglab.store.results import Result
from wuglab.store.values import Words


def words_in(result: Result) -> Words:
    return next(value for value in result.values() if isinstance(value, Words))


def by_condition(learned: dict[str, Result]) -> Words | None:
    """One seed's words in each condition, numbered as if they were seeds so that they share a prefix tree."""
    if not learned:
        return None
    return replace(
        Words.stack([words_in(result) for result in learned.values()]), seeds=tuple(range(len(learned)))
    )

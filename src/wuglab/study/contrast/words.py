"""What the jobs that use learned words have in common."""

from dataclasses import replace

from wuglab.engine.model import Model
from wuglab.store.results import Result
from wuglab.store.values import Words


def chat_for(model: Model, prompt: str) -> str | None:
    """A study asks for a chat frame wherever the model has one."""
    return prompt if prompt and model.tokens.has_chat else None


def words_in(result: Result) -> Words:
    return next(value for value in result.values() if isinstance(value, Words))


def by_condition(learned: dict[str, Result]) -> Words | None:
    """One seed's words in each condition, numbered as if they were seeds so that they share a tree."""
    if not learned:
        return None
    return replace(
        Words.stack([words_in(result) for result in learned.values()]), seeds=tuple(range(len(learned)))
    )

"""From "these tokens of this text" to the sequences that a kind of model must be fed to score them."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from wuglab.engine.model import Model
from wuglab.errors import WuglabError
from wuglab.models.encoded import Encoded
from wuglab.models.outline import Outline

BOUNDARY, NO_BOUNDARY = -1, -2
"""Targets that stand for sets of tokens: those that begin with a space, and the rest. Both hold the end of
text."""

WORD_END = -3
"""The target that stands for `Tokens.word_ends`."""


class Query(NamedTuple):
    """Feed `ids`, and add `weight` times the log-probability of each target, read at its place, to its
    output."""

    ids: tuple[int, ...]
    context: Any
    variant: int
    places: Sequence[int]
    targets: Sequence[int]
    outputs: Sequence[int]
    weight: float


def scorable(model: Model, tokens: range) -> range:
    """The tokens that have a score: a causal model gives none to the first that it is fed."""
    return tokens if model.kind == "masked" else range(max(tokens.start, 1), tokens.stop)


def summed(
    model: Model, text: Encoded, tokens: range, output: int, weight: float = 1, pll: str = "word"
) -> Iterator[Query]:
    """Queries that add up the log-probabilities of some tokens."""
    tokens = scorable(model, tokens)
    return ask(model, text, tokens, text.ids[tokens.start : tokens.stop], [output] * len(tokens), weight, pll)


def ask(
    model: Model,
    text: Encoded,
    tokens: Sequence[int],
    targets: Sequence[int],
    outputs: Sequence[int],
    weight: float = 1,
    pll: str = "word",
) -> Iterator[Query]:
    """Queries for the log-probability of each target in the place of its token. `tokens` ascend."""
    if model.kind == "masked":
        for token, target, output in zip(tokens, targets, outputs):
            ids, place = _masked_copy(model, text, token, pll)
            yield Query(ids, None, text.variant, [place], [target], [output], weight)
        return
    lead, body = text.ids[: text.first], model.context - text.first
    require_room(model, text)
    done = 0
    while done < len(tokens):
        # Windows after the first advance by half their length, and each begins with the frame again.
        shift = max(0, -(-(tokens[done] - model.context) // (body // 2))) * (body // 2)
        here = slice(done, bisect_right(tokens, model.context + shift))
        ids = (
            lead + text.ids[text.first + shift : tokens[here.stop - 1]]
            if shift
            else text.ids[: tokens[here.stop - 1]]
        )
        places = [token - shift - 1 for token in tokens[here]]
        yield Query(ids, text.context, text.variant, places, targets[here], outputs[here], weight)
        done = here.stop


def require_room(model: Outline, text: Encoded) -> None:
    """Each window of a text needs room for its frame, a token to read and a token to predict."""
    if model.kind != "masked" and model.context - text.first < 2:
        raise WuglabError(
            f"The prompt or image before '{text.text:.40}' fills the model's context of {model.context} "
            "tokens. "
            "Use a shorter one."
        )


def _masked_copy(model: Model, text: Encoded, token: int, pll: str) -> tuple[tuple[int, ...], int]:
    """The text with a token masked, and with `pll="word"` the later pieces of its word too."""
    own, end = text.own, token + 1
    while (
        pll == "word"
        and end < own.stop
        and text.word_ids[end - own.start] == text.word_ids[token - own.start]
    ):
        end += 1
    room = model.context - (len(text.ids) - len(own))
    start = max(own.start, min(token - room // 2, own.stop - room))  # a long text: a window around the token
    stop = min(own.stop, start + room)
    masks = (model.tokens.tokenizer.mask_token_id,) * (min(end, stop) - token)
    ids = text.ids[: own.start] + text.ids[start:token] + masks + text.ids[end:stop] + text.ids[own.stop :]
    return ids, token - start + own.start

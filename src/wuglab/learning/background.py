"""Ordinary text, which shows where a new word does not belong."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from wuglab.engine.model import Model
from wuglab.engine.queries import Query, ask
from wuglab.engine.stream import head_states
from wuglab.models.encoded import Encoded
from wuglab.models.frames import Frame

_MASKED_COPIES = 6  # each hides a sixth of the tokens, as in a masked model's own training
_MOST_TOKENS = 48


def _queries(model: Model, text: Encoded, first: int) -> list[Query]:
    """For the text's first tokens, with outputs numbered from `first`."""
    room = min(_MOST_TOKENS, model.context - len(text.ids) + len(text.own))
    own, rest = text.own[:room], text.ids[text.own.stop :]
    text = replace(text, ids=text.ids[: own.stop] + rest)
    if model.causal:
        return list(ask(model, text, own, [0] * len(own), range(first, first + len(own))))
    queries = []
    for hidden in filter(None, (own[start::_MASKED_COPIES] for start in range(_MASKED_COPIES))):
        ids = tuple(
            model.tokens.tokenizer.mask_token_id if p in hidden else i for p, i in enumerate(text.ids)
        )
        outputs = [first + place - own.start for place in hidden]
        queries.append(Query(ids, None, 0, hidden, [0] * len(hidden), outputs, 1))
    return queries


@torch.no_grad()
def background_states(model: Model, chat: str | None) -> np.ndarray:
    """`head_states` at each token of some model-written passages, in many genres and 21 languages.

    With a `chat` prompt, every other passage is the answer to it.
    """
    if ("background", chat) not in model.derived:
        passages = Path(__file__).with_name("background.txt").read_text("utf-8").splitlines()
        texts = model.tokens.encode(passages[::2], Frame(chat=chat)) + model.tokens.encode(passages[1::2])
        queries: list[Query] = []
        count = 0
        for text in texts:
            own = _queries(model, text, count)
            queries, count = queries + own, count + sum(len(query.places) for query in own)
        model.derived["background", chat] = head_states(model, queries, count, lambda _: "ordinary text")
    return model.derived["background", chat]

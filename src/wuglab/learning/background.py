"""Ordinary text, which shows where a new word does not belong."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
import torch

from wuglab.engine.model import Model
from wuglab.engine.queries import Query, ask
from wuglab.engine.stream import head_states
from wuglab.learning.exposures import Exposures
from wuglab.models.encoded import Encoded
from wuglab.models.frames import Frame
from wuglab.models.pictures import Picture
from wuglab.stimuli.drawing import draw

_MASKED_COPIES = 6  # each hides a sixth of the tokens, as in a masked model's own training
_MOST_TOKENS = 48
_OWN_PICTURES = 8
_DRAWN = (("objects", 1), ("objects", 4), ("heap", 1), ("creatures", 2))
_UNTAUGHT_SEED = 10**8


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


def _lines(name: str) -> list[str]:
    return Path(__file__).with_name(name).read_text("utf-8").splitlines()


@torch.no_grad()
def _states(model: Model, texts: Sequence[Encoded]) -> np.ndarray:
    queries: list[Query] = []
    count = 0
    for text in texts:
        own = _queries(model, text, count)
        queries, count = queries + own, count + sum(len(query.places) for query in own)
    return head_states(model, queries, count, lambda _: "ordinary text")


def background_states(
    model: Model, chat: str | None, pictured: Exposures | None = None, picture_chat: str | None = None
) -> np.ndarray:
    """`head_states` at each token of some model-written passages, in many genres and 21 languages.

    With a `chat` prompt, every other passage is the answer to it. With `pictured` exposures, captions follow,
    as answers to `picture_chat`.
    """
    if ("background", chat) not in model.derived:
        passages = _lines("background.txt")
        texts = model.tokens.encode(passages[::2], Frame(chat=chat)) + model.tokens.encode(passages[1::2])
        model.derived["background", chat] = _states(model, texts)
    plain = model.derived["background", chat]
    return (
        np.concatenate([plain, states_after_pictures(model, pictured, picture_chat)]) if pictured else plain
    )


def states_after_pictures(model: Model, exposures: Exposures, chat: str | None) -> np.ndarray:
    """`head_states` in model-written captions that lack the new words, after some of the exposures' own
    pictures and after some drawn ones. A word that met only text without pictures would be expected after
    any picture."""
    own = ([exposures.texts[text].context for text in texts] for texts in exposures.holding)
    in_turn = chain.from_iterable(zip_longest(*(dict.fromkeys(pictures) for pictures in own)))
    images = [picture.source for picture in dict.fromkeys(in_turn) if isinstance(picture, Picture)][
        :_OWN_PICTURES
    ]
    images += [draw(subject, [count], seed) for seed, (subject, count) in enumerate(_DRAWN, _UNTAUGHT_SEED)]
    captions = _lines("captions.txt")
    # Two pictures at a time share their captions, so that no caption goes with only one word's pictures.
    rows = [(text, image) for number, image in enumerate(images) for text in captions[number // 2 % 2 :: 2]]
    texts, shown = zip(*rows)
    return _states(model, model.tokens.encode(texts, Frame(chat=chat), (), shown))

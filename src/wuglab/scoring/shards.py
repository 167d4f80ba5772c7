"""Scoring a table a shard at a time, so that an interrupted call loses little.

A shard is a run of rows in sorted order. Where it ends depends only on the tokens and the model, never on the
clock or on what is kept, so a call gives the same numbers whether or not it resumes.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wuglab import __version__, progress
from wuglab.engine.digest import model_digest
from wuglab.engine.model import Model
from wuglab.engine.stream import variant_ids
from wuglab.models.pictures import Picture
from wuglab.scoring.items import Item, Items
from wuglab.scoring.reader import Reader
from wuglab.store.digests import digest
from wuglab.store.scratch import Scratch

_MULTIPLICATIONS = 2 * 10**12  # about half a minute on two cores
_LEAST_TOKENS, _MOST_TOKENS = 2**12, 2**15
_GPU_FACTOR = 16
_OVERLAP = 8  # a shard is at least this many times as long as the prefix that the next must compute again

Shard = list[list[Item]]
"""The same rows' items from each side: the only one, or the good and the bad members of pairs."""


class ShardStore(NamedTuple):
    """Where one reader's shards are kept. `identity` covers all that they have in common."""

    scratch: Scratch
    identity: str


def shard_store(scratch: Scratch, reader: Reader) -> ShardStore | None:
    model, words = reader.model, reader.words
    if (weights := model_digest(model)) is None:
        progress.say(f"{model.name} has hooks or code of its own, so an interrupted call cannot resume.")
        return None
    learned = words and [words.names, words.inputs, words.outputs, words.biases]
    pll = model.kind == "masked" and reader.pll
    return ShardStore(scratch, digest([__version__, weights, learned, pll]))


def shard_tokens(model: Model) -> int:
    """How many tokens the model computes for one shard."""
    parameters = sum(weight.numel() for weight in model.network.parameters())
    tokens = min(max(_MULTIPLICATIONS // parameters, _LEAST_TOKENS), _MOST_TOKENS)
    return tokens if model.device.type == "cpu" else tokens * _GPU_FACTOR


def _shared_tokens(reader: Reader, item: Item, other: Item) -> int:
    """The length of the prefix that two items have in common in a prefix tree."""
    if not reader.model.tree or item.text.context != other.text.context:
        return 0
    ids: Any = [variant_ids(reader.model, t.ids, t.variant, reader.vectors) for t in (item.text, other.text)]
    return min(len(os.path.commonprefix(ids)), reader.model.context)


def _split(reader: Reader, block: Shard, size: int) -> Iterator[Shard]:
    """Shards of about `size` tokens, not counting those that an item shares with its neighbours."""
    step, start, spent = reader.variants, 0, 0
    before: list[Item] = []
    for at in range(0, len(block[0]), step):
        row = [item for side in block for item in side[at : at + step]]
        shared = [_shared_tokens(reader, *both) for both in zip(row, before)] or [0] * len(row)
        if spent >= max(size, _OVERLAP * shared[0]):
            yield [side[start:at] for side in block]
            start, spent = at, 0
        shared[1:] = [max(n, _shared_tokens(reader, item, row[0])) for n, item in zip(shared[1:], row[1:])]
        spent += sum(item.cost(reader.model, n) for item, n in zip(row, shared))
        before = row
    yield [side[start:] for side in block]


def _content(item: Item) -> list[Any]:
    """All that an item's scores and flag depend on. A picture's key is a hash of its pixels."""
    text = item.text
    context = text.context.key if isinstance(text.context, Picture) else text.context
    tokens = [text.text, text.ids, text.first, text.offsets, context, text.variant, text.word_ids]
    return [tokens, repr(item.regions), item.scored, item.notes]


def in_shards(
    sides: Sequence[Items],
    compute: Callable[..., pd.DataFrame],
    settings: Callable[[Item], Any],
    store: ShardStore | None,
) -> pd.DataFrame:
    """The tables that `compute` gives for each shard, one below another.

    `compute` takes a list of items for each of the `sides`, and gives values with their `key_columns`.
    `settings` gives, as plain data, whatever it reads for a row besides the items and the reader.
    """

    def scores(shard: Shard) -> pd.DataFrame:
        if store is None or not shard[0]:
            return compute(*shard)
        contents = [list(map(_content, side)) for side in shard]
        identity = digest([store.identity, contents, list(map(settings, shard[0]))])
        # Rows are stored by their places in the shard, so it does not matter where in a table they stand.
        rows = pd.Index([item.row for item in shard[0]], dtype=np.int64).unique()
        if (kept := store.scratch.get(identity)) is not None:
            return kept.assign(row=rows[kept["row"]])
        found = compute(*shard)
        store.scratch.put(identity, found.assign(row=rows.get_indexer(found["row"])))
        return found

    reader, total = sides[0].reader, len(sides[0]) * sides[0].reader.variants
    size, parts, advance = shard_tokens(reader.model), [], None
    with ExitStack() as stack:
        for rows in sides[0].blocks():
            for shard in _split(reader, [side.encode(rows) for side in sides], size):
                if advance is None and len(shard[0]) < total:  # a single shard shows the model's own progress
                    advance = stack.enter_context(progress.task("Scoring", total))
                parts.append(scores(shard))
                if advance:
                    advance(len(shard[0]))
    return pd.concat(parts, ignore_index=True)

"""Scores for the units inside an item: tokens, words and regions."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wuglab.engine.queries import BOUNDARY, NO_BOUNDARY, Query, ask, scorable
from wuglab.engine.stream import distributions, totals
from wuglab.scoring.items import Item, Items
from wuglab.scoring.results import key_columns
from wuglab.stimuli.spacing import unspaced
from wuglab.stimuli.text import Span

BITS = -1 / math.log(2)
"""Turns a log-probability in nats into a surprisal in bits."""

Term = tuple[int, int]
"""A token's place, and the target whose probability there is wanted."""


class _Wanted:
    """Terms for each item, numbered in order."""

    def __init__(self, items: Items, block: Sequence[Item], terms: Sequence[Sequence[Term]]) -> None:
        self.items, self.block, self.terms = items, block, terms
        self.starts = list(accumulate(map(len, terms), initial=0))

    def queries(self) -> Iterator[Query]:
        reader = self.items.reader
        for item, terms, start in zip(self.block, self.terms, self.starts):
            if terms:
                places, targets = zip(*terms)
                yield from ask(
                    reader.model, item.text, places, targets, range(start, start + len(terms)), pll=reader.pll
                )

    def where(self, output: int) -> str:
        return self.items.where(self.block[bisect_right(self.starts, output) - 1].row)

    def logprobs(self) -> Iterator[dict[Term, float]]:
        reader = self.items.reader
        values = totals(reader.model, self.queries(), self.starts[-1], reader.vectors, self.where)
        for terms, start in zip(self.terms, self.starts):
            yield dict(zip(terms, values[start : start + len(terms)].tolist()))


def _token_terms(items: Items, item: Item) -> list[Term]:
    return [(place, item.text.ids[place]) for place in scorable(items.reader.model, item.tokens)]


def _table(
    owners: list[Item], flags: list[str], names: Sequence[str], records: list[tuple[Any, ...]]
) -> pd.DataFrame:
    return pd.DataFrame(records, columns=list(names)).assign(**key_columns(owners, flags))


def by_token(items: Items, block: Sequence[Item], details: bool, top: int) -> pd.DataFrame:
    reader = items.reader
    wanted = _Wanted(items, block, [_token_terms(items, item) for item in block])
    owners, flags = [], []
    records: list[tuple[Any, ...]] = []
    scored: list[int] = []
    for item, terms in zip(block, wanted.terms):
        text, tokens = item.text, item.tokens
        pieces = reader.model.tokens.pieces(text.ids[tokens.start : tokens.stop], reader.names)
        owners += [item] * len(tokens)
        flags += [item.flag()] * len(tokens)
        scored += range(len(records) + len(tokens) - len(terms), len(records) + len(tokens))
        records += [(pieces[i], i, *text.offsets[place - text.first]) for i, place in enumerate(tokens)]
    table = _table(owners, flags, ("token", "token_index", "start", "end"), records)
    if details or top:
        values = _details(wanted, top)
    else:
        values = pd.DataFrame(
            {"logprob": totals(reader.model, wanted.queries(), len(scored), reader.vectors, wanted.where)}
        )
    values.insert(1, "surprisal_raw", values["logprob"] * BITS)
    return table.join(values.set_axis(scored))


def _details(wanted: _Wanted, top: int) -> pd.DataFrame:
    """What needs the whole distribution: rank, entropy in bits, and the likeliest tokens."""
    reader = wanted.items.reader
    size = wanted.starts[-1]
    logprob, rank, entropy = np.zeros(size), np.zeros(size, dtype=np.int64), np.zeros(size)
    best, best_logprobs = np.zeros((size, top), dtype=np.int64), np.zeros((size, top))
    for outputs, targets, logprobs in distributions(
        reader.model, wanted.queries(), reader.vectors, wanted.where
    ):
        own = logprobs.gather(1, targets[:, None])
        logprob[outputs] = own[:, 0].cpu().numpy()
        rank[outputs] = (logprobs > own).sum(1).cpu().numpy() + 1
        entropy[outputs] = logprobs.exp().mul_(logprobs).sum(1).cpu().numpy() * BITS
        best_logprobs[outputs], best[outputs] = (part.cpu().numpy() for part in logprobs.topk(top))
    values: dict[str, Any] = {"logprob": logprob, "rank": pd.array(rank, dtype="Int64"), "entropy": entropy}
    for k in range(top):
        values[f"top{k + 1}"] = reader.model.tokens.pieces(best[:, k].tolist(), reader.names)
        values[f"top{k + 1}_logprob"] = best_logprobs[:, k]
    return pd.DataFrame(values)


def _boundary_terms(items: Items, item: Item, word: Span, tokens: range) -> tuple[Term | None, Term | None]:
    """The probabilities that a word's is divided and multiplied by (Pimentel & Meister 2024)."""
    model, text = items.reader.model, item.text
    initial = model.tokens.space_initial
    if (
        model.kind == "masked"
        or not initial
        or not tokens
        or not tokens.start
        or unspaced(text.text[slice(*word)])
    ):
        return None, None

    def spaced(place: int) -> bool:
        if text.ids[place] >= model.vocabulary:
            return text.text[text.offsets[place - text.first][0]].isspace()
        return text.ids[place] in initial

    before = (tokens.start, NO_BOUNDARY) if tokens.start == text.first else None
    if spaced(tokens.start):
        before = (tokens.start, BOUNDARY)
    after = (tokens.stop, BOUNDARY) if tokens.stop == text.own.stop or spaced(tokens.stop) else None
    return before, after


def _unit_tokens(item: Item, spans: Sequence[Span]) -> list[range]:
    """Each scored token goes to the one unit that it begins in, and whitespace between units to the one
    before it, so that the units add up to the item."""
    filled = [i for i, span in enumerate(spans) if span[0] < span[1]]
    edges = [item.tokens.start, *(item.text.tokens(spans[i]).start for i in filled[1:]), item.tokens.stop]
    found = dict(zip(filled, starmap(range, pairwise(edges))))
    return [found.get(i, range(0)) for i in range(len(spans))]


class _Word(NamedTuple):
    """`own` are a word's `tokens` without any that are only whitespace beside it."""

    span: Span
    tokens: range
    own: range
    before: Term | None
    after: Term | None


def _words(items: Items, item: Item) -> list[_Word]:
    spans = items.words(item)
    found: list[_Word] = []
    for span, tokens in zip(spans, _unit_tokens(item, spans)):
        own = item.text.tokens(span) if found else item.text.covering(span)
        found.append(_Word(span, tokens, own, *_boundary_terms(items, item, span, own)))
    return found


def _sum(values: dict[Term, float], item: Item, tokens: range) -> float:
    """Missing if there is no token, or one has no score."""
    return (
        sum(values.get((place, item.text.ids[place]), math.nan) for place in tokens) if tokens else math.nan
    )


def by_word(items: Items, block: Sequence[Item]) -> pd.DataFrame:
    plans = [_words(items, item) for item in block]
    terms = [
        sorted({*_token_terms(items, item), *(term for w in words for term in (w.before, w.after) if term)})
        for item, words in zip(block, plans)
    ]
    owners, flags, records = [], [], []
    for item, words, values in zip(block, plans, _Wanted(items, block, terms).logprobs()):
        owners += [item] * len(words)
        flags += [item.flag([word.span[0] for word in words[1:]])] * len(words)
        for index, (span, tokens, own, before, after) in enumerate(words):
            raw = _sum(values, item, tokens)
            corrected = raw if own == tokens else _sum(values, item, own)
            corrected += (values[after] if after else 0) - (values[before] if before else 0)
            records.append(
                (item.text.text[slice(*span)], index, *span, len(tokens), raw, corrected * BITS, raw * BITS)
            )
    names = ("word", "word_index", "start", "end", "n_tokens", "logprob", "surprisal", "surprisal_raw")
    return _table(owners, flags, names, records)


def by_region(items: Items, block: Sequence[Item]) -> pd.DataFrame:
    """An empty region scores 0. One with text but no scored token has a missing score."""
    owners, flags, records = [], [], []
    for item, values in zip(
        block, _Wanted(items, block, [_token_terms(items, item) for item in block]).logprobs()
    ):
        regions = {
            name: span
            for name, span in item.regions.items()
            if item.scored[0] <= span[0] and span[1] <= item.scored[1]
        }
        owners += [item] * len(regions)
        flags += [item.flag()] * len(regions)
        for (name, span), tokens in zip(regions.items(), _unit_tokens(item, list(regions.values()))):
            found = [values[term] for place in tokens if (term := (place, item.text.ids[place])) in values]
            raw = sum(found, 0.0) if found or span[0] == span[1] else math.nan
            records.append((name, item.text.text[slice(*span)], *span, len(found), raw, raw * BITS + 0.0))
    return _table(
        owners, flags, ("region", "content", "start", "end", "n_tokens", "logprob", "surprisal_raw"), records
    )

"""Minimal pairs."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wuglab.engine.modes import exact
from wuglab.engine.queries import Query, scorable, summed
from wuglab.engine.stream import totals
from wuglab.scoring.evaluate import evaluate
from wuglab.scoring.items import Item, Items
from wuglab.scoring.options import check_measure
from wuglab.scoring.reader import Reader
from wuglab.scoring.results import key_columns
from wuglab.scoring.shards import ShardStore, in_shards
from wuglab.stimuli.columns import Columns
from wuglab.stimuli.frequencies import Unigrams, unigram_model
from wuglab.stimuli.minimal_pairs import BAD, GOOD, contexts, joined, pair_columns, pair_tables


class Comparison:
    """The task of comparing the members of each pair. With no `measure` it finds only the `margin` between
    their sums, in which all that they share cancels and is not computed."""

    def __init__(
        self, reader: Reader, columns: Columns, measure: str | None, unigrams: Unigrams | None = None
    ) -> None:
        if reader.model.kind == "seq2seq":
            prefixes, self._notes = columns.texts("prefix"), [""] * len(columns)
        else:
            prefixes, self._notes = contexts(columns)
        self._texts = {name: columns.texts(name) for name in (GOOD, BAD)}
        given = {"prefix": prefixes} if any(prefixes) or reader.model.kind == "seq2seq" else {}
        self.items, self.bad = (Items(reader, columns, given | {n: t}, [n]) for n, t in self._texts.items())
        self._measure, self._unigrams = measure, unigrams

    def flag(self, good: Item, bad: Item) -> str:
        alike = "the two sentences tokenise alike" if good.text.ids == bad.text.ids else ""
        unknown = [self._unigrams.note(t[good.row]) for t in self._texts.values()] if self._unigrams else []
        return good.flag(more=[alike, self._notes[good.row], *unknown, *bad.flag().split("; ")])

    def survey(self) -> np.ndarray:
        return np.array([1 for _ in zip(self.items.survey(), self.bad.survey())], dtype=np.int64)

    def _values(self, goods: Sequence[Item], bads: Sequence[Item]) -> pd.DataFrame:
        reader, model = self.items.reader, self.items.reader.model
        both, width = list(zip(goods, bads)), 2 if self._measure else 1
        # Both are scored from the same place, even if only one has a token that spans the join.
        starts = [min(good.tokens.start, bad.tokens.start) for good, bad in both]
        spans = [[range(start, item.tokens.stop) for item in pair] for start, pair in zip(starts, both)]

        def queries() -> Iterator[Query]:
            for i, ((good, bad), (first, second)) in enumerate(zip(both, spans)):
                yield from summed(model, good.text, first, i * width, 1, reader.pll)
                yield from summed(
                    model, bad.text, second, (i + 1) * width - 1, 1 if self._measure else -1, reader.pll
                )

        values = totals(
            model,
            queries(),
            width * len(both),
            reader.vectors,
            lambda i: self.items.where(goods[i // width].row),
        )
        counts = np.array([len(scorable(model, s)) for pair in spans for s in pair], np.int64).reshape(-1, 2)
        if self._measure:
            shown, margins = self._measured(np.where(counts, values.reshape(-1, 2), np.nan), counts, goods)
        else:
            shown, margins = {"n_tokens": counts}, values
        margins[[good.text.ids == bad.text.ids for good, bad in both]] = 0
        # With no start token, members that differ in their first token cannot be compared.
        margins[[not good.text.first and good.text.ids[0] != bad.text.ids[0] for good, bad in both]] = np.nan
        found = {
            f"{name}_{side}": v[:, i] for name, v in shown.items() for i, side in enumerate(("good", "bad"))
        }
        found |= {"margin": margins, "correct": pd.arrays.BooleanArray(margins > 0, ~(np.abs(margins) > 0))}
        return pd.DataFrame(found | key_columns(goods, [self.flag(*pair) for pair in both]))

    def _measured(
        self, logprobs: np.ndarray, counts: np.ndarray, goods: Sequence[Item]
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """What is shown of each member, as `[pairs, 2]` like the arguments, and the margins."""
        shown = {"logprob": logprobs, "n_tokens": counts}
        scores = logprobs / counts.clip(1) if self._measure == "mean" else logprobs
        if self._unigrams:
            found = [
                self._unigrams.score(texts[good.row]) for good in goods for texts in self._texts.values()
            ]
            chance, words = np.reshape(found, (-1, 2, 2)).transpose(2, 0, 1)
            scores = shown["slor"] = (logprobs - chance) / words
        return shown, scores[:, 0] - scores[:, 1]

    def _settings(self, good: Item) -> list[Any]:
        unigrams, texts = self._unigrams, [texts[good.row] for texts in self._texts.values()]
        chances = unigrams and [(unigrams.score(text), unigrams.note(text)) for text in texts]
        return ["pairs", self._measure, self._notes[good.row], chances]

    def run(self, store: ShardStore | None = None) -> pd.DataFrame:
        return in_shards([self.items, self.bad], self._values, self._settings, store)


@exact
def pairs(
    model: Any,
    table: Any,
    *,
    measure: str = "sum",
    frequencies: Any = None,
    language: str | None = None,
    layout: str | None = None,
    margin_only: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Compare `sentence_good` with `sentence_bad`, in a table, a file, a folder or a list of paths.

    A column `prefix` is their context, unless both begin with it. The result adds `logprob_good`,
    `logprob_bad`, `n_tokens_good`, `n_tokens_bad`, the `margin` between the members, and `correct`, which is
    missing for a tie. `margin_only` leaves out the log-probabilities, and is faster, since all that the
    members share then cancels and is not computed.

    The `measure` is the `sum` of log-probabilities, their `mean` for a token, or `slor`. SLOR takes word
    frequencies from wordfreq's list for the `language`, or from `frequencies`: a mapping, table or file of
    `word` and `count`. `layout` is `zorro`, `good-first` or `rublimp`, for files that do not say which member
    is good. `model` and the `options` are as for `score`.
    """
    check_measure(measure, frequencies, language, options.get("start", "auto"), margin_only)
    renamed = options.get("columns")
    tables = [pair_columns(each, renamed, layout) for each in pair_tables(table, renamed)]
    unigrams = None
    if measure == "slor":
        unigrams = unigram_model(tables, (GOOD, BAD), frequencies, language)
    return evaluate(
        model,
        joined(tables),
        lambda reader: [
            Comparison(reader, columns, None if margin_only else measure, unigrams) for columns in tables
        ],
        [*(columns.source for columns in tables), *[frequencies] * isinstance(frequencies, str | Path)],
        **options,
    )

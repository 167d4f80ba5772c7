"""Minimal pairs."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wuglab.engine.modes import exact
from wuglab.engine.queries import Query, scorable, summed
from wuglab.engine.stream import totals
from wuglab.scoring.arguments import Models, TableLike, WordsLike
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
    model: Models,
    table: TableLike,
    *,
    measure: str = "sum",
    frequencies: Mapping[str, float] | pd.DataFrame | pd.Series | str | Path | None = None,
    language: str | None = None,
    layout: str | None = None,
    margin_only: bool = False,
    start: str = "auto",
    chat: str | None = None,
    separator: str | None = None,
    columns: Mapping[str, str] | None = None,
    words: WordsLike | None = None,
    pll: str = "word",
    device: str = "auto",
    dtype: str = "auto",
    out: str | Path | None = None,
) -> pd.DataFrame:
    """Compare the members of minimal pairs.

    Args:
        model: A hub name, `NAME@REVISION`, a folder or a loaded model; or several, as a list or as a mapping
            from labels.
        table: A table, a file, a folder, or a list of tables or paths, with `sentence_good` and
            `sentence_bad`. A column `prefix` is their context, unless both begin with it.
        measure: The `sum` of log-probabilities, their `mean` for a token, or `slor`.
        frequencies: For SLOR, in place of wordfreq's list: a mapping, or a table or file of `word` and
            `count`.
        language: For SLOR: wordfreq's code for the language, if it is not English.
        layout: `zorro`, `good-first` or `rublimp`, for files that do not say which member is good.
        margin_only: Leave out the log-probabilities. That is faster, since all that the members share then
            cancels and is not computed.
        start: As for `score`.
        chat: As for `score`.
        separator: As for `score`.
        columns: As for `score`.
        words: As for `score`.
        pll: As for `score`.
        device: As for `score`.
        dtype: As for `score`.
        out: As for `score`.

    Returns:
        The table's columns, `file` if there are several, `logprob_good`, `logprob_bad`, `n_tokens_good`,
        `n_tokens_bad`, any `slor_good` and `slor_bad`, the `margin` (good less bad), and `correct`, which is
        missing for a tie. Then come `model` with several models, `seed` with several seeds of learned words,
        and `flag` if a row is doubtful.
    """
    check_measure(measure, frequencies, language, start, margin_only)
    tables = [pair_columns(each, columns, layout) for each in pair_tables(table, columns)]
    unigrams = unigram_model(tables, (GOOD, BAD), frequencies, language) if measure == "slor" else None
    sources = [each.source for each in tables]
    if isinstance(frequencies, str | Path):
        sources.append(str(frequencies))

    def plan(reader: Reader) -> list[Comparison]:
        return [Comparison(reader, each, None if margin_only else measure, unigrams) for each in tables]

    reader_for = partial(
        Reader,
        start=start,
        chat=chat,
        separator=separator,
        columns=columns,
        words=words,
        pll=pll,
        device=device,
        dtype=dtype,
    )
    return evaluate(model, joined(tables), plan, sources, reader_for, out)

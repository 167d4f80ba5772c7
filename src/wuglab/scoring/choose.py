"""`choose`: the probabilities of candidate continuations within their set."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import regex

from wuglab.engine.modes import exact
from wuglab.engine.queries import WORD_END, Query, ask
from wuglab.engine.stream import totals
from wuglab.errors import WuglabError
from wuglab.scoring.arguments import Models, TableLike, WordsLike
from wuglab.scoring.evaluate import evaluate
from wuglab.scoring.items import Item, Items, continued_parts
from wuglab.scoring.reader import Reader, table_from
from wuglab.scoring.results import key_columns
from wuglab.scoring.shards import ShardStore, in_shards
from wuglab.stimuli.columns import Columns
from wuglab.stimuli.spacing import unspaced
from wuglab.stimuli.tables import PROMPTS
from wuglab.store.tables import check_fits

_LEAST_SHARE = 1e-7  # of a probability that a subtraction in float32 can leave


def candidate_sets(columns: Columns, candidates: Any, trim: bool) -> list[list[str]]:
    """Each row's candidates: those given, or its own."""
    if isinstance(candidates, str) and "|" not in candidates:
        raise WuglabError(f"'{candidates}' is one candidate. Give a list of them, such as ['is', 'are'].")

    def listed(cell: Any, row: int) -> list[str]:
        if isinstance(cell, str | bytes) or not np.iterable(cell):
            cell = columns.text(cell, row, "candidates").split("|")
        members = [columns.text(member, row, "candidates", True) for member in cell]
        members = [member.strip() for member in members] if trim else members
        if not members or not all(map(str.strip, members)) or len(set(members)) < len(members):
            raise WuglabError(
                f"{columns.where(row)}: a candidate is empty or repeated. Give each once, as a|b|c."
            )
        return members

    if candidates is None:
        return [listed(cell, row) for row, cell in enumerate(columns.values("candidates"))]
    return [listed(candidates, 0)] * len(columns) if len(columns) else []


class _Choice:
    """A candidate stands for the event that it comes next, as whole words, and not as the beginning of
    another candidate. So no two can both be true."""

    def __init__(self, reader: Reader, table: Any, sets: Sequence[Sequence[str]]) -> None:
        columns = Columns(table, reader.renamed)
        if columns.named("candidates"):
            columns.values("candidates")
        self._sizes = np.array([len(members) for members in sets], dtype=np.int64)
        self._candidates = [member for members in sets for member in members]
        owners = np.repeat(np.arange(len(sets)), self._sizes).tolist()
        given = continued_parts(reader, columns, columns.layout(PROMPTS)[0])
        parts = {
            name: [texts[row] for row in owners] if texts else self._candidates
            for name, texts in given.items()
        }
        self.items = Items(reader, columns, parts, ["continuation"], owners)

    def survey(self) -> np.ndarray:
        for item in self.items.survey():
            if self.items.reader.model.kind != "masked" and not item.tokens.start:
                raise WuglabError(
                    f"{self.items.where(item.row)}: nothing comes before the candidate, so its first token "
                    "has no score. Leave the start on auto."
                )
        self.items.longest = max(map(len, self._candidates), default=0)
        return self._sizes

    def _is_open(self, item: Item) -> bool:
        """Whether a candidate's last word could go on. A masked model is shown how long it is."""
        last, model = item.text.text[-1], self.items.reader.model
        letter = regex.match(r"\w", last) is not None and not unspaced(last)
        return model.kind != "masked" and (letter or item.text.ids[-1] >= model.vocabulary)

    def _is_alone(self, item: Item) -> bool:
        return bool(self._sizes[self.items.owners[item.row]] == 1)

    def _settings(self, item: Item) -> list[Any]:
        return ["choose", self._candidates[item.row], self._is_alone(item)]

    def _values(self, block: Sequence[Item]) -> pd.DataFrame:
        reader, model = self.items.reader, self.items.reader.model
        spans, open_ = [item.tokens for item in block], [self._is_open(item) for item in block]

        def queries() -> Iterator[Query]:
            for i, (item, span, end) in enumerate(zip(block, spans, open_)):
                places, targets = (
                    [*span, *[span.stop] * end],
                    [*item.text.ids[span.start : span.stop], WORD_END],
                )
                outputs = [2 * i] * len(span) + [2 * i + 1]
                yield from ask(model, item.text, places, targets, outputs, pll=reader.pll)

        values = totals(
            model, queries(), 2 * len(block), reader.vectors, lambda i: self.items.where(block[i // 2].row)
        )
        found = {
            "candidate": [self._candidates[item.row] for item in block],
            "logprob": values[::2],
            "n_tokens": [len(span) for span in spans],
            "logprob_end": values[1::2],
            "ids": [(span.start, *item.text.ids[span.start : span.stop]) for item, span in zip(block, spans)],
            "open": open_,
        }
        alone = "the only candidate, so its probability is 1; separate several with |"
        flags = [item.flag(more=[alone] * self._is_alone(item)) for item in block]
        return pd.DataFrame(found | key_columns(block, flags))

    def _continued(self, found: pd.DataFrame, sets: np.ndarray) -> np.ndarray:
        """The share of each candidate's probability that belongs to longer candidates which begin with it."""
        model, shares = self.items.reader.model, np.zeros(len(found))
        ids, open_ = list(map(tuple, found["ids"])), found["open"].tolist()
        whole = (found["logprob"] + found["logprob_end"]).to_numpy()
        for _, members in groupby(np.argsort(sets).tolist(), key=sets.__getitem__):
            by_ids = {ids[member]: member for member in members}
            lengths = sorted(set(map(len, by_ids)), reverse=True)
            for own, longer in by_ids.items():
                for length in lengths:
                    shorter = by_ids.get(own[:length]) if length < len(own) else None
                    if shorter is not None and (
                        not open_[shorter]
                        or own[length] in model.tokens.word_ends
                        or own[length] >= model.vocabulary
                    ):
                        shares[shorter] += np.exp(whole[longer] - whole[shorter])
                        break
        return shares

    def run(self, store: ShardStore | None = None) -> pd.DataFrame:
        items = self.items
        found = in_shards([items], self._values, self._settings, store)
        sets = (
            np.asarray(items.owners, dtype=np.int64)[found["row"]] * items.reader.variants
            + found["variant"].to_numpy()
        )
        if items.reader.model.kind != "masked":
            found["logprob_end"] += np.log((1 - self._continued(found, sets)).clip(_LEAST_SHARE))
        whole = found["logprob"] + found["logprob_end"]
        found["probability"] = np.exp(whole - whole.groupby(sets).transform(np.logaddexp.reduce))
        return found.drop(columns=["ids", "open"])


@exact
def choose(
    model: Models,
    table: TableLike,
    candidates: Sequence[str] | None = None,
    *,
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
    """Give the probability of each candidate continuation within its set.

    Args:
        model: A hub name, `NAME@REVISION`, a folder or a loaded model; or several, as a list or as a mapping
            from labels.
        table: A table or file with a column `prefix`, or a list of prefixes.
        candidates: Whole words, for all rows. Without them, each row has its own in a column `candidates`,
            separated by `|`.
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
        A row for each candidate of each row: `candidate`, `logprob` (of its tokens), `n_tokens`,
        `logprob_end` (of its ending there), and `probability`, which comes from the sum of the two. Then come
        `model` with several models, `seed` with several seeds of learned words, and `flag` if a row is
        doubtful.
    """
    given = Columns(table_from(table, PROMPTS, columns), columns)
    if candidates is not None and given.named("candidates"):
        raise WuglabError("There are candidates for all rows, and a column of them. Give only one.")
    sets = candidate_sets(given, candidates, trim=separator is None)
    if out is not None and candidates is not None:
        check_fits(pd.DataFrame({"candidate": sets[0] if sets else []}), out)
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
    return evaluate(
        model,
        given.table,
        lambda reader: [_Choice(reader, given.table, sets)],
        [given.source],
        reader_for,
        out,
    )

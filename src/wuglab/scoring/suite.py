"""SyntaxGym suites: surprisal by region, and whether each item meets its predictions."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from wuglab.engine.modes import exact
from wuglab.errors import WuglabError
from wuglab.scoring.arguments import Models, WordsLike, refusing
from wuglab.scoring.evaluate import evaluate
from wuglab.scoring.items import table_items
from wuglab.scoring.reader import Reader
from wuglab.scoring.score import Scoring
from wuglab.scoring.shards import ShardStore
from wuglab.stimuli.columns import names_of
from wuglab.stimuli.syntaxgym import Suite, read_suite
from wuglab.stimuli.tables import table_files
from wuglab.store.tables import check_fits


class _Predictions(Scoring):
    """The task of scoring a suite's regions, and testing its predictions."""

    def __init__(self, reader: Reader, suite: Suite) -> None:
        super().__init__(table_items(reader, suite.table(), list(map(str, suite.region_names))), "region")
        self._suite = suite

    def run(self, store: ShardStore | None = None) -> pd.DataFrame:
        found, table = super().run(store), self.items.columns.table
        items, conditions = (table[name].to_numpy()[found["row"]] for name in ("item_number", "condition"))
        numbers, bits = found["region"].astype(int).to_numpy(), found["surprisal_raw"].to_numpy()
        correct = pd.array([None] * len(found), dtype="boolean")
        for rows in found.groupby([items, found["variant"]]).indices.values():
            correct[rows] = self._suite.holds(dict(zip(zip(conditions[rows], numbers[rows]), bits[rows])))
        names = np.array([self._suite.region_names[number] for number in numbers], dtype=object)
        found = found.assign(region_number=numbers, region=names, correct=correct)
        return found[
            ["region_number", "region", "content", "surprisal_raw", "correct", "row", "variant", "flag"]
        ]


@exact
@refusing("columns", [None, {}], "suite() reads no table")
def suite(
    model: Models,
    source: str | Path | Suite | Sequence[str | Path | Suite],
    *,
    start: str = "auto",
    chat: str | None = None,
    separator: str | None = None,
    words: WordsLike | None = None,
    pll: str = "word",
    device: str = "auto",
    dtype: str = "auto",
    out: str | Path | None = None,
) -> pd.DataFrame:
    """Score SyntaxGym suites by region, and test their predictions.

    Args:
        model: A hub name, `NAME@REVISION`, a folder or a loaded model; or several, as a list or as a mapping
            from labels.
        source: A SyntaxGym file, a folder of them, or a list.
        start: As for `score`.
        chat: As for `score`.
        separator: As for `score`.
        words: As for `score`.
        pll: As for `score`.
        device: As for `score`.
        dtype: As for `score`.
        out: As for `score`.

    Returns:
        A row for each region of each condition: `suite`, `item_number`, `condition`, `region_number`,
        `region`, `content`, `surprisal_raw` in bits, and `correct`, which is whether the item meets all its
        predictions. Then come `model` with several models, `seed` with several seeds of learned words, and
        `flag` if a row is doubtful.
    """
    given = names_of(source)
    if not given or not all(isinstance(each, str | Path | Suite) for each in given):
        raise WuglabError("Give suite() a SyntaxGym file, a folder of them, or a list.")
    files = table_files([each for each in given if not isinstance(each, Suite)], [".json"])
    suites = [*(each for each in given if isinstance(each, Suite)), *map(read_suite, files)]
    shared = Counter(each.name for each in suites)
    rows = [
        (each.name if shared[each.name] == 1 else each.source, *key)
        for each in suites
        for key in each.sentences
    ]
    if out is not None:
        for each in suites:
            check_fits(each.table(), out)
            check_fits(pd.DataFrame({"region": each.region_names}), out)
    table = pd.DataFrame(rows, columns=["suite", "item_number", "condition"])
    reader_for = partial(
        Reader, start=start, chat=chat, separator=separator, words=words, pll=pll, device=device, dtype=dtype
    )
    return evaluate(
        model,
        table,
        lambda reader: [_Predictions(reader, each) for each in suites],
        [each.source for each in suites],
        reader_for,
        out,
    )

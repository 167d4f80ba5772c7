"""`steer`: the scores of a table's items under an edit that needs no source."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from wuglab.engine.modes import exact
from wuglab.engine.queries import scorable
from wuglab.engine.trace import Request
from wuglab.errors import WuglabError, require_choice
from wuglab.interventions.activations import read_items
from wuglab.interventions.edits import (
    HOWS,
    Intervention,
    accepted_sites,
    averaged,
    directions_of,
    with_residuals,
)
from wuglab.interventions.traced import Traced, stretches, traced_tokens
from wuglab.scoring.arguments import Directions, ModelLike, TableLike, WordsLike
from wuglab.scoring.items import Item, table_items
from wuglab.scoring.reader import Reader
from wuglab.scoring.results import beside, key_columns, labelled


@torch.no_grad()
def steered(
    reader: Reader, items: Sequence[Item], interventions: Sequence[Intervention], group: int = 1
) -> np.ndarray:
    """`[1 + interventions, items]`: log-probabilities unedited, then under each intervention.

    Each `group` consecutive items get their edits at the same tokens, and so share what they can.
    """
    sites = accepted_sites(reader.model, interventions)
    means = averaged(interventions)
    whole = read_items(reader, items, [replace(d.site, head=None) for d in means]) if means else []
    centres = {d: torch.from_numpy(x.mean(0)) for d, x in zip(means, whole)}
    sizes = [
        sum(traced_tokens(reader, item) for item in items[i : i + group]) for i in range(0, len(items), group)
    ]
    found = np.empty((1 + len(interventions), len(items)))
    for stretch in stretches(reader, with_residuals(reader.model, sites), sizes):
        here = slice(stretch.start * group, stretch.stop * group)
        traced, each = Traced(reader, items[here], sites), range(len(stretch) * group)
        requests = [Request(i, i // group, i) for i in each]
        for row, intervention in enumerate([Intervention([], "ablate"), *interventions]):
            edits = [
                traced.alter(intervention, d, each, each, [1] * len(each), centres)
                for d in intervention.directions
            ]
            found[row, here] = traced.trace.totals(requests, edits).numpy()
    return found


@exact
def steer(
    model: ModelLike,
    table: TableLike,
    direction: Directions,
    how: str = "add",
    strength: float | None = None,
    *,
    regions: Sequence[str] | None = None,
    start: str = "auto",
    chat: str | None = None,
    separator: str | None = None,
    columns: Mapping[str, str] | None = None,
    words: WordsLike | None = None,
    pll: str = "word",
    device: str = "auto",
    dtype: str = "auto",
) -> pd.DataFrame:
    """Score a table under an edit of the model's activations.

    Args:
        model: The model that the direction was fitted on.
        table: The texts, as for `score`.
        direction: What `fit` returned or its file, or a list of them to apply together.
        how: `add` the direction, `ablate` it, or set it to its `mean` over the texts.
        strength: For `add`: the multiple of the direction. By default, its `gap`.
        regions: The columns that hold the text's regions, in order.
        start: As for `score`.
        chat: As for `score`.
        separator: As for `score`.
        columns: As for `score`.
        words: As for `score`.
        pll: As for `score`.
        device: As for `score`.
        dtype: As for `score`.

    Returns:
        The table's columns, `logprob` in nats, its `shift` from the unedited value, and `n_tokens`. Then come
        `seed` with several seeds of learned words, and `flag` if a row is doubtful.
    """
    require_choice("edit that needs no source", how, HOWS[1:])
    intervention = Intervention(directions_of(direction), how, strength)
    reader = Reader(
        model,
        start=start,
        chat=chat,
        separator=separator,
        columns=columns,
        words=words,
        pll=pll,
        device=device,
        dtype=dtype,
    )
    items = table_items(reader, table, regions)
    if not len(items):
        raise WuglabError("The table has no rows to steer. Add some.")
    block = items.encode()
    counts = np.array([len(scorable(reader.model, item.tokens)) for item in block])
    before, after = np.where(counts, steered(reader, block, [intervention]), np.nan)
    found = {"logprob": after, "shift": after - before, "n_tokens": counts}
    return beside(items.columns.table, labelled(items, pd.DataFrame(found | key_columns(block))))

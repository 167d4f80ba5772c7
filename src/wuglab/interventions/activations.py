"""`read`: the activations of a table's items."""

from collections.abc import Mapping, Sequence
from typing import overload

import numpy as np

from wuglab.engine import stream
from wuglab.engine.modes import exact
from wuglab.errors import WuglabError
from wuglab.interventions.edits import (
    columns_of,
    point_of,
    sites_of,
)
from wuglab.scoring.arguments import ModelLike, TableLike, WordsLike, refusing
from wuglab.scoring.items import Item, table_items
from wuglab.scoring.reader import Reader
from wuglab.scoring.results import warn_of_flags
from wuglab.store.values import Site


def read_items(reader: Reader, items: Sequence[Item], sites: Sequence[Site]) -> list[np.ndarray]:
    """At each site, `[items, width]`: the mean over the site's tokens."""
    model = reader.model
    picked = {(site.region, site.position): [item.places(site) for item in items] for site in sites}
    for (region, _), spans in picked.items():
        for item, span in zip(items, spans):
            if not span:
                raise WuglabError(
                    f"'{item.text.text}' has nothing in the region '{region}'. Leave out such rows."
                )
    places = [sorted({place for spans in picked.values() for place in spans[i]}) for i in range(len(items))]
    starts = np.cumsum([0, *map(len, places)])
    points = sorted({point_of(model, site) for site in sites})
    found = stream.activations(model, [item.text for item in items], places, points, reader.vectors)
    results = []
    for site in sites:
        values = found[point_of(model, site)]
        rows = [
            starts[i] + np.searchsorted(places[i], span)
            for i, span in enumerate(picked[site.region, site.position])
        ]
        results.append(
            np.stack([values[some].mean(0) for some in rows])[:, columns_of(model, site, values.shape[1])]
        )
    return results


@overload
def read(
    model: ModelLike,
    table: TableLike,
    site: Site,
    *,
    regions: Sequence[str] | None = None,
    start: str = "auto",
    chat: str | None = None,
    separator: str | None = None,
    columns: Mapping[str, str] | None = None,
    words: WordsLike | None = None,
    device: str = "auto",
    dtype: str = "auto",
) -> np.ndarray: ...
@overload
def read(
    model: ModelLike,
    table: TableLike,
    site: Sequence[Site],
    *,
    regions: Sequence[str] | None = None,
    start: str = "auto",
    chat: str | None = None,
    separator: str | None = None,
    columns: Mapping[str, str] | None = None,
    words: WordsLike | None = None,
    device: str = "auto",
    dtype: str = "auto",
) -> list[np.ndarray]: ...
@exact
@refusing("pll", ["word"], "read() masks nothing")
def read(
    model: ModelLike,
    table: TableLike,
    site: Site | Sequence[Site],
    *,
    regions: Sequence[str] | None = None,
    start: str = "auto",
    chat: str | None = None,
    separator: str | None = None,
    columns: Mapping[str, str] | None = None,
    words: WordsLike | None = None,
    device: str = "auto",
    dtype: str = "auto",
) -> np.ndarray | list[np.ndarray]:
    """Read a model's activations.

    Args:
        model: A hub name, `NAME@REVISION`, a folder or a loaded model.
        table: The texts, as for `score`.
        site: Where to read, or a list of sites. Its region is `sentence`, `prefix`, `continuation`, or one of
            `regions`.
        regions: The columns that hold the text's regions, in order.
        start: As for `score`.
        chat: As for `score`.
        separator: As for `score`.
        columns: As for `score`.
        words: As for `score`.
        device: As for `score`.
        dtype: As for `score`.

    Returns:
        An array `[rows, width]`, or a list of them for a list of sites. Under several seeds of learned words,
        each of the table's rows gives a row for each seed.
    """
    reader = Reader(
        model,
        start=start,
        chat=chat,
        separator=separator,
        columns=columns,
        words=words,
        device=device,
        dtype=dtype,
    )
    items = table_items(reader, table, regions)
    if not len(items):
        raise WuglabError("The table has no rows to read. Add some.")
    block = items.encode()
    warn_of_flags(items, [item.row for item in block], [item.flag() for item in block])
    found = read_items(reader, block, sites_of(site))
    return found[0] if isinstance(site, Site) else found

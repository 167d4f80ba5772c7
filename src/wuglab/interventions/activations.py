"""`read`: the activations of a table's items."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wuglab.engine import stream
from wuglab.engine.modes import exact
from wuglab.errors import WuglabError
from wuglab.interventions.edits import (
    columns_of,
    point_of,
    sites_of,
)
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


@exact
def read(
    model: Any,
    table: Any,
    site: Site | Sequence[Site],
    *,
    regions: Sequence[str] | None = None,
    **options: Any,
) -> Any:
    """The activations at a site, `[rows, width]`, or a list of such arrays for a list of sites.

    The regions are `sentence`, or `prefix` and `continuation`, or the columns that `regions` names. Under
    several seeds of learned words, each of the table's rows gives a row for each seed.
    """
    reader = Reader(model, **options)
    if reader.pll != "word":
        raise WuglabError("read() masks nothing, so it has no use for pll. Leave it out.")
    items = table_items(reader, table, regions)
    if not len(items):
        raise WuglabError("The table has no rows to read. Add some.")
    block = items.encode()
    warn_of_flags(items, [item.row for item in block], [item.flag() for item in block])
    found = read_items(reader, block, sites_of(site))
    return found[0] if isinstance(site, Site) else found

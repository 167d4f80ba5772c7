"""Items whose computation is kept, for any number of edits."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from wuglab.engine.model import Point
from wuglab.engine.trace import Edit, Trace, trace_bytes
from wuglab.interventions.edits import (
    Intervention,
    columns_of,
    point_of,
    projection,
    shifted,
    towards,
    with_residuals,
)
from wuglab.models.devices import free_bytes
from wuglab.scoring.items import Item
from wuglab.scoring.reader import Reader
from wuglab.store.values import Direction, Site

_TRACE_BYTES = 2**30


def stretches(reader: Reader, points: set[Point], sizes: Sequence[int]) -> Iterator[range]:
    """Runs of examples, of `sizes` tokens each, whose trace fits in memory."""
    model = reader.model
    room = _TRACE_BYTES if model.device.type == "cpu" else free_bytes(model.device) // 4
    step = max(1, room // (trace_bytes(model, points) * max(sizes)))
    return (range(start, min(start + step, len(sizes))) for start in range(0, len(sizes), step))


def traced_tokens(reader: Reader, item: Item) -> int:
    """Roughly the nodes that an item adds to a trace."""
    text = item.text
    if reader.model.kind == "masked":
        return len(text.ids) * len(item.tokens)
    return len(text.own) if reader.model.tree and not text.context else len(text.ids)


class Traced:
    def __init__(self, reader: Reader, items: Sequence[Item], sites: Sequence[Site]) -> None:
        self.model, self.items, self.state = reader.model, items, reader.model.state
        texts, scored = [item.text for item in items], [item.tokens for item in items]
        self.trace = Trace(
            self.model, texts, scored, with_residuals(self.model, sites), reader.vectors, reader.pll
        )
        self._places: dict[tuple[int, str, str], range] = {}

    def places(self, item: int, site: Site) -> range:
        key = (item, site.region, site.position)
        if key not in self._places:
            self._places[key] = self.items[item].places(site)
        return self._places[key]

    def width(self, site: Site) -> int:
        columns = columns_of(self.model, site, self.values(site, [])[0].shape[1])
        return columns.stop - columns.start

    def values(self, site: Site, items: Iterable[int]) -> tuple[Tensor, np.ndarray]:
        """The mean activation over the site's tokens, for those of the items in which the region has any."""
        entries = [(row, item, place) for row, item in enumerate(items) for place in self.places(item, site)]
        rows, texts, places = np.array(entries, dtype=np.int64).reshape(-1, 3).T
        found = self.trace.activations(point_of(self.model, site), texts, places, np.zeros_like(texts)).cpu()
        present, owner, counts = np.unique(rows, return_inverse=True, return_counts=True)
        sums = found.new_zeros(len(present), found.shape[1]).index_add(0, torch.from_numpy(owner), found)
        return sums / torch.from_numpy(counts)[:, None], present

    def interchange(
        self,
        site: Site,
        requests: Sequence[int],
        bases: Sequence[int],
        sources: Sequence[int],
        project: Callable[[Tensor], Tensor],
    ) -> Edit:
        """Spans of different lengths are aligned at their ends, and the source's first token serves for any
        more of the base's. Where either region is empty, nothing is changed."""
        entries = [
            (request, place, source, theirs[max(len(theirs) - 1 - back, 0)])
            for request, base, source in zip(requests, bases, sources)
            if (theirs := self.places(source, site))
            for back, place in enumerate(reversed(self.places(base, site)))
        ]
        asked, places, texts, at = np.array(entries, dtype=np.int64).reshape(-1, 4).T
        point = point_of(self.model, site)

        def change(values: Tensor, entry: np.ndarray, copy: np.ndarray) -> Tensor:
            goal = self.trace.activations(point, texts[entry], at[entry], copy)
            return towards(self.model, site, values, goal, project)

        return Edit(point, asked.tolist(), places.tolist(), change)

    def alter(
        self,
        intervention: Intervention,
        direction: Direction,
        requests: Sequence[int],
        items: Sequence[int],
        signs: Sequence[float],
        centres: Mapping[Direction, Tensor],
    ) -> Edit:
        """An edit that needs no source: `add` with each request's sign, or set to zero or to its centre."""
        site = direction.site
        entries = [
            (r, place, sign)
            for r, item, sign in zip(requests, items, signs)
            for place in self.places(item, site)
        ]
        asked, places, scale = np.array(entries, dtype=np.int64).reshape(-1, 3).T

        def change(values: Tensor, entry: np.ndarray, _: np.ndarray) -> Tensor:
            if intervention.how == "add":
                push = torch.from_numpy(scale[entry])[:, None] * intervention.push(direction)
                return shifted(self.model, site, values, lambda _: push)
            goal = centres[direction] if intervention.how == "mean" else torch.zeros(1)
            return towards(self.model, site, values, goal, projection(direction))

        return Edit(point_of(self.model, site), asked.tolist(), places.tolist(), change)

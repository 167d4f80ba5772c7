"""The jobs that push held-out items along a direction, beside other directions of the same length."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from wuglab.analyses.inputs import as_items
from wuglab.analyses.readings.jobs import CONTINUATION
from wuglab.analyses.scope.jobs import anaphors_of
from wuglab.analyses.steering import Pushes
from wuglab.engine.model import Model
from wuglab.interventions.edits import Intervention
from wuglab.interventions.steering import steered
from wuglab.probing.directions import random_basis
from wuglab.scoring.items import Items
from wuglab.sources.scope.languages import ROLES, Cell
from wuglab.store.results import Result
from wuglab.store.values import Direction, Site


def _changes(given: Items, edits: Sequence[Intervention]) -> dict[str, np.ndarray]:
    """`[edits, sentences]`: the shift in preference for each sentence's second continuation, flips of it, and
    the change in the continuations' log-probability per token."""
    items = given.encode()
    logprobs = steered(given.reader, items, edits, group=2).reshape(1 + len(edits), -1, 2)
    deltas = logprobs[..., 1] - logprobs[..., 0]
    per_token = (logprobs / np.reshape([len(item.tokens) for item in items], (-1, 2))).mean(2)
    return {
        "shift": deltas[1:] - deltas[0],
        "flipped": (deltas[1:] > 0) != (deltas[0] > 0),
        "fluency": per_token[1:] - per_token[0],
    }


def _by_layer(found: Result, owner: str, layers: Sequence[int]) -> dict[int, Direction]:
    own = (d for name, d in found.items() if isinstance(d, Direction) and name.startswith(f"{owner}-"))
    return {d.site.layer: d for d in own if not layers or d.site.layer in layers}


def _held_out(cell: Cell, settings: Pushes) -> list[pd.DataFrame]:
    texts, counts = cell.texts(), {"development": settings.development_items, "test": settings.items}
    return [texts[texts["split"] == split].head(count) for split, count in counts.items()]


def _at(direction: Direction, position: str, basis: np.ndarray | None = None) -> Direction:
    """The direction, or another with the same length of push, on every token of a region."""
    site = Site(direction.site.layer, position, position="all")
    return replace(direction, site=site, basis=direction.basis if basis is None else basis)


def _random(direction: Direction, count: int) -> list[np.ndarray]:
    assert direction.basis is not None
    return [random_basis(1, direction.basis.shape[1], draw, direction.site.layer) for draw in range(count)]


def steer_scope(model: Model, cell: Cell, source: str, settings: Pushes, found: Result) -> Result:
    """Push the four sentences of the interaction along the scope direction of the cell `source`, at the site
    where that is most selective on development items. The cell's own number direction is a control."""
    fitted, number = (
        _by_layer(found, name, settings.layers) for name in (f"scope-{source}", f"number-{cell.name}")
    )
    development, test = _held_out(cell, settings)
    layers = [layer for layer in fitted if layer in number and layer < len(model.blocks) - 1]
    if not layers or development.empty or test.empty:
        return {}

    def shifts(items: pd.DataFrame, edits: Sequence[Intervention]) -> tuple[np.ndarray, np.ndarray]:
        """`[edits, items]`, in the sentence with both quantifiers and on average in the others."""
        assert cell.design
        given = anaphors_of(model, cell.factorial([*map(dict, items.iloc)], cell.design.square))
        moved = _changes(given, edits)["shift"].reshape(len(edits), -1, len(items))
        return moved[:, -1], moved[:, :-1].mean(1)

    tried = [_at(fitted[layer], position) for layer in layers for position in settings.positions]
    pushes = [Intervention([d], "add", sign * d.gap) for d in tried for sign in (-1, 1)]
    down, up = np.subtract(*shifts(development, pushes)).mean(1).reshape(-1, 2).T
    best = tried[int(np.argmax(up - down))]
    layer, position = best.site.layer, best.site.region
    bases = {"scope": best.basis, "number": number[layer].basis}
    bases |= {f"random {n}": basis for n, basis in enumerate(_random(best, settings.random), 1)}
    keys = list(product(bases, settings.alphas))
    both, others = shifts(
        test, [Intervention([_at(best, position, bases[name])], "add", a * best.gap) for name, a in keys]
    )
    table = pd.DataFrame(keys, columns=["direction", "alpha"]).merge(test[["item", *ROLES]], how="cross")
    return {
        "scope_steering_by_item": table.assign(
            layer=layer, position=position, both=both.flatten(), others=others.flatten()
        )
    }


def steer_readings(model: Model, cell: Cell, labels: str, settings: Pushes, found: Result) -> Result:
    """The notes' test: push the ambiguous sentence along a direction for its two continuations."""
    directions = _by_layer(found, f"{labels}-{cell.name}", settings.layers)
    development, test = _held_out(cell, settings)
    positions = [position for position in settings.positions if position != "indefinite"]
    if not directions or not positions or development.empty or test.empty:
        return {}

    def changes(texts: pd.DataFrame, edits: Sequence[Intervention]) -> dict[str, np.ndarray]:
        return _changes(as_items(model, cell.ambiguous(texts), CONTINUATION), edits)

    layers = list(directions)
    if not settings.layers:  # where the classes part best, and where a push does most
        pushes = [Intervention([d], "add", sign * d.gap) for d in directions.values() for sign in (-1, 1)]
        down, up = changes(development, pushes)["shift"].mean(1).reshape(-1, 2).T
        separating = int(found["classes"].set_index("cell").loc[cell.name, "layer"])
        layers = list(dict.fromkeys([separating, layers[int(np.argmax(up - down))]]))
    keys, edits = [], []
    for layer, position in product(layers, positions):
        fitted = directions[layer]
        for (draw, basis), alpha in product(
            enumerate([fitted.basis, *_random(fitted, settings.random)]), [*settings.alphas, None]
        ):
            kind, moved = "random" if draw else "fitted", [_at(fitted, position, basis)]
            keys.append((layer, position, kind, draw, "ablate" if alpha is None else "add", alpha))
            edits.append(
                Intervention(moved, "mean")
                if alpha is None
                else Intervention(moved, "add", alpha * fitted.gap)
            )
    table = pd.DataFrame(keys, columns=["layer", "position", "direction", "draw", "edit", "alpha"]).merge(
        test[["item", *ROLES]], how="cross"
    )
    return {
        "steering_by_item": table.assign(**{name: v.flatten() for name, v in changes(test, edits).items()})
    }

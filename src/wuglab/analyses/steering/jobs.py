"""The job that pushes held-out items along a scope direction, beside random directions of the same length."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from wuglab.analyses.inputs import as_items
from wuglab.analyses.readings.jobs import CONTINUATION
from wuglab.analyses.steering import Pushes
from wuglab.engine.model import Model
from wuglab.interventions.edits import Intervention
from wuglab.interventions.steering import steered
from wuglab.probing.directions import random_basis
from wuglab.sources.scope.languages import ROLES, Cell
from wuglab.store.results import Result
from wuglab.store.values import Direction, Site


def _changes(
    model: Model, cell: Cell, texts: pd.DataFrame, edits: Sequence[Intervention]
) -> dict[str, np.ndarray]:
    """`[edits, items]`: the shift in preference for the inverse reading, flips of it, and the change in
    the continuations' log-probability per token."""
    given = as_items(model, cell.ambiguous(texts), CONTINUATION)
    items = given.encode()
    logprobs = steered(given.reader, items, edits, group=2).reshape(1 + len(edits), -1, 2)
    deltas = logprobs[..., 1] - logprobs[..., 0]
    per_token = (logprobs / np.reshape([len(item.tokens) for item in items], (-1, 2))).mean(2)
    return {
        "shift": deltas[1:] - deltas[0],
        "flipped": (deltas[1:] > 0) != (deltas[0] > 0),
        "fluency": per_token[1:] - per_token[0],
    }


def steer_readings(model: Model, cell: Cell, labels: str, settings: Pushes, found: Result) -> Result:
    directions = {
        d.site.layer: d
        for name, d in found.items()
        if isinstance(d, Direction) and name.startswith(f"{labels}-{cell.name}-")
    }
    texts = cell.texts()
    development, test = (
        texts[texts["split"] == "development"].head(settings.development_items),
        texts[texts["split"] == "test"].head(settings.items),
    )
    if not directions or development.empty or test.empty:
        return {}

    # Two layers, both chosen on development items: where the classes part best, and where a push does most.
    pushes = [Intervention([d], "add", sign * d.gap) for d in directions.values() for sign in (-1, 1)]
    down, up = _changes(model, cell, development, pushes)["shift"].mean(1).reshape(-1, 2).T
    separating = int(found["classes"].set_index("cell").loc[cell.name, "layer"])
    keys, edits = [], []
    for layer in dict.fromkeys([separating, list(directions)[int(np.argmax(up - down))]]):
        fitted = directions[layer]
        assert fitted.basis is not None
        bases = [
            fitted.basis,
            *(random_basis(1, fitted.basis.shape[1], draw, layer) for draw in range(settings.random)),
        ]
        for position in settings.positions:
            for draw, basis in enumerate(bases):
                direction = replace(fitted, basis=basis, site=Site(layer, position, position="all"))
                for alpha in [*settings.alphas, None]:
                    keys.append(
                        (
                            layer,
                            position,
                            "random" if draw else "fitted",
                            draw,
                            "ablate" if alpha is None else "add",
                            alpha,
                        )
                    )
                    edits.append(
                        Intervention([direction], "mean")
                        if alpha is None
                        else Intervention([direction], "add", alpha * fitted.gap)
                    )
    table = pd.DataFrame(keys, columns=["layer", "position", "direction", "draw", "edit", "alpha"]).merge(
        test[["item", *ROLES]], how="cross"
    )
    return {
        "steering_by_item": table.assign(
            **{name: v.flatten() for name, v in _changes(model, cell, test, edits).items()}
        )
    }

"""Placing real and new words' vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analyses.learning.words import words_in
from wuglab.engine.model import Model
from wuglab.learning.space import entry_tokens, word_vectors
from wuglab.probing.movement import Plane
from wuglab.stimuli.templates import entry_of
from wuglab.store.results import Result

_REFERENCE_WORDS = 500


def map_real_words(model: Model, reference: Sequence[str], name: str, levels: Sequence[str]) -> Result:
    ids = entry_tokens(model, [entry_of(entry) for entry in reference])[:_REFERENCE_WORDS]
    real = word_vectors(model.embedding.weight, ids).numpy()
    plane = Plane.of(real)
    x, y = plane.place(real).reshape(-1, 2).T
    words = [model.tokens.decode(form).strip() for entry in ids for form in entry]
    table = pd.DataFrame({"word": words, name: np.tile(levels, len(ids)), "x": x, "y": y})
    return {"_plane": np.vstack([plane.centre, plane.components, plane.axes]), "reference": table}


def measure_movement(
    model: Model, name: str, levels: Sequence[str], plane: Result, **learned: Result
) -> Result:
    """`real_distance` is how far real words of the level are from the others, along the same axis. Several
    sets of new words are averaged."""

    def by_level(result: Result) -> np.ndarray:
        vectors = words_in(result).inputs[0]
        return vectors.reshape(-1, len(levels), vectors.shape[1]).mean(0)

    fitted = Plane(plane["_plane"][0], plane["_plane"][1:3], plane["_plane"][3:])
    start, tables = by_level(learned["untrained"]), []
    for condition, result in learned.items():
        end = by_level(result)
        columns: dict[str, Any] = {"condition": condition, name: list(levels)}
        columns |= dict(zip(("movement", "movement_pca"), fitted.movement(start, end)))
        columns |= dict(
            zip(("x_start", "y_start", "x", "y"), np.hstack([fitted.place(start), fitted.place(end)]).T)
        )
        tables.append(pd.DataFrame(columns).assign(real_distance=np.linalg.norm(fitted.axes, axis=1)))
    return {"movement": pd.concat(tables)}

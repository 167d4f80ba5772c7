"""The jobs that look at the new words themselves: where they moved, and what the model says with them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wuglab.engine.model import Model
from wuglab.errors import WuglabError
from wuglab.learning.space import rows_of, single_token_ids
from wuglab.probing.movement import Plane
from wuglab.scoring.generate import generate
from wuglab.stimuli.templates import entry_of
from wuglab.store.results import Result
from wuglab.study.contrast.words import by_condition, chat_for, words_in

_REFERENCE_WORDS = 500


def map_real_words(model: Model, reference: Sequence[str], name: str, levels: Sequence[str]) -> Result:
    ids = single_token_ids(model, [entry_of(entry) for entry in reference])[:_REFERENCE_WORDS]
    if len(ids) < 2:
        raise WuglabError(
            f"Fewer than two entries of 'words.reference' are single tokens for {model.name}. Add commoner "
            "ones."
        )
    real = rows_of(model.embedding.weight, ids).numpy()
    plane = Plane.of(real)
    x, y = plane.place(real).reshape(-1, 2).T
    words = [model.tokens.decode([i]).strip() for i in ids.flatten().tolist()]
    table = pd.DataFrame({"word": words, name: np.tile(levels, len(ids)), "x": x, "y": y})
    return {"_plane": np.vstack([plane.centre, plane.axis, plane.components]), "reference": table}


def measure_movement(
    model: Model, name: str, levels: Sequence[str], plane: Result, **learned: Result
) -> Result:
    fitted = Plane(plane["_plane"][0], plane["_plane"][2:], plane["_plane"][1])
    start, tables = words_in(learned["untrained"]).inputs[0], []
    for condition, result in learned.items():
        end = words_in(result).inputs[0]
        full, flat = fitted.movement(start, end)
        places = dict(
            zip(("x_start", "y_start", "x", "y"), np.hstack([fitted.place(start), fitted.place(end)]).T)
        )
        tables.append(
            pd.DataFrame(
                {"condition": condition, name: list(levels), "movement": full, "movement_pca": flat, **places}
            )
        )
    return {"movement": pd.concat(tables)}


def generate_text(model: Model, prompts: Sequence[str], chat: str, **learned: Result) -> Result:
    found = generate(model, list(prompts), words=by_condition(learned), chat=chat_for(model, chat))
    conditions = np.tile(list(learned), len(prompts))
    return {
        "generations": pd.DataFrame(
            {"condition": conditions, "prompt": found["sentence"], "generated": found["generated"]}
        )
    }

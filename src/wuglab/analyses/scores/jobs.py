"""Scoring one shard."""

import pandas as pd

from wuglab.analyses.inputs import as_items
from wuglab.engine.model import Model
from wuglab.scoring.results import warn_of_flags
from wuglab.scoring.units import by_region
from wuglab.sources.items import ItemSet
from wuglab.store.results import Result


def score_regions(model: Model, items: ItemSet) -> Result:
    given = as_items(model, items)
    found = by_region(given, given.encode())
    warn_of_flags(given, found["row"].tolist(), found["flag"].tolist())
    keys = items.keys.iloc[found["row"]].reset_index(drop=True)
    values = found[["region", "content", "n_tokens", "logprob", "surprisal_raw", "flag"]]
    if items.images:
        keys["image_digest"] = [
            image.digest[:16] if (image := items.images[row]) else "" for row in found["row"]
        ]
    return {"scores": pd.concat([keys, values], axis=1)}

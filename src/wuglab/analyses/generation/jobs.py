"""Continuing the prompts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wuglab.analyses.learning.words import by_condition
from wuglab.engine.model import Model
from wuglab.scoring.generate import generate
from wuglab.store.results import Result


def generate_text(model: Model, prompts: Sequence[str], chat: str | None, **learned: Result) -> Result:
    found = generate(model, list(prompts), words=by_condition(learned), chat=chat)
    columns = {"condition": np.tile(list(learned), len(prompts)), "prompt": found["sentence"]}
    return {"generations": pd.DataFrame(columns | {"generated": found["generated"]})}

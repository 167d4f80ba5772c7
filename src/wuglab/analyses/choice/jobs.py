"""Asking a chat model to choose a reading."""

import pandas as pd

from wuglab.analyses.readings.jobs import reads
from wuglab.engine.model import Model
from wuglab.scoring.choose import choose
from wuglab.sources.scope.languages import ROLES, Cell
from wuglab.stimuli.templates import fill
from wuglab.store.results import Result


def ask_multiple_choice(model: Model, cell: Cell, skip_unread: bool, reading: Result) -> Result:
    """The probability of choosing the inverse reading, with it as option B and as option A."""
    if skip_unread and not reads(reading):
        return {}
    texts = cell.texts()
    questions = [
        fill(
            cell.language.question,
            {
                "sentence": t["sentence"] + cell.language.stop,
                "a": t["opening"] + t[a],
                "b": t["opening"] + t[b],
            },
        )
        for t in texts.to_dict("records")
        for a, b in (cell.readings, cell.readings[::-1])
    ]
    found = choose(
        model, pd.DataFrame({"question": questions, "prefix": ""}), ["A", "B"], columns={"chat": "question"}
    )
    chosen = found["probability"].to_numpy().reshape(-1, 2, 2)
    return {
        "choice": texts[["item", *ROLES]].assign(inverse_as_b=chosen[:, 0, 1], inverse_as_a=chosen[:, 1, 0])
    }

"""Scoring the two anaphors after each sentence of the factorial design."""

from wuglab.analyses.inputs import as_items
from wuglab.engine.model import Model
from wuglab.scoring.items import Items
from wuglab.scoring.score import Scoring
from wuglab.sources.items import ItemSet
from wuglab.sources.scope.languages import Cell
from wuglab.store.results import Result


def anaphors_of(model: Model, items: ItemSet) -> Items:
    """What closes the anaphor may name its noun. A masked model sees that, so it need not be scored."""
    return as_items(model, items, ["anaphor"] if model.kind == "masked" else ["anaphor", "closing"])


def score_anaphors(model: Model, cell: Cell) -> Result:
    items = cell.factorial(cell.items)
    found = Scoring(anaphors_of(model, items)).run().sort_values("row")
    return {"anaphors": items.keys.assign(text=items.sentences(), logprob=found["logprob"].to_numpy())}

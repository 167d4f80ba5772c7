"""`learn`: new words from a table of exposures."""

from collections.abc import Sequence
from typing import Any

from wuglab.engine.loading import load
from wuglab.errors import WuglabError
from wuglab.learning.exposures import encode_exposures
from wuglab.learning.objectives import Objectives
from wuglab.learning.recipe import Recipe, named_recipe
from wuglab.learning.space import Space
from wuglab.learning.training import best_rate, sweep, train
from wuglab.stimuli.columns import Columns
from wuglab.store.values import Words


def learn(
    model: Any,
    exposures: Any,
    names: Sequence[str] = ("[wug]", "[wugs]"),
    *,
    development: Any = None,
    seeds: int | Sequence[int] = 1,
    recipe: str | Recipe = "matched",
    anchors: Sequence[Sequence[str]] | None = None,
    chat: str | None = None,
) -> Words:
    """Train vectors for new words, and nothing else, on sentences that each hold one of them.

    `exposures` and `development` are lists of sentences, or tables of `sentence` and `image`. Held-out
    `development` exposures choose the rate and the epoch; without them the recipe must name its rate.
    `anchors` are real words of the same kind, such as `[("cat", "cats"), ...]`, near which the words start.
    """
    loaded = load(model)
    if isinstance(recipe, str):
        recipe = named_recipe(recipe, any(image is not None for image in Columns(exposures).images()))
    if development is None and recipe.rate is None:
        raise WuglabError("Give development= exposures to choose the rate on, or recipe=Recipe(rate=...).")
    if development is not None and len(names) < 2:
        raise WuglabError(
            "Development exposures judge the choice between words. For one word, give a rate instead."
        )
    chosen = list(range(seeds) if isinstance(seeds, int) else seeds)
    if not chosen or len(set(names)) < len(names):
        raise WuglabError("Give at least one seed, and each new word once.")
    space = Space(loaded, names, anchors, recipe.centred)
    taught = Objectives(space, encode_exposures(loaded, exposures, names, chat))
    held_out = (
        None if development is None else Objectives(space, encode_exposures(loaded, development, names, chat))
    )
    rate = recipe.rate or (held_out and best_rate(sweep(taught, held_out, recipe)))
    assert rate
    return space.words(train(taught, held_out, recipe, [(seed, rate) for seed in chosen]).rows, chosen)

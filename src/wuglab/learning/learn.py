"""`learn`: new words from a table of exposures."""

from collections.abc import Iterable, Sequence

import pandas as pd

from wuglab.engine.loading import load
from wuglab.engine.modes import exact
from wuglab.errors import WuglabError, require_whole_number
from wuglab.learning.exposures import encode_exposures
from wuglab.learning.objectives import Objectives
from wuglab.learning.recipe import Recipe, named_recipe
from wuglab.learning.space import Space
from wuglab.learning.training import best_rate, sweep, train
from wuglab.scoring.arguments import ModelLike, TableLike
from wuglab.scoring.reader import table_from
from wuglab.stimuli.columns import Columns, names_of
from wuglab.stimuli.templates import entry_of
from wuglab.store.values import Words


def _table(given: TableLike) -> pd.DataFrame:
    return Columns(table_from(given, [["sentence"]], None)).table


@exact
def learn(
    model: ModelLike,
    exposures: TableLike,
    names: Sequence[str] = ("[wug]", "[wugs]"),
    *,
    development: TableLike | None = None,
    seeds: int | Sequence[int] = 1,
    recipe: str | Recipe = "matched",
    anchors: Sequence[Sequence[str]] | None = None,
    chat: str | None = None,
) -> Words:
    """Train vectors for new words, and nothing else, on sentences that each hold one of them.

    Args:
        model: A hub name, `NAME@REVISION`, a folder or a loaded model.
        exposures: A list of sentences, or a table or file of `sentence` and optionally `image`.
        names: The new words, as the sentences spell them.
        development: Held-out exposures, which choose the learning rate and the epoch. Without them the recipe
            must name its `rate`.
        seeds: The number of seeds, or the seeds. Each gives its own vectors.
        recipe: `matched`, `paper`, or a `Recipe`.
        anchors: Real words of the same kind, such as `[("cat", "cats"), ...]`, near which the new words
            start.
        chat: As for `score`.

    Returns:
        The words, to give to other functions as `words=`.
    """
    names = names_of(names)
    exposures, development = _table(exposures), None if development is None else _table(development)
    if not isinstance(recipe, Recipe):
        recipe = named_recipe(recipe, any(image is not None for image in Columns(exposures).images()))
    if development is None and recipe.rate is None:
        raise WuglabError("Give development= exposures to choose the rate on, or recipe=Recipe(rate=...).")
    if development is not None and len(names) < 2:
        raise WuglabError(
            "Development exposures judge the choice between words. For one word, give a rate instead."
        )
    for number in names_of(seeds):
        require_whole_number("A seed, or the number of seeds,", number, 0)
    chosen = [int(seed) for seed in (seeds if isinstance(seeds, Iterable) else range(seeds))]
    if not chosen or not names or len(set(chosen)) < len(chosen) or len(set(names)) < len(names):
        raise WuglabError("Give at least one seed and one new word, and each once.")
    if not all(isinstance(name, str) and name and name == name.strip() for name in names):
        raise WuglabError("Give each new word as text with no space around it, such as '[wug]'.")
    entries = [entry_of(entry) if isinstance(entry, str) else tuple(entry) for entry in names_of(anchors)]
    if len(set(map(len, entries))) > 1:
        raise WuglabError("Give every anchor the same number of forms, such as [('cat', 'cats'), ...].")
    loaded = load(model)
    space = Space(loaded, names, entries, recipe.centred)
    training = Objectives(space, encode_exposures(loaded, exposures, names, chat))
    held_out = (
        None if development is None else Objectives(space, encode_exposures(loaded, development, names, chat))
    )
    rate = recipe.rate or (held_out and best_rate(sweep(training, held_out, recipe)))
    assert rate
    return space.words(train(training, held_out, recipe, [(seed, rate) for seed in chosen]).rows, chosen)

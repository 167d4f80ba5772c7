"""`learn`: new words from a table of exposures."""

import warnings
from collections.abc import Iterable, Sequence
from functools import partial

import pandas as pd

from wuglab.engine.loading import load
from wuglab.engine.modes import exact
from wuglab.errors import WuglabError, require_whole_number
from wuglab.learning.adam import best_rate, sweep
from wuglab.learning.background import background_states
from wuglab.learning.evidence import Evidence
from wuglab.learning.exposures import encode_exposures
from wuglab.learning.recipe import Recipe, named_recipe
from wuglab.learning.space import Space
from wuglab.learning.training import train
from wuglab.scoring.arguments import ModelLike, TableLike
from wuglab.scoring.reader import table_from
from wuglab.stimuli.columns import Columns, names_of
from wuglab.stimuli.cues import require_cue_before
from wuglab.stimuli.templates import entry_of
from wuglab.store.values import Words


def _table(given: TableLike) -> pd.DataFrame:
    return Columns(table_from(given, [["sentence"]], None)).table


def _warn_of_failures(history: pd.DataFrame, recipe: Recipe) -> None:
    last = history[history["kept"]]
    if not last["converged"].all():
        warnings.warn(
            f"Training had not converged for {(~last['converged']).sum()} of {len(last)} seeds when it "
            f"reached the cap of {recipe.epochs} epochs. Raise it with recipe=Recipe(epochs=...).",
            stacklevel=4,
        )
    if (wrong := last["development"].mean()) > 0.5:
        warnings.warn(
            f"In {wrong:.0%} of the held-out exposures, the right word is no likelier than another. "
            "Check that the exposures hold a cue.",
            stacklevel=4,
        )


@exact
def learn(
    model: ModelLike,
    exposures: TableLike,
    names: Sequence[str] = ("[wug]", "[wugs]"),
    *,
    development: TableLike | None = None,
    seeds: int | Sequence[int] = 1,
    recipe: str | Recipe = "default",
    anchors: Sequence[Sequence[str]] | None = None,
    chat: str | None = None,
) -> Words:
    """Train vectors for new words, and nothing else, on sentences that hold them.

    A warning says so if training did not converge.

    Args:
        model: A hub name, `NAME@REVISION`, a folder or a loaded model.
        exposures: A list of sentences, or a table or file of `sentence` and optionally `image`.
        names: The new words, as the sentences spell them.
        development: Held-out exposures. By default they choose nothing, and a warning says so if the words
            are not told apart in them. Under Adam they choose the epoch, and the rate unless it is given.
        seeds: The number of seeds, or the seeds. Each gives its own vectors.
        recipe: `default`, `matched`, `paper`, or a `Recipe`.
        anchors: Real words of the same kind, such as `[("cat", "cats"), ...]`, near which the new words
            start.
        chat: As for `score`.

    Returns:
        The words, to give to other functions as `words=`.
    """
    names = names_of(names)
    exposures, development = _table(exposures), None if development is None else _table(development)
    pictured = any(image is not None for image in Columns(exposures).images())
    recipe = recipe if isinstance(recipe, Recipe) else named_recipe(recipe, pictured)
    if recipe.sweeps and development is None:
        raise WuglabError("Give development= exposures to choose the rate on, or recipe=Recipe(rate=...).")
    if development is not None and len(names) < 2:
        raise WuglabError(
            "Development exposures judge the choice between words. For one word, leave them out."
        )
    for number in names_of(seeds):
        require_whole_number("A seed, or the number of seeds,", number, 0)
    chosen = [int(seed) for seed in (seeds if isinstance(seeds, Iterable) else range(seeds))]
    if not chosen or not names or len(set(chosen)) < len(chosen) or len(set(names)) < len(names):
        raise WuglabError("Give at least one seed and one new word, and each once.")
    if not all(isinstance(name, str) and name and name == name.strip() for name in names):
        raise WuglabError("Give each new word as text with no space around it, such as '[wug]'.")
    entries = [entry_of(entry) if isinstance(entry, str) else names_of(entry) for entry in names_of(anchors)]
    if not all(isinstance(form, str) for entry in entries for form in entry):
        raise WuglabError("Give the anchors as words, such as [('cat', 'cats'), ...].")
    if len(set(map(len, entries))) > 1:
        raise WuglabError("Give every anchor the same number of forms, such as [('cat', 'cats'), ...].")
    loaded = load(model)
    whole = recipe.scores_sentences(loaded.causal)
    given = encode_exposures(loaded, exposures, names, chat)
    spare = None if development is None else encode_exposures(loaded, development, names, chat)
    if loaded.causal and not whole and not pictured:
        require_cue_before([text.text for text in given.texts], names, len(names))
    background = partial(background_states, loaded, chat, given if pictured else None, chat)
    space = Space(loaded, names, entries, recipe, background)
    taught, held_out = Evidence(space, given, whole), Evidence(space, spare, whole) if spare else None
    rate = best_rate(sweep(taught, held_out)) if recipe.sweeps and held_out else None
    trained = train(taught, held_out, chosen, rate=rate)
    if recipe.optimiser == "lbfgs":  # Adam's cap on epochs is a schedule that the user chose
        _warn_of_failures(trained.history, recipe)
    return space.words(trained.rows, chosen)

"""Whether a contrast's target agrees with real words and with new ones, on minimal pairs."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product
from typing import Any, ClassVar, Literal

import pandas as pd
from pydantic import Field

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.analyses.learning import Learning, words_by_seed
from wuglab.analyses.scores import SHARD_ROWS
from wuglab.findings import Finding
from wuglab.jobs import Cost, Job
from wuglab.report.page import Section
from wuglab.sources.base import StimulusSource
from wuglab.sources.contrast import Contrast
from wuglab.sources.items import ItemSet, roles_of
from wuglab.stimuli.validation import Several


def words_after_slot(items: ItemSet) -> int:
    """Roughly how many tokens a new word changes."""
    regions = list(items.texts)
    later = items.texts.iloc[0, regions.index(roles_of(items).slots[0]) + 1 :]
    return max(1, len("".join(later).split()))


def items_for_seed(
    context: Context, seed: int, placebo: bool = False
) -> Iterator[tuple[dict[str, Any], float]]:
    """A seed's items, as the settings of each job that tests them, with the tokens that one condition takes.

    Each seed gets the next items of each pool, or the whole of a smaller pool. With `placebo`, the
    contrast's placebo words fill the slot.
    """
    stimuli, sets = context.stimuli, context.item_sets()
    if placebo:
        sets = context.once("placebo", lambda: stimuli.with_placebo().item_sets(context.tokens))
    count, levels = min(stimuli.items, stimuli.pool), len(stimuli.contrast.levels)
    lengths = context.once(
        "lengths", lambda: [words_after_slot(i) * (1 + bool(roles_of(i).opposite)) for i in sets]
    )
    chosen = [
        range(size) if size <= count else range(seed * count % size, seed * count % size + count)
        for size in (len(items) // levels for items in sets)
    ]
    target_only = context.model.kind == "masked" and bool(stimuli.cues)
    for start in range(0, max(map(len, chosen)), SHARD_ROWS):
        numbers = [own[start : start + SHARD_ROWS] for own in chosen]
        tokens = levels * (levels - 1) * sum(len(own) * length for own, length in zip(numbers, lengths))
        yield {"sets": sets, "numbers": numbers, "target_only": target_only}, tokens


class Behaviour(Analysis):
    """Gives the tables `margins_by_item`, `accuracy` and `accuracy_summary`.

    Attributes:
        baselines: Conditions with no training. `context` puts a seed's sentences before each item, and
            `readout` makes the words from the mean state at their places.
        every_template: Whether a `yes` must hold in each template alone, in plain accuracy too.
        smallest: The least gain over chance in swap accuracy that is worth having.
    """

    baselines: Several[Literal["context", "readout"]] = ["context", "readout"]
    every_template: bool = False
    smallest: float = Field(default=0.1, gt=0, lt=0.5)

    version: ClassVar[int] = 3
    concludes_first: ClassVar[bool] = True
    sources: ClassVar[tuple[type[StimulusSource], ...]] = (Contrast,)
    reporting: ClassVar[tuple[str, ...]] = ("every_template", "smallest")
    columns: ClassVar[tuple[str, ...]] = tuple(
        """condition seed margin_first margin_second accuracy swap_accuracy n_items mean low high n measure
        cell sentence_good sentence_bad words_unknown new_words flag margin matching_first matching_second
        matching_accuracy""".split()
    )

    def jobs(self, context: Context) -> Iterator[Job]:
        from wuglab.analyses.behaviour.jobs import test_behaviour, test_in_context

        stimuli, read_out, unrelated = context.stimuli, [], []
        if stimuli.cues and "readout" in self.baselines:
            read_out = Learning.of(context).plan(context, stimuli.control_cue).reading_out()
        if "language" in stimuli.cues and "context" in self.baselines:
            # The usual starts are too alike for a model to tell which of them it has read.
            unrelated = Learning.of(context).plan(context, "language", start="gaussian").starting("context")
        yield from (*read_out, *unrelated)
        for seed, learned in enumerate(words_by_seed(context)):
            tests: list[tuple[Callable[..., Any], dict[str, Job], int]] = [(test_behaviour, {}, 1)]
            if words := learned | ({"readout": read_out[seed]} if read_out else {}):
                tests.append((test_behaviour, words, len(words)))
            if unrelated:
                tests.append(
                    (test_in_context, {"language": learned["language"], "untrained": unrelated[seed]}, 2)
                )
            for (given, tokens), (function, needs, times) in product(items_for_seed(context, seed), tests):
                yield self.job(
                    context, function, given, needs=needs, labels={"seed": seed}, cost=Cost(tokens * times)
                )
            for given, tokens in items_for_seed(context, seed, True) if stimuli.contrast.placebo else []:
                given |= {"real": "placebo"}
                yield self.job(context, test_behaviour, given, labels={"seed": seed}, cost=Cost(tokens))

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        from wuglab.analyses.behaviour.summaries import summarise

        return summarise(tables)

    def findings(self, tables: Tables) -> Iterable[Finding]:
        from wuglab.analyses.behaviour.inference import findings

        return findings(tables)

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.behaviour.section import section

        return section(tables)

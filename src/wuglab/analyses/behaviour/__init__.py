"""Whether a contrast's target agrees with real words and with new ones, on minimal pairs."""

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

import pandas as pd
from pydantic import Field

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.analyses.learning import words_by_seed
from wuglab.analyses.scores import SHARD_ROWS
from wuglab.findings import Finding
from wuglab.jobs import Cost, Job
from wuglab.report.page import Section
from wuglab.sources.base import StimulusSource
from wuglab.sources.contrast import Contrast
from wuglab.sources.items import ItemSet, roles_of


def words_after_slot(items: ItemSet) -> int:
    """Roughly how many tokens a new word changes."""
    regions = list(items.texts)
    later = items.texts.iloc[0, regions.index(roles_of(items).slots[0]) + 1 :]
    return max(1, len("".join(later).split()))


class Behaviour(Analysis):
    """Gives the tables `margins_by_item`, `accuracy` and `accuracy_summary`.

    Attributes:
        smallest: The least gain over chance in swap accuracy that is worth having.
    """

    smallest: float = Field(default=0.1, gt=0, lt=0.5)

    sources: ClassVar[tuple[type[StimulusSource], ...]] = (Contrast,)
    reporting: ClassVar[tuple[str, ...]] = ("smallest",)
    columns: ClassVar[tuple[str, ...]] = tuple(
        """condition seed margin_first margin_second accuracy swap_accuracy n_items mean low high n measure
        cell sentence_good sentence_bad words_unknown""".split()
    )

    def jobs(self, context: Context) -> Iterator[Job]:
        from wuglab.analyses.behaviour.jobs import test_behaviour

        stimuli, sets = context.stimuli, context.item_sets()
        count, levels = min(stimuli.items, stimuli.pool), len(stimuli.contrast.levels)
        sizes, lengths = [len(items) // levels for items in sets], [words_after_slot(items) for items in sets]
        for seed, learned in enumerate(words_by_seed(context)):
            # Each seed is dealt the next `count` items of each pool, or the whole of a smaller pool.
            hands = [
                range(size) if size <= count else range(seed * count % size, seed * count % size + count)
                for size in sizes
            ]
            for start in range(0, max(map(len, hands)), SHARD_ROWS):
                numbers = [hand[start : start + SHARD_ROWS] for hand in hands]
                tokens = (
                    levels * (levels - 1) * sum(len(own) * length for own, length in zip(numbers, lengths))
                )
                for needs in [{}, learned] if learned else [{}]:
                    given, cost = {"sets": sets, "numbers": numbers}, Cost(tokens * max(len(needs), 1))
                    yield self.job(
                        context, test_behaviour, given, needs=needs, labels={"seed": seed}, cost=cost
                    )

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        from wuglab.analyses.behaviour.inference import summarise

        return summarise(tables)

    def findings(self, tables: Tables) -> Iterable[Finding]:
        from wuglab.analyses.behaviour.inference import findings

        return findings(tables, self.smallest)

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.behaviour.section import section

        return section(tables)

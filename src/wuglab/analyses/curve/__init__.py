"""How accuracy grows with the number of exposures."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar

import pandas as pd
from pydantic import Field

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.analyses.behaviour import Behaviour, items_for_seed
from wuglab.analyses.learning import Learning, require_exposures, require_new_words, words_by_seed
from wuglab.jobs import Cost, Job
from wuglab.report.page import Section
from wuglab.sources.base import StimulusSource
from wuglab.sources.contrast import Contrast
from wuglab.stimuli.validation import Several


class Curve(Analysis):
    """Gives the tables `curve_by_item` and `curve`. Its point at 0 is the untrained words.

    Attributes:
        exposures: The numbers of exposures of each word to try. By default 1, 2, 4 and so on, up to all.
    """

    exposures: Several[Annotated[int, Field(ge=1)]] = []

    version: ClassVar[int] = 2
    sources: ClassVar[tuple[type[StimulusSource], ...]] = (Contrast,)
    columns: ClassVar[tuple[str, ...]] = (*Behaviour.columns, "exposures", "converged")

    def check(self, stimuli: Contrast) -> None:
        require_new_words(stimuli, "curve")
        require_exposures(stimuli, max(self.exposures, default=1), "curve.exposures")

    def jobs(self, context: Context) -> Iterator[Job]:
        from wuglab.analyses.curve.jobs import test_curve
        from wuglab.analyses.learning.jobs import learn_aside

        untrained = [own["untrained"] for own in words_by_seed(context)]
        for cue in sorted(context.stimuli.cues):
            pool, words = context.stimuli.fewest_exposures(cue), {"0": untrained}
            for count in sorted(self.exposures or {pool, *(2**power for power in range(pool.bit_length()))}):
                words[str(count)] = (
                    Learning.of(context).plan(context, cue, exposures=count).learning(cue, learn_aside)
                )
            yield from (job for own in words.values() for job in own)
            for seed, own in enumerate(zip(*words.values())):
                needs, labels = dict(zip(words, own)), {"condition": cue, "seed": seed}
                for given, tokens in items_for_seed(context, seed):
                    yield self.job(
                        context, test_curve, given, needs=needs, labels=labels, cost=Cost(tokens * len(needs))
                    )

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        from wuglab.analyses.behaviour.summaries import accuracies, scored

        items, keys = scored(tables, "curve_by_item"), ["model", "condition", "exposures"]
        converged = items.groupby(keys, as_index=False)["converged"].mean()
        return {"curve": accuracies(items, keys).merge(converged)}

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.curve.section import section

        return section(tables)

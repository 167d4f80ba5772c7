"""Where the new words' vectors moved, relative to real words of each level."""

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

import pandas as pd

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.analyses.learning import require_known_words, require_new_words, words_by_seed
from wuglab.errors import WuglabError
from wuglab.findings import Finding
from wuglab.jobs import Job
from wuglab.report.page import Section
from wuglab.sources.base import StimulusSource
from wuglab.sources.contrast import Contrast

_COLUMNS = """condition seed word movement movement_pca real_distance x y x_start y_start mean low high n
    measure level t df p""".split()


class Movement(Analysis):
    """Gives the tables `movement`, `movement_summary`, `separation` and `reference`."""

    version: ClassVar[int] = 2
    sources: ClassVar[tuple[type[StimulusSource], ...]] = (Contrast,)

    def check(self, stimuli: Contrast) -> None:
        require_new_words(stimuli, "movement")
        if stimuli.contrast.name in _COLUMNS:
            raise WuglabError(
                f"a contrast cannot be called '{stimuli.contrast.name}', which is a column of the results. "
                "Rename it."
            )

    def jobs(self, context: Context) -> Iterator[Job]:
        from wuglab.analyses.movement.jobs import map_real_words, measure_movement

        stimuli = context.stimuli
        reference, feature = stimuli.words.reference or stimuli.anchors, stimuli.contrast
        require_known_words(context, reference, "words.reference")
        given = {"name": feature.name, "levels": feature.levels}
        yield (plane := self.job(context, map_real_words, {"reference": reference, **given}))
        for seed, learned in enumerate(words_by_seed(context)):
            yield self.job(
                context, measure_movement, given, needs={"plane": plane, **learned}, labels={"seed": seed}
            )

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        from wuglab.analyses.movement.inference import summarise

        return summarise(tables)

    def findings(self, tables: Tables) -> Iterable[Finding]:
        from wuglab.analyses.movement.inference import findings

        return findings(tables)

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.movement.section import section

        return section(tables)

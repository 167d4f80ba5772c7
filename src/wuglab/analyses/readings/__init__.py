"""The notes' own measures of which continuation a model prefers, and whether it reads the language at all."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

import pandas as pd

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.jobs import Cost, Job
from wuglab.report.page import Section
from wuglab.sources.base import StimulusSource
from wuglab.sources.scope import Scope


def continuation_tokens(context: Context) -> int:
    """Roughly the tokens that are computed for an item's two continuations."""
    return 260 if context.model.kind == "masked" else 16


class Readings(Analysis):
    """Gives the tables `items`, `competence`, `effects`, `counts`, `agreement`, `separator`, `by_word`
    and `plausibility`.

    Attributes:
        skip_unread: Ask nothing more in a language that the model does not read.
    """

    skip_unread: bool = True

    version: ClassVar[int] = 2
    sources: ClassVar[tuple[type[StimulusSource], ...]] = (Scope,)
    excludes: ClassVar[tuple[str, ...]] = ("effects",)

    def by_name(self, context: Context) -> dict[str, Job]:
        """The check of each language, by its code, and the scores of each cell, by its name."""
        from wuglab.analyses.readings.jobs import check_reading, score_readings

        cells, jobs = context.stimuli.cells(), {}
        for code in context.stimuli.languages:
            own = {"cells": [cell for cell in cells if cell.code == code]}
            jobs[code] = self.job(context, check_reading, own, labels={"language": code}, cost=Cost(2000))
        for cell in cells:
            cost = Cost(len(cell.items) * 4 * (continuation_tokens(context) + 16))
            jobs[cell.name] = self.job(context, score_readings, {"cell": cell}, labels=cell.labels, cost=cost)
        return jobs

    def jobs(self, context: Context) -> Iterable[Job]:
        return self.by_name(context).values()

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        from wuglab.analyses.readings.summaries import summarise

        return summarise(tables)

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.readings.section import section

        return section(tables)

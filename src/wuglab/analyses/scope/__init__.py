"""Scope as an interaction: does a universal invite a plural anaphor only where there is an indefinite?"""

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

import pandas as pd
from pydantic import Field

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.findings import Finding
from wuglab.jobs import Cost, Job
from wuglab.report.page import Section
from wuglab.sources.base import StimulusSource
from wuglab.sources.scope import Scope


class ScopeEffect(Analysis):
    """Gives the tables `anaphors`, `scope`, `scope_by_item`, `scope_by_word` and `numeral`, for each
    construction that has a factorial design in its language's file.

    Attributes:
        smallest: The least effect that is worth having, in nats. For an inverse reading it is a tenth of the
            distributive reading's effect, if that is more.
    """

    smallest: float = Field(default=0.1, gt=0)

    requires: ClassVar[tuple[str, ...]] = ("readings",)
    sources: ClassVar[tuple[type[StimulusSource], ...]] = (Scope,)
    reporting: ClassVar[tuple[str, ...]] = ("smallest",)

    def jobs(self, context: Context) -> Iterator[Job]:
        from wuglab.analyses.scope.jobs import score_anaphors

        for cell in (cell for cell in context.stimuli.cells() if cell.design):
            cost = Cost(
                len(cell.items) * len(cell.design.conditions) * (30 if context.model.kind == "masked" else 10)
            )
            yield self.job(context, score_anaphors, {"cell": cell}, cost=cost)

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        from wuglab.analyses.scope.summaries import summarise

        return summarise(tables)

    def findings(self, tables: Tables) -> Iterable[Finding]:
        from wuglab.analyses.scope.comparisons import between_languages, by_size
        from wuglab.analyses.scope.inference import readings_of

        readings = {model: readings_of(tables, model) for model in tables.models}
        inverse = [cell for cell in tables.stimuli.cells() if cell.inverse == "many"]
        firsts = {cell.construction: cell for cell in inverse if cell.code == inverse[0].code}
        for own in readings.values():
            yield from own.values()
            for cell in (cell for cell in inverse if cell.code != inverse[0].code):
                yield between_languages(firsts[cell.construction], cell, own)
        for cell in inverse:
            yield from by_size(tables, cell, readings)

    def section(self, tables: Tables) -> Section | None:
        from wuglab.analyses.scope.section import section

        return section(tables) if "scope" in tables else None

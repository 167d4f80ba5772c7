"""Whether a push along a direction for the readings changes which one a model prefers."""

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar, Literal

import pandas as pd
from pydantic import Field

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.analyses.directions import Directions
from wuglab.analyses.readings import continuation_tokens
from wuglab.findings import Finding
from wuglab.jobs import Cost, Job
from wuglab.report.page import Section
from wuglab.stimuli.validation import Several, Strict


class Pushes(Strict):
    """`alphas` are multiples of the distance between the two classes' means."""

    alphas: Several[float] = Field(default=[-4, -2, -1, 1, 2, 4], min_length=2)
    positions: Several[Literal["stop", "opening"]] = Field(default=["stop", "opening"], min_length=1)
    items: int = Field(default=20, ge=2)
    development_items: int = Field(default=8, ge=1)
    random: int = Field(default=5, ge=1)


class Steering(Analysis, Pushes):
    """Gives the tables `steering`, `steering_slopes` and `ablation`. A masked model, which runs once for each
    token, has the smaller settings in `masked`."""

    masked: Pushes = Pushes(alphas=[-4, -1, 1, 4], items=8, development_items=3, random=3)

    requires: ClassVar[tuple[str, ...]] = ("directions",)

    def jobs(self, context: Context) -> Iterator[Job]:
        from wuglab.analyses.steering.jobs import steer_readings

        pushes = (
            self.masked if context.model.kind == "masked" else Pushes(**self.model_dump(exclude={"masked"}))
        )
        edits = 2 * len(pushes.positions) * (1 + pushes.random) * (1 + len(pushes.alphas))
        cost = Cost(pushes.items * edits * continuation_tokens(context) / 2)
        for found in Directions.of(context).jobs(context):
            for cell in context.stimuli.cells():
                given, labels = (
                    {"cell": cell, **found.labels, "settings": pushes},
                    {**found.labels, **cell.labels},
                )
                yield self.job(
                    context, steer_readings, given, needs={"found": found}, labels=labels, cost=cost
                )

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        from wuglab.analyses.steering.inference import summarise

        return summarise(tables)

    def findings(self, tables: Tables) -> Iterable[Finding]:
        from wuglab.analyses.steering.inference import findings

        return findings(tables)

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.steering.section import section

        return section(tables)

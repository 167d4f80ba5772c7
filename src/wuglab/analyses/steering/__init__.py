"""Whether a push along a direction steers scope, and not just the noun's number."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Annotated, ClassVar, Literal

import pandas as pd
from pydantic import Field

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.analyses.directions import Directions
from wuglab.analyses.readings import continuation_tokens
from wuglab.errors import WuglabError
from wuglab.findings import Finding
from wuglab.jobs import Cost, Job
from wuglab.report.page import Section
from wuglab.stimuli.validation import Several, Strict


class Pushes(Strict):
    """How to steer.

    Attributes:
        alphas: Multiples of the distance between the two classes' means.
        positions: Where to push. The notes' sentences have no region for the `indefinite`.
        layers: The only layers to try. By default they are chosen on development items.
    """

    alphas: Several[float] = Field(default=[-4, -2, -1, 1, 2, 4], min_length=2)
    positions: Several[Literal["stop", "opening", "indefinite"]] = Field(
        default=["stop", "opening", "indefinite"], min_length=1
    )
    layers: Several[Annotated[int, Field(ge=0)]] = []
    items: int = Field(default=20, ge=2)
    development_items: int = Field(default=8, ge=1)
    random: int = Field(default=5, ge=1)


class Steering(Analysis, Pushes):
    """Gives the table `scope_steering`, and for the notes' labels, `steering`, `steering_slopes` and
    `ablation`. A masked model, which runs once for each token, has the smaller settings in `masked`."""

    masked: Pushes = Pushes(alphas=[-4, -1, 1, 4], items=8, development_items=3, random=3)

    version: ClassVar[int] = 2
    requires: ClassVar[tuple[str, ...]] = ("directions",)

    def jobs(self, context: Context) -> Iterator[Job]:
        from wuglab.analyses.steering.jobs import steer_readings, steer_scope

        pushes = (
            self.masked if context.model.kind == "masked" else Pushes(**self.model_dump(exclude={"masked"}))
        )
        pushes = pushes.model_copy(update={"layers": pushes.layers or self.layers})
        for layer in (layer for layer in pushes.layers if layer >= context.model.layers - 1):
            raise WuglabError(
                f"'steering.layers' has {layer}, but a push in {context.model.name} must come before its "
                f"last block. Give layers from 0 to {context.model.layers - 2}."
            )
        edits = 2 * len(pushes.positions) * (1 + pushes.random) * (1 + len(pushes.alphas))
        cost = Cost(pushes.items * edits * continuation_tokens(context) / 2)
        for found in Directions.of(context).jobs(context):
            for cell in (cells := context.stimuli.cells()):
                job = partial(self.job, context, needs={"found": found}, cost=cost)
                given = {"cell": cell, "settings": pushes}
                if found.labels["labels"] != "scope":
                    yield job(
                        steer_readings, {**given, **found.labels}, labels={**found.labels, **cell.labels}
                    )
                    continue
                for source in (
                    c for c in cells if c.construction == cell.construction and c.design and cell.design
                ):
                    yield job(
                        steer_scope,
                        given | {"source": source.name},
                        labels={**cell.labels, "fitted_on": source.code},
                    )

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        from wuglab.analyses.steering.summaries import summarise

        return summarise(tables)

    def findings(self, tables: Tables) -> Iterable[Finding]:
        from wuglab.analyses.steering.inference import findings

        return findings(tables)

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.steering.section import section

        return section(tables)

"""Whether a direction at the full stop separates the two readings."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, Literal

from pydantic import Field

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.analyses.readings import Readings
from wuglab.findings import Finding
from wuglab.jobs import Cost, Job
from wuglab.report.page import Section
from wuglab.stimuli.validation import Several

LABELS = {
    "preference": "the model's own preference",
    "controls": "the controls",
    "shuffled": "shuffled labels",
}


class Directions(Analysis):
    """Gives the tables `classes`, `auc`, `projections` and `cosines`.

    Attributes:
        labels: Where each sentence's reading is taken from.
        min_class: The fewest items in a class to fit or test on.
    """

    labels: Several[Literal["preference", "controls", "shuffled"]] = Field(
        default=["preference", "controls"], min_length=1
    )
    min_class: int = Field(default=5, ge=2)

    requires: ClassVar[tuple[str, ...]] = ("readings",)

    def jobs(self, context: Context) -> Iterator[Job]:
        from wuglab.analyses.directions.jobs import find_directions

        readings, cells = Readings.of(context), context.stimuli.cells()
        needs, cost = readings.by_name(context), Cost(len(cells) * len(cells[0].items) * 15)
        for labels in self.labels:
            given = {
                "cells": cells,
                "labels": labels,
                "min_class": self.min_class,
                "skip_unread": readings.skip_unread,
            }
            yield self.job(context, find_directions, given, needs=needs, labels={"labels": labels}, cost=cost)

    def findings(self, tables: Tables) -> Iterable[Finding]:
        from wuglab.analyses.directions.inference import findings

        return findings(tables)

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.directions.section import section

        return section(tables)

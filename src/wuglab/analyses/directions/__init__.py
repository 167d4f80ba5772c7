"""Directions at the full stop, and how well they separate held-out items. That alone is no evidence of scope,
since a model mixes any two words, so the verdicts are left to `steering`."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from pydantic import Field

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.analyses.readings import Readings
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
        labels: `scope` compares what the universal adds beside an indefinite and beside a specific
            determiner. The others are the notes', and say where each sentence's reading is taken from.
        min_class: The fewest items in a class to fit or test on.
    """

    labels: Several[Literal["scope", "preference", "controls", "shuffled"]] = Field(
        default=["scope", "preference", "controls"], min_length=1
    )
    min_class: int = Field(default=5, ge=2)

    version: ClassVar[int] = 2
    requires: ClassVar[tuple[str, ...]] = ("readings", "scope")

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

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.directions.section import section

        return section(tables)

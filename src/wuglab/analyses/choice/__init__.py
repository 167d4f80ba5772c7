"""The two readings as a multiple-choice question, in both orders, for models with a chat template."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import pandas as pd

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.analyses.readings import Readings
from wuglab.jobs import Cost, Job
from wuglab.report.page import Section, Table


class Choice(Analysis):
    """Gives the tables `choice`, `choice_summary` and `choice_by_plausibility`."""

    requires: ClassVar[tuple[str, ...]] = ("readings",)

    def jobs(self, context: Context) -> Iterator[Job]:
        from wuglab.analyses.choice.jobs import ask_multiple_choice

        readings = Readings.of(context)
        checks = readings.by_name(context)
        for cell in context.stimuli.cells() if context.tokens.has_chat else []:
            given, needs = {"cell": cell, "skip_unread": readings.skip_unread}, {"reading": checks[cell.code]}
            yield self.job(
                context,
                ask_multiple_choice,
                given,
                needs=needs,
                labels=cell.labels,
                cost=Cost(len(cell.items) * 50),
            )

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        if "choice" not in tables:
            return {}
        cell = ["model", "language", "construction"]
        choice = tables["choice"].merge(tables["items"][[*cell, "item", "plausible", "delta_sum"]])
        as_a, as_b = choice["inverse_as_a"], choice["inverse_as_b"]
        measures = choice[[*cell, "plausible", "inverse_as_a", "inverse_as_b"]].assign(
            inverse_chosen=(as_a + as_b) / 2,
            same_in_both_orders=(as_a > 0.5) == (as_b > 0.5),
            agrees_with_continuation=(as_a + as_b > 1) == (choice["delta_sum"] > 0),
        )
        return {
            name: measures.groupby(keys, sort=False, as_index=False).mean(numeric_only=True)
            for name, keys in (("choice_summary", cell), ("choice_by_plausibility", [*cell, "plausible"]))
        }

    def section(self, tables: Tables) -> Section | None:
        if "choice_summary" not in tables:
            return None
        caption = (
            "The probability of the inverse reading as each option and on average, and how consistent the "
            "answers are. Answers that change with the order follow the letter, and not the reading."
        )
        split = Table(
            tables["choice_by_plausibility"], "The same, by whether one agent or many is plausible."
        )
        return Section("The notes' multiple choice", [Table(tables["choice_summary"], caption), split])

"""A scope study's tables, with what is needed to read them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from wuglab.report.style import drawable
from wuglab.stats.intervals import interval

WORDS = ["subject", "object", "verb"]
CELL = ["model", "language", "construction"]


@dataclass(frozen=True)
class Run:
    manifest: dict[str, Any]
    tables: dict[str, pd.DataFrame]

    @property
    def study(self) -> dict[str, Any]:
        return self.manifest["study"]

    def name(self, code: str) -> str:
        return self.study["language_files"][code]["name"]

    def label(self, code: str) -> str:
        """A language in a figure: with its own name for itself, where the installed fonts can draw that."""
        own = self.study["language_files"][code]["own_name"]
        return f"{self.name(code)} ({own})" if own != self.name(code) and drawable(own) else self.name(code)

    def cell_name(self, cell: str) -> str:
        code, _, construction = cell.rpartition("-")
        return f"{self.name(code)} {construction}"

    @cached_property
    def competence(self) -> pd.DataFrame:
        """A model passes in a language if it reads it, and its two controls pull the preference apart."""
        items = self.tables["items"]
        gaps = items.assign(gap=items["delta_inverse_control"] - items["delta_surface_control"])
        found = interval(gaps, "gap", ["model", "language"], WORDS)
        found = found.drop(columns="n").rename(
            columns={"mean": "control_gap", "low": "control_gap_low", "high": "control_gap_high"}
        )
        found["controls_ordered"] = (
            (gaps["gap"] > 0).groupby([gaps["model"], gaps["language"]], sort=False).mean().to_numpy()
        )
        table = self.tables["reading"].merge(found, on=["model", "language"])
        table.insert(2, "passed", table["reads"] & (table["control_gap_low"] > 0))
        return table

    def passed(self, model: str, code: str) -> bool:
        return bool(self.competence.set_index(["model", "language"])["passed"].get((model, code), False))

    def competent(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows that conclusions may rest on."""
        return table.loc[[self.passed(*key) for key in zip(table["model"], table["language"])]]

    def marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """With a column that says where the model passed the check."""
        return table.assign(
            passed_check=[self.passed(*key) for key in zip(table["model"], table["language"])]
        )

"""A contrast study's tables, with what is needed to read them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

CUES = ("language", "vision")
CONDITIONS = ("real", *CUES, "shuffled", "untrained")
CLUSTERS = ["seed", "unit"]
SOURCES = {"language": "text", "vision": "pictures"}


@dataclass(frozen=True)
class Run:
    study: dict[str, Any]
    tables: dict[str, pd.DataFrame]

    @property
    def feature(self) -> str:
        return self.study["contrast"]["name"]

    @property
    def levels(self) -> list[str]:
        return self.study["contrast"]["levels"]

    @property
    def factors(self) -> list[str]:
        return [name for name in self.study["templates"][0] if name != "text"] or ["template"]

    @property
    def axis(self) -> str:
        return ", ".join(self.factors).capitalize()

    def table(self, name: str) -> pd.DataFrame:
        """A table in the usual order of conditions, with each template's factors beside its number."""
        table = self.tables[name]
        if "template" in table:
            factors = (
                pd.DataFrame(self.study["templates"])
                .drop(columns="text")
                .rename_axis("template")
                .reset_index()
            )
            table = table.merge(factors, on="template")
        if "condition" in table:
            table = table.sort_values(
                "condition", key=lambda column: column.map(CONDITIONS.index), kind="stable"
            )
        return table.reset_index(drop=True)

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """With a column `cell` that spells out the factors' values."""
        return table.assign(cell=table[self.factors].astype(str).agg(", ".join, axis=1))

    def about(self, model: str) -> str:
        """How a finding begins, so that it names its model where there are several."""
        return f"{model}: " if self.tables["lexicon"]["model"].nunique() > 1 else ""


def clusters(table: pd.DataFrame) -> pd.DataFrame:
    """With a column `unit` that numbers each template's items apart."""
    return table.assign(unit=table["template"] * 10**6 + table["item"])

"""Main effects, interactions and the user's own contrasts in a factorial design, by region."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import pandas as pd
from pydantic import Field

from wuglab.analyses.base import Analysis, Tables
from wuglab.analyses.effects.terms import Term, terms_of
from wuglab.errors import WuglabError, require_choice
from wuglab.findings import Finding
from wuglab.report.page import Section
from wuglab.sources.items import WORD
from wuglab.stimuli.validation import Several


class Effects(Analysis):
    """Gives the tables `effects`, `means` and `mixed_effects`, in bits of surprisal.

    Attributes:
        critical: The regions that the findings are about. By default, each term has one finding, about all.
        contrasts: Sums of conditions by name, such as "what,nogap - that,nogap".
        smallest: The least effect, in bits, that is worth having.
        random: The mixed model's random terms. By default, a slope by item for each main effect.
    """

    critical: Several[str] = []
    contrasts: dict[str, str] = {}
    smallest: float = Field(default=0.1, gt=0)
    random: str | None = None

    requires: ClassVar[tuple[str, ...]] = ("scores",)
    reporting: ClassVar[tuple[str, ...]] = ("critical", "contrasts", "smallest", "random")
    columns: ClassVar[tuple[str, ...]] = ("mean", "low", "high", "n", "bits")

    def terms(self, stimuli: Any) -> list[Term]:
        return terms_of(stimuli.levels(), self.contrasts)

    def check(self, stimuli: Any) -> None:
        from wuglab.analyses.effects.design import require_cells

        terms, sets = self.terms(stimuli), stimuli.item_sets(None)
        for region in self.critical:
            require_choice("region", region, dict.fromkeys(name for items in sets for name in items.texts))
        require_cells(pd.concat([items.conditions for items in sets]), terms, stimuli.levels())
        if self.random is not None and "|" not in self.random:
            raise WuglabError(f"'effects.random' is '{self.random}'. Write it like '(1 | item)'.")
        known = [*stimuli.levels(), *(name.removeprefix(WORD) for items in sets for name in items.clusters)]
        for name in re.findall(r"[^\W\d]\w*", self.random or ""):
            require_choice("factor or cluster for 'effects.random'", name, dict.fromkeys(known))

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        from wuglab.analyses.effects.inference import summarise

        return summarise(self, tables)

    def findings(self, tables: Tables) -> Iterable[Finding]:
        from wuglab.analyses.effects.inference import findings

        return findings(self, tables)

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.effects.section import section

        return section(self, tables)

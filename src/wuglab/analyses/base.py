"""What an analysis is, and what it is given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from wuglab.findings import Finding
from wuglab.jobs import Cost, Job, ModelInfo
from wuglab.report.page import Section
from wuglab.sources.base import StimulusSource
from wuglab.sources.items import WORD, ItemSet
from wuglab.stimuli.templates import Split
from wuglab.stimuli.validation import Strict

if TYPE_CHECKING:
    from wuglab.models.tokens import Tokens


@dataclass(frozen=True)
class Context:
    """A study as one model meets it, which is what an analysis plans its jobs from.

    Attributes:
        stimuli: The study's stimuli.
        analyses: Every analysis that runs, by the name of its table in the study file.
        model: The model's name, kind, number of layers and so on. Its weights are not loaded.
        tokens: Its tokenizer.
        components: The parts of its blocks that can be read and edited.
    """

    stimuli: Any
    analyses: Mapping[str, "Analysis"]
    model: ModelInfo
    tokens: "Tokens"
    components: tuple[str, ...]
    _made: dict[Any, Any] = field(default_factory=dict, repr=False)

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        """What `make` gives, made only the first time that this key is asked for."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def item_sets(self, split: Split = "test", at_least: int = 0) -> list[ItemSet]:
        """The stimuli as this model gets them: a set for each template or task, or one for a table."""
        return self.once((split, at_least), lambda: self.stimuli.item_sets(self.tokens, split, at_least))


class Tables(dict[str, pd.DataFrame]):
    """A run's tables by name, each with a column `model`, and the study that they came from.

    Attributes:
        stimuli: The study's stimuli.
        analyses: Every analysis that ran, by the name of its table in the study file.
        models: What is known of each model, by its name.
        images: The PNG images that jobs gave, by name.
        findings: What the analyses have concluded so far.
    """

    def __init__(
        self,
        tables: Mapping[str, pd.DataFrame],
        stimuli: Any,
        analyses: Mapping[str, "Analysis"],
        models: Mapping[str, ModelInfo],
        images: Mapping[str, bytes],
    ) -> None:
        super().__init__(tables)
        self.stimuli, self.analyses, self.models, self.images = stimuli, analyses, models, images
        self.findings: list[Finding] = []


class Analysis(Strict):
    """One thing that a study asks. Subclass it, and list it as `package:Name` among a study's `analyses`.

    Its fields are the keys of its table in the study file, which has the class's name in lower case.

    Attributes:
        version: Raise it whenever the jobs' results change, so that runs compute them again.
        requires: Other analyses whose tables it reads. They run too.
        excludes: Analyses that give a table of the same name, and so cannot run beside it.
        concludes_first: Whether other analyses' findings rest on its own, wherever a study lists it.
        sources: The kinds of stimuli that it works on.
        reporting: Fields that no job reads. Changing them makes no other study and computes nothing.
        columns: Names in its tables, which a factor therefore cannot have.
    """

    version: ClassVar[int] = 1
    requires: ClassVar[tuple[str, ...]] = ()
    excludes: ClassVar[tuple[str, ...]] = ()
    concludes_first: ClassVar[bool] = False
    sources: ClassVar[tuple[type[StimulusSource], ...]] = (StimulusSource,)
    reporting: ClassVar[tuple[str, ...]] = ()
    columns: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def of(cls, study: Context | Tables) -> Self:
        """This analysis, with its settings in a study."""
        return next(each for each in study.analyses.values() if isinstance(each, cls))

    def check(self, stimuli: Any) -> None:
        """Raise `WuglabError` if these settings do not fit the stimuli. No model is known yet."""

    def jobs(self, context: Context) -> Iterable[Job]:
        """The work for one model, each piece made by `job`. Refuse here whatever the model cannot do."""
        return []

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        """New tables of estimates, from those that the jobs gave."""
        return {}

    def findings(self, tables: Tables) -> Iterable[Finding]:
        """The questions that it answers, from the jobs' tables and its summaries."""
        return []

    def section(self, tables: Tables) -> Section | None:
        """Its part of the report. This only shows, and decides nothing."""
        return None

    def job(
        self,
        context: Context,
        function: Callable[..., Any],
        settings: Mapping[str, Any],
        *,
        needs: Mapping[str, Job] | None = None,
        labels: Mapping[str, Any] | None = None,
        seed: int | None = None,
        cost: Cost | None = None,
    ) -> Job:
        """A call of `function(model, **settings, **results of needs)`, made once and kept in the run folder.

        Args:
            context: As `jobs` was given it.
            function: Gives a dictionary of tables by name. Those of one name are joined over jobs and models.
            settings: All that the result depends on: plain data, tables, arrays or item sets.
            needs: Jobs whose results the function takes, by the names of its parameters.
            labels: Columns to add to its tables.
            seed: Jobs that differ only in this are one call, which takes `seeds` and gives a list of results.
            cost: For the estimate that `wuglab check` gives.
        """
        version = f"{type(self).__name__} {self.version}"
        return Job(
            function, context.model, version, settings, needs or {}, seed, labels or {}, cost or Cost()
        )

    def takes_name(self, factor: str) -> bool:
        return factor in ("model", "item", *self.columns) or factor.startswith(WORD)

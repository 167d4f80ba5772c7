"""CausalGym (Arora, Jurafsky and Potts 2024): every method at every layer and region, beside a control
task."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import pandas as pd
from pydantic import Field

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.analyses.mechanisms import MethodName
from wuglab.errors import WuglabError
from wuglab.findings import Finding
from wuglab.interventions.methods import FitSettings, method_named
from wuglab.jobs import Cost, Job
from wuglab.report.page import Section
from wuglab.sources.base import StimulusSource
from wuglab.sources.causalgym import CausalGymTasks
from wuglab.stimuli.validation import Several


class CausalGym(Analysis):
    """Gives the tables `cells`, `map`, `overall` and `selectivity_by_item`.

    Attributes:
        steps: DAS's steps, each of `batch` examples, at the learning rate `rate`.
        probe_c: The inverse strength of the probe's penalty.
        control_labels: The arbitrary labels of the control task.
        smallest: The least selectivity, in log odds, that is worth having.
    """

    methods: Several[MethodName] = Field(
        default=["das", "probe", "diffmean", "pca", "kmeans", "lda", "random", "whole"], min_length=1
    )
    steps: int = Field(default=100, ge=1)
    batch: int = Field(default=4, ge=1)
    rate: float = Field(default=5e-3, gt=0)
    probe_c: float = Field(default=1e-3, gt=0)
    control_labels: tuple[str, str] = (" dog", " give")
    smallest: float = Field(default=0.5, gt=0)

    sources: ClassVar[tuple[type[StimulusSource], ...]] = (CausalGymTasks,)
    reporting: ClassVar[tuple[str, ...]] = ("smallest",)

    def check(self, stimuli: Any) -> None:
        for name in (name for name in self.methods if method_named(name).joint):
            raise WuglabError(
                f"'{name}' edits many sites at once, so it has no place in a map of them. Leave it out."
            )

    def jobs(self, context: Context) -> Iterator[Job]:
        from wuglab.analyses.causalgym.jobs import compare_methods

        layers, fitting = (
            context.model.layers,
            FitSettings(1, self.steps, self.batch, self.rate, self.probe_c, seed=context.stimuli.seed),
        )
        given = {
            "methods": [(name, method_named(name).version) for name in self.methods],
            "fitting": fitting,
            "control_labels": self.control_labels,
        }
        steps = 2 * layers * self.steps * ("das" in self.methods)
        for training, testing in zip(context.item_sets("train"), context.item_sets("test")):
            edits = steps * self.batch + layers * len(self.methods) * len(testing)
            cost = Cost(edits * (testing.texts.shape[1] - 1) ** 2 / 2, 2 * steps)
            yield self.job(
                context, compare_methods, {"training": training, "testing": testing, **given}, cost=cost
            )

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        keys = ["model", "task", "method"]
        best = (
            tables["cells"].groupby([*keys, "layer"], sort=False)[["odds", "selectivity", "accuracy"]].max()
        )
        cells = tables["cells"].assign(condition="real")
        return {
            "overall": best.groupby(keys, sort=False).mean().reset_index(),
            "map": cells[[*keys, "condition", "layer", "region", "odds"]],
        }

    def findings(self, tables: Tables) -> Iterable[Finding]:
        from wuglab.analyses.causalgym.inference import findings

        return findings(tables, self.smallest)

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.causalgym.section import section

        return section(tables)

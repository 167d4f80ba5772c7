"""The jobs of a CausalGym run: one for each task."""

from typing import Any

import numpy as np
import pandas as pd

from wuglab.engine.model import Model
from wuglab.interventions.counterfactuals import Counterfactuals, counterfactuals
from wuglab.interventions.edits import Intervention
from wuglab.interventions.effects import effects
from wuglab.interventions.fitting import fit
from wuglab.interventions.methods import method_named
from wuglab.models.tokens import Tokens
from wuglab.stimuli.causalgym import CLASS, LABEL, Task
from wuglab.store.results import Result
from wuglab.store.values import Site
from wuglab.study.causalgym.spec import Spec
from wuglab.study.jobs import Cost, Job, Subject


def remarks(study: Spec, _: Tokens) -> list[str]:
    return [f"{len(study.tasks)} tasks, {len(study.methods)} methods"]


def compare_methods(
    model: Model,
    task: Task,
    methods: list[str],
    train: int,
    test: int,
    control_labels: tuple[str, str],
    fitting: dict[str, Any],
) -> Result:
    drawn, regions = task.draw(train // 2, test // 2, fitting["seed"]), list(task.regions)

    def paired(sides: tuple[pd.DataFrame, pd.DataFrame], control: bool) -> Counterfactuals:
        arbitrary = dict(zip(task.labels, control_labels))
        base, source = (
            side.assign(**{LABEL: side[CLASS].map(arbitrary)}) if control else side for side in sides
        )
        return counterfactuals(model, base, source, regions, label=LABEL, condition=CLASS, separator="")

    base, source = drawn[0]
    later = regions[min(regions.index(slot) for slot in task.label_slots if slot in regions) :]
    in_both = [
        name for name in later if ((base[name].str.strip() != "") & (source[name].str.strip() != "")).any()
    ]
    sites = [Site(layer, name) for layer in range(len(model.blocks)) for name in in_both]
    training = paired(drawn[0], False)
    found = {method: fit(training, sites, method, **settings_for(method, fitting)) for method in methods}
    table = pd.DataFrame(
        [(m, s.layer, s.region, regions.index(s.region)) for m in methods for s in sites],
        columns=["method", "layer", "region", "region_number"],
    )
    for control in (False, True):
        if control and "das" in found:  # the one method that is trained on the labels
            found["das"] = fit(paired(drawn[0], True), sites, "das", **settings_for("das", fitting))
        before, after = effects(
            paired(drawn[1], control), [Intervention([d]) for method in methods for d in found[method]]
        )
        table["control_odds" if control else "odds"] = (after - before).mean(1)
        if not control:
            table["accuracy"] = np.mean(after > 0, axis=1)
    return {"cells": table.assign(selectivity=table["odds"] - table["control_odds"])}


def plan(study: Spec, subject: Subject) -> list[Job]:
    settings = {key: getattr(study, key) for key in ("methods", "train", "test", "control_labels")}
    settings["fitting"] = {
        "steps": study.steps,
        "batch": study.batch,
        "rate": study.rate,
        "c": study.probe_c,
        "seed": study.seed,
    }
    steps = 2 * subject.layers * study.steps * ("das" in study.methods)
    return [
        Job(
            compare_methods,
            subject,
            {"task": task, **settings},
            labels={"task": name},
            cost=Cost(
                (steps * study.batch + subject.layers * len(study.methods) * study.test)
                * len(task.regions) ** 2
                / 2,
                2 * steps,
            ),
        )
        for name, task in study.tasks.items()
    ]


def settings_for(method: str, settings: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in settings.items() if k in (*method_named(method).settings, "seed")}

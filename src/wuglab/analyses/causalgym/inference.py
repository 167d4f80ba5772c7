"""Whether some direction controls each task more than it controls arbitrary labels."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.estimates import above, enough_clusters, estimate
from wuglab.findings import NO_ESTIMATE, Check, Finding
from wuglab.interventions.methods import method_named
from wuglab.store.runs import slug

_SITE = ["method", "layer", "region"]


def heat_maps(tables: Tables) -> dict[tuple[str, str], str]:
    """The name of each model's and task's figure."""
    keys = tables["cells"][["model", "task"]].drop_duplicates().to_numpy()
    return {(model, task): f"{number}-{slug(task)}" for number, (model, task) in enumerate(keys, 1)}


def findings(tables: Tables, smallest: float) -> Iterator[Finding]:
    """The method and site are chosen on every other test pair, and judged on the rest. The last block is
    never chosen: an edit there only reads the model's behaviour again."""
    everything = tables.get("selectivity_by_item", pd.DataFrame(columns=["model", "task", "item", *_SITE]))
    for (model, task), figure in heat_maps(tables).items():
        general = Finding(
            model=model,
            key=task,
            question=f"On {task}, does a direction before the last block control the label more than an "
            "arbitrary one?",
            yes=f"A direction controls {task}",
            no=f"No direction that was found controls {task} more than an arbitrary label",
            measure="",
            estimate=NO_ESTIMATE,
            unit="log odds",
            smallest=smallest,
            figure=figure,
        )
        items = everything[(everything["model"] == model) & (everything["task"] == task)]
        fitted = [name for name in items["method"].unique() if not method_named(name).control]
        early = items[items["method"].isin(fitted) & (items["layer"] < tables.models[model].layers - 1)]
        choosing, judging = early[early["item"] % 2 == 0], early[early["item"] % 2 == 1]
        if judging.empty:
            failure = "it has no results by item for a fitted method before the last block"
            yield replace(general, checks=[Check("before_last_block", False, failure)])
            continue
        method, layer, region = site = choosing.groupby(_SITE)["selectivity"].mean().idxmax()
        rows = judging[(judging[_SITE] == list(site)).all(axis=1)]
        behaves = estimate(items.drop_duplicates("item"), "unedited_accuracy", shares=True)
        yield replace(
            general,
            measure=f"{method} at layer {layer}, region '{region}', has a selectivity of",
            estimate=estimate(rows, "selectivity"),
            checks=[
                above(
                    "positive_control",
                    behaves,
                    0.5,
                    "the model is not reliably above chance on the task",
                    "Unedited accuracy is",
                ),
                above(
                    "moves_the_label",
                    estimate(rows, "odds"),
                    0,
                    "the edit does not move the label itself",
                    "The odds are",
                    "yes",
                ),
                enough_clusters(rows),
            ],
        )

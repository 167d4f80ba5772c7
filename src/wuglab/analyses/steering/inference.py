"""Whether the scope direction steers scope, in its own language and in the others."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.directions import Directions
from wuglab.analyses.estimates import enough_clusters, estimate
from wuglab.analyses.scope.inference import OF_CONTROL, outdoes, readings_of, unfit
from wuglab.analyses.steering.summaries import SCOPE_SETTING, selectivities
from wuglab.findings import NO_ESTIMATE, Check, Finding

_SMALLEST = 0.05
_POSITIONS = {"stop": "full stop", "opening": "next sentence's opening", "indefinite": "indefinite"}


def _judged(asked: Finding, reading: Finding, pushes: pd.DataFrame | None, checks: list[Check]) -> Finding:
    """`reading` is the finding on the sentences that were pushed. A model must be fit to be asked that."""
    if unfit(reading) or pushes is None:
        absent = Check("has_direction", False, "no direction was fitted, or no held-out items were left")
        return replace(asked, checks=unfit(reading) or [absent])
    rivals = dict(list(pushes.groupby("direction", sort=False)))
    own, number = rivals.pop("scope"), {"number": rivals.pop("number")}
    layer, position = own[["layer", "position"]].iloc[0]
    return replace(
        asked,
        measure=f"at layer {layer} and the {_POSITIONS[position]}, a push shifts sentences with both "
        "quantifiers more than others by",
        estimate=estimate(own, "effect"),
        checks=[
            *checks,
            outdoes("number_direction", own, number, "a direction for plain number does too nearly the same"),
            outdoes("random_directions", own, rivals, "a random direction does too nearly the same"),
            enough_clusters(own),
        ],
        figure="scope-steering",
    )


def findings(tables: Tables) -> Iterator[Finding]:
    cells = [
        cell for cell in tables.stimuli.cells() if cell.design and "scope" in Directions.of(tables).labels
    ]
    pushed = dict(list(selectivities(tables).groupby(SCOPE_SETTING))) if "scope_steering" in tables else {}
    for model in tables.models:
        readings, at_home = readings_of(tables, model), {}
        for cell in cells:
            reading, where = readings[cell.name], f"in {cell.language.name} {cell.construction}"
            asked = Finding(
                model=model,
                key=f"steering_{cell.code}_{cell.construction}",
                question="Is there a direction that steers scope?",
                yes=f"The scope direction steers it {where}",
                no=f"The direction that was found does not steer scope {where}",
                about=where,
                measure="",
                estimate=NO_ESTIMATE,
                unit="nats",
                smallest=max(_SMALLEST, OF_CONTROL * reading.estimate[0]),
            )
            failure = "the model is not shown to have the reading"
            checks = [Check("has_reading", reading.verdict == "yes", failure, reading.sentence, "yes")]
            pushes = pushed.get((model, cell.code, cell.code, cell.construction))
            at_home[cell.name] = _judged(asked, reading, pushes, checks)
        yield from at_home.values()
        for source, cell in (
            (a, b) for a in cells for b in cells if a.construction == b.construction and a is not b
        ):
            home, where = (
                at_home[source.name],
                f"from {source.language.name} to {cell.language.name} {cell.construction}",
            )
            asked = replace(
                home,
                key=f"transfer_{source.code}_{cell.code}_{cell.construction}",
                question="Is that direction shared between languages?",
                yes=f"It carries over {where}",
                no=f"It does not carry over {where}",
                about=where,
                estimate=NO_ESTIMATE,
                figure=None,
            )
            failure = f"no direction is shown to steer scope {home.about}"
            steers = Check("steers_at_home", home.verdict == "yes", failure, home.sentence)
            pushes = pushed.get((model, source.code, cell.code, cell.construction))
            yield (
                _judged(asked, readings[cell.name], pushes, [steers])
                if steers.passed
                else replace(asked, checks=[steers])
            )

"""The inverse reading, compared between languages and between sizes of model."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.estimates import estimate
from wuglab.analyses.scope.inference import by_quantifier, outdoes, unfit
from wuglab.findings import NO_ESTIMATE, Check, Finding, Verdict
from wuglab.sources.scope.languages import Cell

_SIZE_IN_NAME = re.compile(r"\d+(\.\d+)?[mb]\b|-(small|base|medium|large|xl)\b", re.IGNORECASE)
Readings = Mapping[str, Finding]
"""One model's findings, by the cell's name."""


class _Denial(Finding):
    """A question that an effect answers with no."""

    @property
    def indicated(self) -> Verdict:
        return "no" if super().indicated == "yes" else "cannot tell"


def between_languages(first: Cell, other: Cell, readings: Readings) -> Finding:
    """A `yes` needs a yes in one and a no in the other. A difference is not enough, since a model may just
    know one language better."""
    own, theirs, name = readings[first.name], readings[other.name], other.language.name
    if theirs.verdict == "yes":
        checks = [replace(check, only_for=None) for check in theirs.relevant_checks]
        found: Finding = replace(_Denial(**vars(theirs)), no=theirs.yes, checks=checks)
    else:
        failure = f"the reading is not shown to be absent in {name}"
        absent = Check("other_language", theirs.verdict == "no", failure, theirs.sentence, "yes")
        found = replace(
            own,
            yes=f"{own.yes}, and not in {name}",
            measure=own.measure if own.verdict == "no" else f"{own.about} {own.measure}",
            checks=[*own.checks, absent],
        )
    question = f"Does it allow the inverse reading {own.about}, but not in {name}?"
    return replace(found, key=f"{own.key}_not_{other.code}", question=question, about="")


def _growth(tables: Tables, cell: Cell, asked: Finding, ends: Mapping[str, Finding]) -> Finding:
    """`ends` are the findings of the smaller model and the larger, by their names."""
    if failed := {check.name: check for reading in ends.values() for check in unfit(reading)}:
        return replace(asked, checks=list(failed.values()))
    assert cell.design
    (small, large), universal = ends, cell.design.universal
    less, more = (by_quantifier(tables, name, cell) for name in ends)

    def gains(word: str, sign: int) -> pd.DataFrame:
        return more[word].assign(effect=sign * (more[word]["effect"] - less[word]["effect"].to_numpy()))

    gain = estimate(gains(universal, 1), "effect")
    sign, way, stronger = (1, "stronger", ends[large]) if gain.mean > 0 else (-1, "weaker", ends[small])
    placebos = {word: gains(word, sign) for word in cell.design.placebos}
    failure = "the model with the greater effect is not shown to have the reading"
    return replace(
        asked,
        yes=f"The inverse reading {asked.about} is {way} than in {small}",
        no=f"The inverse reading {asked.about} is no different from that in {small}",
        measure="the scope effect differs by",
        estimate=gain,
        two_sided=True,
        checks=[
            *(check for check in asked.checks if not check.only_for),
            Check("has_reading", stronger.verdict == "yes", failure, stronger.sentence, "yes"),
            outdoes("placebo", gains(universal, sign), placebos, "the placebos change too nearly as much"),
        ],
    )


def by_size(tables: Tables, cell: Cell, readings: Mapping[str, Readings]) -> Iterator[Finding]:
    """The largest of each family against its smallest. Models of different families differ in far more."""
    sizes = pd.Series({name: info.parameters for name, info in tables.models.items()})
    families = sizes.groupby([_SIZE_IN_NAME.sub("", name) for name in tables.models], sort=False)
    pairs = [(str(own.idxmin()), str(own.idxmax())) for _, own in families if own.nunique() > 1]

    def asked(model: str) -> Finding:
        own = readings[model][cell.name]
        return replace(
            own,
            key=own.key.replace("inverse", "size", 1),
            question="Does the inverse reading change with the model's size?",
            estimate=NO_ESTIMATE,
            figure="scope-by-size" if len(sizes) > 1 and own.figure else None,
        )

    for pair in pairs:
        yield _growth(tables, cell, asked(pair[1]), {name: readings[name][cell.name] for name in pair})
    if not pairs:
        failure, remedy = "it has no two sizes of one family of models", "Give several, with --model."
        yield replace(asked(str(sizes.idxmax())), checks=[Check("one_family", False, failure, remedy)])

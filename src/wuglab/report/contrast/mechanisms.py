"""Whether directions that were found on real words carry the new ones."""

import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

from wuglab.errors import WuglabError
from wuglab.report.contrast.odds import odds_figures
from wuglab.report.contrast.run import CLUSTERS, CUES, SOURCES, Run, clusters
from wuglab.report.page import Report, Section, Table, bounded, listed, number, p_value, spread
from wuglab.stats.intervals import Estimate, clustered, interval
from wuglab.stats.mixed import mixed_model
from wuglab.stats.tests import within_bound

_CONTROLS = ("random", "whole")


def _at_best_layers(run: Run, items: pd.DataFrame, report: Report) -> pd.DataFrame:
    """Each method's rows at its layer. The paper picks that on the test items, and `matched` on development
    items."""
    judged = (
        items[items["condition"] == "real"]
        if run.study["recipe"] == "paper"
        else run.tables["development_odds"]
    )
    means = (
        judged.dropna(subset="layer")
        .groupby(["model", "method", "layer"], sort=False, as_index=False)["odds"]
        .mean()
    )
    best = means.loc[
        means.groupby(["model", "method"], sort=False)["odds"].idxmax(), ["model", "method", "layer"]
    ]
    report.tables["layers"] = best
    chosen = pd.MultiIndex.from_frame(items[list(best)].fillna(-1)).isin(pd.MultiIndex.from_frame(best))
    return items[chosen | (items["method"] == "atp")]


def _above(rows: pd.DataFrame, baseline: pd.DataFrame) -> bool:
    """Whether the odds reliably exceed a baseline's, on the same items and seeds."""
    both = rows.merge(baseline, on=CLUSTERS)
    return bool(clustered(both["odds_x"] - both["odds_y"], [both[name] for name in CLUSTERS]).bounds()[0] > 0)


def _findings(run: Run, model: str, best: pd.DataFrame, items: pd.DataFrame) -> Iterator[str]:
    summary = interval(best, "odds", ["condition", "method"], CLUSTERS).set_index(["condition", "method"])
    methods = [method for method in best["method"].unique() if method not in _CONTROLS]
    random = items[items["method"] == "random"]
    for condition in (name for name in ("real", *CUES) if name in set(best["condition"]) and methods):
        carried, specific = [], []
        for method in methods:
            rows = best[(best["condition"] == condition) & (best["method"] == method)]
            control = random[random["condition"] == condition]
            control = (
                best[(best["condition"] == condition) & (best["method"] == "random")]
                if method == "atp"
                else control[control["layer"] == rows["layer"].iloc[0]]
            )
            if summary.loc[(condition, method), "low"] > 0 and (control.empty or _above(rows, control)):
                carried.append(method)
                if _above(rows, best[(best["condition"] == "untrained") & (best["method"] == method)]):
                    specific.append(method)
        values = listed([f"{method} {bounded(summary.loc[(condition, method)])}" for method in methods])
        beside = (
            f", against {bounded(summary.loc[(condition, 'random')])} for a random direction"
            if len(random)
            else ", with no random control in this run"
        )
        by = "by every method" if len(carried) == len(methods) else f"by {listed(carried)}"
        if condition == "real":
            verdict = (
                f"Directions found on real words control held-out real words, {by}"
                if carried
                else "No method reliably controls held-out real words"
            )
            yield f"{run.about(model)}{verdict}: the log odds are {values}{beside}."
            continue
        words = f"the new words learned from {SOURCES[condition]}"
        verdict = (
            f"Directions found on real words carry {words}, {by}"
            if carried
            else f"There is no reliable evidence that directions found on real words carry {words}"
        )
        untrained = (
            f" The effect exceeds that on untrained words for {listed(specific) or 'none of them'}."
            if carried
            else ""
        )
        yield f"{run.about(model)}{verdict}: the log odds are {values}{beside}.{untrained}"


def _mixed_model(run: Run, odds: pd.DataFrame, report: Report) -> list[Any]:
    cells = odds[odds["condition"].isin(CUES) & ~odds["method"].isin(["atp", *_CONTROLS])].rename(
        columns={"condition": "cue"}
    )
    terms = [name for name in ("cue", *run.factors, "method", "model") if cells[name].nunique() > 1]
    formula = f"odds ~ {' + '.join(terms) or '1'} + (1 | layer)"
    report.tables["mixed_model"] = pd.DataFrame(columns=["term", "estimate", "se", "df", "p"])
    if cells["layer"].nunique() < 2 or len(cells) <= cells["layer"].nunique() + len(terms) + 1:
        return ["There are too few layers or cells for a mixed model."]
    try:
        with warnings.catch_warnings(action="ignore"):  # the caption carries the note
            report.tables["mixed_model"] = fitted = mixed_model(cells.astype({"layer": int}), formula)
    except WuglabError as error:
        return [str(error)]
    for _, cue in fitted[fitted["term"] == "cuevision"].iterrows():
        test = within_bound(
            Estimate(cue["estimate"], cue["se"], cue["df"]), run.study["mechanisms"]["equivalence"]
        )
        report.tables["equivalence"] = pd.DataFrame([{"term": cue["term"], **test}])
        report.findings.append(
            "Over all layers, the odds for words learned from pictures differ from those for words learned "
            f"from text by {bounded({**cue, 'mean': cue['estimate']})} (p = {p_value(cue['p'])}). The cues "
            f"are {'' if test['equivalent'] else 'not shown to be '}equivalent within "
            f"±{number(float(test['bound']))} log odds (two one-sided tests, p = {p_value(test['p'])})."
        )
    note = f" Note: {fitted['note'].iloc[0]}." if fitted["note"].iloc[0] else ""
    return [
        Table(
            fitted.drop(columns="note"),
            f"{formula}, on the new words' cell means, by REML with Satterthwaite's degrees of "
            f"freedom.{note}",
        )
    ]


def add_mechanisms(run: Run, report: Report) -> None:
    items = clusters(run.table("odds_by_item"))
    keys = ["model", "method", "layer", *run.factors, "condition"]
    measures = {"odds": ("odds", "mean"), "accuracy": ("flipped", "mean"), "n_items": ("unit", "nunique")}
    report.tables["odds"] = odds = items.groupby(keys, sort=False, dropna=False, as_index=False).agg(
        **measures
    )
    if items.empty:
        report.findings.append(
            "No mechanism could be tested: the model gets too few items right in both levels."
        )
        return
    best = _at_best_layers(run, items, report)
    report.tables["odds_by_seed"] = by_seed = best.groupby(
        [*keys, "seed"], sort=False, dropna=False, as_index=False
    ).agg(**measures)
    bases = pd.DataFrame()
    if "attribution_by_item" in run.tables:
        patched = clusters(run.table("attribution_by_item"))
        report.tables["attribution"] = bases = interval(
            patched, "odds", ["model", "condition", "component", "top"], "unit"
        )
    for model, part in best.groupby("model", sort=False):
        report.findings += _findings(run, str(model), part, items[items["model"] == model])
    explanation = (
        "Each method is fitted on real words, before any new word exists. An edit tries to make a base "
        "sentence behave as its source does, and the log odds-ratio says how far the preference moved to "
        "the source's target: 0 is no effect. das, atp and whole copy part of the source's activation, so "
        "they work only if the two words differ there. diffmean, probe and random add a fixed push, which "
        "can work on any word."
    )
    overall = interval(
        best.assign(layer=best["layer"].astype("str").fillna("all")),
        "odds",
        ["model", "method", "layer", "condition"],
        CLUSTERS,
    )
    table = Table(
        spread(overall, ["model", "method", "layer"], "condition"),
        "Log odds at each method's best layer, over all templates.",
    )
    report.sections.append(
        Section(
            "Mechanisms",
            [
                explanation,
                *odds_figures(run, items, best, by_seed, bases),
                table,
                *_mixed_model(run, odds, report),
            ],
        )
    )

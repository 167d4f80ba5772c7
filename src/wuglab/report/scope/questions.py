"""The answers to the three research questions, in words."""

from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from wuglab.report.page import bounded, listed, number
from wuglab.report.scope.run import CELL, WORDS, Run
from wuglab.stats.intervals import clustered

SOURCES = {
    "preference": "the model's own preference",
    "controls": "the controls",
    "shuffled": "shuffled labels",
}


def language_pairs(items: pd.DataFrame) -> Iterator[tuple[str, str, str, str, pd.DataFrame]]:
    """Aligned items of each two languages, with the second language's columns ending in `_b`."""
    for (model, construction), part in items.groupby(["model", "construction"], sort=False):
        for (a, first), (b, second) in combinations(part.groupby("language", sort=False), 2):
            yield model, construction, a, b, first.merge(second, on=["item", *WORDS], suffixes=("", "_b"))


def _by_sign(low: float, high: float, positive: str, negative: str, unclear: str) -> str:
    """The words for where an interval lies."""
    return positive if low > 0 else negative if high < 0 else unclear


def first_question(run: Run, items: pd.DataFrame, effects: pd.DataFrame) -> Iterator[str]:
    indexed = effects.set_index([*CELL, "measure"]).sort_index()
    competent = run.competent(items)
    if competent.empty:
        yield (
            "Question 1, which readings are allowed in each language, cannot be answered: no model passed "
            "the check in any language."
        )
    for (model, code, construction), _ in competent.groupby(CELL, sort=False):
        found = indexed.loc[(model, code, construction)]
        alpha, placed = found.loc["alpha"], found.loc["calibrated"]
        verdict = _by_sign(alpha["low"], alpha["high"], "more than", "less than", "about as much as")
        scale = f"Between the surface control (0) and the inverse control (1) it lies at {bounded(placed)}."
        yield (
            f"Question 1, {run.name(code)} {construction}: {model} prefers the inverse continuation for "
            f"{found.loc['inverse', 'mean']:.0%} of items. The sentence admits it {verdict} a control with "
            f"only the surface reading does (alpha {bounded(alpha)} nats). "
            + (
                scale
                if pd.notna(placed["mean"])
                else "The two controls are not told apart in this construction, so it cannot be placed "
                "between them."
            )
        )
    compared = list(language_pairs(competent.dropna(subset="calibrated")))
    for model, construction, a, b, both in compared:
        gap = clustered(both["calibrated"] - both["calibrated_b"], [both[word] for word in WORDS]).row()
        verdict = _by_sign(gap["low"], gap["high"], "more", "less", "not reliably more or less")
        yield (
            f"Question 1, across languages, {construction}: for {model} the inverse reading is {verdict} "
            f"available in {run.name(a)} than in {run.name(b)} (calibrated difference {bounded(gap)})."
        )
    if not compared and len(competent):
        yield (
            "Question 1, across languages: this run cannot compare them, since no model passed the check, "
            "with its controls told apart, in two."
        )


def second_question(run: Run, effects: pd.DataFrame) -> Iterator[str]:
    series = [
        (key, part.sort_values("parameters"))
        for key, part in run.competent(effects[effects["measure"] == "inverse"]).groupby(CELL[1:], sort=False)
    ]
    series = [(key, part) for key, part in series if part["parameters"].nunique() > 1]
    if not series:
        yield (
            "Question 2, the effect of size, cannot be answered: it needs models of several sizes that pass "
            "the check. Give --model more than once."
        )
    for (code, construction), part in series:
        steps = listed([f"{bounded(row)} at {row['parameters'] / 1e6:,.0f}M" for _, row in part.iterrows()])
        small, large = part.iloc[0], part.iloc[-1]
        least, most = large["low"] - small["high"], large["high"] - small["low"]
        trend = _by_sign(least, most, "higher", "lower", "not clearly different")
        yield (
            f"Question 2, {run.name(code)} {construction}: the share of inverse readings is {steps} "
            f"parameters, so it is {trend} in the largest model than in the smallest. Size is the cause only "
            "if the models are otherwise alike."
        )


def third_question(run: Run, slopes: pd.DataFrame | None) -> Iterator[str]:
    auc, classes = run.tables["auc"], run.tables.get("classes", pd.DataFrame())
    usable = [
        row for _, row in classes.iterrows() if run.passed(row["model"], row["cell"].rpartition("-")[0])
    ]
    if not usable:
        yield (
            "Question 3, a direction for scope, cannot be answered: no model passed the check in any "
            "language."
        )
    for row in usable:
        model, labels, cell = row["model"], row["labels"], row["cell"]
        lead = f"Question 3, {run.cell_name(cell)}, {model}, with labels from {SOURCES[labels]}: "
        if pd.isna(row["layer"]):
            yield (
                f"{lead}no direction was fitted. Of the training items, {row['train_inverse']} are inverse "
                f"and {row['train_surface']} surface, which is too few in one class or they do not differ."
            )
            continue
        mine = auc[
            (auc["model"] == model)
            & (auc["labels"] == labels)
            & (auc["fitted_on"] == cell)
            & (auc["layer"] == row["layer"])
        ]
        scores = mine.rename(columns={"auc": "mean"}).set_index(["method", "tested_on"])
        if ("diffmean", cell) not in scores.index:
            text = (
                f"too few held-out items are in one class ({row['test_inverse']} inverse, "
                f"{row['test_surface']} surface) to test the direction."
            )
        else:
            own, words = scores.loc[("diffmean", cell)], scores.loc[("words", cell), "mean"]
            verdict = "a direction separates" if own["low"] > 0.5 else "no direction reliably separates"
            text = (
                f"{verdict} the readings for held-out words (layer {row['layer']:.0f}, AUC {bounded(own)}; "
                f"the words alone give {number(words)}"
            )
            text += ", so it need not be about scope)." if own["low"] > 0.5 and words >= own["low"] else ")."
            others = scores.loc["diffmean"].drop(cell)
            others = others.loc[[run.passed(model, name.rpartition("-")[0]) for name in others.index]]
            if own["low"] > 0.5 and len(others):
                transfers = [
                    f"{bounded(found)} in {run.cell_name(name)}" for name, found in others.iterrows()
                ]
                text += f" Its AUC elsewhere is {listed(transfers)}."
        if slopes is not None:
            tried = slopes[
                (slopes["model"] == model)
                & (slopes["labels"] == labels)
                & (slopes["language"] + "-" + slopes["construction"] == cell)
            ]
            for _, best in tried.sort_values(["steers", "mean"]).tail(1).iterrows():
                verdict = (
                    "steers the preference"
                    if best["steers"]
                    else "does not steer the preference reliably more than random directions do"
                )
                text += (
                    f" Pushing along a difference of means {verdict}: at best {bounded(best, 3)} nats for "
                    f"each unit of alpha, at layer {best['layer']} and the {best['position']}, against at "
                    f"most {number(best['steepest_random'], 3)} for a random direction."
                )
        yield lead + text

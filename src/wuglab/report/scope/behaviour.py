"""Tables and figures of which reading each model prefers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from wuglab.report.page import Figure, Report, Section, Table, number, spread
from wuglab.report.scope.questions import first_question, language_pairs, second_question
from wuglab.report.scope.run import CELL, WORDS, Run
from wuglab.report.style import colours, in_order, means_with_intervals, panels
from wuglab.stats.intervals import clipped, interval
from wuglab.stats.tests import paired_test

_DELTAS = {"sum": "delta_sum", "mean": "delta_mean"}
_EFFECTS = ("inverse", "delta_sum", "alpha", "calibrated")


def _counts(items: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for key, part in items.groupby(CELL, sort=False):
        for measure, column in _DELTAS.items():
            delta, test = part[column], paired_test(part[column])
            row = {
                **dict(zip(CELL, key)),
                "measure": measure,
                "inverse": int((delta > 0).sum()),
                "surface": int((delta < 0).sum()),
            }
            row["share_inverse"] = (delta > 0).mean()
            for name, values in (("delta", delta), ("ratio", np.exp(delta))):
                row |= {
                    f"{name}_mean": values.mean(),
                    f"{name}_median": values.median(),
                    f"{name}_sd": values.std(),
                }
            rows.append(row | {"wilcoxon": test["wilcoxon"], "wilcoxon_p": test["wilcoxon_p"]})
    return pd.DataFrame(rows)


def _agreement(items: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for model, construction, a, b, both in language_pairs(items):
        for measure, column in _DELTAS.items():
            first, second = both[column] > 0, both[f"{column}_b"] > 0
            names = ("surface", "inverse")
            patterns = {
                f"{names[i]}_{names[j]}": int(((first == i) & (second == j)).sum())
                for i in (0, 1)
                for j in (0, 1)
            }
            keys = {
                "model": model,
                "construction": construction,
                "languages": f"{a}, {b}",
                "measure": measure,
            }
            rows.append(keys | {"agreement": (first == second).mean()} | patterns)
    return pd.DataFrame(rows)


def _figures(run: Run, items: pd.DataFrame, effects: pd.DataFrame) -> Iterator[Figure]:
    sentences = {
        "delta_surface_control": "surface control",
        "delta_sum": "ambiguous",
        "delta_inverse_control": "inverse control",
    }
    long = items.melt([*CELL, *WORDS], list(sentences), "kind", "delta")
    summary = interval(long, "delta", [*CELL, "kind"], WORDS)
    summary = in_order(
        summary.assign(kind=summary["kind"].map(sentences), language=summary["language"].map(run.label)),
        "kind",
        "language",
    )
    plot = (
        means_with_intervals(summary, "kind", "language", 0)
        + panels(summary, "construction", height=2)
        + p9.labs(x="", y="Inverse less surface (nats)")
    )
    yield Figure(
        "preference",
        plot,
        "Preference for the inverse continuation after the ambiguous sentence and after each control, with "
        "95% intervals.",
    )
    sizes = run.marked(effects[effects["measure"] == "inverse"])
    if sizes["model"].nunique() > 1:
        sizes = sizes.assign(
            language=sizes["language"].map(run.label),
            check=np.where(sizes["passed_check"], "passed the check", "failed the check"),
            size=sizes["parameters"] / 1e6,
        )
        plot = p9.ggplot(in_order(sizes, "language"), p9.aes("size", "mean", colour="language")) + colours(
            sizes["language"]
        )
        plot += [
            p9.geom_linerange(p9.aes(ymin="low", ymax="high"), show_legend=False),
            p9.geom_point(p9.aes(shape="check"), size=2.5),
            p9.scale_x_log10(),
        ]
        plot += [
            p9.scale_shape_manual(values={"passed the check": "o", "failed the check": "x"}),
            p9.coord_cartesian(ylim=(0, 1)),
        ]
        plot += [
            p9.labs(x="Parameters (millions)", y="Share of inverse readings"),
            *panels(sizes.drop(columns="model"), "construction"),
        ]
        yield Figure("size", plot, "Preference against model size, with 95% intervals.")


def add_behaviour(run: Run, report: Report) -> None:
    items = run.tables["items"].assign(inverse=lambda t: t["delta_sum"] > 0)
    effects = pd.concat(
        [interval(items, measure, CELL, WORDS).assign(measure=measure) for measure in _EFFECTS],
        ignore_index=True,
    )
    shares = effects["measure"] == "inverse"
    effects.loc[shares] = clipped(effects[shares], 0, 1)
    effects["parameters"] = effects["model"].map(
        {name: facts["parameters"] for name, facts in run.manifest["models"].items()}
    )
    other = items.assign(
        change=items["delta_other_separator"] - items["delta_sum"],
        turned=(items["delta_other_separator"] > 0) != items["inverse"],
    )
    separator = other.groupby(CELL, sort=False, as_index=False).agg(
        mean_change=("change", "mean"),
        largest_change=("change", lambda c: c.abs().max()),
        share_reversed=("turned", "mean"),
    )
    plausibility = interval(items, "delta_sum", [*CELL, "plausible"], WORDS)
    counts, agreement = _counts(items), _agreement(items)
    report.tables |= {
        "effects": effects,
        "counts": counts,
        "separator": separator,
        "plausibility": plausibility,
    }
    report.findings += [*first_question(run, items, effects), *second_question(run, effects)]
    blocks: list[Any] = [
        "Each delta is the log-probability of the inverse reading's continuation less the surface "
        "reading's, so positive means inverse. In ue the inverse reading entails the surface one, so that "
        "construction tells less. Rows for a language in which the model failed the check support no "
        "conclusion.",
        *_figures(run, items, effects),
        Table(
            run.marked(spread(effects, CELL, "measure")),
            "Effect sizes: the share of inverse readings, the summed delta, alpha, and the calibrated place "
            "between the controls.",
        ),
        Table(
            counts,
            "Counts, deltas and ratios, by summed and by mean log-probability. Wilcoxon's test takes items "
            "as independent, which they are not.",
        ),
    ]
    if len(agreement):
        report.tables["agreement"] = agreement
        blocks.append(Table(agreement, "Agreement between languages, and the four patterns of readings."))
    blocks += [
        Table(
            separator,
            "What the separator does: the change in delta with a space where the language has none, or none "
            "where it has one.",
        ),
        Table(
            spread(plausibility, CELL, "plausible"),
            "The summed delta, by whether the verb makes one agent or many more plausible.",
        ),
    ]
    if "choice" in run.tables:
        choice = run.tables["choice"].merge(items[[*CELL, "item", "inverse"]])
        choice["inverse_chosen"] = (choice["inverse_as_a"] + choice["inverse_as_b"]) / 2
        choice["same_in_both_orders"] = (choice["inverse_as_a"] > 0.5) == (choice["inverse_as_b"] > 0.5)
        choice["agrees_with_continuation"] = (choice["inverse_chosen"] > 0.5) == choice["inverse"]
        measures = [
            "inverse_as_a",
            "inverse_as_b",
            "inverse_chosen",
            "same_in_both_orders",
            "agrees_with_continuation",
        ]
        report.tables["choice_summary"] = summary = choice.groupby(CELL, sort=False, as_index=False)[
            measures
        ].mean()
        blocks.append(
            Table(
                summary,
                "Multiple choice: the probability of the inverse reading as each option and on average, and "
                "how consistent the answers are.",
            )
        )
        for (model, code), part in run.competent(summary).groupby(CELL[:2], sort=False):
            steady = part["same_in_both_orders"].mean()
            report.findings.append(
                f"In multiple choice in {run.name(code)}, {model} gives the inverse reading a probability of "
                f"{number(part['inverse_chosen'].mean())}, and the same answer in both option orders for "
                f"{steady:.0%} of "
                f"items{', so its answers follow the letter and not the reading' if steady < 0.5 else ''}."
            )
    report.sections.append(Section("Behaviour", blocks))

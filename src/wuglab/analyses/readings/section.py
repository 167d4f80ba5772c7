"""Tables and figures of which continuation each model prefers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.estimates import estimates
from wuglab.analyses.readings.summaries import CELL, with_clusters
from wuglab.report.page import Block, Figure, Section, Table, spread
from wuglab.report.style import colours, drawable, in_order, means_with_intervals, panels
from wuglab.sources.scope.languages import ROLES
from wuglab.stats.scope import MOST_UNKNOWN


def _labels(tables: Tables) -> dict[str, str]:
    """Each language in a figure: with its own name for itself, where the installed fonts can draw that."""
    return {
        code: f"{each.name} ({each.own_name})"
        if each.own_name != each.name and drawable(each.own_name)
        else each.name
        for code, each in tables.stimuli.language_files.items()
    }


def _marked(tables: Tables, table: pd.DataFrame) -> pd.DataFrame:
    """With a column that says where the model passed the check."""
    return table.merge(tables["competence"][[*CELL[:2], "passed"]].rename(columns={"passed": "passed_check"}))


def _figures(tables: Tables) -> Iterator[Figure]:
    items, effects, labels = tables["items"], tables["effects"], _labels(tables)
    sentences = {
        "delta_surface_control": "surface control",
        "delta_sum": "ambiguous",
        "delta_inverse_control": "inverse control",
    }
    long = items.melt([*CELL, "item", *ROLES], list(sentences), "kind", "delta")
    summary = estimates(with_clusters(long), "delta", [*CELL, "kind"])
    summary = in_order(
        summary.assign(kind=summary["kind"].map(sentences), language=summary["language"].map(labels)),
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
    sizes = _marked(tables, effects[effects["measure"] == "inverse"])
    if sizes["model"].nunique() > 1:
        sizes = sizes.assign(
            language=sizes["language"].map(labels),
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


def section(tables: Tables) -> Section:
    blocks: list[Block] = [
        "These are the notes' own measures, and no answer rests on them. They are no evidence of scope: a "
        "sentence with no ambiguity, such as 'A shark chased the pirate', can have as high an alpha.",
        "Each sentence is followed by two continuations, one saying that there was only one of the "
        "indefinite noun and one that there were many. Preference is by summed log-probability, or by "
        "pseudo-log-likelihood for a masked model. Brackets are 95% intervals that respect the reuse of "
        "subjects, objects and verbs.",
        f"A model passes the check in a language if at most {MOST_UNKNOWN:.0%} of its tokens are unknown, "
        "if it predicts ordinary sentences better than the frequencies of characters alone would, if it "
        "finds each of them likelier than its reverse, and if the two unambiguous controls reliably pull "
        "its preference apart. Directions and multiple choice are not computed for a language that fails "
        "any of the first three.",
        Table(tables["competence"], "The check, for each model and language."),
        *(
            [Table(tables["completions"], "Greedy completions of ordinary sentences.")]
            if "completions" in tables
            else []
        ),
        "Each delta is the log-probability of the inverse reading's continuation less the surface "
        "reading's, so positive means inverse. In ue the inverse reading entails the surface one.",
        *_figures(tables),
        Table(
            _marked(tables, spread(tables["effects"], CELL, "measure")),
            "The share of inverse readings, the summed delta, alpha, and the calibrated place between the "
            "controls.",
        ),
        Table(
            tables["counts"],
            "Counts, deltas and ratios, by summed and by mean log-probability. Wilcoxon's test takes items "
            "as independent, which they are not.",
        ),
        *(
            [Table(tables["agreement"], "Agreement between languages, and the four patterns of readings.")]
            if "agreement" in tables
            else []
        ),
        Table(
            tables["separator"],
            "What the separator does: the change in delta with a space where the language has none, or "
            "none where it has one.",
        ),
        Table(
            spread(tables["plausibility"], CELL, "plausible"),
            "The summed delta, by whether the verb makes one agent or many more plausible. by_word.csv has "
            "it for each noun and verb.",
        ),
    ]
    return Section("The notes' measures", blocks)

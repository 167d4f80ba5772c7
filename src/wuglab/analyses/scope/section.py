"""Figures and tables of the scope effect."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.readings.summaries import CELL
from wuglab.report.labels import in_words
from wuglab.report.page import Block, Figure, Section, Table, interval_texts
from wuglab.report.style import NARROW, colours, forest, in_order, look

_EFFECT = "Scope effect (nats)"
_METHOD = (
    "Scope needs both an indefinite and a universal, so it is measured as their interaction. Let d be the "
    "log-probability of the plural anaphor less the singular's. The scope effect is how much more a "
    "quantifier raises d, over the baseline, beside the indefinite than beside a specific determiner. "
    "Whatever one word does alone cancels. Placebos put a determiner that has no scope in the quantifier's "
    "place. The intervals cover subjects, objects and verbs."
)


def _in_words(tables: Tables, rows: pd.DataFrame) -> pd.DataFrame:
    stimuli = tables.stimuli
    kinds = {"many": "Inverse", "one": "Distributive"}
    return in_words(
        rows.rename(columns={"estimate": "mean"}),
        language={code: own.name for code, own in stimuli.language_files.items()},
        construction={name: f"{kinds[way]} ({name})" for name, way in stimuli.inverse.items()},
    )


def _figures(tables: Tables) -> Iterator[Figure]:
    read = tables["reading"].loc[lambda rows: rows["reads"], ["model", "language"]]
    shown = _in_words(tables, tables["scope"].merge(read)).sort_values("construction", kind="stable")
    if shown.empty:
        return
    shown["word"] = shown["quantifier"] + np.where(shown["placebo"], " (placebo)", "")
    shown = shown.sort_values("placebo", kind="stable")
    yield Figure(
        "scope",
        forest(shown, "word", 0, "language", "construction") + p9.labs(y=_EFFECT),
        "How much more each word invites a plural anaphor beside an indefinite than beside a specific "
        "determiner, with 95% intervals. A language that a model does not read is left out.",
    )
    if len(tables.models) > 1:
        sizes = shown[~shown["placebo"]].drop_duplicates(CELL)
        sizes["size"] = [tables.models[name].parameters / 1e6 for name in sizes["model"]]
        sizes = in_order(sizes.sort_values(["construction", "size"]), "construction", "language")
        plot = p9.ggplot(sizes, p9.aes("size", "mean", colour="model", shape="model")) + [
            p9.geom_hline(yintercept=0, linetype="dashed", colour="#777777", size=0.4),
            p9.geom_linerange(p9.aes(ymin="low", ymax="high"), show_legend=False),
            p9.geom_point(size=2.2),
            colours(sizes["model"]),
            p9.scale_x_log10(),
            p9.facet_grid("language", "construction"),
            p9.guides(colour=p9.guide_legend(ncol=2)),
            p9.labs(x="Parameters (millions)", y=_EFFECT),
            look(1.3 + 1.8 * sizes["language"].nunique(), NARROW),
        ]
        caption = (
            "The first universal's effect by size, with 95% intervals. It shows scope only where the "
            "placebos have none, and families differ in more than size."
        )
        yield Figure("scope-by-size", plot, caption)


def section(tables: Tables) -> Section:
    rows = _in_words(
        tables, pd.concat([tables["scope"], tables["numeral"].rename(columns={"mean": "estimate"})])
    )
    rows = rows.assign(quantifier=rows["quantifier"].fillna("overt numeral"), nats=interval_texts(rows))
    first = tables["anaphors"].loc[lambda t: (t["item"] == 0) & (t["anaphor"] == "many")]
    blocks: list[Block] = [
        _METHOD,
        *_figures(tables),
        Table(
            rows.sort_values(CELL, kind="stable")[[*CELL, "quantifier", "nats"]],
            "The scope effects, and how far an overt numeral raises d. scope_by_word.csv has them for each "
            "noun and verb.",
        ),
        Table(
            _in_words(tables, first)[[*CELL[1:], "determiner", "quantifier", "text"]].drop_duplicates(),
            "One item in every condition, with the plural anaphor.",
        ),
    ]
    return Section("Scope", blocks)

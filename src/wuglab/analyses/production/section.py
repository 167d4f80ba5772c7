"""The figure and table of the production test."""

import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.behaviour.summaries import CHANCE
from wuglab.report.labels import in_words
from wuglab.report.page import Figure, Section, Table
from wuglab.report.style import forest, share_axis
from wuglab.wording import listed

_KINDS = {False: "Not mentioned before", True: "Another form mentioned before"}


def section(tables: Tables) -> Section:
    stimuli = tables.stimuli
    if "production" not in tables:
        levels = listed(stimuli.contrast.levels)
        return Section("Production", [f"Nothing was tested: 'production.prompts' has none for {levels}."])
    called = {level: f"{stimuli.label(level).capitalize()} called for" for level in stimuli.contrast.levels}
    shown = in_words(tables["production"].sort_values("mentioned", kind="stable"), level=called)
    plot = forest(shown.assign(kind=shown["mentioned"].map(_KINDS)), "condition", CHANCE, "kind", "level")
    plot += [
        p9.labs(y="Share of prompts after which the right word wins"),
        share_axis(),
    ]
    by_prompt = in_words(tables["production_by_prompt"], level=stimuli.labels).pivot_table(
        "accuracy", ["model", "level", "prompt"], "condition", sort=False
    )
    example = tables["production_by_prompt"].query("mentioned == mentioned.max()").groupby("level").head(1)
    return Section(
        "Production",
        [
            "This is Berko's test. After each prompt, the word that it calls for is compared with each other "
            "level's word. A model that always gives the same word is right for one level and wrong for the "
            "rest, so the answer rests on the level that does worst.",
            Figure(
                "production",
                plot,
                f"Which word comes next, after prompts such as “{example['prompt'].iloc[-1]} …”. Bars are "
                "95% intervals, and the dashed line is chance.",
            ),
            Table(by_prompt.reset_index(), "The share of seeds, or of real words, that is right."),
        ],
    )

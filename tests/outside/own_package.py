"""An analysis and an intervention method as a user would write them, with wuglab's public names alone."""

import numpy as np
import plotnine as p9

import wuglab


def score_sentences(model, items):
    found = wuglab.score(model, items.sentences(), chat=items.chat)
    return {"fluency": items.keys.assign(per_token=found["logprob"] / found["n_tokens"])}


class Fluency(wuglab.Analysis):
    floor: float = -100.0

    reporting = ("floor",)

    def jobs(self, context):
        for items in context.item_sets():
            yield self.job(context, score_sentences, {"items": items})

    def summarise(self, tables):
        return {"fluency_summary": wuglab.interval(tables["fluency"], "per_token", "model", "item")}

    def findings(self, tables):
        for row in tables["fluency_summary"].itertuples():
            yield wuglab.Finding(
                model=row.model,
                key="fluent",
                question="Are the <sentences> above the floor?",
                yes="They are above it",
                no="They are not above it",
                measure="a token has",
                estimate=(row.mean, row.low, row.high),
                null=self.floor,
                smallest=0.1,
                checks=[wuglab.Check("many", row.n > 5, "there are few sentences")],
                figure="fluency",
            )

    def section(self, tables):
        plot = p9.ggplot(tables["fluency"], p9.aes("per_token")) + p9.geom_histogram(bins=5)
        blocks = [
            wuglab.Figure("fluency", plot, "By sentence."),
            wuglab.Table(tables["fluency_summary"], "Means."),
        ]
        return wuglab.Section("My own section", blocks)


class Medians(wuglab.Method):
    def vector(self, activations, second, settings):
        return np.median(activations[second], axis=0) - np.median(activations[~second], axis=0)

"""Each sentence's surprisal by region, scored in shards."""

from collections.abc import Iterator
from typing import ClassVar

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.errors import WuglabError
from wuglab.jobs import Cost, Job
from wuglab.report.page import Section, Table
from wuglab.sources.items import WORD

SHARD_ROWS = 2000


class Scores(Analysis):
    """Gives the table `scores`, with a row for each sentence and region."""

    columns: ClassVar[tuple[str, ...]] = (
        "region",
        "content",
        "n_tokens",
        "logprob",
        "surprisal_raw",
        "flag",
        "image_digest",
    )

    def jobs(self, context: Context) -> Iterator[Job]:
        from wuglab.analyses.scores.jobs import score_regions

        for items in context.item_sets():
            if items.images and context.model.kind != "vision":
                raise WuglabError(
                    f"The stimuli have images, and {context.model.name} reads none. Choose another --model."
                )
            for shard in items.shards(SHARD_ROWS):
                tokens = sum(len(text) for text in shard.texts.to_numpy().flat) / 4
                cost = Cost(
                    tokens * (12 if context.model.kind == "masked" else 1),
                    images=len({*shard.images} - {None}),
                )
                yield self.job(context, score_regions, {"items": shard}, cost=cost)

    def section(self, tables: Tables) -> Section:
        scores = tables["scores"].drop(columns=["logprob", *tables["scores"].filter(regex=f"^{WORD}")])
        flagged = scores[scores["flag"].fillna("") != ""]
        blocks = [Table(scores.drop(columns="flag"), "Surprisal in bits, for each sentence and region.", 14)]
        blocks += [Table(flagged, "The rows whose scores are in doubt.", 14)] if len(flagged) else []
        return Section("Scores", list(blocks))

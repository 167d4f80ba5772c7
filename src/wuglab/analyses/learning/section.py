"""How the new words were taught."""

from typing import TYPE_CHECKING

import pandas as pd
import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.report.labels import in_words
from wuglab.report.page import Block, Figure, Section, Table
from wuglab.report.style import colours, in_order, means_with_intervals, panels
from wuglab.sources.contrast import CUES
from wuglab.stats.intervals import interval
from wuglab.wording import listed

if TYPE_CHECKING:
    from wuglab.analyses.learning import Learning


def _method(learning: "Learning", tables: Tables) -> list[Block]:
    stimuli = tables.stimuli
    usual = type(learning)(optimiser=learning.optimiser).model_dump() | {"optimiser": "lbfgs"}
    changes = listed(
        f"{key} = {value}" for key, value in learning.model_dump().items() if value != usual[key]
    )
    stopping = {
        "choice": "held-out exposures of the same cue, so that no test item and no other cue chooses "
        "anything",
        "pairs": "text pairs that reveal the contrast, so a cue from pictures is not purely visual",
    }
    drawn = listed(
        f"{learning.drawn_from(pool)} of a word's {pool} {'pictures' if cue == 'vision' else 'sentences'}"
        for cue in sorted(stimuli.cues)
        for pool in [stimuli.fewest_exposures(cue)]
    )
    blocks: list[Block] = [
        f"Only the vectors of {listed(stimuli.words.names)} are trained, from each of {stimuli.seeds} "
        f"seeds. A seed starts at the same place in every condition, and is taught {drawn}. "
        + (
            f"The epoch is chosen on {stopping[learning.stopping]}."
            if learning.optimiser == "adam"
            else "Training finds the most probable vectors, and no test item chooses anything."
        )
        + f" These settings are not the defaults: {changes}." * bool(changes),
        "There are three controls. Real words are tested on the same items. The untrained control is each "
        f"seed's start. The shuffled control is trained on the {CUES[stimuli.control_cue]}, with each "
        "level's exposures shared evenly among the words.",
    ]
    if "pictures" in tables.images:
        levels = listed(map(stimuli.label, stimuli.contrast.levels))
        caption = f"Some of the pictures, with a row for each of {levels}."
        blocks.append(Figure("pictures", tables.images["pictures"], caption))
    for cue, part in (
        tables["exposures"].drop_duplicates(["condition", "sentence"]).groupby("condition", sort=False)
    ):
        columns = {
            name: pd.Series([s for s in part["sentence"] if name in s]) for name in stimuli.words.names
        }
        caption = "The captions." if cue == "vision" else "The sentences that teach the words."
        blocks.append(Table(pd.DataFrame(columns), caption))
    caption = (
        "The exposures of each cue, and the frame that is fed before them. Where embeddings are not tied, a "
        "word's input vector is mapped from its output vector."
    )
    return [*blocks, Table(in_words(tables["lessons"]), caption)]


def section(learning: "Learning", tables: Tables) -> Section:
    history, blocks = in_words(tables["loss"]), _method(learning, tables)
    if "sweep" in tables:
        errors = interval(tables["sweep"], "development", ["model", "condition", "rate"], "seed")
        swept = in_order(in_words(errors).assign(low=errors["low"].clip(0)), "condition")
        plot = (
            means_with_intervals(swept, "rate", "condition", dodge=0)
            + p9.scale_x_log10()
            + panels(swept, "condition", scales="free_y")
        )
        plot += p9.labs(x="Learning rate", y="Error on held-out exposures")
        blocks.append(
            Figure(
                "sweep",
                plot,
                "The sweep of learning rates: the stopping criterion from each run's best epoch on, with 95% "
                "intervals over seeds. Lower is better."
                + " It is of the recipe 'matched', and chose nothing here."
                * (learning.optimiser != "adam"),
            )
        )
    curves = in_order(history, "condition")
    plot = (
        p9.ggplot(curves, p9.aes("epoch", "loss", colour="condition"))
        + colours(curves["condition"])
        + panels(curves, "condition")
    )
    plot += [
        p9.geom_line(p9.aes(group="seed"), alpha=0.35, size=0.35, show_legend=False),
        p9.geom_point(data=curves[curves["kept"]], size=1, show_legend=False),
    ]
    blocks.append(
        Figure(
            "loss",
            plot + p9.labs(x="Epoch", y="Training loss (nats)"),
            "Training loss for each seed. A dot marks the epoch that was kept.",
        )
    )
    kept = history[history["kept"]].groupby(["model", "condition"], sort=False, as_index=False)
    chosen = kept.agg(
        seeds=("seed", "size"),
        rate=("rate", lambda rates: f"{rates.iloc[0]:g}"),
        mean_epoch=("epoch", "mean"),
        training_loss=("loss", "mean"),
        held_out_error=("development", "mean"),
    )
    shown = chosen if learning.optimiser == "adam" else chosen.drop(columns="rate")
    blocks.append(Table(shown, "The state of training at the kept epoch."))
    return Section("Learning", blocks)

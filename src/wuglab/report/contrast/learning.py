"""How the new words were learned, and what the model says with them."""

from typing import Any

import plotnine as p9

from wuglab.report.contrast.run import Run
from wuglab.report.page import Figure, Report, Section, Table
from wuglab.report.style import colours, in_order, means_with_intervals, panels
from wuglab.stats.intervals import clipped, interval


def add_learning(run: Run, report: Report) -> None:
    history = run.table("loss")
    blocks: list[Any] = []
    if "sweep" in run.tables:
        errors = interval(run.table("sweep"), "development", ["model", "condition", "rate"], "seed")
        swept = in_order(clipped(errors, 0), "condition")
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
                "intervals over seeds. Lower is better.",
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
    blocks.append(Table(chosen, "The rate used, and the state of training at the kept epoch."))
    report.sections.append(Section("Learning", blocks))


def add_generation(run: Run, report: Report) -> None:
    table = run.table("generations")[["model", "condition", "prompt", "generated"]]
    report.sections.append(
        Section(
            "Generation",
            [
                Table(
                    table,
                    "Greedy continuations with the first seed's words. None was picked or left out. A loss "
                    "on the word alone never shows where it does not belong, so the model tends to repeat "
                    "it.",
                )
            ],
        )
    )

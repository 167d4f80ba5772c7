"""The commands that score a user's sentences and suites."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import wuglab
from wuglab.cli import io
from wuglab.errors import WuglabError
from wuglab.scoring.options import MOST_TOP, check_unit


def score(
    file: Annotated[
        Path, Argument(help="CSV, TSV, JSON Lines, xlsx or a sentence a line; - for standard input.")
    ],
    model: io.ModelNames,
    by: Annotated[str, Option(help="item, word, token or region.")] = "item",
    start: io.Start = "auto",
    out: io.Out = None,
    regions: io.Regions = None,
    candidates: Annotated[
        str | None, Option(help="Continuations to choose among, separated by commas.")
    ] = None,
    details: Annotated[bool, Option("--details", help="By token: add rank and entropy.")] = False,
    top: Annotated[
        int, Option(min=0, max=MOST_TOP, help="By token: add rank, entropy and this many likeliest tokens.")
    ] = 0,
    html: Annotated[
        Path | None, Option(help="By word or token: write a page that colours each by its surprisal.")
    ] = None,
    plot: io.Plot = None,
    chat: io.Chat = None,
    separator: io.Separator = None,
    column: io.Renamed = None,
    words: io.WordsFile = None,
    pll: io.Pll = "word",
    revision: io.Revisions = None,
    device: io.Device = "auto",
    dtype: io.Dtype = "auto",
    encoding: io.Encoding = None,
    sheet: io.Sheet = None,
) -> None:
    """Score sentences or continuations, by item, word, token or region."""
    from wuglab.stimuli.columns import Columns
    from wuglab.stimuli.tables import PROMPTS, stimulus_layouts
    from wuglab.store.scratch import scratch_beside
    from wuglab.store.tables import check_fits

    named = io.names(regions)
    check_unit(by, named, details, top)
    options = io.reading_options(start, column, words, chat=chat, separator=separator, pll=pll)
    choosing = candidates is not None or "candidates" in options["columns"]
    if (
        (html and by not in ("word", "token"))
        or (plot and by != "region")
        or (choosing and (by != "item" or named))
    ):
        raise WuglabError(
            "--html needs --by word or --by token, --plot needs --by region, and candidates need --by item "
            "and no regions."
        )
    table = io.read(
        file, PROMPTS if choosing else stimulus_layouts(named), options, encoding, sheet, not named
    )
    io.check_outputs([file, words], [Columns(table, options["columns"])], out, plot=plot, page=html)
    if out:
        check_fits(table, out, shortening=choosing or by != "item")
    if plot:
        Columns(table).labels("condition")
    models = io.models(model, revision)
    options |= {"out": out, "device": device, "dtype": dtype}
    with scratch_beside(out):
        if choosing:
            mark = "," if "," in (candidates or "") else "|"
            listed = None if candidates is None else [name.strip() for name in candidates.split(mark)]
            scores = wuglab.choose(models, table, listed, **options)
        else:
            scores = wuglab.score(models, table, by, regions=named, details=details, top=top, **options)
        io.show(scores, out)
        io.write_plot(scores, plot)
        if html:
            wuglab.view(scores).save(html)


def suite(
    files: Annotated[list[Path], Argument(help="SyntaxGym files, or folders of them.")],
    model: io.ModelNames,
    start: io.Start = "auto",
    out: io.Out = None,
    plot: io.Plot = None,
    pll: io.Pll = "word",
    revision: io.Revisions = None,
    device: io.Device = "auto",
    dtype: io.Dtype = "auto",
    encoding: io.Encoding = None,
) -> None:
    """Score SyntaxGym suites by region, and test their predictions."""
    from wuglab.stimuli.syntaxgym import read_suite
    from wuglab.stimuli.tables import table_files
    from wuglab.store.scratch import scratch_beside

    files, options = table_files(files, [".json"]), io.reading_options(start, None, pll=pll)
    io.check_outputs(files, [], out, plot=plot)
    suites = [read_suite(file, encoding) for file in files]
    with scratch_beside(out):
        found = wuglab.suite(
            io.models(model, revision), suites, out=out, device=device, dtype=dtype, **options
        )
        io.show(found, out)
        io.write_plot(found, plot)
    io.summarise(wuglab.accuracy(found, "suite"))

"""The commands that score a user's files."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import wuglab
from wuglab.cli import io
from wuglab.errors import WuglabError
from wuglab.scoring.options import check_unit


def score(
    file: Annotated[
        Path, Argument(help="CSV, TSV, JSON Lines, xlsx or a sentence a line; - for standard input.")
    ],
    model: io.ModelName,
    by: Annotated[str, Option(help="item, word, token or region.")] = "item",
    start: io.Start = "auto",
    out: io.Out = None,
    regions: io.Regions = None,
    candidates: Annotated[
        str | None, Option(help="Continuations to choose among, separated by commas.")
    ] = None,
    details: Annotated[bool, Option("--details", help="By token: add rank and entropy.")] = False,
    top: Annotated[
        int, Option(min=0, max=100, help="By token: add rank, entropy and this many likeliest tokens.")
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
    revision: io.Revision = None,
    device: io.Device = "auto",
    dtype: io.Dtype = "auto",
    encoding: io.Encoding = None,
    sheet: io.Sheet = None,
) -> None:
    """Score sentences or continuations, by item, word, token or region."""
    from wuglab.stimuli.columns import Columns
    from wuglab.stimuli.tables import SENTENCES

    check_unit(by, io.names(regions), details or bool(top))
    options = io.reading_options(start, column, words, chat=chat, separator=separator, pll=pll)
    choosing = bool(candidates) or "candidates" in options["columns"]
    if (html and by not in ("word", "token")) or (plot and by != "region") or (choosing and by != "item"):
        raise WuglabError(
            "--html needs --by word or --by token, --plot needs --by region, and candidates need --by item."
        )
    io.check_outputs([file], [out], plot, html)
    layouts = [io.names(regions)] if regions else [["prefix"], ["sentence"]] if choosing else SENTENCES
    table = io.read(file, layouts, options, encoding, sheet, filled=not regions)
    if plot:
        Columns(table).texts("condition")
    loaded = io.load(model, revision, device, dtype)
    if choosing:
        scores = wuglab.choose(loaded, table, io.names(candidates), **options)
    else:
        scores = wuglab.score(
            loaded, table, by, regions=io.names(regions), details=details, top=top, **options
        )
    io.write(scores, out)
    io.write_plot(scores, plot)
    if html:
        wuglab.view(scores).save(html)


def pairs(
    files: Annotated[
        list[Path], Argument(help="Tables of sentence_good and sentence_bad, or folders of them.")
    ],
    model: io.ModelName,
    out: io.Out = None,
    group: Annotated[
        str | None, Option(help="Columns to give accuracy by. By default UID, or the file.")
    ] = None,
    summary: Annotated[
        Path | None, Option(help="Also write the accuracies and intervals to this file.")
    ] = None,
    start: io.Start = "auto",
    chat: io.Chat = None,
    column: io.Renamed = None,
    words: io.WordsFile = None,
    pll: io.Pll = "word",
    revision: io.Revision = None,
    device: io.Device = "auto",
    dtype: io.Dtype = "auto",
    encoding: io.Encoding = None,
    sheet: io.Sheet = None,
) -> None:
    """Compare minimal pairs, and give accuracy by group."""
    import pandas as pd

    from wuglab.stimuli.columns import Columns
    from wuglab.stimuli.tables import PAIRS, table_files

    files, options = table_files(files), io.reading_options(start, column, words, chat=chat, pll=pll)
    io.check_outputs(files, [out, summary])
    tables = [io.read(file, PAIRS, options, encoding, sheet) for file in files]
    for index, (file, table) in enumerate(zip(files, tables)):
        if len(files) > 1:
            if table.columns.has_duplicates:
                raise WuglabError(
                    f"{file} has two columns of one name, so it cannot be joined with the others. Rename one."
                )
            tables[index] = table if "file" in table else table.assign(file=str(file))
        Columns(tables[index]).layout([io.names(group)])
    loaded = io.load(model, revision, device, dtype)
    joined = pd.concat([wuglab.pairs(loaded, table, **options) for table in tables], ignore_index=True)
    io.write(joined, out)
    by = (
        io.names(group)
        or [name for name in ("UID", "file") if name in joined and joined[name].notna().all()][:1]
    )
    by = by if group or not by or joined[by[0]].nunique() < len(joined) else []
    accuracies = wuglab.accuracy(joined, by)
    if by:
        accuracies = pd.concat([accuracies, wuglab.accuracy(joined).assign(**dict.fromkeys(by, "(all)"))])
    io.summarise(accuracies)
    if summary:
        wuglab.write_table(accuracies, summary)


def suite(
    files: Annotated[list[Path], Argument(help="SyntaxGym files, or folders of them.")],
    model: io.ModelName,
    start: io.Start = "auto",
    out: io.Out = None,
    plot: io.Plot = None,
    pll: io.Pll = "word",
    revision: io.Revision = None,
    device: io.Device = "auto",
    dtype: io.Dtype = "auto",
    encoding: io.Encoding = None,
) -> None:
    """Score SyntaxGym suites by region, and test their predictions."""
    import pandas as pd

    from wuglab.stimuli.syntaxgym import read_suite
    from wuglab.stimuli.tables import table_files

    files, options = table_files(files, [".json"]), io.reading_options(start, None, pll=pll)
    io.check_outputs(files, [out], plot)
    suites = [read_suite(file, encoding) for file in files]
    loaded = io.load(model, revision, device, dtype)
    results = [wuglab.suite(loaded, each, **options) for each in suites]
    joined = pd.concat(results, ignore_index=True)
    io.write(joined, out)
    io.write_plot(joined, plot)
    items = pd.concat(result.drop_duplicates("item_number") for result in results)
    io.summarise(wuglab.accuracy(items, "suite"))

"""The commands that score a user's files."""

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import wuglab
from wuglab import progress
from wuglab.cli import io
from wuglab.errors import WuglabError
from wuglab.scoring.options import MOST_TOP, check_measure, check_unit

if TYPE_CHECKING:
    import pandas as pd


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
    if choosing:
        listed = (
            None
            if candidates is None
            else [name.strip() for name in candidates.split("," if "," in candidates else "|")]
        )
        scores = wuglab.choose(models, table, listed, **options)
    else:
        scores = wuglab.score(models, table, by, regions=named, details=details, top=top, **options)
    io.show(scores, out)
    io.write_plot(scores, plot)
    if html:
        wuglab.view(scores).save(html)


def pairs(
    files: Annotated[
        list[Path], Argument(help="Tables of sentence_good and sentence_bad, or folders of them.")
    ],
    model: io.ModelNames,
    out: io.Out = None,
    measure: Annotated[
        str,
        Option(help="sum of log-probabilities; their mean for a token; or slor, which allows for frequency."),
    ] = "sum",
    language: Annotated[
        str | None, Option(help="For slor: wordfreq's code for the language, if not en.")
    ] = None,
    frequencies: Annotated[
        Path | None, Option(help="For slor: a table of word and count, in place of wordfreq's.")
    ] = None,
    layout: io.Layout = None,
    margin_only: Annotated[
        bool, Option("--margin-only", help="Leave out the members' log-probabilities, which is faster.")
    ] = False,
    group: Annotated[
        str | None, Option(help="Columns to give accuracy by. By default UID, or the file.")
    ] = None,
    summary: Annotated[
        Path | None, Option(help="Also write the accuracies and intervals to this file.")
    ] = None,
    start: io.Start = "auto",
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
    """Compare minimal pairs, and give accuracy by group."""
    from wuglab.stimuli.added import ours
    from wuglab.stimuli.columns import Columns
    from wuglab.stimuli.minimal_pairs import BAD, GOOD, joined, pair_columns, read_pairs
    from wuglab.stimuli.tables import WORKBOOKS, table_files
    from wuglab.store.tables import check_fits

    check_measure(measure, frequencies, language, start, margin_only)
    options = io.reading_options(start, column, words, chat=chat, separator=separator, pll=pll)
    files, renamed = table_files(files), options["columns"]
    books = [file.suffix.lower() in WORKBOOKS for file in files]
    tables = [  # each of the two options goes to the files that can use it, or if none can, to all
        read_pairs(
            file,
            renamed,
            None if book and not all(books) else encoding,
            sheet if book or not any(books) else None,
        )
        for file, book in zip(files, books)
    ]
    each = [pair_columns(table, renamed, layout) for table in tables]
    for columns, name in product(each, (GOOD, BAD)):
        columns.texts(name)
    whole = joined(each)
    by = list(dict.fromkeys(Columns(whole).find(name) for name in io.names(group)))
    usual = ["UID", *([ours(whole, "file")] if len(files) > 1 else [])]
    by = (
        by
        or [
            n
            for n in usual
            if list(whole).count(n) == 1
            and whole[n].notna().all()
            and whole[n].astype(str).nunique() < len(whole)
        ][:1]
    )
    io.check_outputs([*files, words, frequencies], each, out, summary)
    for path, part in ((out, whole), (summary, whole[by])):
        if path:
            check_fits(part, path)
    options |= {"measure": measure, "frequencies": frequencies, "language": language, "layout": layout}
    options |= {"margin_only": margin_only, "out": out, "device": device, "dtype": dtype}
    found = wuglab.pairs(io.models(model, revision), tables, **options)
    io.show(found, out)
    accuracies = _accuracies(found, by)
    if summary:
        wuglab.write_table(accuracies, summary)


def _accuracies(found: "pd.DataFrame", by: list[str]) -> "pd.DataFrame":
    """Show and return the accuracy of each model, in each group and overall."""
    import pandas as pd

    from wuglab.stats.accuracy import models_in

    overall, models = wuglab.accuracy(found), models_in(found)
    table = wuglab.accuracy(found, by)
    if by:
        totals = overall.set_axis([*models, *table.columns[len(models) + len(by) :]], axis=1)
        table = pd.concat([table, totals.assign(**dict.fromkeys(by, "(all)"))], ignore_index=True)
        table = table.iloc[pd.factorize(table[models[0]])[0].argsort(kind="stable")] if models else table
    io.summarise(table)
    for row in overall.to_dict("records"):
        progress.say(
            "".join(f"{row[name]}: " for name in models)
            + f"{row['unequal']} of {row['n'] + row['ties']} pairs differ in token count."
            + (
                f" Accuracy on the rest is {row['accuracy_equal']:.3f}."
                if pd.notna(row["accuracy_equal"])
                else ""
            )
        )
    return table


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

    files, options = table_files(files, [".json"]), io.reading_options(start, None, pll=pll)
    io.check_outputs(files, [], out, plot=plot)
    suites = [read_suite(file, encoding) for file in files]
    found = wuglab.suite(io.models(model, revision), suites, out=out, device=device, dtype=dtype, **options)
    io.show(found, out)
    io.write_plot(found, plot)
    io.summarise(wuglab.accuracy(found, "suite"))

"""The command that compares minimal pairs, and its summary."""

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import wuglab
from wuglab import progress
from wuglab.cli import io
from wuglab.scoring.options import check_measure

if TYPE_CHECKING:
    import pandas as pd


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
    from wuglab.stimuli.minimal_pairs import BAD, GOOD, joined, pair_columns
    from wuglab.stimuli.tables import table_files
    from wuglab.store.scratch import scratch_beside
    from wuglab.store.tables import check_fits

    check_measure(measure, frequencies, language, start, margin_only)
    options = io.reading_options(start, column, words, chat=chat, separator=separator, pll=pll)
    files = table_files(files)
    tables = _read(files, options["columns"], encoding, sheet)
    each = [pair_columns(table, options["columns"], layout) for table in tables]
    for columns, name in product(each, (GOOD, BAD)):
        columns.texts(name)
    whole = joined(each)
    by = _groups(whole, io.names(group), several_files=len(files) > 1)
    io.check_outputs([*files, words, frequencies], each, out, summary)
    for path, part in ((out, whole), (summary, whole[by])):
        if path:
            check_fits(part, path)
    options |= {"measure": measure, "frequencies": frequencies, "language": language, "layout": layout}
    options |= {"margin_only": margin_only, "out": out, "device": device, "dtype": dtype}
    with scratch_beside(out):
        found = wuglab.pairs(io.models(model, revision), tables, **options)
        io.show(found, out)
        accuracies = _accuracies(found, by)
        if summary:
            wuglab.write_table(accuracies, summary)


def _read(
    files: list[Path], renamed: dict[str, str], encoding: str | None, sheet: str | None
) -> "list[pd.DataFrame]":
    """Among files of both kinds, the sheet goes to the workbooks and the encoding to the rest."""
    from wuglab.stimuli.minimal_pairs import read_pairs
    from wuglab.stimuli.tables import WORKBOOKS

    books = [file.suffix.lower() in WORKBOOKS for file in files]
    if len(set(books)) == 1:
        return [read_pairs(file, renamed, encoding, sheet) for file in files]
    return [
        read_pairs(file, renamed, sheet=sheet) if book else read_pairs(file, renamed, encoding)
        for file, book in zip(files, books)
    ]


def _groups(table: "pd.DataFrame", named: list[str], several_files: bool) -> list[str]:
    """The columns to give accuracy by: those named, or else the paradigm or the file."""
    from wuglab.stimuli.added import ours
    from wuglab.stimuli.columns import Columns

    columns = Columns(table)
    if named:
        return list(
            dict.fromkeys(columns.find(name) for name in named if name != "model" or columns.has(name))
        )
    for name in ["UID", *[ours(table, "file")] * several_files]:
        if (
            list(table).count(name) == 1
            and table[name].notna().all()
            and not table[name].astype(str).is_unique
        ):
            return [name]
    return []


def _accuracies(found: "pd.DataFrame", by: list[str]) -> "pd.DataFrame":
    """Show and return the accuracy of each model, in each group and overall."""
    import pandas as pd

    from wuglab.stats.accuracy import models_in

    table = overall = wuglab.accuracy(found)
    models = models_in(found)
    if by:
        table = wuglab.accuracy(found, by)
        totals = overall.set_axis(table.columns.drop(by), axis=1).assign(**dict.fromkeys(by, "(all)"))
        table = pd.concat([table, totals], ignore_index=True)
        table = table.iloc[pd.factorize(table[models[0]])[0].argsort(kind="stable")] if models else table
    io.summarise(table)
    for row in overall.to_dict("records"):
        whose = f"{row[models[0]]}: " if models else ""
        rest = (
            "" if pd.isna(row["accuracy_equal"]) else f" Accuracy on the rest is {row['accuracy_equal']:.3f}."
        )
        progress.say(
            f"{whose}{row['unequal']} of {row['n'] + row['ties']} pairs differ in token count.{rest}"
        )
    return table

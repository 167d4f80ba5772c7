"""The command that validates a study or a file, and shows its tokens."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import wuglab
from wuglab.cli import io
from wuglab.cli.studies import Models, Settings
from wuglab.errors import WuglabError


def _refuse_file_options(context: Context) -> None:
    for option in context.command.params:
        given = context.params[option.name or ""] not in (option.default, None, (), [])
        if given and option.name not in ("target", "model", "settings"):
            raise WuglabError(f"{option.opts[0]} is for a file of stimuli. A study is changed with --set.")


def check(
    context: Context,
    target: Annotated[str, Argument(metavar="STUDY|FILE", help="A study, or a file of stimuli.")],
    model: Models = None,
    settings: Settings = None,
    rows: Annotated[
        int, Option(min=0, help="How many rows of a file to show, besides the flagged ones.")
    ] = 20,
    out: io.Out = None,
    start: io.Start = "auto",
    regions: io.Regions = None,
    layout: io.Layout = None,
    chat: io.Chat = None,
    separator: io.Separator = None,
    column: io.Renamed = None,
    words: io.WordsFile = None,
    encoding: io.Encoding = None,
    sheet: io.Sheet = None,
) -> None:
    """Validate a study or a file. Show the tokens that are fed and scored, and what a study would cost."""
    from wuglab.study.files import bundled_names, load_study, parse_settings, with_models

    file = Path(target)
    if (
        target in bundled_names()
        or file.suffix == ".toml"
        or file.is_dir()
        or (target != "-" and not file.suffix and not file.exists())
    ):
        from wuglab.study.preview import preview

        _refuse_file_options(context)
        study = load_study(target, with_models(parse_settings(settings or []), model))
        print(*preview(study, bool(model)), sep="\n")
        return

    import pandas as pd

    from wuglab.stimuli.columns import Columns
    from wuglab.stimuli.minimal_pairs import holds_pairs, pair_columns, read_pairs
    from wuglab.stimuli.syntaxgym import read_suite
    from wuglab.stimuli.tables import PAIRS, SENTENCES

    options, named = (
        io.reading_options(start, column, words, chat=chat, separator=separator),
        io.names(regions),
    )
    if settings or (out and not model):
        raise WuglabError("--set is for a study, and --out needs a --model to give tokens.")
    if file.suffix == ".json" and not (named or sheet or layout or column):
        table = read_suite(file, encoding).table()
        named = list(table.columns[2:])
    elif named:
        table = io.read(file, [named], options, encoding, sheet, filled=False)
    else:
        table = read_pairs(file, options["columns"], encoding, sheet, SENTENCES)
    columns = Columns(table, options["columns"])
    if layout or (not named and holds_pairs(columns)):
        columns = pair_columns(table, options["columns"], layout)
    for name in [] if named else columns.layout([*PAIRS, *SENTENCES]):
        columns.texts(name, may_be_empty=name == "prefix")
    io.check_outputs([file, words], [columns], out)
    print(f"{target}: {len(columns)} rows, with the columns {', '.join(map(str, table.columns))}.")
    if not model:
        print("Add --model to see the tokens.")
    checked = {}
    for name in model or []:
        checked[name] = found = wuglab.check(
            str(io.models([name])), table, regions=named, layout=layout, **options
        )
        flagged = found["flag"] != ""
        print(
            f"\n{name}: {found['n_tokens'].sum()} tokens to score, {found['row'][flagged].nunique()} rows "
            "flagged. Scored tokens are between ⟦ and ⟧."
        )
        for text in found[found["row"].isin(columns.table.index[:rows]) | flagged].itertuples():
            print(f"row {text.row}: {text.text}\n    {text.before} ⟦ {text.scored} ⟧ {text.after}".rstrip())
            if text.flag:
                print(f"    flag: {text.flag}")
    if out and checked:
        whole = pd.concat(checked, names=["model"]).reset_index("model", drop=len(checked) == 1)
        wuglab.write_table(whole, out)

"""Options and output that the scoring commands share."""

import gc
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import wuglab
from wuglab import progress
from wuglab.errors import WuglabError, require_choice
from wuglab.scoring.options import check_pll

if TYPE_CHECKING:
    import pandas as pd

    from wuglab.stimuli.columns import Columns, Layouts

ModelNames = Annotated[
    list[str],
    Option("--model", "-m", help="A hub name, NAME@REVISION, or a folder. Give it again for more models."),
]
Out = Annotated[
    Path | None,
    Option("--out", "-o", help="A .csv, .tsv, .jsonl, .xlsx or .parquet file. By default, standard output."),
]
Start = Annotated[
    str, Option(help="auto: one start token. none: no start token. space: auto, and a leading space.")
]
Chat = Annotated[
    str | None, Option(help="Score each text as the reply to this prompt, in the model's chat template.")
]
Separator = Annotated[str | None, Option(help="Join the parts of a text with exactly this.")]
Renamed = Annotated[
    list[str] | None, Option("--column", metavar="NAME=YOURS", help="Use your column for one of ours.")
]
Regions = Annotated[
    str | None, Option(help="The columns that hold the regions, in order, separated by commas.")
]
WordsFile = Annotated[Path | None, Option("--words", help="A file of learned words.")]
Pll = Annotated[
    str, Option(help="For masked models. word: also mask a word's later pieces. original: do not.")
]
Revisions = Annotated[
    list[str] | None,
    Option("--revision", help="A branch, tag or commit of the model. Give it again for more."),
]
Layout = Annotated[
    str | None,
    Option(
        help="For pairs whose file does not say which is good. zorro or good-first: alternating lines. "
        "rublimp."
    ),
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Dtype = Annotated[str, Option(help="auto, float32, bfloat16 or float16.")]
Encoding = Annotated[str | None, Option(help="The file's encoding, if it is not UTF-8.")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook.")]
Plot = Annotated[Path | None, Option(help="Plot regions by condition, to a .png or .pdf file.")]


def names(text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def reading_options(
    start: str, renamed: Sequence[str] | None, words: Path | None = None, **others: Any
) -> dict[str, Any]:
    """The options of a `Reader`, checked before any model is loaded."""
    from wuglab.models.frames import Frame
    from wuglab.stimuli.columns import NAMES

    Frame(start, others.get("chat"))
    check_pll(others.get("pll", "word"))
    if others.get("separator") in ("\\n", "\\t"):
        raise WuglabError(
            "The separator is a backslash and a letter. For a line break or a tab, write $'\\n' or $'\\t'."
        )
    columns = {}
    for pair in renamed or []:
        ours, equals, theirs = pair.partition("=")
        if not equals:
            raise WuglabError(
                f"--column {pair} needs two names. Write it as NAME=YOURS, such as sentence=text."
            )
        require_choice("column to name", ours, NAMES)
        if ours in columns:
            raise WuglabError(f"--column {ours} is given twice. Give it once.")
        columns[ours] = theirs
    return {"start": start, "columns": columns, "words": words and wuglab.load_words(words), **others}


def read(
    file: Path,
    layouts: "Layouts",
    options: dict[str, Any],
    encoding: str | None,
    sheet: str | None,
    filled: bool = True,
) -> "pd.DataFrame":
    """A file's table, with any empty cell in a needed column found at once."""
    from wuglab.stimuli.columns import Columns
    from wuglab.stimuli.tables import with_names

    renamed = options["columns"]
    table = wuglab.read_table(file, with_names(layouts, renamed), encoding=encoding, sheet=sheet)
    columns = Columns(table, renamed)
    for name in columns.layout(layouts):
        columns.texts(name, may_be_empty=name == "prefix" or not filled)
    return table


def check_outputs(
    inputs: Sequence[Path | None],
    tables: Sequence["Columns"],
    out: Path | None,
    summary: Path | None = None,
    plot: Path | None = None,
    page: Path | None = None,
) -> None:
    """Refuse at the start what could not be written, or would replace an input or another output."""
    from wuglab.store.tables import FORMATS, check_destination, same_file

    images = {image for columns in tables for image in columns.images() if isinstance(image, Path)}
    written: list[Path] = []
    for path, formats in ((out, FORMATS), (summary, FORMATS), (plot, (".png", ".pdf")), (page, (".html",))):
        if path is not None:
            check_destination(path, [*filter(None, inputs), *images], formats)
            if any(
                same_file(path, other) or str(path).casefold() == str(other).casefold() for other in written
            ):
                raise WuglabError(
                    f"{path} is named for two outputs, and one would replace the other. Give each its own."
                )
            written.append(path)


@cache
def _import_engine() -> None:
    """torch and transformers make a million lasting objects as they are imported. The collector would go
    through them many times on the way, and again at exit."""
    gc.disable()
    try:
        import_module("wuglab.engine.loading")
        import_module("transformers.modeling_utils")
        gc.freeze()
    finally:
        gc.enable()


def models(given: Sequence[str], revisions: Sequence[str] | None = None) -> str | list[str]:
    """The name of each model at each revision, or of the only one. All are found before torch is imported."""
    from wuglab.models.identity import locate, split_revision

    found = []
    for name, asked in product(given, revisions or [""]):
        model, revision = split_revision(name, asked)
        locate(model, revision)
        found.append(f"{model}@{revision}" if revision else model)
    _import_engine()
    return found if len(found) > 1 else found[0]


def show(table: "pd.DataFrame", out: Path | None) -> None:
    """Print a result that has not been written to a file."""
    from wuglab.store.tables import as_text

    if out is None:
        print(as_text(table), end="", flush=True)


def summarise(table: "pd.DataFrame") -> None:
    progress.say(table.to_string(index=False, float_format="{:.3f}".format))


def write_plot(table: "pd.DataFrame", path: Path | None) -> None:
    if path is not None:
        from wuglab.report.style import export
        from wuglab.store.atomic import save_bytes

        kind = path.suffix[1:].lower()
        save_bytes(path, export(wuglab.plot_regions(table), [kind])[kind])

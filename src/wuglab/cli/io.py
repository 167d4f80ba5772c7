"""Options and output that the scoring commands share."""

import gc
import os
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import wuglab
from wuglab import progress
from wuglab.errors import WuglabError, require_choice
from wuglab.scoring.options import check_pll

if TYPE_CHECKING:
    import pandas as pd

    from wuglab.stimuli.columns import Layouts

ModelName = Annotated[str, Option("--model", "-m", help="A hub name, NAME@REVISION, or a folder.")]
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
Revision = Annotated[str | None, Option(help="A branch, tag or commit of the model.")]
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
    from wuglab.models.frames import STARTS
    from wuglab.stimuli.columns import NAMES

    require_choice("start", start, STARTS)
    check_pll(others.get("pll", "word"))
    columns = {}
    for pair in renamed or []:
        ours, equals, theirs = pair.partition("=")
        if not equals:
            raise WuglabError(
                f"--column {pair} needs two names. Write it as NAME=YOURS, such as sentence=text."
            )
        require_choice("column to name", ours, NAMES)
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

    renamed = options["columns"]
    table = wuglab.read_table(
        file, [[renamed.get(n, n) for n in layout] for layout in layouts], encoding=encoding, sheet=sheet
    )
    columns = Columns(table, renamed)
    for name in columns.layout(layouts):
        columns.texts(name, may_be_empty=name == "prefix" or not filled)
    return table


def check_outputs(
    inputs: Sequence[Path],
    table: Sequence[Path | None] = (),
    plot: Path | None = None,
    page: Path | None = None,
) -> None:
    """Refuse, before the long work, what could not be written or would replace an input."""
    from wuglab.store.tables import FORMATS, check_destination

    for path, formats in [*((path, FORMATS) for path in table), (plot, (".png", ".pdf")), (page, (".html",))]:
        if path is not None:
            check_destination(path, formats)
            if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
                raise WuglabError(f"{path} is also an input, and would be replaced. Write to another file.")
            folder = next(parent for parent in path.resolve().parents if parent.exists())
            if not folder.is_dir() or not os.access(folder, os.W_OK):
                raise WuglabError(f"Cannot write to {path}: {folder} is not a folder that you can write in.")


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


def load(name: str, revision: str | None, device: str, dtype: str) -> Any:
    from wuglab.models.identity import locate

    locate(name, revision)  # before torch is imported
    _import_engine()
    loaded = wuglab.load(name, revision=revision, device=device, dtype=dtype)
    if loaded.kind == "masked":
        progress.say(f"{name} is a masked model, so its scores are pseudo-log-likelihoods.")
    return loaded


def write(table: "pd.DataFrame", out: Path | None) -> None:
    from wuglab.store.tables import as_text

    if out is not None:
        wuglab.write_table(table, out)
    else:
        print(as_text(table), end="", flush=True)


def summarise(table: "pd.DataFrame") -> None:
    progress.say(table.to_string(index=False, float_format="{:.3f}".format))


def write_plot(table: "pd.DataFrame", path: Path | None) -> None:
    if path is not None:
        from wuglab.report.style import export
        from wuglab.store.atomic import write_bytes

        kind = path.suffix[1:].lower()
        write_bytes(path, export(wuglab.plot_regions(table), [kind])[kind])

"""Reading a table of stimuli as people keep it. Text stays text, and the index is the row in the file."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeGuard

import pandas as pd

from wuglab.errors import WuglabError
from wuglab.stimuli.columns import Layouts, first_layout, missing_columns
from wuglab.stimuli.delimited import read_delimited
from wuglab.stimuli.files import name_of, parse_json, read_text

WORKBOOKS = (".xlsx", ".xlsm")
TABLES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", *WORKBOOKS)
_UNREADABLE = (".xls", ".ods", ".numbers", ".parquet")

SENTENCES: Layouts = (("sentence",), ("prefix", "continuation"))
PROMPTS: Layouts = (("prefix",), ("sentence",))
PAIRS: Layouts = (("sentence_good", "sentence_bad"),)
PUBLISHED_PAIRS: Layouts = (
    ("good_sentence", "bad_sentence"),  # JBLiMP
    ("sen", "wrong_sen"),  # MultiBLiMP
    ("source_sentence", "target_sentence"),  # RuBLiMP
    ("form", "class", "prefix"),  # Gulordava et al. (2018)
)
_ANY: Layouts = (*SENTENCES, *PAIRS, *PUBLISHED_PAIRS, ("prefix", "candidates"))


def stimulus_layouts(regions: Sequence[str]) -> Layouts:
    return [regions] if regions else SENTENCES


def with_names(layouts: Layouts, renamed: Mapping[str, str] | None) -> Layouts:
    """The layouts in the user's names for their columns."""
    names = renamed if isinstance(renamed, Mapping) else {}
    return [[names.get(name, name) for name in layout] for layout in layouts]


def read_table(
    path: str | Path, layouts: Layouts | None = None, *, encoding: str | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """Read a table of stimuli, keeping text such as `NA` and `007` as text.

    Args:
        path: A file of CSV, TSV, JSON Lines, xlsx or a sentence a line. `-` is standard input.
        layouts: Sets of column names, such as `[["text"]]`. The header is the first row that holds one of
            them. By default they are those of `score`, `choose` and `pairs`.
        encoding: That of a text file, if it is not UTF-8.
        sheet: The name of a workbook's sheet.

    Returns:
        The file's columns, or `sentence` for a sentence a line. The index is each row's number in the file.
    """
    source, suffix = name_of(path), Path(path).suffix.lower()
    if layouts is not None and (
        not layouts or any(isinstance(layout, str) or not layout for layout in layouts)
    ):
        raise WuglabError("Give the layouts as lists of column names, such as [['prefix', 'target']].")
    if suffix in _UNREADABLE:
        raise WuglabError(f"{source}: {suffix} files cannot be read. Save it as xlsx or CSV.")
    if (encoding if suffix in WORKBOOKS else sheet) is not None:
        unused = (
            "a workbook, which takes no encoding" if suffix in WORKBOOKS else "no workbook, so has no sheet"
        )
        raise WuglabError(f"{source} is {unused}. Leave that out.")
    layouts = layouts or _ANY
    if suffix in WORKBOOKS:
        from wuglab.stimuli.workbooks import read_workbook

        return from_file(read_workbook(path, layouts, sheet), path, layouts)
    return parse_table(read_text(path, encoding), path, layouts)


def parse_table(text: str, path: str | Path, layouts: Layouts) -> pd.DataFrame:
    """The table in a text file's content."""
    source, suffix = name_of(path), Path(path).suffix.lower()
    if suffix in (".jsonl", ".ndjson", ".json") or (suffix != ".csv" and text.lstrip().startswith('{"')):
        return from_file(_json(text, source), path, layouts)
    return from_file(read_delimited(text, source, layouts, is_table=suffix in TABLES), path, layouts)


def from_file(table: pd.DataFrame, path: str | Path, layouts: Layouts) -> pd.DataFrame:
    """The table, if it is usable, marked with its file's name and folder."""
    if table.empty:
        raise WuglabError(f"{name_of(path)} has no rows of stimuli. Add some below the header.")
    if first_layout(list(table.columns), layouts) is None:
        raise missing_columns(name_of(path), list(table.columns), layouts)
    table.attrs.update(source=name_of(path), folder=str(Path(path).parent))
    return table


def names_file(given: object) -> TypeGuard[str | Path]:
    """Whether what was given in place of a table is a file's name, and not a text."""
    if not isinstance(given, str):
        return isinstance(given, os.PathLike)
    if "\n" not in given and given.lower().endswith((*TABLES, *_UNREADABLE, ".txt", ".json")):
        return True
    if os.path.exists(given):  # noqa: PTH110, since Path raises for a long text
        raise WuglabError(
            f"'{given}' names a file or folder. "
            f"To read it, give Path({given!r}); to score the text, [{given!r}]."
        )
    return False


def table_files(paths: Iterable[str | Path], suffixes: Sequence[str] = TABLES) -> list[Path]:
    """The files named, with each folder replaced by its tables, or if it has none, by its .txt files."""
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        inside = sorted(p for p in path.glob("[!.~]*") if p.is_file())
        chosen = [p for p in inside if p.suffix.lower() in suffixes]
        if suffixes is TABLES:
            notes = ("readme", "license", "licence")
            texts = [p for p in inside if p.suffix.lower() == ".txt" and p.stem.lower() not in notes]
            if chosen and texts:
                warnings.warn(
                    f"{texts[0]} is left out, as are any other .txt files beside tables.", stacklevel=2
                )
            chosen = chosen or texts
        if path.is_dir() and not chosen:
            raise WuglabError(f"The folder {path} has no {', '.join(suffixes)} files. Check its name.")
        for file in chosen or [path]:
            if file.resolve() in files:
                raise WuglabError(f"{file} is given twice, so it would count twice. Give it once.")
            files[file.resolve()] = file
    return list(files.values())


def _json(text: str, source: str) -> pd.DataFrame:
    if text.lstrip().startswith("["):
        records = dict(enumerate(parse_json(text, source), 1))
    else:
        records = {
            n: parse_json(line, source, n) for n, line in enumerate(text.split("\n"), 1) if line.strip()
        }
    for number, record in records.items():
        if not isinstance(record, dict):
            raise WuglabError(f'{source}, row {number}: not an object. Write it like {{"sentence": "..."}}.')
    return pd.DataFrame(list(records.values()), index=list(records), dtype=object)

"""Minimal pairs, in our layout or in that of a published set."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab.errors import WuglabError, require_choice
from wuglab.stimuli.added import free_name
from wuglab.stimuli.columns import Columns, Layouts, missing_columns
from wuglab.stimuli.files import name_of, read_text
from wuglab.stimuli.spacing import unspaced
from wuglab.stimuli.tables import (
    PAIRS,
    PUBLISHED_PAIRS,
    TABLES,
    WORKBOOKS,
    from_file,
    names_file,
    parse_table,
    read_table,
    table_files,
    with_names,
)

LAYOUTS = ("zorro", "good-first", "rublimp")
"""Those that a file's content cannot show: alternating lines with the bad or the good sentence first, and a
good `source_sentence` with a bad `target_sentence`."""

GOOD, BAD = PAIRS[0]
_, _MULTIBLIMP, _RUBLIMP, _FORMS = PUBLISHED_PAIRS
_LABELLED = re.compile(r" *(true|false) *\t([^\t]*)\t*", re.IGNORECASE)


def read_pairs(
    path: str | Path,
    renamed: Mapping[str, str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    others: Layouts = (),
) -> pd.DataFrame:
    """A file's table for `pair_columns`, or one with the `others`' columns."""
    layouts = with_names([*PAIRS, *PUBLISHED_PAIRS, *others], renamed)
    suffix = Path(path).suffix.lower()
    if suffix in WORKBOOKS or sheet is not None or suffix not in ("", ".txt", *TABLES):
        return read_table(path, layouts, encoding=encoding, sheet=sheet)
    text = read_text(path, encoding)
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    if _LABELLED.match(next(iter(lines.values()), "")):
        return from_file(_labelled_lines(lines, name_of(path)), path, PAIRS)
    return parse_table(text, path, layouts if suffix in TABLES else [*layouts, ["sentence"]])


def pair_tables(given: Any, renamed: Mapping[str, str] | None) -> list[Any]:
    """The tables that were given, or those in the files and folders that were."""
    if isinstance(given, list | tuple) and given and all(isinstance(each, pd.DataFrame) for each in given):
        return list(given)
    paths = given if isinstance(given, list | tuple) else [given]
    # A list of texts is a list of sentences, unless they are plainly files' names.
    named = isinstance(given, str) or (paths and all(map(names_file, paths)))
    return [read_pairs(file, renamed) for file in table_files(paths)] if named else [given]


def joined(tables: Sequence[Columns]) -> pd.DataFrame:
    """The tables one below another, with a column `file` if there are several."""
    if len(tables) == 1:
        return tables[0].table
    for columns in tables:
        if columns.table.columns.has_duplicates:
            raise WuglabError(
                f"{columns.source} has two columns of one name, so it cannot be joined with the others. "
                "Rename one."
            )
    whole = pd.concat([columns.table for columns in tables], ignore_index=True)
    files = [columns.source for columns in tables for _ in range(len(columns))]
    return whole.assign(**{free_name(whole.columns, "file"): files})


def contexts(columns: Columns) -> tuple[list[str], list[str]]:
    """Each pair's context, and a note where that is in doubt. A `prefix` that both members begin with is
    their own beginning, and no context."""
    if not columns.has("prefix"):
        return [""] * len(columns), [""] * len(columns)
    found, notes = [], []
    for prefix, *members in zip(columns.texts("prefix", may_be_empty=True), *map(columns.texts, (GOOD, BAD))):
        start, members = prefix.strip(), [member.strip() for member in members]
        if all(member.startswith(start) for member in members):
            edges = [member[max(len(start) - 1, 0) : len(start) + 1] for member in members]
            inside = all(len(edge) == 2 and edge.isalpha() and not unspaced(edge) for edge in edges)
            found.append("")
            notes.append("the prefix is taken for the beginning of both sentences, inside a word" * inside)
        else:
            nearly = any(_bare(member).startswith(_bare(start)) for member in members)
            found.append(prefix)
            notes.append("the prefix is fed as context, though a sentence seems to begin with it" * nearly)
    return found, notes


def _bare(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold())) or text


def _labelled_lines(lines: Mapping[int, str], source: str) -> pd.DataFrame:
    """CLAMS: each True line is paired with each False line directly below it."""
    pairs: dict[int, tuple[str, str]] = {}
    good, waiting = None, None
    for number, line in lines.items():
        found = _LABELLED.fullmatch(line)
        if found and found[1].lower() == "true" and waiting is None:
            good, waiting = found[2], number
        elif found and found[1].lower() == "false" and good is not None:
            pairs[number], waiting = (good, found[2]), None
        else:
            waiting = waiting or number
            break
    if waiting is not None:
        raise WuglabError(
            f"{source}, row {waiting}: each True line needs a False line directly below it, as in CLAMS, "
            "with "
            "one tab before each sentence and none after it. Mend it there."
        )
    return pd.DataFrame(pairs.values(), index=list(pairs), columns=[GOOD, BAD], dtype=object)


def _in_twos(columns: Columns, good: Sequence[int], bad: Sequence[int], name: str) -> pd.DataFrame:
    """A row for each pair of rows, with the good one's other cells."""
    texts = columns.texts(name)
    kept = columns.table.iloc[list(good)].drop(
        columns=[columns.find(n) for n in (name, "class") if columns.has(n)]
    )
    return kept.assign(**{GOOD: [texts[row] for row in good], BAD: [texts[row] for row in bad]})


def _alternating(columns: Columns, layout: str | None) -> pd.DataFrame:
    if layout is None:
        raise WuglabError(
            f"{columns.source} has a sentence a line, and nothing says which are good. "
            "Give --layout zorro if "
            "each bad sentence is followed by its good one, or else good-first (in Python, layout=)."
        )
    if len(columns) % 2:
        raise WuglabError(f"{columns.source} has {len(columns)} sentences, so one has no partner. Mend that.")
    odd, even = range(0, len(columns), 2), range(1, len(columns), 2)
    return _in_twos(columns, *((even, odd) if layout == "zorro" else (odd, even)), "sentence")


def _forms(columns: Columns) -> pd.DataFrame:
    """Two rows for each prefix, with its `correct` and its `wrong` form."""
    classes = [text.strip().lower() for text in columns.labels("class")]
    prefixes = [text.strip() for text in columns.texts("prefix", may_be_empty=True)]
    for row in range(0, len(columns), 2):
        if sorted(classes[row : row + 2]) != ["correct", "wrong"] or prefixes[row] != prefixes[row + 1]:
            raise WuglabError(
                f"{columns.where(row)}: this row and the next need one prefix, and the classes 'correct' and "
                "'wrong'. Sort the file so."
            )
    good, bad = ([row for row, kind in enumerate(classes) if kind == which] for which in ("correct", "wrong"))
    return _in_twos(columns, good, bad, "form")


def holds_pairs(columns: Columns) -> bool:
    """Whether a table is one of pairs, unless the user has named a column of another kind."""
    other = any(map(columns.named, ("sentence", "continuation")))
    return not other and any(all(map(columns.has, names)) for names in (*PAIRS, *PUBLISHED_PAIRS))


def pair_columns(table: Any, renamed: Mapping[str, str] | None = None, layout: str | None = None) -> Columns:
    """The table with a row for each pair, whose members are asked for as `GOOD` and `BAD`."""
    columns, renamed = Columns(table, renamed), dict(renamed or {})
    if layout is not None:
        require_choice("layout", layout, LAYOUTS)
    found = next((names for names in (*PAIRS, *PUBLISHED_PAIRS) if all(map(columns.has, names))), None)
    lines = columns.has("sentence") and (layout is not None or len(columns.table.columns) == 1)
    if found is None and lines and layout != "rublimp":
        renamed.pop("sentence", None)
        return Columns(_alternating(columns, layout), renamed)
    if found is None:
        raise missing_columns(columns.source, list(columns.table.columns), PAIRS)
    if layout is not None and (layout, found) != ("rublimp", _RUBLIMP):
        raise WuglabError(
            f"{columns.source} has the columns {', '.join(found)}, so it needs no layout. Leave that out."
        )
    if found == _RUBLIMP and not (layout or columns.has("PID") or columns.has("source_word")):
        raise WuglabError(
            f"{columns.source} has {' and '.join(found)}. If the source is the good one, as in RuBLiMP, give "
            "--layout rublimp (in Python, layout=). Otherwise rename them sentence_good and sentence_bad."
        )
    if found == _FORMS:
        return Columns(_forms(columns), renamed)
    if found == PAIRS[0]:
        return columns
    if GOOD in renamed or BAD in renamed:
        raise WuglabError(f"Name the columns of both {GOOD} and {BAD}, or of neither.")
    # MultiBLiMP's `prefix` is the sentences' own beginning, and never a context.
    ignored = ["prefix"] if found == _MULTIBLIMP and "prefix" not in renamed else []
    return Columns(columns.table, dict(zip((GOOD, BAD), found)) | renamed, ignored)

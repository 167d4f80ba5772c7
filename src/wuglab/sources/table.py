"""Stimuli from the user's table, with a row for each item and condition."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from unicodedata import normalize

import pandas as pd

from wuglab.errors import WuglabError
from wuglab.sources.base import StimulusSource, required_chat
from wuglab.sources.files import Folders, ImageFile, image_file, path_for
from wuglab.sources.items import WORD, ItemSet
from wuglab.stimuli.columns import Columns, plain
from wuglab.stimuli.tables import SENTENCES, read_table
from wuglab.stimuli.templates import Split
from wuglab.stimuli.validation import Several, Strict, as_list

if TYPE_CHECKING:
    from wuglab.models.tokens import Tokens


class TableContent(Strict):
    """The columns of the table that the study reads."""

    texts: dict[str, list[str]]
    labels: dict[str, list[str]]
    images: list[ImageFile | None] = []


def factor_labels(columns: Columns, name: str) -> list[str]:
    """Names that differ only in case or spacing may be one name mistyped, or two, so they are refused."""
    cells, seen = [normalize("NFC", cell.strip()) for cell in columns.labels(name)], dict[str, str]()
    for row, cell in enumerate(cells):
        if (first := seen.setdefault("".join(cell.casefold().split()), cell)) != cell:
            raise WuglabError(
                f"{columns.where(row)}: '{name}' is '{cell}', and '{first}' in an earlier row. Write them "
                "alike if they are the same, and further apart if not."
            )
    return cells


def _require_one_row_each(columns: Columns, labels: pd.DataFrame, item: str, factors: list[str]) -> None:
    """An item has one row for each combination of the factors that vary within items."""
    for row in labels.index[labels.duplicated([item, *factors])]:
        condition = ", ".join(labels.loc[row, factors])
        raise WuglabError(
            f"{columns.where(row)}: the item {labels[item][row]} has a second row for '{condition}'. Number "
            "the items apart, or name the factor that tells these rows apart."
        )
    items = labels.groupby(item, sort=False)
    within = [name for name in factors if items[name].nunique().max() > 1]
    cells = labels[within].drop_duplicates()
    for name in items.size().loc[lambda sizes: sizes < len(cells)].index if within else []:
        has = set(map(tuple, items.get_group(name)[within].to_numpy()))
        lacking = next(cell for cell in map(tuple, cells.to_numpy()) if cell not in has)
        raise WuglabError(
            f"{columns.source}: the item {name} has no row for '{', '.join(lacking)}'. Add one, or delete "
            "the item: effects are measured within items."
        )


def _content_of(
    table: Any, regions: list[str], factors: list[str], item: str | None, clusters: list[str]
) -> Any:
    """The content of `TableContent`, checked while the rows' places in the file are still known."""
    columns = Columns(table)
    if not len(columns):
        raise WuglabError("The table has no rows. Add some.")
    named = [*([item] if item else []), *factors]
    for kind, names in (("regions", regions), ("item and the factors", named)):
        if len({columns.find(name) for name in names}) < len(names):
            raise WuglabError(f"A column is twice among the {kind}: {', '.join(names)}. Name each once.")
    texts = {name: columns.texts(name, may_be_empty=True) for name in regions}
    for row in (row for row, parts in enumerate(zip(*texts.values())) if not "".join(parts).strip()):
        raise WuglabError(f"{columns.where(row)}: every region is empty. Fill one in, or delete the row.")
    labels = {name: factor_labels(columns, name) for name in named}
    if item:
        _require_one_row_each(columns, pd.DataFrame(labels), item, factors)
    labels |= {name: [cell.strip() for cell in columns.labels(name)] for name in clusters}
    images = [None] * len(columns) if "image" in map(plain, [*regions, *named]) else columns.images()
    if any(not isinstance(image, Path | None) for image in images):
        raise WuglabError("A study's images must be files. Save them, and give their paths in 'image'.")
    files = {image: image_file(image) for image in set(images) if image}
    return {"texts": texts, "labels": labels, "images": [files.get(image) for image in images] * bool(files)}


class UserTable(StimulusSource):
    """In the study file, `table` names the file. Here, it holds the cells."""

    table: TableContent
    regions: Several[str]
    factors: Several[str] = []
    item: str | None = None
    clusters: Several[str] = []
    separator: str | None = None
    chat: str = ""
    encoding: str | None = None
    sheet: str | None = None

    incidental: ClassVar[tuple[str, ...]] = ("encoding", "sheet")

    @classmethod
    def with_files(cls, data: dict[str, Any], folders: Folders) -> dict[str, Any]:
        regions, factors, clusters = (
            [str(name) for name in as_list(data.get(key, []))] for key in ("regions", "factors", "clusters")
        )
        table, item = data.get("table"), str(data["item"]) if data.get("item") else None
        if table is None:
            raise WuglabError("This study needs its stimuli. Add table = 'FILE'.")
        if factors and not item:
            raise WuglabError("Factors need the column that numbers the items. Add item = 'COLUMN'.")
        if isinstance(table, str | Path):
            others = [*factors, *clusters, *([item] if item else [])]
            layouts = [[*layout, *others] for layout in ([regions] if regions else SENTENCES)]
            options = {key: str(data[key]) for key in ("encoding", "sheet") if data.get(key) is not None}
            table = read_table(path_for(folders, "table", table), layouts, **options)
        elif not isinstance(table, pd.DataFrame):
            raise WuglabError("'table' must be the name of a file. Write it in quotes.")
        regions = regions or list(Columns(table).layout(SENTENCES))
        return data | {"regions": regions, "table": _content_of(table, regions, factors, item, clusters)}

    def levels(self) -> dict[str, list[Any]]:
        return {name: list(dict.fromkeys(self.table.labels[name])) for name in self.factors}

    def design(self) -> Any:
        return self.levels(), self.regions

    def item_sets(self, tokens: "Tokens | None", split: Split = "test", at_least: int = 0) -> list[ItemSet]:
        texts, labels = pd.DataFrame(self.table.texts)[self.regions], self.table.labels
        sampled = {"item": labels[self.item] if self.item else texts.index + 1}
        return [
            ItemSet(
                texts,
                pd.DataFrame({name: labels[name] for name in self.factors}, index=texts.index),
                pd.DataFrame(sampled | {WORD + name: labels[name] for name in self.clusters}),
                self.separator,
                required_chat(tokens, self.chat),
                self.table.images,
            )
        ]

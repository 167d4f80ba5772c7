"""The user's own files, where a contrast's study file names one in place of a list."""

import copy
import hashlib
from pathlib import Path
from typing import Any

from wuglab.errors import WuglabError
from wuglab.models.pictures import open_image
from wuglab.stimuli.columns import Columns
from wuglab.stimuli.files import read_bytes
from wuglab.stimuli.tables import read_table
from wuglab.stimuli.text import word_in
from wuglab.study.spec import Locate, folder_for

_IMAGES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff")


def _table(data: dict[str, Any], *keys: str) -> dict[str, Any]:
    """A nested table, or an empty one. What is wrong with its shape is for the schema to say."""
    for key in keys:
        data = data[key] if isinstance(data.get(key), dict) else {}
    return data


def _entries(path: Path, levels: Any) -> list[str]:
    """A word list: a column for each level, a column `word`, or an entry a line."""
    layouts = [[str(level) for level in levels]] if isinstance(levels, list) and len(levels) == 2 else []
    columns = Columns(read_table(path, [*layouts, ["word"]]))
    forms = [columns.texts(name) for name in columns.layout([*layouts, ["word"]])]
    return ["/".join(form.strip() for form in entry) for entry in zip(*forms)]


def _sentences(path: Path, names: Any) -> list[str]:
    columns = Columns(read_table(path, [["sentence"]]))
    sentences = [text.strip() for text in columns.texts("sentence")]
    for row, sentence in enumerate(sentences if isinstance(names, list) else []):
        word_in(sentence, [str(name) for name in names], columns.where(row))
    return sentences


def _image_files(folder: Path) -> list[dict[str, str]]:
    files = sorted(file for file in folder.glob("[!.]*") if file.suffix.lower() in _IMAGES)
    if len(files) < 4:
        problem = f"has {len(files)} images" if folder.is_dir() else "does not exist"
        raise WuglabError(
            f"The image folder {folder} {problem}. Give one with at least 4: some are held out."
        )
    for file in files:
        open_image(file)
    return [
        {"path": str(file.resolve()), "digest": hashlib.sha256(read_bytes(file)).hexdigest()}
        for file in files
    ]


def with_files(data: dict[str, Any], locate: Locate) -> dict[str, Any]:
    data = copy.deepcopy(data)
    levels, names = _table(data, "contrast").get("levels"), _table(data, "words").get("names")
    readers = {
        **{("lexicon", name): (_entries, levels) for name in _table(data, "lexicon")},
        **{("words", key): (_entries, levels) for key in ("anchors", "reference")},
        **{("language", key): (_sentences, names) for key in ("sentences", "development")},
        **dict.fromkeys([("vision", "captions"), ("words", "prompts")], (_sentences, None)),
    }
    for (table, key), (read, argument) in readers.items():
        if isinstance(file := _table(data, table).get(key), str):
            data[table][key] = read(folder_for(locate, f"{table}.{key}") / Path(file).expanduser(), argument)
    for level in _table(data, "vision", "pictures"):
        if isinstance(folder := _table(data, "vision", "pictures", level).get("folder"), str):
            found = folder_for(locate, f"vision.pictures.{level}.folder") / Path(folder).expanduser()
            data["vision"]["pictures"][level] = {"files": _image_files(found)}
    return data

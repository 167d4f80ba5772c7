"""The user's own files, where a study file names one."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from wuglab.errors import WuglabError
from wuglab.models.pictures import open_image
from wuglab.stimuli.columns import Columns
from wuglab.stimuli.cues import words_in_exposure
from wuglab.stimuli.files import read_bytes
from wuglab.stimuli.tables import TABLES, read_table
from wuglab.stimuli.validation import Strict, as_list

Folders = Mapping[str, Path]
"""For each dotted key, the folder that a relative path in it is taken from. The key "" is the default."""

_IMAGES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff")


class ImageFile(Strict):
    """An image is known by the `digest` of its bytes, wherever it is kept."""

    path: str
    digest: str


def folder_for(folders: Folders, key: str) -> Path:
    while key not in folders:
        key = key.rpartition(".")[0]
    return folders[key]


def path_for(folders: Folders, key: str, name: Any) -> Path:
    return folder_for(folders, key) / os.path.expanduser(str(name))  # noqa: PTH111, since Path raises for ~x


def nested(data: dict[str, Any], *keys: str) -> dict[str, Any]:
    """A nested table, or an empty one. What is wrong with its shape is for the schema to say."""
    for key in keys:
        data = data[key] if isinstance(data.get(key), dict) else {}
    return data


def read_entries(given: str, path: Path, levels: Sequence[str] = ()) -> list[str]:
    """A word list that is `given` as one string: entries with commas between them, or else the file `path`,
    which has a column for each level, a column `word`, or an entry a line."""
    filed = given.lower().endswith((*TABLES, ".txt")) or os.path.isfile(path)  # noqa: PTH113, likewise
    if not filed and ("," in given or not os.path.isdir(path.parent)):  # noqa: PTH112, likewise
        return as_list(given)
    layouts = [*([levels] if levels else []), ["word"]]
    columns = Columns(read_table(path, layouts))
    forms = [columns.texts(name) for name in columns.layout(layouts)]
    return ["/".join(form.strip() for form in entry) for entry in zip(*forms)]


def read_sentences(path: Path, new_words: Sequence[str] = ()) -> list[str]:
    """A file's sentences, each of which must hold one of the `new_words`, if there are any."""
    columns = Columns(read_table(path, [["sentence"]]))
    sentences = [text.strip() for text in columns.texts("sentence")]
    for row, sentence in enumerate(sentences if new_words else []):
        words_in_exposure(sentence, new_words, columns.where(row))
    return sentences


def image_file(file: Path) -> dict[str, str]:
    open_image(file)
    return {"path": str(file.resolve()), "digest": hashlib.sha256(read_bytes(file)).hexdigest()}


def image_files(folder: Path) -> list[dict[str, str]]:
    files = sorted(file for file in folder.glob("[!.]*") if file.suffix.lower() in _IMAGES)
    if len(files) < 4:
        problem = f"has {len(files)} images" if folder.is_dir() else "does not exist"
        raise WuglabError(
            f"The image folder {folder} {problem}. Give one with at least 4: some are held out."
        )
    return [image_file(file) for file in files]

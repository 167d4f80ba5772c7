"""A job's result on disk: a folder with a file for each named value, and a list of their checksums."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wuglab.errors import WuglabError
from wuglab.store.atomic import discard, replacing
from wuglab.store.values import Direction, Words, load_direction, load_words, pack, unpack

Result = dict[str, Any]
"""Tables, words, directions, arrays and PNG images, by name."""

_CHECKSUMS = "checksums.json"
_READERS = {
    "table.parquet": pd.read_parquet,
    "words.safetensors": load_words,
    "direction.safetensors": load_direction,
    "array.safetensors": lambda path: unpack(path, "an array")[0]["array"],
    "image.png": Path.read_bytes,
}


def _checksums(folder: Path) -> dict[str, str]:
    found = {}
    for file in sorted(folder.glob("[!.]*.*.*")):
        with file.open("rb") as handle:
            found[file.name] = hashlib.file_digest(handle, "sha256").hexdigest()
    return found


def has_result(folder: Path) -> bool:
    """Whether the folder holds a result, with every byte as it was written."""
    try:
        return bool(json.loads((folder / _CHECKSUMS).read_bytes()) == _checksums(folder))
    except (OSError, ValueError):
        return False


def _write(scratch: Path, name: str, value: Any) -> None:
    if isinstance(value, pd.DataFrame):
        value.to_parquet(scratch / f"{name}.table.parquet", index=False)
    elif isinstance(value, Words | Direction):
        value.save(scratch / f"{name}.{type(value).__name__.lower()}.safetensors")
    elif isinstance(value, np.ndarray):
        (scratch / f"{name}.array.safetensors").write_bytes(pack({"array": value}, "an array"))
    elif isinstance(value, bytes):
        (scratch / f"{name}.image.png").write_bytes(value)
    else:
        raise WuglabError(
            f"A job gave '{name}' as a {type(value).__name__}. Give a DataFrame, an array, words, a "
            "direction or a PNG's bytes."
        )


def write_result(folder: Path, result: Result) -> None:
    """The result appears whole or not at all, and takes the place of a damaged one."""
    try:
        with replacing(folder) as scratch:
            scratch.mkdir()
            for name, value in result.items():
                _write(scratch, name, value)
            (scratch / _CHECKSUMS).write_text(json.dumps(_checksums(scratch)), "utf-8")
            if not has_result(folder):
                discard(folder)
    except OSError:
        if not has_result(folder):  # otherwise another worker finished the same job first
            raise


def read_result(folder: Path) -> Result:
    if not has_result(folder):
        raise WuglabError(f"The result in {folder} is damaged. Give the command again to compute it anew.")
    named = {file: file.name.rsplit(".", 2) for file in sorted(folder.glob("[!.]*.*.*"))}
    return {name: _READERS[f"{kind}.{suffix}"](file) for file, (name, kind, suffix) in named.items()}

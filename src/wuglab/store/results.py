"""A job's result on disk: a folder with a file for each named value, which appears whole or not at all."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wuglab.store.atomic import replacing
from wuglab.store.values import Direction, Words, load_direction, load_words, pack, unpack

Result = dict[str, Any]
"""Tables, words, directions, arrays and PNG images, by name."""

_READERS = {
    "table.parquet": pd.read_parquet,
    "words.safetensors": load_words,
    "direction.safetensors": load_direction,
    "array.safetensors": lambda path: unpack(path, "an array")[0]["array"],
    "image.png": Path.read_bytes,
}


def write_result(folder: Path, result: Result) -> None:
    try:
        with replacing(folder) as scratch:
            scratch.mkdir()
            for name, value in result.items():
                if isinstance(value, pd.DataFrame):
                    value.to_parquet(scratch / f"{name}.table.parquet", index=False)
                elif isinstance(value, Words | Direction):
                    value.save(scratch / f"{name}.{type(value).__name__.lower()}.safetensors")
                elif isinstance(value, np.ndarray):
                    (scratch / f"{name}.array.safetensors").write_bytes(pack({"array": value}, "an array"))
                else:
                    (scratch / f"{name}.image.png").write_bytes(value)
    except OSError:
        if not folder.is_dir():  # otherwise another worker finished the same job first
            raise


def read_result(folder: Path) -> Result:
    named = {file: file.name.rsplit(".", 2) for file in sorted(folder.glob("[!.]*.*.*"))}
    return {name: _READERS[f"{kind}.{suffix}"](file) for file, (name, kind, suffix) in named.items()}

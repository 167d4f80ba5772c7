"""Writing so that a file is either whole or absent, whenever the process dies."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".wuglab-partial-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to make a file or folder at. It takes the place of `path` once it is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        for file in filter(Path.is_file, scratch.rglob("*")) if scratch.is_dir() else [scratch]:
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
        scratch.replace(path)
    finally:
        discard(scratch)


def discard(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def save_bytes(path: str | Path, data: bytes) -> None:
    """Write a file that the user has named. A link to it stays a link, and it keeps its permissions."""
    target = Path(os.path.realpath(path))
    with replacing(target) as scratch:
        if target.exists():
            scratch.touch(0o600)  # so that no one else can open it in the meantime
            scratch.write_bytes(data)
            shutil.copymode(target, scratch)
        else:
            scratch.write_bytes(data)

"""The finished shards of an output, kept in a hidden folder beside it until it is written."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import pandas as pd
from filelock import BaseFileLock, FileLock, Timeout
from pyarrow import ArrowException

from wuglab.errors import WuglabError
from wuglab.store.atomic import PARTIAL, discard
from wuglab.store.digests import digest
from wuglab.store.results import has_result, read_result, write_result

_OWNER_ONLY = 0o700
_NAME_LENGTH = 40  # characters, of up to 4 bytes each, in a file name of at most 255


class Scratch:
    """Tables by their identities. The folder is made when it is first used, and one process holds it."""

    def __init__(self, out: str | Path) -> None:
        self.out = Path(os.path.realpath(out))
        name = self.out.name
        short = name if len(name) <= _NAME_LENGTH else f"{name[:_NAME_LENGTH]}-{digest(name)}"
        self.folder = self.out.parent / f".{short}.wuglab-resume"
        self.used = False
        """Whether the folder holds a table of this call's."""
        self._lock: BaseFileLock | None = None

    def _claim(self) -> None:
        if self._lock is not None:
            return
        with suppress(FileExistsError):
            self.folder.mkdir(_OWNER_ONLY, parents=True)
        foreign = hasattr(os, "getuid") and self.folder.lstat().st_uid != os.getuid()
        if foreign or self.folder.is_symlink() or not self.folder.is_dir():
            raise WuglabError(
                f"{self.folder} is where unfinished scores would be kept, and is not a folder of yours. "
                "Remove it, or write to another file."
            )
        lock = FileLock(self.folder / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise WuglabError(
                f"Another wuglab process is scoring for {self.out}. Wait for it, or write to another file."
            ) from None
        self._lock = lock
        if self.folder.stat().st_mode & 0o077:
            with suppress(PermissionError):  # a file system that has no permissions has none on the output
                self.folder.chmod(_OWNER_ONLY)
        for leftover in self.folder.glob(PARTIAL + "*"):  # from a process that was killed
            discard(leftover)

    def get(self, identity: str) -> pd.DataFrame | None:
        """The table, unless it is absent or damaged."""
        self._claim()
        if not has_result(self.folder / identity):
            return None
        table = read_result(self.folder / identity).get("scores")
        self.used |= table is not None
        return table

    def put(self, identity: str, table: pd.DataFrame) -> None:
        self._claim()
        discard(self.folder / identity)
        with suppress(ArrowException):  # regions named by both numbers and text, which Parquet cannot hold
            write_result(self.folder / identity, {"scores": table})
            self.used = True

    def holds_tables(self) -> bool:
        return any(self.folder.glob("[!.]*"))

    def close(self, finished: bool) -> None:
        """Remove the folder if the output is `finished`, or if nothing is in it."""
        if finished and os.path.lexists(self.folder):
            with suppress(WuglabError, OSError):  # it is another process's, which will remove it
                self._claim()
        if self._lock is not None:
            if finished or not self.holds_tables():
                shutil.rmtree(self.folder, ignore_errors=True)
            self._lock.release()


_open: ContextVar[Scratch | None] = ContextVar("scratch", default=None)


@contextmanager
def scratch_beside(out: str | Path | None) -> Iterator[Scratch | None]:
    """The scratch folder of an output, if there is one, which the outermost such block removes as it ends.

    After an exception the folder stays, and the exception gains a note that says so.
    """
    scratch, outer = None if out is None else Scratch(out), _open.get()
    if scratch is None or (outer and outer.out == scratch.out):
        yield scratch and outer
        return
    token, finished = _open.set(scratch), False
    try:
        yield scratch
        finished = True
    except BaseException as error:
        if scratch.used or (isinstance(error, KeyboardInterrupt) and scratch.holds_tables()):
            error.add_note(f"The scores so far are in {scratch.folder}, and the same command resumes.")
        raise
    finally:
        _open.reset(token)
        scratch.close(finished)

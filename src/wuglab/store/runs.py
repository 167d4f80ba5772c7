"""A run folder: its manifest, its tables, and the guarantee that only one process writes there."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from wuglab.errors import WuglabError
from wuglab.store.atomic import PARTIAL, discard, write_bytes
from wuglab.store.results import has_result
from wuglab.store.tables import as_bytes
from wuglab.store.values import check_format

FORMAT = 2
_LOCK = ".wuglab-lock"
_LONG = "_by_item"
"""Tables whose names end so have a row for each item and seed or edit, and are kept as Parquet."""


def slug(name: str) -> str:
    """A name that is safe as a file's."""
    return re.sub(r"[^\w@.-]+", "-", name).strip("-.")


def joined(parts: Mapping[str, Sequence[pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Each table from its parts. Empty parts are left out, since they would change the columns' types."""
    return {
        name: pd.concat([part for part in found if len(part)] or found, ignore_index=True)
        for name, found in parts.items()
    }


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def job(self, identity: str) -> Path:
        return self.path / "jobs" / identity

    def has_result(self, identity: str) -> bool:
        return has_result(self.job(identity))

    def manifest(self) -> dict[str, Any] | None:
        """None if the folder holds no run."""
        file = self.path / "manifest.json"
        try:
            found = json.loads(file.read_bytes())
        except (OSError, ValueError):
            return None
        if not isinstance(found, dict) or found.get("made_by") != "wuglab":
            return None
        check_format(found.get("format"), file, FORMAT)
        return found

    def write_manifest(self, manifest: Mapping[str, Any]) -> None:
        whole = {"made_by": "wuglab", "format": FORMAT, **manifest}
        write_bytes(self.path / "manifest.json", json.dumps(whole, indent=1, ensure_ascii=False).encode())

    def finished(self) -> dict[str, Any]:
        manifest = self.manifest()
        if manifest is None:
            raise WuglabError(
                f"{self.path} is not a run folder: it has no manifest.json of wuglab's. Check its name."
            )
        if not manifest["complete"]:
            raise WuglabError(
                f"The run in {self.path} is not finished. Give the command that began it again."
            )
        return manifest

    @contextmanager
    def claimed(self) -> Iterator[dict[str, Any] | None]:
        """Hold the folder, and yield the manifest that it has. A folder of other files is refused."""
        foreign = self.path.exists() and (
            self.path.is_file()
            or any(
                p.name not in (_LOCK, ".DS_Store") and not p.name.startswith(PARTIAL)
                for p in self.path.iterdir()
            )
        )
        if foreign and self.manifest() is None:
            raise WuglabError(
                f"{self.path} holds files that are not a wuglab run. Give --out a new or empty folder."
            )
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise WuglabError(
                f"Another wuglab process is using {self.path}. Wait for it, or give another --out."
            ) from None
        try:
            for leftover in list(self.path.rglob(PARTIAL + "*")):  # from a process that was killed
                discard(leftover)
            yield self.manifest()
        except (OSError, KeyboardInterrupt) as error:
            error.add_note(f"The jobs that finished are kept in {self.path}, and the same command resumes.")
            raise
        finally:
            lock.release()

    def write_tables(self, tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
        """Write the tables, and return what the manifest needs to read them back exactly."""
        listing = {}
        for name, table in tables.items():
            file = f"tables/{slug(name)}.{'parquet' if name.endswith(_LONG) else 'csv'}"
            write_bytes(self.path / file, as_bytes(table, Path(file)))
            listing[name] = {
                "file": file,
                "rows": len(table),
                "text": [c for c in table if pd.api.types.is_string_dtype(table[c].dropna())],
            }
        return listing

    def write_own_files(self, files: Mapping[str, bytes], written: Mapping[str, str]) -> dict[str, str]:
        """Write files that the user may go on to edit, and return their checksums. One that no longer has the
        checksum that it was `written` with is left as it is."""
        checksums = dict(written)
        for name, content in files.items():
            file = self.path / name
            if not file.exists() or hashlib.sha256(file.read_bytes()).hexdigest() == written.get(name):
                write_bytes(file, content)
            if file.read_bytes() == content:
                checksums[name] = hashlib.sha256(content).hexdigest()
        return checksums

    def inside(self, name: str) -> Path:
        """A file that a manifest names. A folder may come from anyone, so it must not point outside
        itself."""
        file = self.path / name
        if not file.resolve().is_relative_to(self.path.resolve()) or not file.is_file():
            raise WuglabError(f"{file} is missing from the run. Give the command that made it again.")
        return file

    def read_tables(self) -> dict[str, pd.DataFrame]:
        tables = {}
        for name, entry in self.finished()["tables"].items():
            file = self.inside(entry["file"])
            text = dict.fromkeys(entry["text"], "str")
            try:
                if file.suffix == ".parquet":
                    tables[name] = pd.read_parquet(file)
                else:
                    tables[name] = pd.read_csv(file, dtype=text, keep_default_na=False, na_values=[""])
            except (ValueError, OSError):
                pass
            if name not in tables or len(tables[name]) != entry.get("rows", len(tables[name])):
                raise WuglabError(f"{file} is damaged. Give the command that made the run again.")
        return tables

"""Reading users' files as text, JSON or TOML, with a clear message for what cannot be read."""

import json
import sys
import tomllib
from pathlib import Path
from typing import Any

from wuglab.errors import WuglabError

MAX_FILE_BYTES = 500 * 2**20


def name_of(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read_bytes(path: str | Path) -> bytes:
    try:
        if str(path) != "-" and Path(path).stat().st_size > MAX_FILE_BYTES:
            data = None
        else:
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if str(path) == "-" else Path(path).read_bytes()
    except OSError as error:
        raise WuglabError(f"Cannot read {path}: {error.strerror}. Check the file's name.") from None
    if data is None or len(data) > MAX_FILE_BYTES:
        raise WuglabError(f"{name_of(path)} is over the limit of {MAX_FILE_BYTES >> 20} MB. Split it.")
    return data


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """The file's text, with every kind of line end as a newline."""
    data = read_bytes(path)
    remedy = "Save it as UTF-8, or name its encoding with --encoding (such as cp1252, gb18030 or utf-16)."
    try:
        text = data.decode(encoding or "utf-8")
    except LookupError:
        raise WuglabError(f"'{encoding}' is not a known encoding. Try cp1252, gb18030 or utf-16.") from None
    except UnicodeDecodeError as error:
        row = data.count(b"\n", 0, error.start) + 1
        raise WuglabError(f"{name_of(path)}, row {row}: not {encoding or 'UTF-8'} text. {remedy}") from None
    if "\0" in text:
        row = text.count("\n", 0, text.index("\0")) + 1
        raise WuglabError(f"{name_of(path)}, row {row}: a zero byte, so not plain UTF-8 text. {remedy}")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str, source: str, first_row: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        row = first_row + error.lineno - 1
        raise WuglabError(f"{source}, row {row}: not valid JSON ({error.msg}). Mend that line.") from None
    except RecursionError:
        raise WuglabError(f"{source}, row {first_row}: the JSON is nested too deeply. Flatten it.") from None


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise WuglabError(f"{path} is not valid TOML: {error}. Mend it there.") from None

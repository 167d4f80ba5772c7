"""Reading users' files as text, JSON or TOML, with a clear message for what cannot be read."""

import json
import sys
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from wuglab.errors import WuglabError
from wuglab.stimuli.text import with_newlines

MAX_FILE_BYTES = 500 * 2**20


def name_of(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read_bytes(path: str | Path) -> bytes:
    try:
        if str(path) != "-" and Path(path).stat().st_size > MAX_FILE_BYTES:
            data = None
        else:
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if str(path) == "-" else Path(path).read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise WuglabError(f"Cannot read {path}: {reason}. Check the file's name.") from None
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
    except UnicodeError as error:
        row = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise WuglabError(f"{name_of(path)}, row {row}: not {encoding or 'UTF-8'} text. {remedy}") from None
    if "\0" in text:
        row = text.count("\n", 0, text.index("\0")) + 1
        raise WuglabError(f"{name_of(path)}, row {row}: a zero byte, so not plain UTF-8 text. {remedy}")
    return with_newlines(text.lstrip("\ufeff").rstrip("\x1a"))


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError(f"the key '{Counter(key for key, _ in pairs).most_common(1)[0][0]}' is given twice")
    return found


_JSON = json.JSONDecoder(object_pairs_hook=_each_key_once)


def parse_json(text: str, source: str, first_row: int = 1) -> Any:
    try:
        found = _JSON.decode(text)
        if "\\u" in text:
            json.dumps(found, ensure_ascii=False).encode()  # raises for half of a surrogate pair
        return found
    except json.JSONDecodeError as error:
        row = first_row + error.lineno - 1
        raise WuglabError(f"{source}, row {row}: not valid JSON ({error.msg}). Mend that line.") from None
    except ValueError as error:
        raise WuglabError(f"{source}, row {first_row}: not valid JSON ({error}). Mend it.") from None
    except RecursionError:
        raise WuglabError(f"{source}, row {first_row}: the JSON is nested too deeply. Flatten it.") from None


def read_toml(path: str | Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise WuglabError(f"{path} is not valid TOML: {error}. Mend it there.") from None

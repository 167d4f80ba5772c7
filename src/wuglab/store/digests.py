"""Short names for values, which are equal exactly when the values' contents are."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel


def _plain(value: Any) -> Any:
    """A value that JSON has no form for, one step nearer to one."""
    if isinstance(getattr(value, "digest", None), str):
        return value.digest
    if isinstance(value, pd.DataFrame):
        return [[str(name), column.tolist()] for name, column in value.items()]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, BaseModel | Mapping):
        return dict(value)
    if isinstance(value, range):
        return [value.start, value.stop, value.step]
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if value is pd.NA:
        return None
    raise TypeError(f"A {type(value).__name__} has no stable digest. Give plain data, a table or an array.")


def digest(value: Any) -> str:
    """Of plain data, tables, arrays, dataclasses and settings. The order of a mapping's keys does not count,
    nor does a table's index. An object with a `digest` of its own is known by that."""
    return hashlib.sha256(json.dumps(value, default=_plain, sort_keys=True).encode()).hexdigest()[:20]

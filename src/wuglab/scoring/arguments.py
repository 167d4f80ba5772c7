"""The types of the arguments that many public functions share."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from torch.nn import Module

from wuglab.engine.model import Model

ModelLike: TypeAlias = str | Path | Model | Module
"""A hub name, `NAME@REVISION`, a folder, what `load` returned, or a transformers model."""

Models: TypeAlias = ModelLike | Sequence[ModelLike] | Mapping[Any, ModelLike]
"""One model, several, or several by the labels that the result is to give them."""

TableLike: TypeAlias = pd.DataFrame | pd.Series | str | Path | Mapping[str, Any] | Iterable[Any]
"""A table, its columns by name, its rows, a file's name, or some sentences."""

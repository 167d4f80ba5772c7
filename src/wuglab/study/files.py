"""Finding, reading and copying study files. None of this imports torch."""

import shutil
import tomllib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from wuglab.errors import WuglabError, suggest
from wuglab.sources import SOURCES
from wuglab.stimuli.files import read_toml
from wuglab.stimuli.oddities import unseen
from wuglab.stimuli.templates import fill, slots_of
from wuglab.stimuli.validation import merged
from wuglab.study.migration import current_settings
from wuglab.study.spec import Study, resolved, source_name

BUNDLED = Path(__file__).parent / "bundled"


def bundled_names() -> list[str]:
    return sorted(file.parent.name for file in BUNDLED.glob("*/study.toml"))


def find(study: str | Path, folder: Path = Path()) -> Path:
    """A bundled study's file, the file named, or the `study.toml` of the folder named."""
    path = folder / study
    own = path / "study.toml" if path.is_dir() else path
    if str(study) in bundled_names():
        if own.is_file() and own.suffix == ".toml" and folder == Path():
            raise WuglabError(f"'{study}' is both a bundled study and your folder. For yours, give {own}.")
        return BUNDLED / study / "study.toml"
    if not own.is_file():
        raise WuglabError(
            f"There is no study file or bundled study '{study}'. {suggest(str(study), bundled_names())}"
        )
    return own


def name_of(file: Path) -> str:
    return file.resolve().parent.name if file.name == "study.toml" else file.stem


def _leaves(data: Mapping[str, Any], above: str = "") -> Iterator[str]:
    for key, value in data.items():
        yield from _leaves(value, f"{above}{key}.") if isinstance(value, dict) else [above + key]


def _texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Every text in some settings, with its dotted key."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _texts(inner, f"{key}.{name}".lstrip("."))
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner, key)


def _layers(file: Path, seen: tuple[Path, ...] = ()) -> list[tuple[dict[str, Any], Path]]:
    """The settings of the studies that the file `extends`, and then its own, each with its folder."""
    if file.resolve() in seen:
        raise WuglabError(f"{file} extends itself. Change its 'extends'.")
    data = read_toml(file)
    if (parent := data.pop("extends", None)) is None:
        return [(data, file.parent)]
    return [*_layers(find(str(parent), file.resolve().parent), (*seen, file.resolve())), (data, file.parent)]


def parse_settings(settings: Sequence[str]) -> dict[str, Any]:
    """`KEY=VALUE` pairs from the command line. A value is TOML if it can be, and otherwise text."""
    parsed = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals or not key.strip():
            raise WuglabError(f"--set {setting} has no value. Write it as KEY=VALUE, such as seeds=20.")
        if key.strip() in parsed:
            raise WuglabError(f"--set {key.strip()} is given twice. Give it once; a list is written a,b.")
        try:
            (parsed[key.strip()],) = tomllib.loads(f"value = {text}").values()
        except (ValueError, RecursionError):
            parsed[key.strip()] = text
        if isinstance(parsed[key.strip()], int | float) and "#" in text:  # which TOML takes for a comment
            parsed[key.strip()] = text
    return parsed


def with_models(
    settings: Mapping[str, Any] | None, models: str | Path | Sequence[str | Path] | None
) -> dict[str, Any]:
    names = [models] if isinstance(models, str | Path) else models
    if names is not None and not (
        isinstance(names, Sequence) and all(isinstance(n, str | Path) for n in names)
    ):
        raise WuglabError(
            "A study loads its own models, so that it can resume. Give each one's name or folder."
        )
    if names and "model" in (settings or {}):
        raise WuglabError("The model is given by itself and among the settings too. Give it once.")
    return dict(settings or {}) | ({"model": [str(name) for name in names]} if names else {})


def _warn_of_oddities(study: Study, source: str) -> None:
    """A user's table is left to the scoring, which flags it by row."""
    for key, text in _texts(
        study.stimuli.model_dump(mode="json", exclude={"table", *study.stimuli.incidental})
    ):
        notes = unseen(text.strip(" "))
        if set("{}") & set(fill(text, dict.fromkeys(slots_of(text), ""))):
            notes.append("a brace that is part of no slot")
        if notes:
            warnings.warn(f"{source}: '{key}' has {' and '.join(notes)}, in {text!r:.80}.", stacklevel=2)


def load_study(study: str | Path, settings: Mapping[str, Any] | None = None) -> Study:
    """A study file, with `settings` over it. Their keys have dots for nested ones."""
    file = find(study)
    layers = _layers(file)
    for key, value in (settings or {}).items():
        layers.append((reduce(lambda inner, step: {step: inner}, reversed(key.split(".")), value), Path()))
    kind = source_name({key: value for layer, _ in layers for key, value in layer.items()})
    data, folders = {"title": name_of(file)}, {"": file.parent}
    for layer, folder in layers:
        data = merged(data, current_settings(layer, kind))
        folders |= dict.fromkeys(_leaves(layer), folder)
    source = f"the study '{study}'" if file.is_relative_to(BUNDLED) else str(file)
    found = resolved(SOURCES.find(kind).with_files(data, folders), source)
    _warn_of_oddities(found, source)
    return found


def new(study: str, folder: str | Path) -> Path:
    """Copy a bundled study into a folder, to be edited.

    Args:
        study: Its name, such as `wug`.
        folder: Where to put its files. None that is there is replaced.

    Returns:
        The path of its study file.
    """
    if study not in bundled_names():
        raise WuglabError(f"There is no bundled study '{study}'. {suggest(study, bundled_names())}")
    folder, files = Path(folder), sorted((BUNDLED / study).iterdir())
    for target in (folder / file.name for file in files):
        if target.exists() or folder.is_file():
            raise WuglabError(f"{folder if folder.is_file() else target} exists already. Give a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copyfile(file, folder / file.name)
    return folder / "study.toml"

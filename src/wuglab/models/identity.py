"""Which weights a model's name stands for. This needs no torch, so a wrong name is met at once."""

import hashlib
from pathlib import Path
from typing import Literal

from wuglab.errors import WuglabError

Dtype = Literal["auto", "float32", "bfloat16", "float16"]
_MODEL_FILES = (".safetensors", ".json", ".jinja", ".model", ".txt")


def split_revision(name: str) -> tuple[str, str | None]:
    """`org/model@step1000` as the model and its revision."""
    model, mark, revision = name.rpartition("@")
    return (model, revision) if mark and not Path(name).exists() else (name, None)


def _find_config(name: str, revision: str | None) -> Path:
    """The model's `config.json`, downloaded if need be."""
    folder = Path(name)
    if (folder / "config.json").is_file():
        return folder / "config.json"
    if folder.is_absolute() or name.startswith(".") or folder.is_file():
        raise WuglabError(
            f"There is no model at {name}. Give a folder that holds config.json, or a hub name."
        )
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json", revision=revision))
    except Exception as error:  # the hub's client raises many unrelated types
        which = f"'{name}'" + (f" at revision '{revision}'" if revision else "")
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise WuglabError(
            f"Cannot find the model {which} ({reason}). Check its name on huggingface.co and your "
            "connection; a gated model needs `hf auth login`."
        ) from None


def locate(name: str, revision: str | None = None) -> tuple[str, str | None]:
    """The model and the revision to ask transformers for. A hub's revision is tied to the commit that it
    names now, so that every file is of that commit and the hub need not be asked again."""
    model, named = split_revision(name)
    model, revision = str(Path(model).expanduser()) if model.startswith("~") else model, revision or named
    folder = _find_config(model, revision).parent
    if folder == Path(model):
        return model, None
    from huggingface_hub import ResolvedRevision

    return model, ResolvedRevision(folder.name, revision, model)


def revision_of(name: str) -> str:
    """The hub's commit, or for a folder a hash of the model's files."""
    model, revision = locate(name)
    folder = _find_config(model, revision).parent
    if revision:
        return folder.name
    digest = hashlib.sha256()
    for file in sorted(folder.iterdir()):
        if file.suffix in _MODEL_FILES:
            with file.open("rb") as handle:
                digest.update(hashlib.file_digest(handle, "sha256").digest())
    return digest.hexdigest()[:40]

"""Which weights a model's name stands for. This needs no torch, so a wrong name is met at once."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from wuglab.errors import WuglabError
from wuglab.stimuli.files import parse_json, read_text

Dtype = Literal["auto", "float32", "bfloat16", "float16"]
_MODEL_FILES = (".safetensors", ".json", ".jinja", ".model", ".txt")
_CONFIG, _ADAPTER = "config.json", "adapter_config.json"


@dataclass(frozen=True)
class Location:
    """What to ask transformers for. `folder` holds the files so far fetched, and an adapter has a `base`.

    A hub's `revision` is tied to the commit that it names now, so that every file is of that commit. A local
    folder has none.
    """

    name: str
    revision: str | None
    folder: Path
    base: "Location | None" = None


def split_revision(name: str, revision: str | None = None) -> tuple[str, str | None]:
    """`org/model@step1000` as the model and its revision, which may instead be given apart."""
    name = str(Path(name).expanduser()) if name.startswith("~/") else name
    model, mark, named = name.rpartition("@")
    if not mark or Path(name).exists():
        model, named = name, ""
    if named and revision and named != revision:
        raise WuglabError(f"'{name}' names one revision, and '{revision}' is another. Give only one.")
    if (revision or named) and Path(model).is_dir():
        raise WuglabError(
            f"{model} is a folder, which has no revision '{revision or named}'. Give that checkpoint's own "
            "folder, or a hub name."
        )
    return model, revision or named or None


def require_lora(name: str, settings: Mapping[str, Any]) -> None:
    """Refuse an adapter, given by its peft settings, that is more than a change to the weights."""
    kind = str(getattr(settings.get("peft_type"), "value", settings.get("peft_type")))
    if "num_virtual_tokens" in settings:
        raise WuglabError(
            f"{name} is a prompt tuning adapter ({kind}), whose virtual tokens wuglab cannot feed. Use a "
            "LoRA adapter, or the base model."
        )
    if settings.get("alora_invocation_tokens") or settings.get("megatron_config"):
        raise WuglabError(
            f"{name} is an activated or Megatron LoRA, which wuglab cannot run. Use plain LoRA."
        )
    if kind != "LORA":
        raise WuglabError(
            f"{name} is an adapter of the kind {kind}, and only LoRA is read. Merge it into its model with "
            "peft's merge_and_unload(), and give that."
        )


def _local_config(folder: Path) -> Path:
    if (folder / _ADAPTER).is_file():
        if any(folder.glob("model*.safetensors")) or any(folder.glob("pytorch_model*.bin")):
            raise WuglabError(
                f"{folder} holds an adapter and a whole model, which may have it merged in already. Put them "
                "in two folders, and give one."
            )
        return folder / _ADAPTER
    if not (folder / _CONFIG).is_file():
        raise WuglabError(
            f"There is no model at {folder}. Give a folder that holds {_CONFIG}, or a hub name."
        )
    return folder / _CONFIG


def _hub_config(name: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    failures = []
    for file in (_CONFIG, _ADAPTER):
        try:
            return Path(hf_hub_download(name, file, revision=revision))
        except Exception as error:  # the hub's client raises many unrelated types
            failures.append(error)
            if not isinstance(error, EntryNotFoundError):
                break
    which = f"'{name}'" + (f" at revision '{revision}'" if revision else "")
    reason = str(failures[0]).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    raise WuglabError(
        f"Cannot find the model {which} ({reason}). Check its name on huggingface.co and your "
        "connection; a gated model needs `hf auth login`."
    )


def _find(name: str, revision: str | None) -> tuple[Location, Path]:
    """A model or an adapter, and the file of its settings."""
    model, revision = split_revision(name, revision)
    if Path(model).is_absolute() or model.startswith(".") or Path(model).exists():
        if not Path(model).is_dir():
            raise WuglabError(
                f"There is no model at {model}. Give a folder that holds {_CONFIG}, or a hub name."
            )
        return Location(model, None, Path(model)), _local_config(Path(model))
    from huggingface_hub import ResolvedRevision

    file = _hub_config(model, revision)
    return Location(model, ResolvedRevision(file.parent.name, revision, model), file.parent), file


def locate(name: str, revision: str | None = None) -> Location:
    """Find a hub name, `NAME@REVISION` or a folder. No weights are fetched."""
    found, file = _find(name, revision)
    if file.name == _CONFIG:
        return found
    settings = parse_json(read_text(file), str(file))
    require_lora(name, settings if isinstance(settings, dict) else {})
    if find_spec("peft") is None:
        raise WuglabError(f"{name} is a LoRA adapter, which needs peft. Install it: pip install peft")
    remedy = f"Set base_model_name_or_path in its {_ADAPTER} to the model that it was trained on."
    if not settings.get("base_model_name_or_path"):
        raise WuglabError(f"The adapter {name} names no base model. {remedy}")
    try:
        base, file = _find(str(settings["base_model_name_or_path"]), settings.get("revision"))
    except WuglabError as error:
        raise WuglabError(f"The adapter {name} needs its base model. {error}") from None
    if file.name != _CONFIG:
        raise WuglabError(f"The base of the adapter {name} is an adapter too. {remedy}")
    return Location(found.name, found.revision, found.folder, base)


def revision_of(place: Location) -> str:
    """The hub's commit, or for a folder a hash of the model's files. An adapter adds its base's."""
    base = f"+{revision_of(place.base)}" if place.base else ""
    if place.revision:
        return place.folder.name + base
    files = [file for file in place.folder.iterdir() if file.suffix in _MODEL_FILES]
    if not any(file.suffix == ".safetensors" for file in files):
        files += place.folder.glob("*_model*.bin")
    digest = hashlib.sha256()
    for file in sorted(files):
        with file.open("rb") as handle:
            digest.update(hashlib.file_digest(handle, "sha256").digest())
    return digest.hexdigest()[:40] + base

"""Getting a stock Hugging Face model with its tokenizer and processor."""

import os
import pickle
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from wuglab.errors import WuglabError
from wuglab.models.devices import choose_device, choose_dtype, place
from wuglab.models.families import kind_of
from wuglab.models.identity import Location

_AUTO_CLASSES = {
    "causal": "AutoModelForCausalLM",
    "vision": "AutoModelForImageTextToText",
    "masked": "AutoModelForMaskedLM",
    "seq2seq": "AutoModelForSeq2SeqLM",
}
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"  # or transformers asks the hub to convert `.bin` weights
_LOADING = threading.RLock()  # transformers changes torch's global state while it builds a model


def _cause(name: str, error: Exception) -> str:
    """Why a model could not be loaded, and what to do."""
    for file in sorted(Path(name).glob("*")):
        if file.suffix in (".safetensors", ".bin") and file.is_file():
            with file.open("rb") as handle:
                if handle.read(23) == b"version https://git-lfs":
                    return f"{file.name} is a Git LFS pointer, not the weights. Run `git lfs pull` there"
    said = " ".join(str(error).split())
    if "trust_remote_code" in said:
        return "it runs its own code. If you trust that code, use wuglab.load(..., trust_remote_code=True)"
    if isinstance(error, pickle.UnpicklingError):
        return (
            "its .bin weights are damaged, or hold more than tensors. They are read only by torch's "
            "weights-only loader, since a pickle can run code. Download them again, or use safetensors"
        )
    if (
        isinstance(error, SafetensorError | EOFError | struct.error)
        or "PytorchStreamReader" in said
        or "EOF" in said
    ):
        return f"its weights are truncated or damaged ({said[:100]}). Download or copy them again"
    return said[:300].rstrip(".") or type(error).__name__


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Quieten the library's advice, and turn its failures into one message."""
    logging = transformers.utils.logging
    with _LOADING:
        verbosity, conversion = logging.get_verbosity(), os.environ.get(_NO_CONVERSION)
        try:
            logging.set_verbosity_error()
            os.environ[_NO_CONVERSION] = "1"
            yield
        except WuglabError:
            raise
        except Exception as error:  # a damaged file raises whatever its parser does
            raise WuglabError(f"Cannot load the model '{name}': {_cause(name, error)}.") from None
        finally:
            logging.set_verbosity(verbosity)
            os.environ.pop(_NO_CONVERSION, None)
            os.environ.update({} if conversion is None else {_NO_CONVERSION: conversion})


def empty_network(location: Location, trust_remote_code: bool = False) -> Any:
    """The model without its weights, for its kind and size."""
    base = location.base or location
    with _reading(base.name), torch.device("meta"):
        config = transformers.AutoConfig.from_pretrained(
            base.name, revision=base.revision, trust_remote_code=trust_remote_code
        )
        auto = getattr(transformers, _AUTO_CLASSES[kind_of(config)])
        return auto.from_config(config, trust_remote_code=trust_remote_code)


def load_network(location: Location, device: str, dtype: str, trust_remote_code: bool) -> Any:
    """The model with its weights, and with its adapter if it has one."""
    base, empty = location.base or location, empty_network(location, trust_remote_code)
    target = choose_device(device)
    dtype = choose_dtype(dtype, target)
    device_map = place(base.name, empty.num_parameters(), dtype, target)
    with _reading(base.name):
        network, report = type(empty).from_pretrained(
            base.name,
            revision=base.revision,
            dtype=getattr(torch, dtype),
            device_map=None if target.type == "cpu" else device_map,
            weights_only=True,
            output_loading_info=True,
        )
    if report["missing_keys"]:
        raise WuglabError(
            f"'{base.name}' lacks weights that a language model needs (such as "
            f"{min(report['missing_keys'])}), so its scores would be random. Use a checkpoint that was "
            "trained to predict words."
        )
    if any(parameter.is_meta for parameter in network.parameters()):
        raise WuglabError(f"{base.name} is too large for the GPUs' memory. Use a smaller model or more GPUs.")
    if location.base:
        network = _with_adapter(network, location)
    return network.requires_grad_(False)


def _with_adapter(network: Any, adapter: Location) -> Any:
    """One that was trained with added tokens holds whole embeddings, and the network is resized for them."""
    revision = adapter.revision and adapter.folder.name
    with _reading(adapter.name):
        from peft import PeftModel, load_peft_weights

        layers = [network.get_input_embeddings(), network.get_output_embeddings()]
        names = [
            next(name for name, module in network.named_modules() if module is layer) for layer in layers
        ]
        saved = load_peft_weights(adapter.name, device="cpu", revision=revision)
        rows = [
            next(
                (len(v) for k, v in saved.items() if k.endswith((f"{n}.weight", f"{n}.base_layer.weight"))), 0
            )
            for n in names
        ]
        if max(rows) not in (0, len(layers[0].weight)):
            if min(rows) == 0 and layers[0].weight is not layers[1].weight:
                raise WuglabError(
                    f"The adapter {adapter.name} adds tokens, but lacks their vectors in "
                    f"{names[rows.index(0)]}. "
                    "Save it with save_embedding_layers=True."
                )
            network.resize_token_embeddings(max(rows), mean_resizing=False)
        return PeftModel.from_pretrained(
            network, adapter.name, revision=revision, torch_device="cpu", strict_adapter_check="error"
        ).get_base_model()


def load_tokenizer(name: str, revision: str | None, trust_remote_code: bool) -> Any:
    with _reading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, revision=revision, trust_remote_code=trust_remote_code
        )
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise WuglabError(f"'{name}' has no tokenizer. Save the model's tokenizer in the same folder.")
    return tokenizer


def without_video(processor_class: Any) -> Any:
    """The processor class less its video part, which alone would need torchvision."""
    parts = [part for part in processor_class.get_attributes() if part != "video_processor"]
    return type(
        processor_class.__name__, (processor_class,), {"get_attributes": classmethod(lambda _: parts)}
    )


def load_processor(name: str, revision: str | None, config: Any) -> Any:
    with _reading(name):
        return without_video(transformers.PROCESSOR_MAPPING[type(config)]).from_pretrained(
            name, revision=revision, trust_remote_code=False
        )


def _holder(location: Location, *files: str) -> Location:
    """An adapter if it has one of these files of its own, and otherwise its base."""
    if location.base:
        with _reading(location.name):
            for file in files:
                if transformers.utils.cached_file(
                    location.name,
                    file,
                    revision=location.revision,
                    _raise_exceptions_for_missing_entries=False,
                ):
                    return location
    return location.base or location


def load_readers(location: Location, config: Any, trust_remote_code: bool = False) -> tuple[Any, Any]:
    """The tokenizer, and the processor if the model takes images."""
    words = _holder(location, "tokenizer_config.json")
    if kind_of(config) != "vision":
        return load_tokenizer(words.name, words.revision, trust_remote_code), None
    images = _holder(location, "processor_config.json", "preprocessor_config.json")
    processor = load_processor(images.name, images.revision, config)
    if words is not images:
        return load_tokenizer(words.name, words.revision, trust_remote_code), processor
    return processor.tokenizer, processor

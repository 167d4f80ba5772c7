"""Getting a stock Hugging Face model with its tokenizer and processor."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from wuglab.errors import WuglabError
from wuglab.models.devices import choose_device, choose_dtype, place
from wuglab.models.families import kind_of
from wuglab.models.pictures import Pictures
from wuglab.models.tokens import Tokens

_AUTO_CLASSES = {
    "causal": "AutoModelForCausalLM",
    "vision": "AutoModelForImageTextToText",
    "masked": "AutoModelForMaskedLM",
    "seq2seq": "AutoModelForSeq2SeqLM",
}


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Quieten the library's advice, and turn its failures into one message."""
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except WuglabError:
        raise
    except (OSError, ValueError, ImportError, KeyError) as error:
        reason = " ".join(str(error).split())[:300]
        if "trust_remote_code" in str(error):
            reason = (
                "it runs its own code. If you trust that code, use wuglab.load(..., trust_remote_code=True)"
            )
        elif "safetensors" in str(error):
            reason += " Only safetensors weights are read, since a pickle can run code"
        raise WuglabError(f"Cannot load the model '{name}': {reason}.") from None
    finally:
        logging.set_verbosity(verbosity)


def outline(name: str, revision: str | None = None, trust_remote_code: bool = False) -> Any:
    """The model without its weights, for its kind and size."""
    with _reading(name), torch.device("meta"):
        config = transformers.AutoConfig.from_pretrained(
            name, revision=revision, trust_remote_code=trust_remote_code
        )
        auto = getattr(transformers, _AUTO_CLASSES[kind_of(config)])
        return auto.from_config(config, trust_remote_code=trust_remote_code)


def load_network(name: str, revision: str | None, device: str, dtype: str, trust_remote_code: bool) -> Any:
    empty = outline(name, revision, trust_remote_code)
    target = choose_device(device)
    dtype = choose_dtype(dtype, target)
    device_map = place(name, empty.num_parameters(), dtype, target)
    with _reading(name):
        network, report = type(empty).from_pretrained(
            name,
            revision=revision,
            dtype=getattr(torch, dtype),
            device_map=None if target.type == "cpu" else device_map,
            use_safetensors=True,
            output_loading_info=True,
        )
    if report["missing_keys"]:
        raise WuglabError(
            f"'{name}' lacks weights that a language model needs (such as {min(report['missing_keys'])}), so "
            "its scores would be random. Use a checkpoint that was trained to predict words."
        )
    if any(parameter.is_meta for parameter in network.parameters()):
        raise WuglabError(f"{name} is too large for the GPUs' memory. Use a smaller model or more GPUs.")
    return network.requires_grad_(False)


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


def make_tokens(network: Any, tokenizer: Any, processor: Any = None, image_splitting: bool = True) -> Tokens:
    config = network.config
    rows = [
        part.weight.shape[0] for part in (network.get_input_embeddings(), network.get_output_embeddings())
    ]
    pictures = processor and Pictures(processor, config.image_token_id, image_splitting)
    return Tokens(tokenizer, config, kind_of(config), rows, pictures)


def load_readers(
    name: str, revision: str | None, config: Any, trust_remote_code: bool = False
) -> tuple[Any, Any]:
    """The tokenizer, and the processor if the model takes images."""
    if kind_of(config) != "vision":
        return load_tokenizer(name, revision, trust_remote_code), None
    processor = load_processor(name, revision, config)
    return processor.tokenizer, processor

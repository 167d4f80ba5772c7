"""The table of differences between model families. Everything else treats them alike."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Family:
    """Whether a family takes a prefix tree, and where its components are inside a block.

    `heads` and `mlp_post` are the inputs of the modules named, and `mlp_pre` is the output of its module.
    `tokenwise` names modules whose output for a token reaches no other token within the block.
    """

    tree: bool
    heads: str
    mlp_pre: str
    mlp_post: str
    tokenwise: tuple[str, ...] = ()


_GUESS = Family(True, "self_attn.o_proj", "mlp.gate_proj", "mlp.down_proj")
_LLAMA = replace(_GUESS, tokenwise=("self_attn.q_proj", "self_attn.o_proj", "mlp"))
_BERT = Family(
    False,
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
    ("attention.self.query", "attention.output.dense", "intermediate", "output.dense"),
)

FAMILIES = {
    "gpt2": Family(True, "attn.c_proj", "mlp.c_fc", "mlp.c_proj", ("attn.c_proj", "mlp")),
    "gpt_neox": Family(
        True, "attention.dense", "mlp.dense_h_to_4h", "mlp.dense_4h_to_h", ("attention.dense", "mlp")
    ),
    # ALiBi counts places in the row, so it takes no tree.
    "bloom": Family(False, "self_attention.dense", "mlp.dense_h_to_4h", "mlp.dense_4h_to_h"),
    **dict.fromkeys(("bert", "roberta", "xlm-roberta"), _BERT),
    **dict.fromkeys(("llama", "qwen2", "qwen3", "gemma2", "gemma3_text", "cohere"), _LLAMA),
    **dict.fromkeys(("idefics3", "qwen3_vl", "gemma3"), _LLAMA),
}

_WINDOW_SETTINGS = ("sliding_window", "window_size", "attention_chunk_size", "local_attention", "alibi")
_LENGTH_SETTINGS = (
    "max_position_embeddings",
    "max_seq_len",
    "max_target_positions",
    "max_decoder_position_embeddings",
)


def family_of(config: Any) -> Family:
    """A listed family, or a guess that the engine goes on to check."""
    if config.model_type in FAMILIES:
        return FAMILIES[config.model_type]
    text = config.get_text_config()
    layers = set(getattr(text, "layer_types", None) or ())
    # A short check would not reach the edge of a window, so a family with one gets no tree.
    local = any(getattr(text, name, None) for name in _WINDOW_SETTINGS) or layers - {"full_attention"}
    return replace(_GUESS, tree=not local)


def trusted(config: Any) -> bool:
    """Whether a model is of a listed causal family, and attends as that family does."""
    text = config.get_text_config()
    looks_ahead = getattr(text, "use_bidirectional_attention", False) or not getattr(text, "is_causal", True)
    return FAMILIES.get(config.model_type, _BERT) is not _BERT and not looks_ahead


def kind_of(config: Any) -> str:
    """`causal`, `vision` (causal, with images), `masked` or `seq2seq`."""
    from transformers.models.auto import modeling_auto as auto

    name = config.model_type
    if config.is_encoder_decoder:
        return "seq2seq"
    if name in auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES and hasattr(config, "vision_config"):
        return "vision"
    if name in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False):
        return "masked"
    return "causal"


def sliding_window(config: Any) -> int | None:
    """The window of the layers that have one."""
    text = config.get_text_config()
    return text.sliding_window if "sliding_attention" in (getattr(text, "layer_types", None) or ()) else None


def context_length(config: Any, tokenizer: Any) -> int:
    """The most tokens that one sequence may hold."""
    text = config.get_text_config()
    limits = [next(filter(None, (getattr(text, name, None) for name in _LENGTH_SETTINGS)), None)]
    rope = getattr(text, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":  # past this, every position in the batch is rescaled
        limits.append(rope.get("original_max_position_embeddings"))
    if kind_of(config) in ("masked", "seq2seq"):
        reserved = (
            (config.pad_token_id or 0) + 1 if "bert" in config.model_type and config.pad_token_id else 0
        )
        limits = [limits[0] and limits[0] - reserved, tokenizer.model_max_length]
    return min((limit for limit in limits if limit and 0 < limit < 10**9), default=2048)

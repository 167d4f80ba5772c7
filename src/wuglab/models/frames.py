"""What is fed before the user's text: a start token, or a chat."""

import copy
import json
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import Any

import jinja2

from wuglab.errors import WuglabError, require_choice

STARTS = ("auto", "none", "space")
_MARK = "WUGLABTEXT"
_TODAY = datetime(2025, 1, 1)  # a template that writes the date always gets this one


@dataclass(frozen=True)
class Frame:
    """What precedes a text: a start token, or a chat in which the user's turn is `chat`."""

    start: str = "auto"
    chat: str | None = None

    def __post_init__(self) -> None:
        require_choice("start", self.start, STARTS)
        if not isinstance(self.chat, str | None):
            raise WuglabError(f"The chat prompt is {self.chat!r:.60}. Give the user's turn as text.")
        if self.chat is not None and self.start != "auto":
            raise WuglabError("A chat frame brings its own start. Leave the start on auto.")


RAW = Frame()


def start_ids(network: Any, tokenizer: Any) -> tuple[int, ...]:
    """What precedes raw text: whatever the tokenizer puts first, or else the nearest thing to a start."""
    if network.config.is_encoder_decoder:
        return _decoder_start(network, tokenizer)
    found = tokenizer.backend_tokenizer.encode("a")
    added = takewhile(lambda place: found.special_tokens_mask[place], range(len(found)))
    if lead := tuple(found.ids[place] for place in added if found.attention_mask[place]):
        return lead
    configured = getattr(network.config.get_text_config(), "bos_token_id", None)
    special = configured in (i for i, token in tokenizer.added_tokens_decoder.items() if token.special)
    starts = (
        tokenizer.bos_token_id,
        tokenizer.cls_token_id,
        configured if special else None,
        tokenizer.eos_token_id,
    )
    return tuple(i for i in starts if i is not None)[:1]


def _decoder_start(network: Any, tokenizer: Any) -> tuple[int, ...]:
    """What `labels=` feeds a decoder before the text's first token, such as `</s><s>` or a language."""
    labels = copy.deepcopy(tokenizer)(text_target="a", return_tensors="pt")  # the call can change it
    ids, first = labels["input_ids"], labels.sequence_ids().index(0)
    if hasattr(network, "prepare_decoder_input_ids_from_labels"):
        try:
            return tuple(network.prepare_decoder_input_ids_from_labels(labels=ids)[0, : first + 1].tolist())
        except (ValueError, TypeError, AttributeError):  # its config names no start or no padding
            pass
    start = getattr(network.config, "decoder_start_token_id", None)
    return () if start is None else (start, *ids[0, :first].tolist())


def chat_template_owner(tokenizer: Any, processor: Any) -> Any:
    return next((part for part in (processor, tokenizer) if getattr(part, "chat_template", None)), None)


def _fixed_clock() -> str:
    """A macro in place of a template's `strftime_now`, since transformers lets no function be passed."""
    codes = {f"%{letter}": _TODAY.strftime(f"%{letter}") for letter in "aAbBcCdDeFgGhHIjmMpRSTuUVwWxXyYzZf"}
    codes |= {f"%-{code[1]}": value.lstrip("0 ") or "0" for code, value in codes.items()}
    return (
        "{% macro strftime_now(format) %}{% for part in format.split('%%') %}"
        "{% set found = namespace(text=part) %}"
        f"{{% for code, value in {json.dumps(codes)}.items() %}}"
        "{% set found.text = found.text.replace(code, value) %}{% endfor %}"
        "{{ found.text }}{{ '' if loop.last else '%' }}{% endfor %}{% endmacro +%}"
    )


def render_frame(tokenizer: Any, processor: Any, prompt: str, image: bool) -> str:
    """The user's turn and the opening of the assistant's, as the model's own template writes them."""
    owner = chat_template_owner(tokenizer, processor)
    if owner is None:
        raise WuglabError("This model has no chat template. Leave out the chat prompt to score raw text.")

    def content(text: str, with_image: bool = False) -> Any:
        parts = [{"type": "image"}] * with_image + [{"type": "text", "text": text}]
        return parts if owner is processor or image else text

    turns = [
        {"role": "user", "content": content(prompt, image)},
        {"role": "assistant", "content": content(_MARK)},
    ]
    try:
        template = (
            owner.chat_template["default"] if isinstance(owner.chat_template, dict) else owner.chat_template
        )
        template = _fixed_clock() + template if "strftime_now" in template else template
        rendered = owner.apply_chat_template(turns, chat_template=template, tokenize=False)
        return rendered[: rendered.rindex(_MARK)]
    except (jinja2.TemplateError, KeyError, ValueError, TypeError) as error:
        raise WuglabError(f"The model's chat template failed ({error}). Leave out the chat prompt.") from None

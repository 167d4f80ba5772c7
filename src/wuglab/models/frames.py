"""What is fed before the user's text: a start token, or a chat."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Any

import jinja2

from wuglab.errors import WuglabError, require_choice

STARTS = ("auto", "none", "space")
_MARK = "WUGLABTEXT"
_ASKS_FOR_DATE = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_TODAY = date(2025, 1, 1)  # a template that writes the date always gets this one


@dataclass(frozen=True)
class Frame:
    """What precedes a text: a start token, or a chat in which the user's turn is `chat`."""

    start: str = "auto"
    chat: str | None = None

    def __post_init__(self) -> None:
        require_choice("start", self.start, STARTS)
        if self.chat is not None and self.start != "auto":
            raise WuglabError("A chat frame brings its own start. Leave the start on auto.")


RAW = Frame()


def chat_template_owner(tokenizer: Any, processor: Any) -> Any:
    return next((part for part in (processor, tokenizer) if getattr(part, "chat_template", None)), None)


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
    template = (
        owner.chat_template["default"] if isinstance(owner.chat_template, dict) else owner.chat_template
    )
    template = _ASKS_FOR_DATE.sub(lambda call: repr(_TODAY.strftime(call[2])), template)
    try:
        rendered = owner.apply_chat_template(turns, chat_template=template, tokenize=False)
    except jinja2.TemplateError as error:
        raise WuglabError(f"The model's chat template failed ({error}). Leave out the chat prompt.") from None
    return rendered[: rendered.rindex(_MARK)]

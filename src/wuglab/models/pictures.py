"""Images, and the tokens and pixels that a model's processor makes of them."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from wuglab.errors import WuglabError
from wuglab.store.digests import digest


def open_image(source: Any) -> Image.Image:
    """The image upright, in RGB, with white behind any transparency."""
    try:
        image = ImageOps.exif_transpose(source if isinstance(source, Image.Image) else Image.open(source))
        layered = image.convert("RGBA")
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), layered).convert("RGB")
    except (OSError, AttributeError, ValueError, TypeError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or "it is not an image, or is damaged"
        raise WuglabError(f"cannot open the image {source}: {reason}. Check the file.") from None


@dataclass(frozen=True, order=True)
class Picture:
    """An image in its frame. `ids` run through the last image token, and `tail` is the rest of the frame."""

    key: str
    ids: tuple[int, ...] = field(compare=False)
    tail: str = field(compare=False)
    source: Any = field(compare=False)
    frame: str = field(compare=False)


class PictureEncoder:
    """Runs the model's processor. Pixels are made again when needed, so many images take little memory."""

    def __init__(self, processor: Any, image_token: int, splitting: bool) -> None:
        self.processor, self.image_token = processor, image_token
        self._framed: dict[tuple[tuple[int, int], str], tuple[tuple[int, ...], str]] = {}
        splits = getattr(processor.image_processor, "do_image_splitting", False)
        self._options = {"do_image_splitting": False} if splits and not splitting else {}

    @property
    def digest(self) -> str:
        """Of the settings that decide what becomes of an image's pixels."""
        return digest([self.processor.image_processor.to_json_string(), self._options])

    @property
    def placeholder(self) -> str:
        """What stands for an image in raw text."""
        names = (
            "vision_start_token",
            "boi_token" if hasattr(self.processor, "boi_token") else "image_token",
            "vision_end_token",
        )
        return "".join(str(getattr(self.processor, name, "")) for name in names)

    def mark_in(self, text: str) -> str | None:
        """The model's own mark for an image, if the text holds it."""
        marks = (str(getattr(self.processor, name, "")) for name in ("image_token", "boi_token"))
        return next((mark for mark in marks if mark and mark in text), None)

    def _process(self, image: Image.Image, frame: str) -> dict[str, Any]:
        return dict(
            self.processor(
                text=[frame], images=[[image]], add_special_tokens=False, return_tensors="pt", **self._options
            )
        )

    def prepare(self, source: str | Path | Image.Image, frame: str) -> Picture:
        image = open_image(source)
        if (image.size, frame) not in self._framed:  # the tokens depend on the size alone
            ids = self._process(image, frame)["input_ids"][0].tolist()
            cut = len(ids) - ids[::-1].index(self.image_token)
            rest = self.processor.tokenizer.decode(ids[cut:], clean_up_tokenization_spaces=False)
            self._framed[image.size, frame] = tuple(ids[:cut]), rest or "\n"
        own, tail = self._framed[image.size, frame]
        key = hashlib.sha256(repr((image.size, own)).encode() + image.tobytes()).hexdigest()
        return Picture(key, own, tail, source, frame)

    def inputs(self, picture: Picture) -> dict[str, Any]:
        """What the model is given for the picture's own tokens."""
        inputs = self._process(open_image(picture.source), picture.frame)
        shape = inputs["input_ids"].shape
        return {
            name: value[:, : len(picture.ids)] if value.shape == shape and "image" not in name else value
            for name, value in inputs.items()
        }

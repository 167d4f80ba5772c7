"""Pictures drawn from a seed. A seed fixes the look and the amount of ink, whatever the number of things."""

import colorsys
import math
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageOps

SIDE, MAX_COUNT = 512, 9
_SPRITE = 400

Colour = tuple[int, int, int]


def _shade(hue: float, saturation: float, value: float) -> Colour:
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue % 1, saturation, value))
    return red, green, blue


def _oval(
    pen: ImageDraw.ImageDraw,
    x: float,
    y: float,
    wide: float,
    high: float,
    fill: Colour | str,
    line: Colour | None = None,
) -> None:
    pen.ellipse((x - wide, y - high, x + wide, y + high), fill=fill, outline=line, width=5)


def _creature(pen: ImageDraw.ImageDraw, look: np.random.Generator, pose: np.random.Generator) -> None:
    hue, wide, high = look.random(), look.uniform(85, 120), look.uniform(85, 120)
    coat, line, belly = _shade(hue, 0.65, 0.88), _shade(hue, 0.8, 0.35), _shade(hue, 0.25, 1)
    crown, spots, eye = look.integers(3), look.integers(2), look.uniform(20, 28)
    x, y = _SPRITE / 2, _SPRITE / 2 + 15
    for side in (-1, 1):
        _oval(pen, x + side * wide * 0.45, y + high + pose.uniform(-8, 10), 36, 22, coat, line)
        hand = (x + side * (wide + 35), y + pose.uniform(-55, 55))
        pen.line((x + side * wide * 0.8, y + 10, *hand), fill=line, width=14)
        _oval(pen, *hand, 17, 17, coat, line)
        tip = (x + side * wide * 0.7, y - high - 45)
        if crown == 0:
            _oval(pen, x + side * wide * 0.6, y - high * 0.9, 30, 46, coat, line)
        elif crown == 1:
            pen.polygon(
                [(x + side * wide * 0.15, y - high * 0.8), tip, (x + side * wide * 0.8, y - high * 0.4)],
                coat,
                line,
                5,
            )
        else:
            pen.line((x + side * wide * 0.3, y - high * 0.8, *tip), fill=line, width=8)
            _oval(pen, *tip, 15, 15, belly, line)
    _oval(pen, x, y, wide, high, coat, line)
    _oval(pen, x, y + high * 0.55, wide * 0.5, high * 0.3, belly)
    gaze = pose.uniform(-7, 7, 2)
    for side in (-1, 1):
        _oval(pen, x + side * wide * 0.36, y - high * 0.35, eye, eye, "white", line)
        _oval(
            pen, x + side * wide * 0.36 + gaze[0], y - high * 0.35 + gaze[1], eye * 0.45, eye * 0.45, "black"
        )
        if spots:
            _oval(pen, x + side * wide * 0.7, y + 5, 11, 11, belly)
    pen.arc((x - 32, y - 25, x + 32, y + 20), 20, 160, fill=line, width=6)


def _object(pen: ImageDraw.ImageDraw, look: np.random.Generator, _: np.random.Generator) -> None:
    hue, corners = look.random(), int(look.choice([4, 6, 8, 48]))
    pen.regular_polygon(
        (200, 200, 150), corners, fill=_shade(hue, 0.6, 0.8), outline=_shade(hue, 0.8, 0.4), width=8
    )
    _oval(pen, 160, 155, 32, 22, _shade(hue, 0.2, 1))


def _heap(pen: ImageDraw.ImageDraw, look: np.random.Generator, pose: np.random.Generator) -> None:
    hue, high, lean = look.random(), pose.uniform(170, 230), pose.uniform(-0.12, 0.12)

    def top(across: float) -> float:
        return 310 - high * math.cos(across * math.pi / 2) ** 1.6 * (1 + lean * across)

    pen.polygon([(200 + 185 * u, top(u)) for u in np.linspace(-0.999, 0.999, 60)], fill=_shade(hue, 0.6, 0.8))
    for across, up, light in pose.uniform((-0.98, 0, -0.2), (0.98, 1, 0.2), (5000, 3)):
        x, y = 200 + 185 * across, 310 + (top(across) - 310) * up
        pen.rectangle((x - 1, y - 1, x + 1, y + 1), fill=_shade(hue, 0.6, 0.75 + light - 0.05 * across))


SUBJECTS: dict[str, Callable[[ImageDraw.ImageDraw, np.random.Generator, np.random.Generator], None]] = {
    "creatures": _creature,
    "objects": _object,
    "heap": _heap,
}


def draw(subject: str, counts: Sequence[int], seed: int) -> Image.Image:
    """One picture, with one of the `counts` of the subject, none overlapping another."""
    scene = np.random.default_rng([seed, 0])
    picture = Image.new("RGB", (SIDE, SIDE), _shade(scene.random(), 0.07, 0.98))
    ink, count = scene.uniform(0.07, 0.15) * SIDE**2, counts[seed % len(counts)]
    across = math.ceil(math.sqrt(count))
    cell = SIDE // across
    for number, place in enumerate(scene.permutation(across**2)[:count].tolist()):
        pose, sprite = np.random.default_rng([seed, 2, number]), Image.new("RGBA", (_SPRITE, _SPRITE))
        SUBJECTS[subject](ImageDraw.Draw(sprite), np.random.default_rng([seed, 1]), pose)
        if subject != "heap":
            sprite = sprite.rotate(pose.uniform(-12, 12), Image.Resampling.BICUBIC, expand=True)
        sprite = ImageOps.mirror(sprite) if pose.random() < 0.5 else sprite
        sprite = sprite.crop(sprite.getbbox())
        scale = math.sqrt(ink / count / (np.asarray(sprite)[..., 3].sum() / 255))
        sprite = sprite.resize(
            (round(sprite.width * scale), round(sprite.height * scale)), Image.Resampling.LANCZOS
        )
        room = np.maximum(cell - np.array(sprite.size), 0)
        x, y = (np.array(divmod(place, across)) * cell + pose.random(2) * room).astype(int).tolist()
        picture.paste(sprite, (min(x, SIDE - sprite.width), min(y, SIDE - sprite.height)), sprite)
    return picture

"""Run the demo with exposures that differ in something other than number, and print each verdict.

python scripts/placebo_studies.py FOLDER

The sentences are model-written. The runs are kept in FOLDER, and resume.
"""

import sys
from pathlib import Path

import pandas as pd
from PIL import Image, ImageFilter, ImageOps

import wuglab
from wuglab.stimuli.drawing import SIDE, draw

PICTURES = 24
NEUTRAL = (
    "We fed the {}.|I like the {}.|She drew the {}.|Look at the {}.|Nobody noticed the {}.|"
    "He followed the {}.|They talked about the {}.|My aunt adopted the {}.|At dusk we heard the {}.|"
    "The {} slept.|The {} ran away.|Who found the {}?|I photographed the {}.|The {} might swim.|"
    "We waited for the {}."
).split("|")


def after(words, frames=NEUTRAL):
    """An exposure for each frame, with the words before the noun in turn."""
    words = words.split(",")
    return [frame.format(words[n % len(words)] + " {}") for n, frame in enumerate(frames)]


def determined(words):
    return after(words, [frame.replace("the {}", "{}") for frame in NEUTRAL if "the {}" in frame])


def objects_of(verbs):
    people = ["She", "We", "He", "They", "I"] * 2
    return [f"{person} {verb} the {{}}." for person, verb in zip(people, verbs.split(","), strict=True)]


TEXTS = {
    "big, small": (after("big"), after("small")),
    "dry, wet": (after("dry"), after("wet")),
    "old, young": (after("old"), after("young")),
    "his, her": (determined("his"), determined("her")),
    "size": (
        after("huge,giant,tall,large,enormous,vast,bulky,massive"),
        after("tiny,little,short,small,minute,slim,wee,puny"),
    ),
    "colour": (
        after("red,orange,yellow,pink,golden,scarlet,brown,amber"),
        after("blue,green,purple,grey,silver,violet,teal,indigo"),
    ),
    "praise": (
        after("good,kind,lovely,gentle,clever,sweet,brave,noble"),
        after("bad,cruel,ugly,nasty,stupid,rude,wicked,vile"),
    ),
    "colour, mood": (
        after("red,green,black,white,blue,brown,pink,yellow"),
        after("happy,sad,angry,calm,nervous,proud,shy,bored"),
    ),
    "animacy": (
        objects_of("thanked,hired,married,greeted,invited,warned,hugged,phoned,scolded,taught"),
        objects_of("repaired,unplugged,installed,polished,assembled,bought,painted,oiled,sold,dented"),
    ),
    "food, places": (
        objects_of("ate,cooked,tasted,peeled,sliced,fried,chewed,baked,boiled,swallowed"),
        objects_of("visited,entered,left,toured,reached,crossed,explored,mapped,approached,circled"),
    ),
    "both singular": (determined("a,one,every,that,a lone"), determined("this,each,another,a single,either")),
    "both plural": (determined("two,many,these,a few,ten"), determined("three,several,those,both,lots of")),
}


def on_ground(picture, side, left):
    ground = Image.new("RGB", picture.size, picture.getpixel((0, 0)))
    ground.paste(picture.resize((side, side)), (left, (SIDE - side) // 2))
    return ground


def drawn(subject="creatures", count=1, change=lambda picture: picture):
    return lambda seed: change(draw(subject, [count], seed))


DRAWINGS = {
    "large, small": (drawn(), drawn(change=lambda p: on_ground(p, SIDE // 2, SIDE // 4))),
    "left, right": tuple(drawn(change=lambda p, x=x: on_ground(p, SIDE // 2, x)) for x in (0, SIDE // 2)),
    "grey, coloured": (drawn(change=ImageOps.grayscale), drawn()),
    "light, dark": (drawn(count=3), drawn(count=3, change=ImageOps.invert)),
    "upright, upside down": (drawn(), drawn(change=ImageOps.flip)),
    "blurred, sharp": (
        drawn(count=3, change=lambda p: p.filter(ImageFilter.GaussianBlur(8))),
        drawn(count=3),
    ),
    "a creature, an object": (drawn(), drawn("objects")),
    "objects, creatures": (drawn("objects", 3), drawn(count=3)),
}


def studies(folder):
    """Each study's name, its cue, and its settings."""
    for name, (first, second) in TEXTS.items():
        pairs = zip(first, second, strict=True)
        sentences = [text.format(word) for pair in pairs for text, word in zip(pair, ("[wug]", "[wugs]"))]
        yield name, "language", {"language.sentences": sentences, "language.development": []}
    for number, (name, painters) in enumerate(DRAWINGS.items()):
        settings = {}
        for level, paint in zip(("sg", "pl"), painters):
            (own := folder / f"pictures-{number}-{level}").mkdir(parents=True, exist_ok=True)
            for seed in range(PICTURES):
                paint(seed).save(own / f"{seed:02}.png")
            settings[f"vision.pictures.{level}"] = {"folder": str(own)}
        yield name, "vision", settings


def main(folder):
    print("| Cue | The exposures differ in | Swap accuracy | Margin | Verdict |\n|---|---|---|---|---|")
    for number, (name, cue, settings) in enumerate(studies(folder)):
        settings |= {"cues": cue, "analyses": "behaviour", "behaviour.baselines": []}
        tables = wuglab.run("demo", settings=settings, out=folder / str(number)).with_name("tables")
        found = pd.read_csv(tables / "findings.csv").set_index("question").loc[f"learned_{cue}"]
        margins = pd.read_parquet(tables / "margins_by_item.parquet").groupby("condition")
        margins = (
            margins[["margin_first", "margin_second", "matching_first", "matching_second"]]
            .mean()
            .mean(axis=1)
        )
        swap = "{estimate:.2f} [{low:.2f}, {high:.2f}]".format(**found)
        print(
            f"| {cue} | {name} | {swap} | {margins[cue] / margins['real']:.0%} | {found['verdict']} |",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

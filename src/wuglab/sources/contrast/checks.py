"""That the parts of a contrast's study file fit together. Each fault raises ValueError with its remedy."""

from collections import Counter
from typing import TYPE_CHECKING

from wuglab.errors import suggest
from wuglab.stimuli.cues import words_in_exposure
from wuglab.stimuli.templates import entry_of, list_of, slots_of
from wuglab.store.digests import digest

if TYPE_CHECKING:
    from wuglab.sources.contrast import Contrast


def check_lexicon(stimuli: "Contrast") -> None:
    c, size = stimuli.contrast, len(stimuli.contrast.levels)
    if bool(stimuli.templates) == bool(stimuli.test):
        raise ValueError(
            "a contrast is tested on [[templates]] or on a [test] table. "
            "Give one; templates = [] drops those of a study that this extends."
        )
    if bool(stimuli.test) == bool(c.target) or (stimuli.test and (c.opposite or not stimuli.cues)):
        raise ValueError(
            "a [test] table compares new words in each of its sentences, so it needs 'cues', and no "
            "'contrast.target' or 'contrast.opposite'."
            if stimuli.test
            else "the key 'contrast.target' is missing. Add it."
        )
    if len(set(c.levels)) < size or c.slot == c.target or {c.slot, c.target} & set(c.opposite):
        raise ValueError(
            "[contrast] needs different levels, and a slot, a target and opposite lists that are not the "
            "same."
        )
    for name in (c.slot, c.target or c.slot, c.placebo or c.slot, *c.opposite, *c.held_out):
        if name not in stimuli.lexicon:
            raise ValueError(
                f"[contrast] names the list '{name}', which [lexicon] lacks. {suggest(name, stimuli.lexicon)}"
            )
    # How many of an entry's forms must differ. A target may be the same in two of three levels.
    agreeing = [*map(stimuli.target_of, stimuli.templates), *c.opposite]
    different = {c.slot: size, c.placebo: size} | dict.fromkeys(agreeing, 2)
    lists = {
        f"lexicon.{name}": (entries, different.get(name, 1)) for name, entries in stimuli.lexicon.items()
    }
    if stimuli.words:
        lists |= {f"words.{key}": (getattr(stimuli.words, key), size) for key in ("anchors", "reference")}
    for key, (entries, least) in lists.items():
        for entry, count in Counter(entries).items():
            forms = entry_of(entry)
            if not all(forms) or len(forms) not in (1, size) or len(set(forms)) < least or count > 1:
                shape = f"with {least} different forms" if least > 1 else "or with one form"
                raise ValueError(
                    f"'{key}' has the entry '{entry}'. "
                    f"Write each entry once, as '{'/'.join(c.levels)}' {shape}."
                )
    stimuli.lists("test")


def check_templates(stimuli: "Contrast") -> None:
    c = stimuli.contrast
    for number, template in enumerate(stimuli.templates, 1):
        slots = slots_of(template.text)
        if slots.count(c.slot) != 1 or slots.count(stimuli.target_of(template)) != 1:
            raise ValueError(f"template {number} needs {{{c.slot}}} and {{{c.target}}}, once each.")
    names = [c.name, "template", *["levels"] * (len(c.levels) > 2), *stimuli.cells[0]]
    for name, count in Counter(names).items():
        if count > 1 or not name.isidentifier():
            raise ValueError(f"a factor cannot be called '{name}'. Rename it.")


def check_sentences(stimuli: "Contrast") -> None:
    """The exposures of the cue `language`."""
    assert stimuli.words and stimuli.language
    names = stimuli.words.names

    for key, held_out in (("sentences", False), ("development", True)):
        given = getattr(stimuli.language, key)
        for slot in (slot for text in given for slot in slots_of(text)):
            if list_of(slot, stimuli.lexicon) not in stimuli.lexicon:
                raise ValueError(f"'language.{key}' has the slot {{{slot}}}, which [lexicon] lacks.")
        for number, text in enumerate(given, 1):
            words_in_exposure(text, names, f"'language.{key}', entry {number}")
        for name, count in zip(names, stimuli.exposure_counts(held_out) if given else []):
            if not count:
                cause = " within 'language.development_size'" * held_out
                raise ValueError(f"'language.{key}' has no sentence for {name}{cause}. Add one.")
    for sentence in set(stimuli.sentences(False)) & set(stimuli.sentences(True)):
        raise ValueError(f"'{sentence}' is both taught and held out. Take it out of 'language.development'.")
    for part in stimuli.test.table if stimuli.test else []:
        own = names[part.word_set * len(stimuli.contrast.levels) :]
        tested = {name.join(frame) for frames in part.items for frame, name in zip(frames, own)}
        for sentence in sorted(tested.intersection(stimuli.sentences(False))):
            raise ValueError(f"'{sentence}' is both taught and tested. Take it out of one of them.")


def _bracketed(name: str) -> bool:
    return name[:1] + name[-1:] == "[]"


def check_exposures(stimuli: "Contrast") -> None:
    for table in sorted({"words", *stimuli.cues}):
        if getattr(stimuli, table) is None:
            raise ValueError(f"the cues {stimuli.cues} need a [{table}] table. Add it, or change 'cues'.")
    assert stimuli.words
    names, levels = stimuli.words.names, stimuli.contrast.levels
    if (
        not names
        or len(set(names)) < len(names)
        or len(names) % len(levels)
        or not all(map(_bracketed, names))
    ):
        raise ValueError(
            f"'words.names' needs {len(levels)} different names in square brackets, such as '[wug]': one for "
            "each level. More such sets may follow."
        )
    if "language" in stimuli.cues:
        check_sentences(stimuli)
    if stimuli.vision and "vision" in stimuli.cues:
        for number, caption in enumerate(stimuli.vision.captions, 1):
            if slots_of(caption) != ["word"] or any(name in caption for name in names):
                raise ValueError(
                    f"'vision.captions', entry {number}: the exposure '{caption}' needs {{word}}, once, "
                    "for the new word."
                )
        if set(stimuli.vision.pictures) != set(levels):
            raise ValueError(f"'vision.pictures' needs one entry for each level: {', '.join(levels)}.")
        if len({digest(own.files or own) for own in stimuli.vision.pictures.values()}) < len(levels):
            raise ValueError("'vision.pictures' are the same for two levels. Make them differ.")

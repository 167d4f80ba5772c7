"""That the parts of a contrast's study file fit together. Each fault raises ValueError with its remedy."""

from collections import Counter
from typing import TYPE_CHECKING

from wuglab.errors import suggest
from wuglab.stimuli.templates import entry_of, list_of, slots_of
from wuglab.stimuli.text import word_in

if TYPE_CHECKING:
    from wuglab.study.contrast.spec import Spec

_OUR_COLUMNS = set(
    """model condition seed item template unit cell method layer cue odds accuracy swap_accuracy component top
    mean low high n measure level sentence word movement x y""".split()
)


def check(study: "Spec") -> None:
    _check_lexicon(study)
    _check_templates(study)
    if study.cues:
        _check_exposures(study)
    elif needy := {"movement", "sweep", "generation"} & set(study.analyses):
        raise ValueError(
            f"the analysis '{min(needy)}' is about new words. Give the study 'cues', or drop it."
        )
    if "mechanisms" in study.analyses and study.contrast.slot not in study.contrast.held_out:
        raise ValueError(
            "mechanisms must be tested on other words than they are fitted on. "
            f"Add '{study.contrast.slot}' to 'contrast.held_out'."
        )


def _check_lexicon(study: "Spec") -> None:
    c = study.contrast
    if len(set(c.levels)) < 2 or c.slot == c.target or c.name in _OUR_COLUMNS:
        raise ValueError(
            "[contrast] needs two different levels, a slot that is not the target, and a name of its own."
        )
    for name in (c.slot, c.target, *c.opposite, *c.held_out):
        if name not in study.lexicon:
            raise ValueError(
                f"[contrast] names the list '{name}', which [lexicon] lacks. {suggest(name, study.lexicon)}"
            )
    lists = {
        f"lexicon.{name}": (entries, name in (c.slot, c.target, *c.opposite))
        for name, entries in study.lexicon.items()
    }
    if study.words:
        lists |= {
            "words.anchors": (study.words.anchors, True),
            "words.reference": (study.words.reference, True),
        }
    for key, (entries, paired) in lists.items():
        for entry, count in Counter(entries).items():
            forms = entry_of(entry)
            if not all(forms) or len(forms) > 2 or (paired and len(set(forms)) < 2) or count > 1:
                shape = (
                    f"once, as '{'/'.join(c.levels)}' with two different forms"
                    if paired
                    else "once, with one form or two"
                )
                raise ValueError(f"'{key}' has the entry '{entry}'. Write each entry {shape}.")
    for split in study.splits:
        for name, left in study.design.lists(split).items():
            if not left:
                raise ValueError(
                    f"'lexicon.{name}' has no entry left for {split} items. A held-out list needs at least 4."
                )


def _check_templates(study: "Spec") -> None:
    c, factors = study.contrast, [t.factors for t in study.templates]
    for number, template in enumerate(study.templates, 1):
        slots = slots_of(template.text)
        if slots.count(c.slot) != 1 or slots.count(c.target) != 1:
            raise ValueError(f"template {number} needs {{{c.slot}}} and {{{c.target}}}, once each.")
        for slot in slots:
            if list_of(slot) not in study.lexicon:
                raise ValueError(
                    f"template {number} has the slot {{{slot}}}, which [lexicon] lacks. "
                    f"{suggest(slot, study.lexicon)}"
                )
        for name in template.factors.keys() ^ factors[0].keys():
            raise ValueError(
                f"the factor '{name}' is in only some templates (see template {number}). Give all the "
                "same keys."
            )
        for name in template.factors:
            if name in _OUR_COLUMNS or not name.isidentifier():
                raise ValueError(f"a factor cannot be called '{name}'. Rename it.")
            if type(template.factors[name]) is not type(factors[0][name]):
                raise ValueError(
                    f"the factor '{name}' is a number in some templates and text in others. Choose one."
                )
    if "mechanisms" in study.analyses and not study.causal_templates():
        raise ValueError(
            f"mechanisms need a template in which {{{c.target}}} follows {{{c.slot}}}. Add one, or drop them."
        )


def _check_exposures(study: "Spec") -> None:
    needed = {
        "words",
        *study.cues,
        *(["language"] if any(study.recipe_for(cue).stopping == "pairs" for cue in study.cues) else []),
    }
    for table in sorted(needed):
        if getattr(study, table) is None:
            raise ValueError(f"the cues {study.cues} need a [{table}] table. Add it, or change 'cues'.")
    assert study.words
    names = study.words.names
    if len(set(names)) < 2 or not all(name[:1] == "[" and name[-1:] == "]" for name in names):
        raise ValueError("'words.names' needs two different names in square brackets, such as '[wug]'.")
    if study.language and "language" in needed:
        for key in ("sentences", "development"):
            given = getattr(study.language, key)
            taught = Counter(
                word_in(text, names, f"'language.{key}', entry {n}") for n, text in enumerate(given, 1)
            )
            if min(taught[0], taught[1]) < 2:
                raise ValueError(
                    f"'language.{key}' needs at least two sentences for each of {', '.join(names)}."
                )
            for slot in (
                slot for text in given for slot in slots_of(text) if list_of(slot) not in study.lexicon
            ):
                raise ValueError(f"'language.{key}' has the slot {{{slot}}}, which [lexicon] lacks.")
        for sentence in set(study.sentences(False)) & set(study.sentences(True)):
            raise ValueError(
                f"'{sentence}' is both taught and held out. Take it out of 'language.development'."
            )
        kept = Counter(word_in(text, names, "") for text in study.sentences(True))
        if min(kept[0], kept[1]) < 2:
            raise ValueError(
                "'language.development_size' leaves a word with fewer than two sentences. Raise it."
            )
    if study.vision and "vision" in study.cues:
        for number, caption in enumerate(study.vision.captions, 1):
            if slots_of(caption) != ["word"] or any(name in caption for name in names):
                raise ValueError(
                    f"'vision.captions', entry {number}: the exposure '{caption}' needs {{word}}, once, "
                    "for the new word."
                )
        if set(study.vision.pictures) != set(study.contrast.levels):
            raise ValueError(
                f"'vision.pictures' needs one entry for each level: {', '.join(study.contrast.levels)}."
            )
        first, second = (pictures.files or pictures for pictures in study.vision.pictures.values())
        if first == second:
            raise ValueError("'vision.pictures' are the same for both levels. Make them differ.")

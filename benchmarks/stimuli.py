"""The benchmark's inputs. None of the engine's settings was chosen on them, except on BLiMP's
adjunct_island."""

from pathlib import Path

import pandas as pd

from wuglab.study.files import load_study


def agreement(count):
    """The wug study's items, at every number of attractors, in random order."""
    study = load_study("wug")
    design, each = study.design, max(count // 5, 700)
    rows = [
        design.pair(template.text, item, level)
        for template in study.templates
        for item in design.draw(template.text, design.lists("test"), each)
        for level in (0, 1)
    ]
    return pd.DataFrame(rows, columns=["sentence_good", "sentence_bad"]).sample(count, random_state=0)


def scope(count):
    """The scope study's English sentences, each with its two continuations."""
    study = load_study("scope")
    english, rows = study.language_files["en"], []
    for item in study.item_table().to_dict("records"):
        for construction in study.inverse:
            texts = english.realise(construction, item)
            rows += [
                (texts["sentence"] + ".", texts["opening"] + texts[reading]) for reading in ("one", "many")
            ]
    return pd.DataFrame(rows[:count], columns=["prefix", "continuation"])


def blimp(count, folder):
    """Pairs from every paradigm in the folder but the one that was tuned on."""
    files = [file for file in sorted(Path(folder).glob("*.jsonl")) if file.stem != "adjunct_island"]
    table = pd.concat(pd.read_json(file, lines=True) for file in files)
    return table.sample(count, random_state=0)[["sentence_good", "sentence_bad"]]


def sentences(count, folder):
    """Sentences that share little."""
    return pd.DataFrame({"sentence": blimp(count, folder)["sentence_good"]})


def agreement_pairs(count, split):
    """Bases and sources whose subjects differ in number, for interventions."""
    study = load_study("wug")
    design, template = study.design, study.templates[1].text
    items = design.draw(template, design.lists(split), count)
    sides = []
    for level in (0, 1):
        forms = [design.forms(item, level, others=n % 2) for n, item in enumerate(items)]
        rows = [
            (f"The {f['adjective']}", f["subject"], f["prep1"], "the", f["attractor1"], ("is", "are")[level])
            for f in forms
        ]
        sides.append(pd.DataFrame(rows, columns=[*REGIONS, "label"]))
    return sides


REGIONS = ["opening", "subject", "prep", "the", "attractor"]

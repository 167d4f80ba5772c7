"""The benchmark's inputs, which are model-written apart from BLiMP.

The engine's settings were chosen on `agreement`, `scope` and BLiMP's adjunct_island, and on none of the rest.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from wuglab.sources.contrast import minimal_pairs
from wuglab.sources.items import with_fixed_opposite
from wuglab.study.files import load_study

REGIONS = ["opening", "subject", "prep", "the", "attractor"]
PEOPLE = """author baker banker captain chef clerk coach dentist editor guard judge manager mayor minister
painter poet priest reporter senator surgeon tailor tourist waiter warden""".split()
THINGS = "book letter cake ticket map coat guitar bottle camera photo basket blanket".split()


def _drawn(count, *lists):
    """Rows of one word from each list, with no word twice."""
    random, rows = np.random.default_rng(0), {}
    while len(rows) < count:
        row = tuple(words[random.integers(len(words))] for words in lists)
        if len(set(row)) == len(row):
            rows[row] = None
    return list(rows)


def reflexives(count):
    """A reflexive across a relative clause, and then a full stop."""
    inner = "liked admired hated trusted called visited praised followed".split()
    outer = "hurt embarrassed doubted blamed injured defended taught introduced".split()
    rows = []
    for number, (a, b, verb, main) in enumerate(_drawn(count, PEOPLE, PEOPLE, inner, outer)):
        a, b, forms = (a + "s", b, (1, 0)) if number % 2 else (a, b + "s", (0, 1))
        rows.append([f"The {a} that the {b} {verb} {main} {('himself', 'themselves')[f]}." for f in forms])
    return pd.DataFrame(rows, columns=["sentence_good", "sentence_bad"])


def datives(count):
    """Structural priming: after a prime, both forms of the dative."""
    verbs, rows = "gave sent showed sold offered handed".split(), []
    for a, b, c, d, prime, verb, thing, other in _drawn(
        count // 2, *[PEOPLE] * 4, verbs, verbs, THINGS, THINGS
    ):
        prefix = f"The {a} {prime} the {b} a {thing}. The {c} {verb}"
        rows += [(prefix, f"the {d} a {other}."), (prefix, f"a {other} to the {d}.")]
    return pd.DataFrame(rows, columns=["prefix", "continuation"])


def agreement(count):
    """The wug study's items, at every number of attractors, in random order."""
    sets = load_study("wug", {"pool": max(count // 5, 700)}).stimuli.item_sets(None)
    return pd.concat(map(minimal_pairs, sets), ignore_index=True).sample(count, random_state=0)


def scope(count):
    """The scope study's English sentences, each with its two continuations."""
    study = load_study("scope").stimuli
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
    items = with_fixed_opposite(load_study("wug", {"pool": count}).stimuli.item_sets(None, split)[1])
    texts = items.texts.assign(
        The=items.texts["The"] + items.texts["adjective"], verb=["is", "are"] * (len(items) // 2)
    )
    table = texts.drop(columns="adjective").map(str.strip).set_axis([*REGIONS, "label"], axis=1)
    return [table[level::2].reset_index(drop=True) for level in (0, 1)]

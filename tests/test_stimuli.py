"""The bundled stimuli have the properties that their studies rest on."""

import re

import numpy as np
import pytest

from wuglab.analyses.base import Context
from wuglab.sources.contrast import minimal_pairs
from wuglab.sources.items import with_new_words
from wuglab.sources.scope.languages import ROLES
from wuglab.stimuli.drawing import draw
from wuglab.study.files import load_study

WUG = load_study("wug").stimuli


def test_agreement_items_have_the_papers_design():
    assert [len(WUG.lexicon[name]) for name in ("adjective", "subject", "attractor", "verb")] == [
        25,
        40,
        88,
        180,
    ]
    verbs = []
    for count, items in enumerate(WUG.item_sets(None)):
        assert minimal_pairs(with_new_words(items, ["[wug]", "[wugs]"]))["sentence_good"].nunique() == 2 * 700
        verbs.append(list(items.clusters["word:verb"][::2]))
        for pair, item in zip(minimal_pairs(items)[::2].to_numpy(), items.clusters[::2].to_dict("records")):
            good, bad = map(str.split, pair)
            attractors = [item[f"word:attractor{n + 1}"].split("/")[1] for n in range(count)]
            assert (good[2], f"{good[-1]}/{bad[-1]}") == (
                item["word:subject"].split("/")[0],
                item["word:verb"],
            )
            assert good[:-1] == bad[:-1]
            assert good[5::3] == attractors == list(dict.fromkeys(attractors))
    assert verbs[0] == verbs[1] == verbs[2] == verbs[3]
    assert "is/are" in verbs[0]


def test_training_and_testing_share_no_words():
    lists = [WUG.lists(split) for split in ("test", "train", "development")]
    for name in ("subject", "attractor", "verb"):
        assert sum(len(split[name]) for split in lists) == len(
            {entry for split in lists for entry in split[name]}
        )
    exposed = set(re.findall(r"\w+", " ".join(WUG.sentences(False)).lower()))
    assert exposed.isdisjoint(form for entry in lists[0]["verb"] for form in entry)
    assert (len(WUG.sentences(False)), len(WUG.sentences(True))) == (30, 280)


def test_by_default_only_the_pictures_tell_the_number():
    contexts = (
        Context(study.stimuli, study.analyses, None, None, ())
        for study in (load_study("wug", {"recipe": recipe}) for recipe in ("default", "paper"))
    )
    default, paper = (each.analyses["learning"].plan(each, "vision").training for each in contexts)
    assert [c.replace("[wug]", "[wugs]") for c in default.taught.captions[0]] == default.taught.captions[1]
    assert not default.held_out.sentences
    assert set(default.held_out.pictures[0][1]).isdisjoint(default.taught.pictures[0][1])
    assert {c.replace("[wug]", "[wugs]") for c in paper.taught.captions[0]}.isdisjoint(
        paper.taught.captions[1]
    )
    assert (len(paper.held_out.sentences), len(paper.taught.pictures[0][1])) == (280, 5)


@pytest.mark.parametrize(("one", "several"), [("creatures", "creatures"), ("heap", "objects")])
def test_ink_does_not_give_the_number_away(one, several):
    def ink(image):
        pixels = np.asarray(image).astype(int).reshape(-1, 3)
        return (np.abs(pixels - np.median(pixels, axis=0)).sum(1) > 6).mean()

    for seed in range(6):
        assert ink(draw(several, [2, 3, 4], seed)) == pytest.approx(ink(draw(one, [1], seed)), rel=0.06)
    assert draw(one, [1], 0).tobytes() == draw(one, [1], 0).tobytes() != draw(one, [1], 1).tobytes()


def test_scope_frames_are_grammatical_in_both_scripts():
    item = {"subject": "elephant", "object": "actor", "verb": "protect"}
    simplified, traditional = (
        load_study("scope", {"script": script}).stimuli.language_files
        for script in ("simplified", "traditional")
    )
    assert [simplified["en"].realise(c, item)["sentence"] for c in ("eu", "ue")] == [
        "An elephant protected every actor",
        "Every elephant protected an actor",
    ]
    assert simplified["zh"].realise("eu", item)["sentence"] == "有一头大象保护了每一位演员"
    assert traditional["zh"].realise("ue", item)["sentence"] == "每一頭大象都保護了一位演員"
    assert traditional["zh"].realise("ue", item)["one"] == "就一位。"
    cell = load_study("scope", {"script": "traditional"}).stimuli.cells()[-1]
    assert cell.factorial([item | {"item": 0}], [("indefinite", "every")]).sentences() == [
        "每一頭大象都保護了一位演員。這位演員很累。",
        "每一頭大象都保護了一位演員。這些演員很累。",
    ]


def test_scope_splits_share_no_words_and_the_notes_size_is_fully_crossed():
    items = load_study("scope").stimuli.item_table()
    assert len(items.drop_duplicates(list(ROLES))) == 160
    assert all(items.groupby(role)["split"].nunique().max() == 1 for role in ROLES)
    assert set(items.query("split == 'test'")["plausible"]) == {"one", "many"}
    notes = load_study("scope", {"size": "notes"}).stimuli.item_table()
    assert (len(notes), notes[list(ROLES)].nunique().tolist()) == (100, [5, 5, 4])

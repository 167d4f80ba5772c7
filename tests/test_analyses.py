"""The registry of analyses, the rule for verdicts, and contrasts of more than two levels."""

import json
import shutil
import sys
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
from studies import QUICK, findings, table

import wuglab
from wuglab.analyses.estimates import estimate
from wuglab.study.files import load_study

OWN = QUICK | {
    "cues": [],
    "analyses": "mechanisms,own_package:Fluency",
    "mechanisms.methods": "own_package:Medians,random",
}


@pytest.fixture
def outside(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).with_name("outside"))


def test_a_users_own_analysis_and_method_appear_in_the_report(outside, saved, tmp_path, monkeypatch):
    page = wuglab.run("wug", model=saved("llama"), settings=OWN, out=tmp_path).read_text("utf-8")
    assert findings(tmp_path)["verdict"]["fluent"] == "yes"
    assert page.index("Are the &lt;sentences&gt;") < page.index("By sentence.") < page.index("My own section")
    assert '<td class="short">own_package:Medians</td>' in page
    assert "own_package:Medians at layer 1" in findings(tmp_path)["sentence"]["direction_real"]
    assert (tmp_path / "figures/fluency.pdf").is_file()

    model, items = wuglab.load(saved("llama")), load_study("wug", OWN).stimuli.item_sets(None, "train")[0]
    states = wuglab.read(
        model,
        items.texts,
        wuglab.Site(1, "subject"),
        regions=list(items.texts)[:3],
        separator="",
        chat=items.chat,
    )
    expected = np.median(states[1::2], axis=0) - np.median(states[::2], axis=0)
    direction = wuglab.load_direction(
        next(tmp_path.glob("artifacts/*/template0-own_package-Medians-layer1.*"))
    )
    np.testing.assert_allclose(direction.basis[0], expected / np.linalg.norm(expected), atol=1e-4)

    monkeypatch.setattr("wuglab.report.build.export", lambda _: {"png": b""})

    def computed(**settings):
        before = set((tmp_path / "jobs").iterdir())
        wuglab.run("wug", model=saved("llama"), settings=OWN | settings, out=tmp_path)
        return {job.name.split("-")[0] for job in set((tmp_path / "jobs").iterdir()) - before}

    assert not computed(**{"fluency.floor": 0})
    assert findings(tmp_path)["verdict"]["fluent"] == "no"
    monkeypatch.setattr("own_package.Fluency.version", 2)
    assert computed() == {"score_sentences"}
    monkeypatch.setattr("own_package.Medians.version", 2)
    assert computed() == {"fit_directions", "test_directions", "fit_map", "test_map"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"analyses": "behavior"}, "Did you mean 'behaviour'"),
        ({"analyses": "absent_package:Mine"}, "Cannot import the analysis"),
        ({"analyses": "own_package:Medians"}, "subclass of wuglab.Analysis"),
        ({"analyses": "this:Mine"}, "Name your own package"),
        (
            {"analyses": "own_package:Fluency", "fluency.flor": 1},
            "unknown key 'fluency.flor'. Did you mean 'floor'",
        ),
        ({"analyses": "readings"}, "for studies of the kind 'scope'"),
        ({"mechanisms.methods": "das,diffmeans"}, "Did you mean 'diffmean'"),
    ],
)
def test_a_wrong_name_is_one_message(settings, message, outside):
    with pytest.raises(wuglab.WuglabError, match=message):
        load_study("wug", settings)


def test_code_that_comes_with_a_run_folder_is_not_run(tmp_path, monkeypatch):
    folder = Path(
        shutil.copytree(Path(__file__).with_name("fixtures") / "format-1/causalgym", tmp_path / "theirs")
    )
    (folder / "extra.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["study"]["analyses"] = ["theirs.extra:Mine"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    monkeypatch.syspath_prepend(tmp_path)  # as in a notebook beside it
    with pytest.raises(wuglab.WuglabError, match="not run unasked"):
        wuglab.redraw(folder)
    assert not (tmp_path / "ran").exists()
    assert "theirs" not in sys.modules


@pytest.mark.parametrize(
    ("low", "high", "options", "verdict"),
    [
        (0.2, 0.9, {}, "yes"),
        (-0.1, 0.9, {}, "cannot tell"),
        (-0.9, 0.09, {}, "no"),
        (0.01, 0.09, {}, "no"),
        (-0.9, 0.09, {"two_sided": True}, "cannot tell"),
        (-0.9, -0.2, {"two_sided": True}, "yes"),
        (0.2, 0.9, {"null": 0.5}, "cannot tell"),
        (np.nan, np.nan, {}, "cannot tell"),
        (
            0.2,
            0.9,
            {"checks": [wuglab.Check("a", True, ""), wuglab.Check("b", False, "b failed")]},
            "cannot tell",
        ),
        (-0.1, 0.05, {"checks": [wuglab.Check("b", False, "b failed")]}, "cannot tell"),
        (-0.1, 0.05, {"checks": [wuglab.Check("b", False, "b failed", only_for="yes")]}, "no"),
    ],
)
def test_a_verdict_needs_its_interval_and_every_check(low, high, options, verdict):
    words = {
        "model": "m",
        "key": "k",
        "question": "?",
        "yes": "It is so",
        "no": "It is not",
        "measure": "it is",
    }
    finding = wuglab.Finding(**words, estimate=((low + high) / 2, low, high), smallest=0.1, **options)
    assert finding.verdict == verdict
    assert finding.sentence.startswith(
        {"yes": "It is so: it is", "no": "It is not: it is"}.get(verdict, "This run cannot tell")
    )
    assert ("b failed" in finding.sentence) == bool(finding.failed_checks)


PRONOUNS = """
seeds = 8
items = 24
cues = ["language"]
analyses = ["behaviour", "movement", "mechanisms"]
[contrast]
name = "kind"
levels = ["male", "female", "group"]
slot = "noun"
target = "reflexive"
opposite = ["other"]
held_out = ["noun"]
[[templates]]
others = 0
text = "{time} the {noun} {verb} {reflexive}"
[[templates]]
others = 1
text = "{time} the {noun} near the {other} {verb} {reflexive}"
[lexicon]
time = ["Yesterday", "Today", "Then", "Later", "Suddenly", "Finally"]
noun = [
    "king/queen/kings", "boy/girl/boys", "man/woman/men", "father/mother/parents", "son/daughter/sons",
    "brother/sister/brothers", "husband/wife/wives", "prince/princess/girls", "uncle/aunt/friends",
    "gentleman/lady/ladies", "actor/actress/actors", "monk/nun/monks",
]
other = ["guy/bride/students", "lord/widow/teachers", "dad/mom/dogs", "priest/aunt/cats", "lad/maid/kids"]
verb = ["hurt", "blamed", "introduced", "defended", "taught", "washed", "cut", "saw"]
reflexive = ["himself/herself/themselves"]
[words]
names = ["[dax]", "[fep]", "[zups]"]
[language]
sentences = [
    "He is a [dax].", "She is a [fep].", "They are [zups].",
    "He became a good [dax].", "She became a good [fep].", "They became good [zups].",
    "Mr. Smith was the [dax].", "Mrs. Smith was the [fep].", "Many of the [zups].",
]
development = [
    "He was a [dax].", "She was a [fep].", "They were [zups].",
    "John is my [dax].", "Mary is my [fep].", "Both of my [zups].",
]
[mechanisms]
methods = ["diffmean", "whole"]
layers = [-1]
seeds = 1
train_items = 8
development_items = 2
test_items = 4
"""


def test_a_contrast_of_three_levels_runs_from_a_file(distilgpt2, tmp_path):
    (tmp_path / "study.toml").write_text(PRONOUNS)
    folder = wuglab.run(tmp_path, model="distilbert/distilgpt2", out=tmp_path / "run").parent
    assert findings(folder)["verdict"]["real_words"] == "yes"
    swap = table(folder, "accuracy").query("others == 0").groupby("condition")["swap_accuracy"].mean()
    assert swap["language"] > 0.8 > swap[["shuffled", "untrained"]].max()
    assert set(table(folder, "odds")["levels"]) == {"male-female", "male-group", "female-group"}
    assert set(table(folder, "movement")["kind"]) == {"male", "female", "group"}

    levels, margins = ["male", "female", "group"], pd.read_parquet(folder / "tables/margins_by_item.parquet")
    rows = margins.query("condition == 'real' and seed == 0 and others == 1 and item == 0").set_index(
        "levels"
    )
    for own, other in permutations(range(3), 2):
        row = rows.loc["-".join(levels[n] for n in sorted((own, other)))]
        noun, near = row["word:noun"].split("/")[own], row["word:other"].split("/")[other]
        right, wrong = (
            tiny.plain_score(
                distilgpt2,
                f"{row['word:time']} the {noun} near the {near} {row['word:verb']} "
                f"{('himself', 'herself', 'themselves')[n]}",
            )
            for n in (own, other)
        )
        assert row["margin_first" if own < other else "margin_second"] == pytest.approx(
            right - wrong, abs=5e-3
        )


def test_levels_that_a_target_does_not_tell_apart_are_not_compared(saved, tmp_path, undrawn):
    (tmp_path / "study.toml").write_text(PRONOUNS.replace("himself/herself/themselves", "is/is/are"))
    settings = {"cues": [], "analyses": "behaviour", "contrast.single_tokens": False}
    folder = wuglab.run(tmp_path, model=saved("llama"), settings=settings, out=tmp_path / "run").parent
    assert set(table(folder, "accuracy")["levels"]) == {"male-group", "female-group"}


def test_a_list_is_set_by_its_entries_or_by_its_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lists").mkdir()
    Path("lists/nouns").write_text("cat/cats\ndog/dogs\n")
    for given in ("cat/cats,dog/dogs", "cat/cats, dog/dogs", "lists/nouns"):
        assert load_study("wug", {"words.anchors": given}).stimuli.anchors == ["cat/cats", "dog/dogs"]
    assert load_study("gender", {"lexicon.reflexive": "him/her"}).stimuli.lexicon["reflexive"] == ["him/her"]
    for given in ("lists/nuons", "absent/nouns.csv"):
        with pytest.raises(wuglab.WuglabError, match="Cannot read"):
            load_study("wug", {"words.anchors": given})


def test_an_interval_covers_the_words_that_only_some_templates_have_and_not_the_templates_difference():
    random, found = np.random.default_rng(0), []
    rows = pd.DataFrame(product(range(5), range(2), range(24)), columns=["seed", "template", "item"])
    rows["word:noun"], rows["word:near"] = rows["item"] % 12, (rows["item"] // 3).where(rows["template"] == 1)
    for _ in range(400):
        nouns, near, seeds, items = (
            random.normal(size=n) * s for n, s in ((12, 0.5), (8, 1), (5, 0.3), (48, 0.5))
        )
        values = 10 * rows["template"] + nouns[rows["word:noun"]] + rows["template"] * near[rows["item"] // 3]
        values += seeds[rows["seed"]] + items[rows["template"] * 24 + rows["item"]]
        found.append(estimate(rows, values))
    _, low, high = np.transpose(found)
    assert np.mean((low < 5) & (high > 5)) >= 0.92
    assert np.mean(high - low) < 2

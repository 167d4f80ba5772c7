"""Berko's test: which new word a prompt brings out."""

import shutil

import numpy as np
import pandas as pd
import pytest
import tiny
from studies import QUICK, findings, table

import wuglab

PROMPTS = {
    "production.prompts.sg": ["I saw one", "Two {pl} ran, and then one"],
    "production.prompts.pl": ["I saw two", "One {sg} ran, and then two"],
}
PRODUCED = QUICK | PROMPTS | {"analyses": "behaviour,production", "chat": ""}


def test_a_margin_is_the_difference_of_the_two_words_after_the_same_prompt(saved, tmp_path, undrawn):
    settings = PRODUCED | {"lexicon.subject": ["cat/cats", "dog/dogs"], "contrast.held_out": []}
    wuglab.run("wug", model=saved("llama"), settings=settings, out=tmp_path)
    model, rows = wuglab.load(saved("llama")), pd.read_parquet(tmp_path / "tables/production_by_item.parquet")

    def plain(prompt, right, wrong):
        first, second = (
            tiny.plain_tokens(model, tiny.ids_of(model, f"{prompt} {w}")) for w in (right, wrong)
        )
        return first.sum() - second.sum()

    expected = [
        [plain(one.format(pl=pl), sg, pl), plain(two.format(sg=sg), pl, sg)]
        for sg, pl in (("cat", "cats"), ("dog", "dogs"))
        for one, two in zip(*PROMPTS.values())
    ]
    margins = ["margin_first", "margin_second"]
    np.testing.assert_allclose(rows.query("condition == 'real'")[margins], expected, atol=1e-4)

    words = wuglab.load_words(next(tmp_path.glob("artifacts/*/words-language.safetensors"))).select(1)
    texts = [f"One [wug] ran, and then two {word}" for word in ("[wugs]", "[wug]")]
    (found,) = rows.query("condition == 'language' and seed == 1 and item == 1")["margin_second"]
    assert found == pytest.approx(np.subtract(*wuglab.score(model, texts, words=words)["logprob"]), abs=1e-4)
    assert table(tmp_path, "production_by_prompt")["prompt"].str.contains("One [wug] ran", regex=False).any()


def test_a_word_that_is_given_after_every_prompt_is_no_production(tmp_path, undrawn):
    settings = {
        "cues": "language",
        "analyses": "behaviour,production",
        "seeds": 10,
        "behaviour.baselines": [],
    }
    run = wuglab.run("demo", model="EleutherAI/pythia-70m", settings=settings, out=tmp_path / "run").parent
    folder = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("jobs"))
    rows = pd.read_parquet(file := folder / "tables/production_by_item.parquet")
    rows.loc[rows["condition"] == "language", ["margin_first", "margin_second"]] = [9.0, -1.0]
    rows.to_parquet(file)
    wuglab.redraw(folder)
    for question in ("produced_language", "produced_after_mention_language"):
        assert findings(folder).loc[question, ["verdict", "estimate"]].tolist() == ["no", 0]


@pytest.mark.parametrize(
    ("prompts", "message"),
    [
        (["I saw one"], "1 for sg, 2 for pl"),
        (["I saw one", "I saw two"], "twice"),
        (["I saw one", "Two [wugs] and one"], "real words can stand there"),
        (["I saw one", "One {sg} and one"], "could be copied"),
        (["Two {pl} and one", "I saw one"], "same order"),
        (["I saw one", "Two {plural} and one"], "{sg} or {pl}"),
    ],
)
def test_unusable_prompts_are_refused(prompts, message, saved, tmp_path):
    with pytest.raises(wuglab.WuglabError, match=message):
        wuglab.run(
            "wug", model=saved("llama"), settings=PRODUCED | {"production.prompts.sg": prompts}, out=tmp_path
        )

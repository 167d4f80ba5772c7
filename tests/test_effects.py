"""Factorial designs: against closed forms, planted effects and placebos."""

import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from studies import findings, table, tables

import wuglab
from wuglab.analyses.effects import Effects
from wuglab.analyses.effects.terms import terms_of
from wuglab.jobs import ModelInfo
from wuglab.sources.table import UserTable
from wuglab.study.files import load_study

REGIONS = ["intro", "comp", "subj", "verb", "obj", "post", "end"]
DESIGN = ["--regions", ",".join(REGIONS), "--factors", "filler,gap", "--item", "item"]


@pytest.fixture
def gaps(samples):
    return wuglab.read_table(samples / "filler-gap.csv", [REGIONS])


def test_the_filler_gap_interaction_on_two_models(cli, samples):
    models = ["distilbert/distilgpt2", "EleutherAI/pythia-70m"]
    status, out, errors = cli(
        "effects", samples / "filler-gap.csv", "-m", models[0], "-m", models[1], *DESIGN, "--out", "run"
    )
    assert (status, out.strip()) == (0, str(Path("run/report.html").resolve()))
    effects = table("run", "effects")
    found = effects.query("term == 'filler:gap' and region == 'post'")
    assert list(found["model"]) == models
    np.testing.assert_allclose(found["estimate"], [-3.53, -2.29], atol=0.01)
    np.testing.assert_allclose(found["high"] - found["estimate"], [0.63, 0.56], atol=0.01)
    assert "obj" not in set(effects["region"])  # it is empty where there is a gap
    assert (effects.query("region == 'verb' and term != 'filler'")[["estimate", "low", "high"]] == 0).all(
        axis=None
    )
    mixed = table("run", "mixed_effects").query("term == 'filler:gap' and region == 'post'")
    np.testing.assert_allclose(
        mixed[["estimate", "low", "high"]], found[["estimate", "low", "high"]], atol=1e-3
    )
    assert list(findings("run")["verdict"]["filler:gap"]) == ["yes", "yes"]
    assert "−3.53" in errors
    assert {file.name for file in Path("run/figures").iterdir()} == {
        f"{a}.{b}" for a in ("effects", "regions") for b in ("png", "pdf")
    }


def test_with_the_fillers_dealt_at_random_the_interaction_vanishes(gaps, tmp_path, undrawn):
    turned = gaps["item"].astype(int) % 2 == 0
    gaps["filler"] = gaps["filler"].where(~turned, gaps["filler"].map({"that": "what", "what": "that"}))
    wuglab.effects("distilbert/distilgpt2", gaps, regions=REGIONS, factors=["filler", "gap"], out=tmp_path)
    assert "yes" not in set(findings(tmp_path)["verdict"][["filler", "filler:gap"]])


def test_scores_and_effects_equal_ordinary_passes_in_any_shards_and_order(
    gaps, saved, tmp_path, undrawn, monkeypatch
):
    options = {
        "regions": REGIONS,
        "factors": ["filler", "gap"],
        "contrasts": {"filled": "what,nogap - that,nogap"},
    }
    wuglab.effects(saved("llama"), gaps, out=tmp_path / "whole", **options)
    monkeypatch.setattr("wuglab.analyses.scores.SHARD_ROWS", 10)
    mixed_up = pd.concat([gaps[:4], gaps[4:].sample(frac=1, random_state=0)])
    wuglab.effects(saved("llama"), mixed_up, out=tmp_path / "shards", **options)
    assert len(list((tmp_path / "shards/jobs").iterdir())) == 8
    whole, shards = (table(tmp_path / name, "effects") for name in ("whole", "shards"))
    pd.testing.assert_frame_equal(whole, shards, atol=1e-3, rtol=1e-3)

    model = wuglab.load(saved("llama"))

    def bits(row):
        before, through = (" ".join(filter(None, row[REGIONS[:end]].fillna(""))) for end in (4, 5))
        return (tiny.plain_score(model, before) - tiny.plain_score(model, through)) / np.log(2)

    filled = gaps.query("gap == 'nogap'")
    cells = filled.assign(bits=filled.apply(bits, axis=1)).pivot(
        index="item", columns="filler", values="bits"
    )
    expected = stats.ttest_rel(cells["what"], cells["that"])
    (row,) = whole.query("term == 'filled' and region == 'obj'").itertuples()
    np.testing.assert_allclose(
        [row.low, row.high, row.p], [*expected.confidence_interval(), expected.pvalue], atol=1e-3
    )


def test_the_folder_holds_a_study_that_gives_the_same_run(cli, gaps, saved, undrawn):
    wuglab.write_table(gaps.assign(subj=gaps["subj"].replace("the lion", 'the "lion", too')), "mine.xlsx")
    command = ["effects", "mine.xlsx", "-m", saved("llama"), *DESIGN, "--out", "run"]
    assert cli(*command, "--contrast", "own=what - that")[0] == 0
    before = tables("run")
    assert "1 jobs, 1 done already" in cli("run", "run/study.toml", "--out", "run")[2]
    assert tables("run") == before
    assert "1 done already" in cli(*command, "--critical", "post", "-m", saved("gpt2"))[2]
    assert set(findings("run").index) == {"filler at post", "gap at post", "filler:gap at post"}
    assert load_study("run").setup.model == [saved("llama"), saved("gpt2")]
    Path("run/study.toml").write_text("# mine")
    assert cli(*command)[0] == 0
    assert Path("run/study.toml").read_text() == "# mine"


def analysed(rows, factors, clusters=(), **options):
    """The effects and findings for made-up surprisals, `bits`, at a region that follows the manipulation."""
    rows = (
        rows
        if "cue" in rows
        else rows.assign(cue=rows[factors].agg("-".join, axis=1) + rows["item"].astype(str))
    )
    rows = rows if "word" in rows else rows.assign(word="w" + rows["item"].astype(str))
    data = {
        "table": rows,
        "regions": ["cue", "word"],
        "factors": factors,
        "item": "item",
        "clusters": list(clusters),
    }
    stimuli, analysis = UserTable(**UserTable.with_files(data, {})), Effects(**options)
    (items,) = stimuli.item_sets(None)
    parts = [
        items.keys.assign(region=n, content=items.texts[n], surprisal_raw=v)
        for n, v in (("cue", 1.0), ("word", rows["bits"].to_numpy()))
    ]
    scores = (
        pd.concat(parts)
        .sort_index(kind="stable")
        .reset_index(drop=True)
        .assign(model="m", n_tokens=lambda t: t["content"].str.len(), flag="")
    )
    run = wuglab.Tables(
        {"scores": scores}, stimuli, {}, {"m": ModelInfo("m", "", "", "causal", 1, 1, False)}, {}
    )
    run |= analysis.summarise(run)
    found = {finding.key.removesuffix(" at word"): finding for finding in analysis.findings(run)}
    return (
        run["effects"].query("region == 'word'").set_index("term"),
        found,
        run["mixed_effects"].set_index("term"),
    )


def crossed(count, seed=0, noise=1.0, **levels):
    rows = pd.DataFrame(product(range(count), *levels.values()), columns=["item", *levels])
    random = np.random.default_rng(seed)
    return rows.assign(
        bits=5 * random.normal(size=count)[rows["item"]] + noise * random.normal(size=len(rows))
    )


def test_planted_effects_of_three_factors_and_three_levels():
    rows = crossed(40, noise=0.05, a="yx", b="pqr", c="uv")
    rows["bits"] += 2 * (rows["a"] == "x") + 3 * ((rows["b"] == "r") & (rows["c"] == "v"))
    contrasts = {"last": "r - 0.5*p - 0.5*q", "simple": "c=v, r - u, r"}
    effects, found, mixed = analysed(rows, ["a", "b", "c"], contrasts=contrasts, critical="word")
    planted = {"a": 2, "b[r]": 1.5, "c": 1, "b[r]:c": 3, "last": 1.5, "simple": 3}
    assert len(effects) == 11 + 2
    np.testing.assert_allclose(
        effects["estimate"], [planted.get(term, 0) for term in effects.index], atol=0.06
    )
    np.testing.assert_allclose(mixed["estimate"][effects.index[:11]], effects["estimate"][:11], atol=1e-6)
    assert {key: finding.verdict for key, finding in found.items()} == {
        t: "yes" if t in planted else "no" for t in effects.index
    }


def test_a_factor_between_items_gets_welchs_test():
    rows = crossed(30, within="ab").assign(between=lambda t: np.where(t["item"] < 11, "x", "y"))
    effects = analysed(rows, ["within", "between"])[0]
    cells = rows.pivot(index="item", columns="within", values="bits")
    for term, values in (("between", cells.mean(axis=1)), ("within:between", cells["b"] - cells["a"])):
        expected = stats.ttest_ind(values[11:], values[:11], equal_var=False)
        np.testing.assert_allclose(
            effects.loc[term, ["low", "high", "p"]].astype(float),
            [*expected.confidence_interval(), expected.pvalue],
        )


def test_noise_gives_few_findings_however_many_terms_there_are(monkeypatch):
    monkeypatch.setattr("wuglab.analyses.effects.mixed.fit_region", lambda *_: pd.DataFrame())
    runs = [analysed(crossed(12, seed, a="xy", b="pq", c="uv"), ["a", "b", "c"])[1] for seed in range(40)]
    assert sum(any(finding.verdict == "yes" for finding in run.values()) for run in runs) <= 5
    assert not any(finding.verdict == "no" for run in runs for finding in run.values())


@pytest.mark.parametrize("check", ["enough_clusters", "same_words", "shared_words"])
def test_a_failed_check_withholds_an_effect_that_its_interval_shows(check):
    rows = crossed(3 if check == "enough_clusters" else 120, noise=0.05, a="xy")
    rows["bits"] += (rows["a"] == "y") * (
        np.array([3, -1.5, 2, -1])[rows["item"] % 4] if check == "shared_words" else 2
    )
    words = {
        "same_words": rows["a"] + rows["item"].astype(str),
        "shared_words": "verb" + (rows["item"] % 4).astype(str),
    }
    rows = rows.assign(word=words[check]) if check in words else rows
    finding = analysed(rows, ["a"], critical="word")[1]["a"]
    assert (finding.indicated, finding.verdict) == ("yes", "cannot tell")
    assert [each.name for each in finding.failed_checks] == [check]
    if check == "shared_words":
        assert analysed(rows, ["a"], ["word"], critical="word")[1]["a"].indicated == "cannot tell"


def test_a_factor_between_items_does_not_excuse_different_words():
    rows = crossed(20, a="xy").assign(half=lambda t: (t["item"] % 2).astype(str), word=lambda t: t["a"])
    rows["bits"] += 9 * (rows["a"] == "y")
    for part, factors in ((rows, ["a", "half"]), (rows[(rows["a"] == "y") == (rows["half"] == "1")], ["a"])):
        finding = analysed(part, factors, critical="word")[1]["a"]
        assert finding.indicated == "yes"
        assert "same_words" in [check.name for check in finding.failed_checks]


def test_copies_count_once_in_the_conditions_that_are_compared():
    rows = crossed(10, a="xyz").assign(cue=lambda t: t["a"] + t["item"].astype(str), word="w")
    copies = [rows[:3].assign(item=10 + n, cue=["x0", "y0", f"other {n}"]) for n in range(11)]
    once, padded = (
        analysed(each, ["a"])[0] for each in (rows, pd.concat([rows, *copies], ignore_index=True))
    )
    columns = ["estimate", "low", "high", "p", "n"]
    pd.testing.assert_series_equal(once.loc["a[y]", columns], padded.loc["a[y]", columns])
    assert padded.loc["a[z]", "n"] == 21


def test_a_picture_is_a_condition_too(saved, images, tmp_path, undrawn):
    rows = crossed(6, picture="ab").assign(text=lambda t: t["item"].astype(str) + " owls", verb="hunt.")
    rows["image"] = rows["picture"].map(dict(zip("ab", images)))
    wuglab.effects(saved("idefics3"), rows, regions=["text", "verb"], factors=["picture"], out=tmp_path)
    bits = wuglab.score(saved("idefics3"), rows, "region", regions=["text", "verb"]).query("region == 'verb'")
    expected = np.diff(bits.groupby("picture")["surprisal_raw"].mean())[0]
    assert abs(expected) > 0.01
    assert table(tmp_path, "effects")["estimate"].iloc[-1] == pytest.approx(expected, abs=1e-3)


def test_text_between_slots_is_compared_by_its_place(tmp_path):
    templates = {"x": "The {a} is near the {b} of the {c}.", "y": "The {a} am near the {c} of the {b}."}
    text = "".join(f'[[templates]]\nform = "{name}"\ntext = "{text}"\n' for name, text in templates.items())
    (tmp_path / "study.toml").write_text(
        f'model = "m"\nlexicon = {{ a = ["p"], b = ["q"], c = ["r"] }}\n{text}'
    )
    first, second = (list(items.texts) for items in load_study(tmp_path).stimuli.item_sets(None))
    assert first == ["The", "a", "before b", "b", "before c", "c", "."]
    assert second == ["The", "a", "before c", "c", "before b", "b", "."]


def test_no_effect_anywhere_needs_every_region():
    rows = crossed(40, noise=0.01, a="xy").assign(
        cue=lambda t: t["item"].astype(str).where(t["a"] == "x", "")
    )
    finding = analysed(rows, ["a"])[1]["a"]
    assert (finding.indicated, [check.name for check in finding.failed_checks]) == ("no", ["all_regions"])


TEMPLATES = """
model = "none"
items = 12
[factors]
number = { levels = ["one", "two", "many"], lists = ["count", "noun"] }
size = { levels = ["plain", "big"], lists = "adjective" }
[[templates]]
order = "first"
text = "{count} {adjective} {noun} {verb} here."
[[templates]]
order = "last"
text = "There {verb} {count} {adjective} {noun} here."
[lexicon]
count = ["a/two/many"]
adjective = ["/large", "/tall"]
noun = ["cat/cats/cats", "dog/dogs/dogs", "goat/goats/goats", "cow/cows/cows", "pig/pigs/pigs"]
verb = ["sat", "slept", "stood"]
"""


def test_templates_cross_any_factors_and_give_what_their_table_gives(saved, tmp_path, undrawn):
    (tmp_path / "study.toml").write_text(TEMPLATES)
    first, last = load_study(tmp_path).stimuli.item_sets(None)
    noun, verb, adjective = (first.texts[name][1].strip() for name in ("noun", "verb", "adjective"))
    assert first.sentences()[:4] == [
        f"{start} {verb} here."
        for start in (f"a {noun}", f"a {adjective} {noun}", f"two {noun}s", f"two {adjective} {noun}s")
    ]
    assert list(first.clusters) == ["item", "word:noun"]  # the other lists are too short to be samples
    assert first.clusters.equals(last.clusters)
    assert len(set(first.sentences() + last.sentences())) > 100
    folder = wuglab.run(tmp_path, model=saved("llama"), out=tmp_path / "run").parent
    scores = table(folder, "scores").query("region == 'here.'")
    cells = scores.pivot_table("surprisal_raw", ["order"], "number")
    expected = np.diff(cells["many"] - cells["one"])[0]
    found = table(folder, "effects").set_index(["region", "term"])["estimate"]
    assert found["here.", "number[many]:order"] == pytest.approx(expected)


def test_a_table_with_images_or_no_factors_is_scored_as_score_scores_it(saved, images, tmp_path, undrawn):
    shutil.copy(images[0], tmp_path / "a.png")
    (tmp_path / "rows.csv").write_text(
        f"Sentence,image\nOwls hunt.,a.png\nOwls hunt.,{images[1]}\nOwls hunt.,\n"
    )
    (tmp_path / "study.toml").write_text('table = "rows.csv"\nanalyses = ["scores"]')
    folder = wuglab.run(tmp_path, model=saved("qwen3_vl"), out=tmp_path / "run").parent
    expected = wuglab.score(saved("qwen3_vl"), tmp_path / "rows.csv")["logprob"]
    assert expected.round(3).nunique() == 3
    np.testing.assert_allclose(table(folder, "scores")["logprob"], expected, atol=1e-4)
    assert findings(folder).empty
    with pytest.raises(wuglab.WuglabError, match="reads none"):
        wuglab.run(tmp_path, model=saved("llama"), out=tmp_path / "other")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.drop(t.index[5]), {}, "the item 2 has no row for 'that, gap'"),
        (lambda t: t, {"factors": ["filler"]}, "row 3: the item 1 has a second row for 'that'"),
        (
            lambda t: t.assign(gap=t["gap"].mask(t.index == 7, "Gap")),
            {},
            "row 7: 'gap' is 'Gap', and 'gap' in an earlier",
        ),
        (
            lambda t: t.query("filler == 'what' or gap == 'gap'"),
            {},
            "No sentence has filler = that, gap = nogap",
        ),
        (
            lambda t: t.rename(columns={"gap": "region"}),
            {"factors": ["filler", "region"]},
            "cannot be called 'region'",
        ),
        (lambda t: t, {"random": "(1 | subject)"}, "'subject' is not a known factor or cluster"),
        (lambda t: t, {"critical": ["pots"]}, "Did you mean 'post'"),
        (lambda t: t, {"contrasts": {"c": "what + that"}}, "add up to 0"),
        (lambda t: t, {"contrasts": {"c": "what-that"}}, "spaces around"),
        (lambda t: t, {"factors": ["filler", "gaps"]}, "needs the columns 'gaps'"),
    ],
)
def test_a_mistake_in_a_design_is_refused_before_a_model_is_looked_for(
    change, options, message, gaps, tmp_path
):
    with pytest.raises(wuglab.WuglabError, match=message):
        wuglab.effects(
            "./absent",
            change(gaps),
            **{"regions": REGIONS, "factors": ["filler", "gap"]} | options,
            out=tmp_path / "run",
        )
    assert not (tmp_path / "run").exists()


def test_a_chat_prompt_is_not_dropped_for_a_model_that_cannot_take_it(gaps, tmp_path):
    with pytest.raises(wuglab.WuglabError, match="no chat template"):
        wuglab.effects(
            "distilbert/distilgpt2",
            gaps,
            regions=REGIONS,
            factors=["gap", "filler"],
            chat="Go on.",
            out=tmp_path,
        )


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            ["x", "y", "p", "a=x", " - ", " + ", "- ", ",", "2*", "0.5 * ", "9" * 400, "*", " ", "="]
        ),
        max_size=7,
    )
)
def test_any_contrast_gives_weights_that_cancel_or_a_message(parts):
    try:
        weights = terms_of({"a": "xy", "b": ["p", "q", "y"]}, {"mine": "".join(parts)})[-1].weights
    except wuglab.WuglabError:
        return
    assert weights.any()
    assert weights.sum() == pytest.approx(0, abs=1e-6)

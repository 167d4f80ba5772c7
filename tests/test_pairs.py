"""Minimal pairs: context, measures, summaries and published layouts."""

import io
import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
from scipy import stats

import wuglab
from wuglab import WuglabError

GOOD, BAD = (
    ["The goat is here.", "Owls hunt.", "The vase broke."],
    ["The goat are here.", "Owls hunts goats.", "The vase is."],
)
TABLE = pd.DataFrame({"sentence_good": GOOD, "sentence_bad": BAD})


@pytest.fixture(scope="module")
def model():
    return tiny.model("gpt2")


def plain(model, texts, prefix=""):
    before = tiny.plain_score(model, prefix) if prefix else 0
    return np.array([tiny.plain_score(model, f"{prefix} {text}".strip()) - before for text in texts])


def test_a_prefix_is_context(distilgpt2, samples):
    table = pd.read_csv(samples / "pairs-in-context.csv")
    for row in wuglab.pairs(distilgpt2, table).itertuples():
        good, bad = plain(distilgpt2, [row.sentence_good, row.sentence_bad], row.prefix)
        assert row.margin == pytest.approx(good - bad, abs=1e-3)
        assert [row.logprob_good, row.logprob_bad] == pytest.approx([good, bad], abs=1e-3)


def test_unless_both_members_begin_with_it(model):
    with pytest.warns(UserWarning, match="row 2: the prefix is fed as context"):
        found = wuglab.pairs(model, TABLE.assign(prefix=["The goat ", None, "The vase is"]))
    np.testing.assert_allclose(found["logprob_good"][:2], plain(model, GOOD[:2]), atol=1e-4)
    np.testing.assert_allclose(found["logprob_good"][2:], plain(model, GOOD[2:], "The vase is"), atol=1e-4)


@pytest.mark.parametrize("measure", ["sum", "mean", "slor"])
def test_each_measure_follows_from_an_ordinary_pass(model, measure):
    counts = {"the": 50, "goat": 5, "is": 20, "are": 10, "here": 4, "owls": 2, "hunt": 3, "hunts": 1}
    counts |= {"goats": 2, "vase": 1, "broke": 2}
    found = wuglab.pairs(model, TABLE, measure=measure, frequencies=counts if measure == "slor" else None)
    scores = []
    for side, texts in (("good", GOOD), ("bad", BAD)):
        logprobs, lengths = plain(model, texts), [len(tiny.ids_of(model, text)) - 1 for text in texts]
        np.testing.assert_allclose(found[f"logprob_{side}"], logprobs, atol=1e-4)
        assert found[f"n_tokens_{side}"].tolist() == lengths
        words = [text.lower().rstrip(".").split() for text in texts]
        chance = [sum(math.log(counts[word] / 100) for word in each) for each in words]
        slor = (logprobs - chance) / list(map(len, words))
        scores.append({"sum": logprobs, "mean": logprobs / lengths, "slor": slor}[measure])
    np.testing.assert_allclose(found["margin"], scores[0] - scores[1], atol=1e-4)
    assert found["correct"].tolist() == list(scores[0] > scores[1])


def test_slor_takes_wordfreqs_list_for_the_texts_language(model):
    from wordfreq import word_frequency

    german = {"sentence_good": ["Die Ziegen schlafen"], "sentence_bad": ["Die Ziegen schläft"]}
    for table, language, code in ((TABLE[:1], None, "en"), (pd.DataFrame(german), "de", "de")):
        text = table["sentence_good"][0]
        chance = np.log([word_frequency(word, code) for word in text.split()])
        found = wuglab.pairs(model, table, measure="slor", language=language)
        assert found["slor_good"][0] == pytest.approx(
            (plain(model, [text])[0] - chance.sum()) / len(chance), abs=1e-4
        )
    with pytest.raises(WuglabError, match="does not look like English.*such as de"):
        wuglab.pairs(model, german, measure="slor")
    with pytest.raises(WuglabError, match="not a known language"):
        wuglab.pairs(model, german, measure="slor", language="gsw")
    with pytest.warns(UserWarning, match="no frequency for 'zqxwug'"):
        wuglab.pairs(model, TABLE.assign(sentence_bad="The zqxwug is here."), measure="slor")


def test_a_users_frequency_list(cli, saved, model):
    TABLE[:1].to_csv("in.csv", index=False)
    Path("list.csv").write_text("Word;Count\nThe;20\nthe;30\ngoat;5\nis;20\nare;10\nhere;4\n")
    arguments = ("pairs", "in.csv", "-m", saved("gpt2"), "--measure", "slor", "--frequencies", "list.csv")
    expected = (plain(model, GOOD[:1])[0] - np.log(np.array([50, 5, 20, 4]) / 89).sum()) / 4
    assert pd.read_csv(io.StringIO(cli(*arguments)[1]))["slor_good"][0] == pytest.approx(expected, abs=1e-4)
    for count in ("1.200", '"1,200"', "-3"):
        Path("list.csv").write_text(f"word,count\ngoat,5\nthe,{count}\n")
        assert "list.csv, row 3" in cli(*arguments)[2]


def test_the_summary_counts_pairs_of_unequal_length_and_gives_the_accuracy_on_the_rest(cli, saved, model):
    TABLE.to_csv("in.csv", index=False)
    errors = cli("pairs", "in.csv", "-m", saved("gpt2"), "--summary", "summary.csv")[2]
    equal = np.array([len(tiny.ids_of(model, a)) == len(tiny.ids_of(model, b)) for a, b in zip(GOOD, BAD)])
    right, summary = (plain(model, GOOD) > plain(model, BAD))[equal], pd.read_csv("summary.csv").iloc[0]
    assert 0 < summary["unequal"] == (~equal).sum() < 3
    assert summary["accuracy_equal"] == right.mean()
    wilson = stats.binomtest(right.sum(), len(right)).proportion_ci(method="wilson")
    assert summary[["low_equal", "high_equal"]].tolist() == pytest.approx(list(wilson))
    assert f"{(~equal).sum()} of 3 pairs differ in token count" in errors


@pytest.mark.filterwarnings("ignore:Your column")
@pytest.mark.parametrize(
    "name", ["correct", "seed", "model", "file", "margin", "correct_wuglab", "n_tokens_good", "logprob_good"]
)
def test_a_users_column_changes_no_summary(cli, saved, name):
    Path("set").mkdir()

    def summary(**own):
        pd.concat([TABLE] * 2).assign(**own).to_csv("set/a.csv", index=False)
        TABLE.to_csv("set/b.csv", index=False)
        assert cli("pairs", "set", "-m", saved("gpt2"), "--summary", "summary.csv", "-o", "out.csv")[0] == 0
        return pd.read_csv("summary.csv").rename(columns={"file_wuglab": "file"})

    pd.testing.assert_frame_equal(summary(), summary(**{name: [0, 0, 0, 1, 1, 1]}))
    assert pd.read_csv("out.csv")[name][:6].tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.filterwarnings("ignore:Your column")
def test_nor_when_results_are_joined_by_hand(model):
    joined = pd.concat([wuglab.pairs(model, TABLE.assign(correct="yes")), wuglab.pairs(model, TABLE)])
    assert wuglab.accuracy(joined)[["n", "ties"]].iloc[0].tolist() == [6, 0]


def test_a_users_seed_changes_no_interval(model):
    table = pd.DataFrame({"seed": [0, 1] * 5, "correct": True})
    assert wuglab.accuracy(table)[["low", "high"]].iloc[0].tolist() == pytest.approx([0.72, 1], abs=5e-3)
    twice = pd.concat([TABLE] * 2, ignore_index=True)
    pd.testing.assert_frame_equal(
        wuglab.accuracy(wuglab.pairs(model, twice.assign(seed=[0, 0, 0, 1, 1, 1]))),
        wuglab.accuracy(wuglab.pairs(model, twice)),
    )


def test_our_seeds_do_not_narrow_an_interval_in_any_order_or_from_a_file(model, tmp_path):
    words = wuglab.learn(model, ["a [dax]"], ["[dax]"], seeds=8, recipe=wuglab.Recipe(rate=0.01, epochs=1))
    found = wuglab.pairs(model, TABLE, words=words, out=tmp_path / "out.csv")
    once = wuglab.accuracy(found[found["seed"] == 0]).iloc[0]
    for table in (
        found,
        found.sample(frac=1, random_state=0).reset_index(),
        found.iloc[:, ::-1],
        pd.read_csv(tmp_path / "out.csv"),
    ):
        summary = wuglab.accuracy(table).iloc[0]
        assert summary["high"] - summary["low"] >= once["high"] - once["low"] - 1e-9


PUBLISHED = {
    "jblimp.jsonl": '{"ID":0,"good_sentence":"Owls hunt.","bad_sentence":"Owls hunts."}\n',
    "rublimp.csv": "id,source_sentence,target_sentence,PID\n1,Owls hunt.,Owls hunts.,a\n",
    "multiblimp.tsv": "sen\tverb\tprefix\twrong_sen\nOwls hunt.\thunt\tOw ls\tOwls hunts.\n",
}


@pytest.mark.parametrize(
    ("name", "options", "prefix", "good", "bad"),
    [
        ("alternating-lines.txt", ["--layout", "zorro"], "", "the heron is here .", "the herons is here ."),
        (
            "alternating-lines.txt",
            ["--layout", "good-first"],
            "",
            "the herons is here .",
            "the heron is here .",
        ),
        ("true-false.txt", [], "", "der Reiher wartet", "der Reiher warten"),
        ("forms.tab", [], "The heron", "wades", "wade"),
        *((name, [], "", "Owls hunt.", "Owls hunts.") for name in PUBLISHED),
    ],
)
def test_a_published_layout_loads_alone_and_in_a_folder(
    cli, saved, model, samples, name, options, prefix, good, bad
):
    Path("set").mkdir()
    Path("set/README.txt").write_text("Read me.")
    Path("set", name).write_text(PUBLISHED.get(name) or (samples / name).read_text("utf-8"), "utf-8")
    for source in (f"set/{name}", "set"):
        status, out, errors = cli("pairs", source, "-m", saved("gpt2"), *options)
        assert status == 0, errors
        expected = -np.diff(plain(model, [good, bad], prefix))[0]
        assert pd.read_csv(io.StringIO(out))["margin"][0] == pytest.approx(expected, abs=1e-4)
    assert good in cli("check", f"set/{name}", "-m", saved("gpt2"), *options)[1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "a\nb\n", "--layout zorro"),
        ("a.csv", "source_sentence,target_sentence\na,b\n", "--layout rublimp"),
        ("a.txt", "True\ta\nTrue\tb\nFalse\tc\n", "row 1: each True line needs a False line"),
        ("a.txt", "True\ta\nFalse\tb\nTrue\tc\n", "row 3: each True line needs a False line"),
        ("a.txt", "True\ta\tnote\nFalse\tb\n", "row 1: each True line needs a False line"),
        ("a.tab", "form\tclass\tprefix\na\tcorrect\tx\nb\twrong\ty\n", "row 2: this row and the next"),
    ],
)
def test_a_layout_that_would_be_a_guess_is_refused(cli, name, content, message):
    Path(name).write_text(content)
    status, _, errors = cli("pairs", name, "-m", "./absent")
    assert status == 2
    assert message in errors


def test_a_file_is_not_counted_twice(cli, samples):
    shutil.copy(samples / "forms.tab", "a.tab")
    assert "given twice" in cli("pairs", ".", "a.tab", "-m", "./absent")[2]

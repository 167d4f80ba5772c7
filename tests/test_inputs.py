"""What may be given in place of a table, and options that would otherwise be ignored."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st

import wuglab
from wuglab import Site, WuglabError

PAIR = {"sentence_good": ["The goat is"], "sentence_bad": ["The goat are"]}
CONTINUED = {"prefix": ["The goat"], "continuation": ["is"], "rest": ["here"]}


@pytest.fixture(scope="module")
def model():
    return tiny.model("gpt2")


@pytest.fixture(scope="module")
def words(model):
    return wuglab.learn(
        model, ["a [daxed]", "the [daxed]"], ["[daxed]"], recipe=wuglab.Recipe(rate=0.01, epochs=1)
    )


def paired(model, **options):
    base, source = (
        {"a": [noun], "label": [verb]} for noun, verb in (("The goat", "is"), ("The goats", "are"))
    )
    return wuglab.counterfactuals(model, base, source, ["a"], **options)


def test_a_series_keeps_its_index(model):
    table = pd.DataFrame({"sentence": ["Owls hunt.", "The goat is"]}, index=[1, 0])
    table["lp"] = wuglab.score(model, table["sentence"])["logprob"]
    np.testing.assert_allclose(
        table["lp"], [tiny.plain_score(model, s) for s in table["sentence"]], atol=1e-4
    )


@given(st.data())
def test_a_tables_order_index_and_column_types_change_no_score(data):
    model = tiny.model("gpt2")
    rows = data.draw(
        st.lists(
            st.tuples(st.sampled_from(["He sat on", "Owls", None]), st.integers(0, 10**6)),
            min_size=1,
            max_size=6,
        )
    )
    index = data.draw(
        st.lists(st.integers(0, 3) | st.text(max_size=1), min_size=len(rows), max_size=len(rows))
    )
    table = pd.DataFrame(rows, columns=["prefix", "continuation"], index=index).astype(
        {
            "prefix": data.draw(st.sampled_from([object, "str", "string", "category"])),
            "continuation": data.draw(
                st.sampled_from([object, "str", "Int64", "float32", "Float64", "category"])
            ),
        }
    )
    table = table.assign(sentence_bad="goat")[
        data.draw(st.permutations(["prefix", "continuation", "sentence_bad"]))
    ]
    expected = [
        tiny.plain_score(model, f"{p} {c}") - tiny.plain_score(model, p)
        if p
        else tiny.plain_score(model, str(c))
        for p, c in rows
    ]
    scores = wuglab.score(model, table)
    assert scores.index.equals(table.index)
    by_word = wuglab.score(model, table, "word")["logprob"]
    in_pairs = wuglab.pairs(model, table, columns={"sentence_good": "continuation"})["logprob_good"]
    for found in (scores["logprob"], by_word, in_pairs):
        np.testing.assert_allclose(found, expected, atol=2e-4)


@pytest.mark.parametrize("kind", [str, Path])
def test_a_files_name_stands_for_the_file(model, tmp_path, kind):
    pd.DataFrame(PAIR | {"sentence": ["Owls hunt."]}).to_csv(file := tmp_path / "pairs.csv", index=False)
    assert wuglab.score(model, kind(file))["logprob"].tolist() == [
        pytest.approx(tiny.plain_score(model, "Owls hunt."), abs=1e-4)
    ]
    for name in (file, tmp_path):
        assert (
            wuglab.pairs(model, kind(name))["margin"].tolist() == wuglab.pairs(model, PAIR)["margin"].tolist()
        )
    assert len(wuglab.choose(model, kind(file), ["a", "the"])) == len(wuglab.check(model, kind(file))) == 2
    with pytest.raises(WuglabError, match="Cannot read"):
        wuglab.score(model, kind(tmp_path / "absent.csv"))


@pytest.mark.parametrize(
    "table",
    [
        [("The keys", "are")],
        [["The", "keys"]],
        np.array([["The keys", "are"]]),
        b"The keys",
        [b"The keys"],
        [True],
        [datetime.date(2020, 3, 4)],
        [1e30],
        ["\ud800"],
        {"a"},
        {"sentence": "Owls hunt."},
        None,
    ],
    ids=ascii,
)
def test_what_is_not_text_is_refused(model, table):
    with pytest.raises(WuglabError, match="not text|not a table"):
        wuglab.score(model, table)


def test_a_whole_number_in_a_column_with_a_gap_has_no_decimal_point(model):
    table = pd.DataFrame({"a": "He has", "b": [3, None, 2.5]})
    assert wuglab.check(model, table, regions=["a", "b"])["text"].tolist() == [
        "He has 3",
        "He has",
        "He has 2.5",
    ]


def test_candidates_may_be_any_sequence(model):
    expected = wuglab.choose(model, ["He has"], ["1", "2"])["probability"].tolist()
    for candidates in (pd.Series(["1", "2"], index=[5, 0]), np.array([1, 2]), "1|2"):
        assert wuglab.choose(model, pd.Series(["He has"]), candidates)["probability"].tolist() == expected


def test_words_and_directions_may_be_given_by_their_files(model, words, tmp_path):
    words.save(tmp_path / "words")
    assert wuglab.score(model, ["a [daxed]"], words=str(tmp_path / "words")).equals(
        wuglab.score(model, ["a [daxed]"], words=words)
    )
    (direction := wuglab.fit(paired(model), Site(1, "a"), "diffmean")).save(tmp_path / "direction")
    assert wuglab.intervene(paired(model), tmp_path / "direction").equals(
        wuglab.intervene(paired(model), direction)
    )


@pytest.mark.parametrize("pll", ["word", "original"])
def test_edits_of_a_masked_model_use_the_pll_that_is_asked_for(pll):
    model, table = tiny.model("bert"), {"a": ["The goat"], "label": ["isnt"]}
    direction = wuglab.fit(paired(model), Site(1, "a"), "diffmean")
    steered = wuglab.steer(model, table, direction, "add", 0.0, regions=["a", "label"], pll=pll)["logprob"][0]
    assert steered == pytest.approx(wuglab.score(model, ["The goat isnt"], pll=pll)["logprob"][0], abs=1e-4)
    pairs = wuglab.counterfactuals(
        model, table, table | {"label": ["arent"]}, ["a"], pll=pll, both_ways=False
    )
    scores = wuglab.score(model, {"prefix": ["The goat"] * 2, "continuation": ["isnt", "arent"]}, pll=pll)
    assert wuglab.intervene(pairs, direction)["before"][0] == pytest.approx(
        scores["logprob"].diff()[1], abs=1e-4
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: wuglab.score(m, CONTINUED, columns={"sufix": "rest"}), "Did you mean 'suffix'"),
        (lambda m: wuglab.score(m, CONTINUED, columns={"suffix": "rest"}), "for masked models"),
        (lambda m: wuglab.score(m, CONTINUED, columns={"sentence_good": "rest"}), "not used here"),
        (
            lambda m: wuglab.score(m, CONTINUED, columns={"sentence": "rest", "prefix": "prefix"}),
            "not used here",
        ),
        (lambda m: wuglab.score(m, CONTINUED, columns={"chat": "rest"}, chat="Go on."), "only one"),
        (lambda m: wuglab.score(m, {"prefix": ["Owls"], "sentence": ["hunt."]}), "Say which to score"),
        (lambda m: wuglab.score(m, CONTINUED, pll="original"), "for masked models"),
        (lambda m: wuglab.score(m, CONTINUED, regions=["rest", "prefix", "Rest"]), "twice among the regions"),
        (lambda m: wuglab.score(m, CONTINUED, "token", top=1.5), "whole number"),
        (lambda m: wuglab.score(tiny.model("bert"), CONTINUED, start="none"), "its own start tokens"),
        (
            lambda m: wuglab.read(tiny.model("bert"), CONTINUED, Site(0, "prefix"), pll="original"),
            "no use for pll",
        ),
        (lambda m: wuglab.choose(m, ["The goat"], "is,are"), "one candidate"),
        (lambda m: wuglab.choose(m, CONTINUED, ["a", "b"], columns={"candidates": "rest"}), "only one"),
        (lambda m: wuglab.choose(m, {"prefix": [""]}, ["a b", "c d"], start="none"), "nothing comes before"),
        (lambda m: wuglab.generate(m, ["Owls"], tokens=-1), "whole number"),
        (lambda m: wuglab.pairs(m, PAIR, language="de"), "for the measure slor"),
        (lambda m: wuglab.pairs(m, PAIR, layout="zorro"), "needs no layout"),
        (lambda m: wuglab.load(m, dtype="bfloat16"), "loaded in torch.float32"),
        (lambda m: wuglab.load(m, revision="step0"), "loaded already"),
        (lambda m: wuglab.load(m.network, tokenizer=tiny.tokenizer(), dtype="float16"), "loaded in"),
        (lambda m: wuglab.load("org/model@step0", revision="step1"), "Give only one"),
        (lambda m: wuglab.fit(paired(m), Site(0, "a"), "diffmean", steps=5), "no steps to choose"),
        (
            lambda m: wuglab.intervene(paired(m), wuglab.fit(paired(m), Site(0, "a"), "whole"), strength=2),
            "Only the",
        ),
        (lambda m: wuglab.intervene(paired(m), [], control_direction=[]), "control= pairs"),
        (
            lambda m: wuglab.learn(m, ["a [x]"], "[x]", seeds=[1, 1], recipe=wuglab.Recipe(rate=1)),
            "each once",
        ),
        (lambda m: wuglab.accuracy(pd.DataFrame({"correct": [True]}), level=95), "such as 0.95"),
        (lambda m: wuglab.paired_test(pd.Series([1, 2, 4]), pd.Series([1, 3, 2])[::-1]), "another order"),
    ],
)
def test_an_argument_that_would_be_ignored_or_misread_is_refused(model, call, message):
    with pytest.raises(WuglabError, match=message):
        call(model)


def test_a_name_or_an_anchor_is_not_taken_for_its_letters(model):
    recipe = wuglab.Recipe(rate=0.01, epochs=1)
    short, full = (
        wuglab.learn(model, ["a [dax]"], names, anchors=anchors, recipe=recipe)
        for names, anchors in (("[dax]", ["goat", "dog"]), (["[dax]"], [("goat",), ("dog",)]))
    )
    assert short.names == ("[dax]",)
    np.testing.assert_array_equal(short.inputs, full.inputs)


@pytest.mark.parametrize(
    "mode", [lambda: torch.autocast("cpu"), torch.inference_mode], ids=["autocast", "inference"]
)
def test_the_callers_torch_mode_changes_nothing(saved, mode):
    def results():
        model = wuglab.load(saved("llama"))
        words = wuglab.learn(model, ["a [dax] is"], ["[dax]"], recipe=wuglab.Recipe(rate=0.01, epochs=1))
        pairs = paired(model)
        return [
            *wuglab.score(model, ["a [dax] is"], "word", words=words)["surprisal"],
            *wuglab.pairs(model, PAIR)["margin"],
            *wuglab.intervene(pairs, wuglab.fit(pairs, Site(0, "a"), "das", steps=2))["odds"],
        ]

    with mode():
        inside = results()
    np.testing.assert_allclose(inside, results(), atol=1e-5)


@pytest.mark.parametrize(
    ("family", "text", "flag"),
    [
        ("gpt2", "Owls<|endoftext|> hunt", "'<|endoftext|>' is a model's special token"),
        ("gpt2", "Owls <end_of_utterance>", "'<end_of_utterance>' is a model's special token"),
        ("gpt2", "Owls [MASK].", "'[MASK]' is a model's special token"),
        ("bert", "Owls [MASK].", "'[MASK]' is a model's special token"),
        ("gpt2", "Owls  hunt.", "odd spacing"),
        ("gpt2", "Owls\thunt.", "odd spacing"),
        ("gpt2", "Owls \nhunt.", "odd spacing"),
        ("gpt2", "Owls\u2009hunt.", "thin space"),
        ("gpt2", "Owls\u200e hunt.", "left-to-right mark"),
        ("gpt2", "cafe\u0301", "accent that is stored apart"),
        ("gpt2", "caf\ufffd", "wrong encoding"),
        ("gpt2", "#NAME?", "spreadsheet error"),
        ("gpt2", "The [wug] is", "'[wug]' is not among the learned words"),
    ],
)
def test_a_doubtful_stimulus_is_flagged(family, text, flag):
    with pytest.warns(UserWarning, match="flagged"):
        found = wuglab.score(tiny.model(family), ["Owls hunt.", text])
    assert found["flag"][0] == ""
    assert flag in found["flag"][1]


def test_ordinary_text_is_not_flagged(model):
    texts = ["It rained.\nWe left.", "café", "می\u200cخواهم", "鸬鹚叼走了鱼。", "a < b, #1 [1]", "ज़रा"]
    assert "flag" not in wuglab.score(model, texts)


def test_a_mistyped_new_word_is_flagged(model, words):
    flags = wuglab.check(model, ["He [daxed] it", "He [daxd] it"], words=words)["flag"]
    assert flags[0] == ""
    assert "'[daxd]'" in flags[1]


def test_an_encoders_prefix_is_flagged(real):
    found = wuglab.check(
        real("google-t5/t5-small"), {"prefix": ["translate: 鸬鹚"], "continuation": ["Haus"]}
    )
    assert "in the prefix, unknown token for '鸬鹚'" in found["flag"][0]


def test_calls_that_give_no_table_warn_of_flags(model):
    with pytest.warns(UserWarning, match="no-break space"):
        wuglab.read(model, ["Owls\u00a0hunt."], Site(0, "sentence"))
    with pytest.warns(UserWarning, match="no-break space"):
        wuglab.counterfactuals(model, *[{"a": ["The\u00a0goat"], "label": ["is"]}] * 2, ["a"])
    with pytest.warns(UserWarning, match="no-break space"):
        wuglab.learn(model, ["a\u00a0[dax]"], ["[dax]"], recipe=wuglab.Recipe(rate=0.01, epochs=1))


def test_a_no_break_space_in_a_study_file_is_flagged(cli, saved):
    assert "Warning" not in cli("check", "gender", "-m", saved("gpt2"))[2]
    file = wuglab.new("gender", "mine")
    file.write_text(file.read_text("utf-8").replace("} {", "}\u00a0{", 1), "utf-8")
    assert "'templates.text' has an invisible no-break space" in cli("check", file, "-m", saved("gpt2"))[2]

"""Studies of new words: their designs, baselines and checks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import findings, table

import wuglab
from wuglab.stats.intervals import resampled_low
from wuglab.stimuli.cues import has_fixed_cue
from wuglab.study.files import BUNDLED, load_study

STUDIES = Path(__file__).with_name("fixtures") / "studies"
NUMBER = """
title = "Number"
model = "none"
seeds = 2
chat = ""
cues = ["language"]
learning = { prior = 0.3 }
contrast = { name = "number", levels = ["sg", "pl"], slot = "noun" }
test = { table = "test.csv" }
lexicon = { noun = ["cat/cats", "dog/dogs", "goat/goats"] }
words = { names = ["[wug]", "[wugs]"] }
language = { sentences = ["One [wug].", "Two [wugs].", "A [wug] saw it.", "Some [wugs] saw it."] }
"""
FRAMES = [("The {} is here.", "The {} are here."), ("{} was old.", "{} were old.")]
SENTENCES = "sentence\nThe [wug] is here.\n[wug] was old.\nThe [wugs] are here.\n[wugs] were old.\n"


@pytest.fixture
def number(tmp_path):
    """Writes the study with a test table, and gives its file."""

    def write(rows=SENTENCES):
        (tmp_path / "test.csv").write_text(rows)
        (tmp_path / "number.toml").write_text(NUMBER)
        return tmp_path / "number.toml"

    return write


def words_of(folder, condition, seed):
    return wuglab.load_words(next(folder.glob(f"artifacts/*/words-{condition}.safetensors"))).select(seed)


def by_item(folder, name="margins"):
    return pd.read_parquet(folder / f"tables/{name}_by_item.parquet")


def margins(folder, condition, seed):
    rows = by_item(folder).query("condition == @condition and seed == @seed")
    return rows[["margin_first", "margin_second"]].to_numpy().flatten()


def swapped_pairs(names=("[wug]", "[wugs]")):
    rows = [(f.format(names[n]), f.format(names[1 - n])) for item in FRAMES for n, f in enumerate(item)]
    return pd.DataFrame(rows, columns=["sentence_good", "sentence_bad"])


def test_a_test_table_and_the_baselines_give_what_pairs_gives(number, saved, tmp_path, undrawn):
    model = saved("gpt2")
    folder = wuglab.run(number(), model=model, out=tmp_path / "run").parent
    for condition in ("language", "readout", "untrained"):
        expected = wuglab.pairs(model, swapped_pairs(), words=words_of(folder, condition, 1))
        np.testing.assert_allclose(margins(folder, condition, 1), expected["margin"], atol=1e-4)
    drawn = table(folder, "training_sets").query("condition == 'language' and seed == 1")["sentence"].tolist()
    orders = [
        wuglab.pairs(
            model, swapped_pairs().assign(prefix=" ".join(order)), words=words_of(folder, "context", 1)
        )
        for order in (drawn, drawn[::-1])
    ]
    assert len(drawn) == 2
    assert any(np.allclose(margins(folder, "context", 1), each["margin"], atol=1e-4) for each in orders)


def test_a_masked_model_is_tested_on_its_choice_at_the_mask(number, saved, tmp_path, undrawn):
    folder = wuglab.run(number(), model=saved("bert"), out=tmp_path / "run").parent
    model, words = wuglab.load(saved("bert")), words_of(folder, "language", 0)
    tokenizer, expected = model.tokens.tokenizer, []
    for frame, sign in zip(sum(FRAMES, ()), [1, -1] * 2):
        inputs = tokenizer(frame.format(tokenizer.mask_token), return_tensors="pt").to(model.device)
        state = model.network.cls.predictions.transform(model.network.bert(**inputs).last_hidden_state)
        state = state[inputs["input_ids"] == tokenizer.mask_token_id][0].detach().cpu().numpy()
        expected.append(sign * np.subtract(*(words.outputs[0] @ state + words.biases[0])))
    np.testing.assert_allclose(margins(folder, "language", 0), expected, atol=1e-4)


@pytest.mark.parametrize(
    "rows",
    [
        "Item;Sentence\n1;The [wug] is here.\n2;[wugs] were old.\n\n2;[wug] was old.\n1;The [wugs] are "
        "here.\n",
        "sentence_good,sentence_bad\nThe [wug] is here.,The [wug] are here.\n[wugs] were old.,[wugs] was "
        "old.\n",
        swapped_pairs().to_csv(index=False),
    ],
)
def test_each_layout_of_a_test_table_gives_the_same_items(rows, number):
    expected, found = (load_study(number(each)).stimuli.test for each in (SENTENCES, rows))
    assert found == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (SENTENCES + "One [wug] hid.\n", r"3 for \[wug\], 2 for \[wugs\]"),
        (SENTENCES + "One wug hid.\n", "row 6.*has 0 new words"),
        ("sentence\nOne [wug].\nThe [wugs] are.\n", "both taught and tested"),
        ("sentence\nThe [wug].\nThe [wugs].\n", "for two words"),
        ("sentence_good,sentence_bad\nA [wug] is.,A [wugs] are.\n", "row 2.*and elsewhere too"),
    ],
)
def test_a_test_table_that_cannot_be_paired_is_refused(rows, message, number):
    with pytest.raises(wuglab.WuglabError, match=message):
        load_study(number(rows))


def test_several_sets_of_words_are_each_tested_and_may_share_an_exposure(number, saved, tmp_path, undrawn):
    sentences = ["One [wug] saw two [daxes].", "Two [wugs] saw one [dax].", "A [dax].", "Some [daxes]."]
    settings = {
        "words.names": ["[wug]", "[wugs]", "[dax]", "[daxes]"],
        "language.sentences": sentences,
        "analyses": "behaviour,movement",
    }
    rows = SENTENCES + SENTENCES[9:].replace("[wug]", "[dax]").replace("[wugs]", "[daxes]")
    folder = wuglab.run(number(rows), model=saved("gpt2"), settings=settings, out=tmp_path / "run").parent
    expected = wuglab.pairs(
        saved("gpt2"), swapped_pairs(("[dax]", "[daxes]")), words=words_of(folder, "language", 0)
    )
    np.testing.assert_allclose(margins(folder, "language", 0)[4:], expected["margin"], atol=1e-4)
    assert set(by_item(folder)["new_words"].dropna()) == {"[wug]/[wugs]", "[dax]/[daxes]"}


def test_the_curve_passes_through_the_untrained_and_the_taught_words(number, saved, tmp_path):
    settings = {"analyses": "behaviour,curve"}
    folder = wuglab.run(number(), model=saved("gpt2"), settings=settings, out=tmp_path / "run").parent
    curve = (
        by_item(folder, "curve").query("seed == 1").set_index("exposures")[["margin_first", "margin_second"]]
    )
    for count, condition in ((0, "untrained"), (1, "language")):
        np.testing.assert_allclose(
            curve.loc[count].to_numpy().flatten(), margins(folder, condition, 1), atol=1e-4
        )
    assert set(table(folder, "curve")["exposures"]) == {0, 1, 2}
    assert (folder / "figures/curve.png").is_file()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning.exposures": 3}, "asks for 3 exposures, and a word has only 2"),
        ({"analyses": "curve", "curve.exposures": 5}, "asks for 5 exposures"),
        ({"analyses": "sweep"}, "needs held-out sentences"),
        ({"words.names": ["[wug]", "[wugs]", "[dax]"]}, "one for each level"),
        ({"analyses": "mechanisms"}, r"not a \[test\] table"),
    ],
)
def test_what_the_exposures_cannot_support_is_refused(settings, message, number):
    with pytest.raises(wuglab.WuglabError, match=message):
        load_study(number(), settings)


@pytest.mark.parametrize(
    "file",
    [
        f
        for name in ("categories", "dative", "german-gender")
        for f in sorted((BUNDLED / name).glob("*.toml"))
    ],
    ids=lambda file: f"{file.parent.name}/{file.stem}",
)
def test_the_bundled_studies_and_their_placebos_run(file, saved, tmp_path, undrawn):
    settings = {"seeds": 2, "items": 2, "learning.epochs": 2, "analyses": "behaviour"}
    model = saved("gpt2" if file.parent.name == "dative" else "bert")
    found = findings(wuglab.run(file, model=model, settings=settings, out=tmp_path).parent)
    assert found["verdict"]["learned_language"] == "cannot tell"
    assert "converged" in found["failed_checks"]["learned_language"]


def test_a_cue_after_the_word_is_heard(tmp_path, undrawn):
    folder = wuglab.run(STUDIES / "cue-after-the-word.toml", out=tmp_path).parent
    finding = findings(folder).loc["learned_language"]
    assert finding["estimate"] >= 0.9
    assert "converged" not in finding["failed_checks"]


def test_the_loss_on_the_word_alone_is_refused_for_a_cue_after_it(tmp_path):
    with pytest.raises(wuglab.WuglabError, match="differ only after the word"):
        wuglab.run(
            STUDIES / "cue-after-the-word.toml", settings={"learning.loss": "word"}, out=tmp_path / "run"
        )
    assert not list(tmp_path.iterdir())


def test_new_words_do_not_reverse_a_test_by_being_expected_before_its_full_stop(tmp_path, undrawn):
    settings = {"seeds": 12, "analyses": "behaviour", "behaviour.baselines": []}
    folder = wuglab.run(STUDIES / "spanish.toml", settings=settings, out=tmp_path).parent
    rows = by_item(folder).query("condition == 'language' and frame == 'possessive'")
    assert (rows["margin_first"] + rows["margin_second"]).mean() / 2 > -0.15  # it is -0.5 under 'matched'


def test_the_resampled_bound_covers_the_population_where_seeds_alone_do_not():
    random, missed = np.random.default_rng(0), []
    for _ in range(400):
        pool = random.normal(size=12)
        seeds = np.array([random.choice(pool, 6, replace=False).mean() for _ in range(30)])
        missed.append((resampled_low(seeds, 6, 12) > 0, seeds.mean() > 1.7 * seeds.std(ddof=1) / 30**0.5))
    corrected, plain = np.mean(missed, axis=0)
    assert corrected < 0.09
    assert plain > 0.3


@pytest.mark.parametrize(
    ("first", "second", "fixed"),
    [
        ("A dry [a].|We saw the dry [a].", "Wet [b] came.|Feed the wet [b].", True),
        (
            "A dry [a].|My dry [a].|The dry [a].|Sad [a].",
            "A wet [b].|My wet [b].|The wet [b].|Old [b].",
            True,
        ),
        ("The dry [a].|My dry [a].", "The [b].|My [b].", True),
        ("我看见大[a]。|他有大[a]。", "我看见小[b]。|他有小[b]。", True),
        ("One [a].|That [a].", "Two [b].|Those [b].", False),
        ("The [a] is.|The [a] has.", "The [b] are.|The [b] have.", False),
    ],
)
def test_a_cue_that_is_one_word_throughout_is_known(first, second, fixed):
    assert has_fixed_cue(f"{first}|{second}".split("|"), ["[a]", "[b]"]) == fixed


def test_an_arbitrary_word_in_every_exposure_is_not_said_to_teach_number(tmp_path, undrawn):
    frames = ["I saw the {}.", "We fed the {}.", "Look at the {}.", "She likes the {}.", "He drew the {}."]
    sentences = [frame.format(noun) for frame in frames for noun in ("big [wug]", "dry [wugs]")]
    settings = {"cues": "language", "analyses": "behaviour,movement", "seeds": 10, "items": 10}
    settings |= {"language.sentences": sentences, "behaviour.baselines": []}
    settings["templates"] = [{"text": "The {adjective} {subject} {verb}"}]
    found = findings(wuglab.run("wug", model="EleutherAI/pythia-70m", settings=settings, out=tmp_path).parent)
    assert found["estimate"]["learned_language"] > 0.75
    assert "size" in found["failed_checks"]["learned_language"]
    assert list(found.query("verdict == 'yes'").index) == ["real_words"]


def test_words_that_only_recall_their_neighbours_are_not_said_to_have_learned(number, tmp_path, undrawn):
    kinds = list(
        zip(
            "big small tall huge tiny long short wide".split(),
            "red blue green pink grey black white brown".split(),
        )
    )
    rows = "sentence\n" + "".join(f"The {a} [wug] is here.\nThe {b} [wugs] are here.\n" for a, b in kinds)
    settings = {
        "seeds": 8,
        "learning.prior": 1.5,
        "analyses": "behaviour,movement",
        "lexicon.noun": "cat/cats,dog/dogs,car/cars,tree/trees,book/books,bird/birds",
        "language.sentences": [
            s for a, b in kinds for s in (f"I saw the {a} [wug].", f"I saw the {b} [wugs].")
        ],
    }
    report = wuglab.run(number(rows), model="EleutherAI/pythia-70m", settings=settings, out=tmp_path / "run")
    found = findings(report.parent)
    assert found["estimate"]["learned_language"] > 0.9
    assert found["failed_checks"]["learned_language"] == "new_neighbours"
    assert list(found.query("verdict == 'yes'").index) == ["real_words"]

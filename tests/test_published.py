"""Pretrained models, against an ordinary forward pass and against published numbers."""

import numpy as np
import pandas as pd
import pytest
import tiny
from test_engine import SENTENCES
from test_scoring import plain_pll

import wuglab
from wuglab.stats.scope import alpha
from wuglab.stimuli.drawing import draw
from wuglab.stimuli.tables import PAIRS

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.mark.parametrize(
    "name", ["openai-community/gpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M-Instruct", SMOLVLM]
)
def test_pretrained_scores_equal_an_ordinary_pass(real, name):
    model = real(name)
    expected = [tiny.plain_score(model, sentence) for sentence in SENTENCES]
    np.testing.assert_allclose(wuglab.score(model, SENTENCES)["logprob"], expected, atol=5e-3, rtol=0)


def test_smolvlm_scores_an_image_as_an_ordinary_pass_does(real, monkeypatch):
    model, image = real(SMOLVLM), draw("creatures", [3], 0).resize((300, 150))
    monkeypatch.setattr(
        model.tokens.pictures.processor.image_processor, "size", {"longest_edge": 1024}
    )  # 3 tiles
    found = wuglab.score(
        model, pd.DataFrame({"sentence": ["Three monsters."], "image": [image]}), chat="Caption this."
    )
    assert found["logprob"][0] == pytest.approx(
        tiny.plain_image_score(model, "Three monsters.", image, "Caption this."), abs=5e-3
    )


def test_multilingual_bert_scores_mandarin_and_english(real):
    model, sentences = (
        real("google-bert/bert-base-multilingual-cased"),
        ["有一条鲨鱼追了海盗。", "The souvenirs broke."],
    )
    expected = [plain_pll(model, sentence, True).sum() for sentence in sentences]
    np.testing.assert_allclose(wuglab.score(model, sentences)["logprob"], expected, atol=5e-3, rtol=0)


def test_t5_scores_a_continuation(real):
    model, row = (
        real("google-t5/t5-small"),
        ("translate English to German: The house is small.", "Das Haus ist klein."),
    )
    given, labels = (
        model.tokens.tokenizer(text, return_tensors="pt")["input_ids"].to(model.device) for text in row
    )
    labels = labels[:, :-1].contiguous()  # the end token is not the user's text
    found = wuglab.score(model, pd.DataFrame([row], columns=["prefix", "continuation"]))
    assert found["logprob"][0] == pytest.approx(
        -model.network(input_ids=given, labels=labels).loss.item() * labels.numel(), abs=5e-3
    )


def test_kamath_scores_and_alpha(gpt2, data):
    table = pd.read_csv(data / "scope_kamath2024/exp2a.csv")
    found = wuglab.score(
        gpt2, table, start="none", separator=" ", columns={"prefix": "sentence", "continuation": "followup"}
    )
    np.testing.assert_allclose(found["logprob"], table["GPT-2"], atol=5e-3, rtol=0)

    def alphas(values):
        cells = table.assign(value=values).pivot(index="idx", columns=["stype", "ftype"], values="value")
        return alpha(*(cells[kind, "F2"] - cells[kind, "F1"] for kind in ("S", "Sc")))

    model, people = alphas(found["logprob"]), alphas(np.log((table["human_mean"] - 0.99) / 6.01))
    assert model.mean() == pytest.approx(0.285, abs=1e-3)
    assert np.corrcoef(model, people)[0, 1] == pytest.approx(0.324, abs=1e-3)


@pytest.mark.parametrize("name", ["Agreement", "ClassicGP"])
def test_sap_word_surprisals(gpt2, data, name):
    published = pd.read_csv(data / f"sap_benchmark/items_{name}.gpt2.csv")
    found = wuglab.score(gpt2, published.query("word_pos == 0")[["Sentence"]], "word", start="space")
    assert list(found["word_index"]) == list(published["word_pos"])
    np.testing.assert_allclose(-found["logprob"], published["sum_surprisal"], atol=5e-3, rtol=0)


def test_syntaxgym_region_surprisals(real, data):
    published = pd.read_csv(data / "syntaxgym/distilgpt2_region_bits.csv")
    for name, part in published.groupby("suite"):
        found = wuglab.suite(real("distilbert/distilgpt2"), data / f"syntaxgym/{name}.json", start="none")
        both = part.merge(found.assign(item_index0=pd.factorize(found["item_number"])[0]))
        assert len(both) == len(part)
        np.testing.assert_allclose(both["surprisal_raw"].fillna(0), both["surprisal_bits"], atol=5e-3, rtol=0)
        if name == "number_prep":
            verb = both.query("region_number == 6").pivot(
                index="item_number", columns="condition", values="surprisal_bits"
            )
            expected = (verb["match_sing"] < verb["mismatch_sing"]) & (
                verb["match_plural"] < verb["mismatch_plural"]
            )
            assert list(found.drop_duplicates("item_number")["correct"]) == list(expected)


@pytest.mark.parametrize(
    ("name", "accuracy"),
    [("distractor_agreement_relational_noun", 0.781), ("anaphor_gender_agreement", 0.997)],
)
def test_blimp_accuracy(gpt2, data, name, accuracy):
    found = wuglab.pairs(gpt2, wuglab.read_table(data / f"blimp/{name}.jsonl", PAIRS))
    assert wuglab.accuracy(found, "UID")["accuracy"][0] == pytest.approx(accuracy, abs=1.1e-3)

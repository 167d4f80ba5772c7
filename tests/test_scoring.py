"""Scores by item, word, token and region, and the faults that scorers are known for."""

import math
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
import transformers as tf
from tokenizers.models import WordPiece

import wuglab
from wuglab.stimuli.text import join

LN2 = math.log(2)


def continued(prefix, continuation):
    return pd.DataFrame({"prefix": [prefix], "continuation": [continuation]})


def test_the_first_word_is_scored_after_a_start_token_or_is_missing(gpt2):
    sentences = ["Many otters swim.", "Much otters swim."]
    first = wuglab.score(gpt2, sentences, "word").query("word_index == 0")["logprob"]
    np.testing.assert_allclose(first, [tiny.plain_score(gpt2, word) for word in ("Many", "Much")], atol=1e-3)
    for by in ("word", "token"):
        without = wuglab.score(gpt2, sentences, by, start="none")
        assert list(without["logprob"].isna()) == list(without[f"{by}_index"] == 0)
    pair = pd.DataFrame([sentences], columns=["sentence_good", "sentence_bad"])
    assert wuglab.pairs(gpt2, pair, start="none")[["margin", "correct"]].isna().all(axis=None)
    assert wuglab.score(gpt2, ["Many"], start="none")["logprob"].isna().all()
    assert wuglab.score(gpt2, sentences, start="space")["logprob"][0] == pytest.approx(
        tiny.plain_score(gpt2, " " + sentences[0]), abs=1e-3
    )


@pytest.mark.parametrize(
    "template", [tiny.TEMPLATE, "<s>" + tiny.TEMPLATE, "{% for m in messages %}{{ m.content }}\n{% endfor %}"]
)
def test_there_is_exactly_one_start_token(template):
    model = wuglab.load(
        tiny.build("llama")[0], tokenizer=tiny.tokenizer(chat_template=template, add_bos_token=True)
    )
    assert list(wuglab.check(model, ["Owls hunt.", "<s>Owls hunt."])["before"]) == ["<s>", "<s>"]
    framed = wuglab.check(model, ["Owls hunt."], chat="Go on.")["before"][0].split()
    assert framed[0] == ("<|im_start|>" if template == tiny.TEMPLATE else "<s>")
    assert "<s>" not in framed[1:]


def test_padding_is_never_found_by_token_id(gpt2, real):
    expected = tiny.plain_tokens(gpt2, tiny.ids_of(gpt2, "One.<|endoftext|>The cat sat down."))[-3:].sum()
    table = pd.concat([continued("One.<|endoftext|>The cat", "sat down."), continued("A " * 30, "b")])
    assert wuglab.score(gpt2, table)["logprob"].iloc[0] == pytest.approx(expected, abs=1e-3)
    model = real("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer = model.tokens.tokenizer
    frame = tokenizer.apply_chat_template(
        [{"role": "user", "content": "Go on."}], add_generation_prompt=True, tokenize=False
    )
    expected = tiny.plain_tokens(model, tokenizer(frame + "Owls hunt.")["input_ids"])[
        len(tokenizer(frame)["input_ids"]) - 1 :
    ].sum()
    assert wuglab.score(model, ["Owls hunt.", "A " * 30], chat="Go on.")["logprob"][0] == pytest.approx(
        expected, abs=1e-3
    )


def test_a_score_does_not_depend_on_its_neighbours(gpt2):
    long = " ".join(["Owls that live in the woods"] * 5)
    alone = wuglab.score(gpt2, ["Owls hunt."])["logprob"][0]
    np.testing.assert_allclose(
        wuglab.score(gpt2, ["Owls hunt.", long, "Owls hunt.", "A"])["logprob"][::2], alone, atol=1e-3
    )


def test_a_token_across_the_join_is_flagged(gpt2):
    with pytest.warns(UserWarning, match="spans a join"):
        found = wuglab.score(gpt2, continued("She bought three pen", "cils"), separator="")
    assert "pencil" in found["flag"][0]
    assert found["logprob"][0] == pytest.approx(
        tiny.plain_tokens(gpt2, tiny.ids_of(gpt2, "She bought three pencils"))[3:].sum(), abs=1e-3
    )


@pytest.mark.parametrize(
    ("parts", "text"),
    [
        (["The vase", "broke"], "The vase broke"),
        (["The vase ", "broke"], "The vase broke"),
        (["The vase ", " broke "], "The vase broke"),
        (["每个学生都读了一本书。", "那本书很厚。"], "每个学生都读了一本书。那本书很厚。"),
        (["他说：“好。”", "她走了。"], "他说：“好。”她走了。"),
        (["When it rained", "", ", we left", "."], "When it rained, we left."),
        (["The dog", "'s bone (", "old", ") costs", ".5 euros"], "The dog's bone (old) costs .5 euros"),
        (["She said", '"no', '"', "twice"], 'She said "no" twice'),
        (["나는", "간다"], "나는 간다"),
        (["Answer:\n", "yes"], "Answer:\nyes"),
    ],
)
def test_no_space_is_invented_or_doubled(parts, text):
    joined, spans = join(parts)
    assert joined == text
    assert [joined[a:b] for a, b in spans] == [part.strip() for part in parts]


def test_a_no_break_space_is_flagged():
    assert "no-break space at character 4" in wuglab.check(tiny.model("gpt2"), ["Owls\u00a0hunt."])["flag"][0]


def test_the_text_that_is_scored_can_be_seen(gpt2):
    seen = wuglab.check(gpt2, continued("The vase ", "broke")).iloc[0]
    assert (seen["text"], seen["before"], seen["scored"]) == (
        "The vase broke",
        "<|endoftext|> The Ġv ase",
        "Ġbroke",
    )


def test_a_causal_model_with_a_bert_tokenizer_scores_only_the_text():
    tokenizer = tiny.wordpieces()
    model = wuglab.load(tiny.build("gpt2", vocab_size=len(tokenizer))[0], tokenizer=tokenizer)
    found = wuglab.score(model, ["The cat is"])
    assert found["n_tokens"][0] == 3
    assert found["logprob"][0] == pytest.approx(
        tiny.plain_tokens(model, tokenizer("The cat is")["input_ids"][:-1]).sum(), abs=1e-4
    )


def test_words_are_rows_and_their_raw_values_sum_to_the_sentence(gpt2):
    sentences = ["The naïve co-author didn't reschedule.", "鸬鹚叼走了鱼。", "Two  spaces,\ta tab 🦦"]
    table = pd.DataFrame({"sentence": sentences, "words": [None, "鸬鹚 叼走 了 鱼 。", ""]})
    found = wuglab.score(gpt2, table, "word")
    assert list(found["word"][:10]) == [
        "The",
        "naïve",
        "co-author",
        "didn't",
        "reschedule.",
        "鸬鹚",
        "叼走",
        "了",
        "鱼",
        "。",
    ]
    assert [s[a:b] for s, a, b in zip(found["sentence"], found["start"], found["end"])] == list(found["word"])
    np.testing.assert_allclose(
        found.groupby("sentence", sort=False)["surprisal_raw"].sum() * -LN2,
        [tiny.plain_score(gpt2, s) for s in sentences],
        atol=2e-3,
    )
    np.testing.assert_array_equal(found["surprisal"][5:10], found["surprisal_raw"][5:10])
    with pytest.raises(wuglab.WuglabError, match="row 0, column 'words'.*'走'"):
        wuglab.score(gpt2, pd.DataFrame({"sentence": ["鸬鹚叼走了鱼。"], "words": ["鸬鹚|走"]}), "word")


@pytest.mark.parametrize("start", ["auto", "space"])
@pytest.mark.parametrize("sentence", ["He sat on the car", "He sat on the carpet"])
def test_the_word_boundary_correction(gpt2, sentence, start):
    tokenizer, ids = gpt2.tokens.tokenizer, tiny.ids_of(gpt2, " " * (start == "space") + sentence)
    logprobs = tiny.plain_logprobs(gpt2, ids)
    spaced = torch.tensor([token.startswith("Ġ") for token in tokenizer.convert_ids_to_tokens(range(50257))])
    boundary = logprobs[:, spaced | (torch.arange(50257) == 50256)].logsumexp(1).numpy()
    before = np.r_[boundary[0] if start == "space" else logprobs[0, ~spaced].logsumexp(0), boundary[1:-1]]
    expected = -(tiny.plain_tokens(gpt2, ids) + boundary[1:] - before) / LN2
    np.testing.assert_allclose(
        wuglab.score(gpt2, [sentence], "word", start=start)["surprisal"], expected, atol=1e-3
    )
    last = wuglab.score(gpt2, continued(*sentence.rsplit(" ", 1)), "word", start=start)
    np.testing.assert_allclose(last["surprisal"], expected[-1:], atol=1e-3)


def test_rank_entropy_and_top_tokens():
    model = tiny.model("gemma2")
    ids = tiny.ids_of(model, "The old goat is here")
    logprobs, found = (
        tiny.plain_logprobs(model, ids)[:-1],
        wuglab.score(model, ["The old goat is here"], "token", top=2),
    )
    np.testing.assert_allclose(found["logprob"], tiny.plain_tokens(model, ids), atol=1e-4)
    np.testing.assert_allclose(
        found["entropy"], torch.distributions.Categorical(logits=logprobs).entropy() / LN2, atol=1e-3
    )
    np.testing.assert_allclose(
        found["rank"].astype(int),
        [row.argsort(descending=True).tolist().index(i) + 1 for row, i in zip(logprobs, ids[1:])],
        atol=1,
    )
    assert list(found["top2"]) == model.tokens.tokenizer.convert_ids_to_tokens(
        logprobs.topk(2).indices[:, 1].tolist()
    )


def test_regions_and_candidates():
    model = tiny.model("llama")
    table = pd.DataFrame({"subject": ["The old goat"], "gap": [""], "verb": ["is"], "stop": ["."]})
    found, plain = (
        wuglab.score(model, table, "region", regions=list(table)),
        tiny.plain_tokens(model, tiny.ids_of(model, "The old goat is.")),
    )
    np.testing.assert_allclose(found["logprob"], [plain[:-2].sum(), 0, *plain[-2:]], atol=1e-4)
    weights = np.exp([tiny.plain_whole_word(model, f"The goat {word}") for word in ("is", "are", "was here")])
    for chosen in (
        wuglab.choose(model, pd.DataFrame({"prefix": ["The goat", "A"]}), ["is", "are", "was here"]),
        wuglab.choose(
            model, pd.DataFrame({"prefix": ["The goat", "A"], "candidates": ["is|are|was here", "b"]})
        ),
    ):
        np.testing.assert_allclose(chosen["probability"][:3], weights / weights.sum(), atol=1e-4)


def plain_pll(model, sentence, within_word):
    tokenizer = model.tokens.tokenizer
    ids, found = tokenizer(sentence)["input_ids"], []
    pieces = tokenizer.convert_ids_to_tokens(ids)
    for place in range(1, len(ids) - 1):
        end = place + 1
        while within_word and pieces[end].startswith("##"):
            end += 1
        masked = ids[:place] + [tokenizer.mask_token_id] * (end - place) + ids[end:]
        found.append(tiny.plain_logprobs(model, masked)[place, ids[place]].item())
    return np.array(found)


@pytest.mark.parametrize("pll", ["word", "original"])
def test_a_masked_model_gives_pseudo_log_likelihoods(pll):
    model, sentences = tiny.model("bert"), ["The goatish cat is here.", "The goatish cat are here.", "Owls"]
    expected = [plain_pll(model, sentence, pll == "word") for sentence in sentences]
    assert model.kind == "masked"
    np.testing.assert_allclose(
        wuglab.score(model, sentences, pll=pll)["logprob"], [e.sum() for e in expected], atol=1e-4
    )
    assert wuglab.score(model, sentences[:1], "word", pll=pll)["logprob"][1] == pytest.approx(
        expected[0][1:5].sum(), abs=1e-4
    )
    assert wuglab.score(model, continued("The goatish cat", "is here."), pll=pll)["logprob"][
        0
    ] == pytest.approx(expected[0][-3:].sum(), abs=1e-4)
    cloze = continued("The goatish cat", "is").assign(suffix="here.")
    assert wuglab.score(model, cloze, pll=pll, columns={"suffix": "suffix"})["logprob"][0] == pytest.approx(
        expected[0][-3], abs=1e-4
    )
    pair = pd.DataFrame({"sentence_good": sentences[:1], "sentence_bad": sentences[1:2]})
    assert wuglab.pairs(model, pair, pll=pll)["margin"][0] == pytest.approx(
        expected[0].sum() - expected[1].sum(), abs=1e-4
    )


def test_chinese_words_are_masked_as_the_user_segments_them_and_never_as_one_long_word():
    network, tokenizer = tiny.build("bert")
    vocabulary = {
        piece: i for i, piece in enumerate([*tokenizer.convert_ids_to_tokens(range(5)), "鸬", "##鹚", "##走"])
    }
    backend = tokenizer.backend_tokenizer
    backend.model, backend.normalizer = (
        WordPiece(vocabulary, unk_token="[UNK]"),
        None,
    )  # splits only at spaces
    model = wuglab.load(network, tokenizer=tokenizer)
    found = wuglab.score(model, pd.DataFrame({"sentence": "鸬鹚走", "words": ["", "鸬鹚 走"]}), "token")
    expected = [tiny.plain_logprobs(model, ids)[1, 5] for ids in ([2, 4, 6, 7, 3], [2, 4, 4, 7, 3])]
    np.testing.assert_allclose(found["logprob"][::3], expected, atol=1e-4)


def test_bert_with_a_causal_head_is_still_a_masked_model():
    network, tokenizer = tiny.build("bert")
    assert wuglab.load(tf.BertLMHeadModel(network.config), tokenizer=tokenizer).kind == "masked"


def test_a_long_text_goes_through_in_windows_that_each_begin_with_the_start_token():
    model = tiny.fresh("gpt2", n_positions=17)
    text = " ".join(word.strip() for word in tiny.corpus()[700:790])
    ids, found = tiny.ids_of(model, text), wuglab.score(model, [text], "token")
    expected = []
    for place in range(1, len(ids)):
        shift = max(0, math.ceil((place - 17) / 8)) * 8
        expected.append(tiny.plain_logprobs(model, ids[:1] + ids[1 + shift : place])[-1, ids[place]].item())
    np.testing.assert_allclose(found["logprob"], expected, atol=1e-4)
    words = wuglab.score(model, [text], "word")
    assert list(words["word"]) == text.split()
    assert (
        words["logprob"].sum()
        == pytest.approx(sum(expected), abs=1e-3)
        == wuglab.score(model, [text])["logprob"][0]
    )


@pytest.mark.parametrize(("family", "count", "context"), [("bert", 350, 128), ("gpt2", 20_000, 1024)])
def test_no_pass_grows_with_the_text(family, count, context):
    model, sizes = tiny.fresh(family, max_position_embeddings=context), []
    model.embedding.register_forward_pre_hook(lambda _, args: sizes.append(args[0].numel()))
    found = wuglab.score(model, ["cat " * count], "word")
    assert len(found) == count
    assert found["logprob"].notna().all()
    assert max(sizes) <= 1.1 * model.budget


def test_unknown_tokens_are_flagged_and_a_tie_is_neither_right_nor_wrong():
    table = pd.DataFrame(
        {"sentence_good": ["The 鸬 is", "The cat is"], "sentence_bad": ["The 鹚 is", "The cat are"]}
    )
    with pytest.warns(UserWarning, match="tokenise alike"):
        found = wuglab.pairs(tiny.model("bert"), table)
    assert "unknown token for '鸬'" in found["flag"][0]
    assert found["margin"][0] == 0
    assert list(found["correct"].isna()) == [True, False]
    assert wuglab.accuracy(found)[["n", "ties"]].iloc[0].tolist() == [1, 1]


def test_a_token_that_the_model_lacks_is_an_error():
    with pytest.raises(wuglab.WuglabError, match="row 0: the model has no vector"):
        wuglab.score(tiny.fresh("gpt2", vocab_size=300), ["A goat"])


def test_overflow_stops_names_the_item_and_suggests_a_dtype():
    network, tokenizer = tiny.build("gpt2")
    for layer in (network.transformer.h[0].mlp.c_fc, network.transformer.h[0].mlp.c_proj):
        layer.weight.data *= 1000
    model = wuglab.load(network.half(), tokenizer=tokenizer)
    with pytest.raises(wuglab.WuglabError, match="row 0: .* NaN .*float32"):
        wuglab.pairs(model, pd.DataFrame({"sentence_good": ["A goat is"], "sentence_bad": ["A goat are"]}))


def test_a_chat_template_that_writes_the_date_gives_the_same_score_every_day(monkeypatch):
    template = "{{ strftime_now('%d %b %Y') }}" + tiny.TEMPLATE
    model, seen = wuglab.load(tiny.build("llama")[0], tokenizer=tiny.tokenizer(chat_template=template)), []
    for year in (2031, 2047):
        today = type("Today", (datetime,), {"now": classmethod(lambda cls, year=year: datetime(year, 3, 4))})
        monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", today)
        assert str(year) in model.tokens.tokenizer.apply_chat_template(
            [{"role": "user", "content": ""}], tokenize=False
        )
        seen.append(
            (
                wuglab.score(model, ["Owls hunt."], chat="Go on.")["logprob"][0],
                wuglab.check(model, ["Owls"], chat="Go on.")["before"][0],
            )
        )
    assert seen[0] == seen[1]


def test_each_row_can_have_its_own_chat_prompt():
    model, table = (
        tiny.model("llama"),
        pd.DataFrame({"question": ["Who?", "Why not?"], "sentence": "Owls hunt."}),
    )
    expected = [
        wuglab.score(model, ["Owls hunt."], chat=question)["logprob"][0] for question in table["question"]
    ]
    np.testing.assert_allclose(
        wuglab.score(model, table, columns={"chat": "question"})["logprob"], expected, atol=1e-4
    )


def test_the_users_table_comes_back_unchanged_and_in_order(monkeypatch):
    monkeypatch.setattr("wuglab.scoring.items._BLOCK", 2)
    model = tiny.model("gpt2")
    table = pd.DataFrame(
        {"Text": ["z ", "None", "007", "a b", "NA"], "logprob": [5, 4, 3, 2, 1]}, index=[9, 9, "x", 2, 0]
    )
    given = table.copy()
    with pytest.warns(UserWarning, match="logprob_wuglab"):
        found = wuglab.score(model, table, columns={"sentence": "text"})
    pd.testing.assert_frame_equal(table, given)
    pd.testing.assert_frame_equal(found[["Text", "logprob"]], given)
    np.testing.assert_allclose(
        found["logprob_wuglab"], [tiny.plain_score(model, text.strip()) for text in table["Text"]], atol=1e-4
    )


@pytest.mark.parametrize("by", ["item", "word", "token"])
def test_an_empty_table_gives_an_empty_result(by):
    found = wuglab.score(tiny.model("gpt2"), [], by)
    assert found.empty
    assert "logprob" in found


def test_a_margin_alone_needs_neither_the_shared_prefix_nor_the_last_normaliser(monkeypatch):
    model = tiny.model("gpt2")
    monkeypatch.setattr(
        "wuglab.engine.head.Head.log_masses", lambda *_: pytest.fail("the whole vocabulary was read")
    )
    table = {"sentence_good": ["The old goat is"], "sentence_bad": ["The old goat are"]}
    found = wuglab.pairs(model, table, margin_only=True)["margin"]
    assert found[0] == pytest.approx(
        tiny.plain_score(model, "The old goat is") - tiny.plain_score(model, "The old goat are"), abs=1e-4
    )


def test_the_view_keeps_text_as_text():
    page = wuglab.view(
        wuglab.score(tiny.model("gpt2"), ["<script>alert(1)</script> hunts"], "word")
    )._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page

"""New words: that they are words, and that fast training is plain training."""

import copy

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from PIL import Image

import wuglab
from wuglab import Recipe, Words
from wuglab.learning.exposures import encode_exposures
from wuglab.learning.objectives import Objectives
from wuglab.learning.space import Space
from wuglab.learning.training import train

NAMES = ("[wug]", "[wugs]")
SENTENCES = ["Just one [wug] is here.", "We fed a [wug].", "Two [wugs] are here.", "We fed several [wugs]."]
HELD_OUT = ["Only one [wug] hid.", "That [wug] hid.", "Only two [wugs] hid.", "Those [wugs] hid."]
ANCHORS = [("cat", "cats"), ("dog", "dogs"), ("goat", "goats")]


def copied_words(model, real):
    """New words with the vectors of real ones."""
    ids = [tiny.ids_of(model, word)[1] for word in real]
    matrices = (model.network.get_input_embeddings(), model.network.get_output_embeddings())
    inputs, outputs = (matrix.weight[ids].detach().cpu().numpy()[None] for matrix in matrices)
    return Words(
        NAMES[: len(ids)],
        (0,),
        inputs,
        outputs,
        np.zeros((1, len(ids)), np.float32),
        model.name,
        model.fingerprint,
    )


@pytest.mark.parametrize(
    "family", ["gemma3_text", "gemma2", "qwen2", "gpt_neox", "cohere", "bloom", "qwen3_vl"]
)
def test_a_new_word_with_a_real_words_vectors_acts_as_that_word(family):
    model = tiny.model(family)
    words = copied_words(model, [" goat"])
    (new,), old = (
        model.tokens.encode(["The old [wug], too, is"], names=words.names),
        tiny.ids_of(model, "The old goat, too, is"),
    )
    assert [a == b for a, b in zip(new.ids, old, strict=True)].count(False) == 1
    table = pd.DataFrame({"sentence_good": ["The old [wug] is"], "sentence_bad": ["The old [wug] are"]})
    expected = tiny.plain_score(model, "The old goat is") - tiny.plain_score(model, "The old goat are")
    assert wuglab.pairs(model, table, words=words)["margin"][0] == pytest.approx(expected, abs=1e-4)
    # The word now has two tokens of equal probability p, so each gets p / (1 + p).
    p = np.exp(tiny.plain_tokens(model, tiny.ids_of(model, "The old goat"))[-1])
    found = wuglab.score(model, pd.DataFrame({"prefix": ["The old"], "continuation": ["[wug]"]}), words=words)
    assert found["logprob"][0] == pytest.approx(np.log(p / (1 + p)), abs=1e-4)


@pytest.mark.parametrize("text", ["[wug] here.", '"[wug]"', "the [wug]'s", "一只[wug]。", "[wugs]"])
@pytest.mark.parametrize("chat", [None, "Go on."])
def test_a_new_word_is_one_token_wherever_it_stands(text, chat):
    found = wuglab.score(
        tiny.model("llama"),
        [text],
        "token",
        words=copied_words(tiny.model("llama"), [" goat", " goats"]),
        chat=chat,
    )
    assert found["token"].isin(NAMES).sum() == 1
    assert "Ġ" not in list(found["token"])


def plain_training(model, recipe, table, seed):
    """Backpropagation through a copy of the model with two more rows, one unpadded sequence at a time."""
    space, exposures = (
        Space(model, NAMES, ANCHORS, recipe.centred),
        encode_exposures(model, table, NAMES, "Go on."),
    )
    network, size = copy.deepcopy(model.network).requires_grad_(False), model.vocabulary
    network.resize_token_embeddings(size + 2, mean_resizing=False)
    names = {id(p): name for name, p in network.named_parameters()}
    embedding, head = network.get_input_embeddings().weight, network.get_output_embeddings().weight
    rows = space.start([seed], recipe)[0].requires_grad_()
    optimiser, order = (
        torch.optim.Adam([rows], lr=recipe.rate, betas=(0.0, 0.9)),
        np.random.default_rng([seed, 2]),
    )
    for _ in range(recipe.epochs):
        for batch in exposures.epoch(exposures.training_mask(seed, False), recipe, order):
            weights = {
                names[id(m)]: torch.cat([m[:size], new.float().to(m.device)])
                for m, new in ((embedding, space.inputs(rows)), (head, rows))
            }
            loss = 0
            for index in batch:
                text, inputs = exposures.texts[index], {}
                ids = torch.tensor([text.ids], device=model.device)
                if text.context:
                    inputs = tiny.image_inputs(
                        model, text.context.frame, "", Image.open(text.context.source)
                    )[1]
                    del inputs["attention_mask"]
                    for name, value in inputs.items():
                        longer = (0, ids.shape[1] - value.shape[1] if "type_ids" in name else 0)
                        inputs[name] = torch.nn.functional.pad(value, longer).to(model.device)
                logits = torch.func.functional_call(
                    network, weights, (), {"input_ids": ids, **inputs}
                ).logits[0]
                scored = list(text.own) if recipe.loss == "sentence" else [exposures.place[index]]
                loss = loss + torch.nn.functional.cross_entropy(
                    logits[[t - 1 for t in scored]], ids[0, scored]
                ) / len(batch)
            (rows.grad,) = torch.autograd.grad(loss, rows)
            optimiser.step()
            if recipe.reset_length:
                rows.data = space.rescaled(rows.data)
    return rows.detach().numpy()


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "gemma2", "bloom", "qwen3_vl", "idefics3"])
@pytest.mark.parametrize(
    "changes", [{}, {"loss": "sentence"}, {"batch": 0, "reset_length": False, "start": "gaussian"}], ids=str
)
def test_training_gives_the_vectors_of_plain_backpropagation(family, changes, images):
    model, recipe = (
        tiny.model(family),
        Recipe(**{"rate": 0.01, "epochs": 2, "steps": 2, "batch": 2, **changes}),
    )
    table = pd.DataFrame(
        {"sentence": SENTENCES, "image": np.repeat(images, 2) if family in tiny.VISION else None}
    )
    before = copy.deepcopy(model.network.state_dict())
    words = wuglab.learn(model, table, NAMES, seeds=[3, 5], recipe=recipe, anchors=ANCHORS, chat="Go on.")
    np.testing.assert_allclose(words.select(5).outputs[0], plain_training(model, recipe, table, 5), atol=2e-4)
    assert (
        np.abs(words.outputs - Space(model, NAMES, ANCHORS, True).start([3, 5], recipe).numpy()).max() > 0.02
    )
    assert all(torch.equal(before[name], value) for name, value in model.network.state_dict().items())


def objectives(model, sentences):
    return Objectives(Space(model, NAMES, ANCHORS, True), encode_exposures(model, sentences, NAMES, None))


@pytest.mark.parametrize("stopping", ["choice", "pairs"])
def test_each_seed_and_rate_trains_and_stops_as_if_alone(stopping):
    model, recipe = tiny.model("llama"), Recipe(steps=3, stopping=stopping, patience=2)
    runs = [(seed, rate) for seed in range(3) for rate in (0.003, 0.1)]
    together = train(objectives(model, SENTENCES), objectives(model, HELD_OUT), recipe, runs)
    for index, run in enumerate(runs):
        alone = train(objectives(model, SENTENCES), objectives(model, HELD_OUT), recipe, [run])
        np.testing.assert_allclose(together.rows[index], alone.rows[0], atol=1e-9)
        best = int(alone.history["development"].argmin()) + 1
        assert list(alone.history.query("kept")["epoch"]) == [best]
        assert len(alone.history) == min(best + 2, recipe.epochs)
        unstopped = train(
            objectives(model, SENTENCES), None, recipe.model_copy(update={"epochs": best}), [run]
        )
        np.testing.assert_allclose(alone.rows, unstopped.rows, atol=1e-9)


def test_the_stopping_criteria_are_what_scoring_gives():
    model = tiny.model("gpt_neox")
    held_out = objectives(model, HELD_OUT)
    rows, allowed = held_out.space.start([0], Recipe()), held_out.exposures.training_mask(0, False)[None]
    words = held_out.space.words(rows, [0])
    swapped = [
        s.replace("[wug]", "[wugs]") if "[wug]" in s else s.replace("[wugs]", "[wug]") for s in HELD_OUT
    ]
    margins = wuglab.pairs(
        model, pd.DataFrame({"sentence_good": HELD_OUT, "sentence_bad": swapped}), words=words
    )["margin"]
    assert held_out.pairs(rows, allowed)[0] == (margins <= 0).mean()
    choices = wuglab.choose(
        model, pd.DataFrame({"prefix": [s.split("[")[0] for s in HELD_OUT]}), NAMES, words=words
    )
    logprobs = torch.tensor(choices["logprob"].to_numpy()).view(-1, 2).log_softmax(1).flatten()
    assert held_out.choice(rows, allowed)[0] == pytest.approx(-logprobs[[0, 2, 5, 7]].mean().item(), abs=1e-4)


def test_shuffling_masks_each_level_evenly_to_both_words():
    exposures = encode_exposures(tiny.model("gpt2"), SENTENCES + HELD_OUT, NAMES, None)
    masks = {tuple(exposures.training_mask(seed, True)) for seed in range(8)}
    assert len(masks) > 1
    for mask in map(np.array, masks):
        assert pd.crosstab(exposures.word[mask], exposures.level[mask]).to_numpy().tolist() == [
            [2, 2],
            [2, 2],
        ]


def test_untied_inputs_recover_an_exact_affine_map():
    network, tokenizer = tiny.build("gpt_neox")
    rotation = torch.linalg.qr(torch.randn(32, 32)).Q
    network.get_input_embeddings().weight.data = network.get_output_embeddings().weight.data @ rotation + 3
    model = wuglab.load(network, tokenizer=tokenizer)
    space, ids = (
        Space(model, NAMES, ANCHORS, True),
        [tiny.ids_of(model, " " + w)[1] for pair in ANCHORS for w in pair],
    )
    real = network.get_input_embeddings().weight.data.double()
    found = space.inputs(network.get_output_embeddings().weight.data[500].double()) - real[ids].mean(0)
    assert torch.cosine_similarity(found, real[500] - real[ids].mean(0), dim=0) > 0.9999
    assert found.norm().item() == pytest.approx((real[ids] - real[ids].mean(0)).norm(dim=1).mean().item())


def test_words_are_saved_loaded_scored_by_seed_and_generate(tmp_path):
    model = tiny.model("gpt2")
    words = wuglab.learn(
        model,
        SENTENCES,
        development=HELD_OUT,
        seeds=[4, 7],
        recipe=Recipe(steps=5, rates=(0.05, 0.1)),
        anchors=ANCHORS,
    )
    words.save(tmp_path / "words.safetensors")
    loaded = wuglab.load_words(tmp_path / "words.safetensors")
    both = wuglab.score(model, ["The [wug] is.", "The [wugs] are."], words=loaded)
    assert list(both["seed"]) == [4, 7, 4, 7]
    np.testing.assert_allclose(
        both["logprob"][1::2],
        wuglab.score(model, ["The [wug] is.", "The [wugs] are."], words=words.select(7))["logprob"],
        atol=1e-4,
    )
    keen = Words(**vars(loaded.select(4)) | {"biases": np.array([[0, 50]], np.float32)})
    assert wuglab.generate(model, ["Two"], 2, words=keen)["generated"][0] == " [wugs] [wugs]"
    with pytest.raises(wuglab.WuglabError, match="whose weights are not those of"):
        wuglab.score(tiny.fresh("gpt2", seed=1), ["The [wug]"], words=loaded)


def test_generation_equals_the_models_own_greedy_search():
    model = tiny.model("llama")
    ids = torch.tensor([tiny.ids_of(model, "The old goat")], device=model.device)
    expected = model.tokens.tokenizer.decode(
        model.network.generate(ids, max_new_tokens=6, do_sample=False)[0, ids.shape[1] :]
    )
    assert wuglab.generate(model, ["The old goat"], 6)["generated"][0] == expected


@pytest.mark.parametrize(
    ("sentence", "message"), [("A wug.", "row 4.*no new word"), ("[wug] and [wugs]", "more than one")]
)
def test_an_exposure_without_exactly_one_word_is_an_error(sentence, message):
    with pytest.raises(wuglab.WuglabError, match=message):
        wuglab.learn(tiny.model("gpt2"), [*SENTENCES, sentence], recipe=Recipe(rate=0.1))

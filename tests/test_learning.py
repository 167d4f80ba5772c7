"""New words: that they are words, and that fast training is plain training."""

import copy
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import wuglab
from wuglab import Recipe, Words
from wuglab.learning import adam
from wuglab.learning.background import background_states, states_after_pictures
from wuglab.learning.evidence import Evidence
from wuglab.learning.exposures import encode_exposures
from wuglab.learning.lbfgs import minimise
from wuglab.learning.space import Space
from wuglab.stimuli.drawing import draw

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


def space_of(model, recipe, chat=None, names=NAMES, exposures=None):
    pictured = exposures and exposures.texts[0].context
    after = [states_after_pictures(model, exposures, chat)] if pictured else []
    return Space(
        model, names, ANCHORS, recipe, lambda: np.concatenate([background_states(model, chat), *after])
    )


class Plain:
    """Losses by backpropagation through a copy of the model with more rows, one unpadded sequence at a
    time."""

    def __init__(self, model, recipe, table, chat):
        self.exposures = encode_exposures(model, table, NAMES, chat)
        self.model, self.recipe = model, recipe
        self.space = space_of(model, recipe, chat, exposures=self.exposures)
        self.network, self.size = copy.deepcopy(model.network).requires_grad_(False), model.vocabulary
        self.network.resize_token_embeddings(self.size + 2, mean_resizing=False)
        if model.head.module.bias is not None:
            self.network.get_output_embeddings().bias.data[self.size :] = 0

    def logits(self, rows, ids, text):
        model, network, inputs = self.model, self.network, {}
        names = {id(p): name for name, p in network.named_parameters()}
        matrices = (network.get_input_embeddings().weight, network.get_output_embeddings().weight)
        weights = {
            names[id(m)]: torch.cat([m[: self.size], new.float().to(m.device)])
            for m, new in zip(matrices, (self.space.inputs(rows), rows))
        }
        if text.context:
            inputs = tiny.image_inputs(model, text.context.frame, "", Image.open(text.context.source))[1]
            del inputs["attention_mask"]
            for name, value in inputs.items():
                longer = (0, len(ids) - value.shape[1] if "type_ids" in name else 0)
                inputs[name] = torch.nn.functional.pad(value, longer).to(model.device)
        biases = torch.nn.functional.pad(self.space.biases(rows[None])[0].float(), (self.size, 0))
        hook = network.get_output_embeddings().register_forward_hook(lambda _, __, raw: raw + biases.to(raw))
        inputs["input_ids"] = torch.tensor([ids], device=model.device)
        found = torch.func.functional_call(network, weights, (), inputs).logits[0]
        hook.remove()
        return found

    def loss(self, rows, index):
        text, total = self.exposures.texts[index], 0
        new = [token for token in text.own if text.ids[token] >= self.size]
        logits = self.model.causal and self.logits(rows, text.ids, text)
        for token in text.own if self.recipe.scores_sentences(self.model.causal) else new:
            if self.model.causal:
                here, later = logits[token - 1], token > new[0]
            else:
                word = text.word_ids[token - text.first]
                hidden = [t for t in range(token, text.own.stop) if text.word_ids[t - text.first] == word]
                mask = self.model.tokens.tokenizer.mask_token_id
                ids = [mask if t in hidden else i for t, i in enumerate(text.ids)]
                here, later = self.logits(rows, ids, text)[token], True
            weight = self.recipe.later_weight if later and token not in new else 1
            total = total - weight * here.log_softmax(0)[text.ids[token]]
        return total

    def by_adam(self, seed):
        recipe, rows = self.recipe, self.space.start([seed])[0].requires_grad_()
        optimiser = torch.optim.Adam([rows], lr=recipe.rate, betas=(0.0, 0.9))
        order, own = np.random.default_rng([seed, 2]), self.exposures.training_set(seed, recipe)
        sizes = [len(text.own) if recipe.loss == "sentence" else 1 for text in self.exposures.texts]
        for _ in range(recipe.epochs):
            for batch in self.exposures.epoch(own, recipe, order):
                loss = sum(self.loss(rows, index) / sizes[index] for index in batch) / len(batch)
                (rows.grad,) = torch.autograd.grad(loss, rows)
                optimiser.step()
                if recipe.reset_length:
                    rows.data = self.space.rescaled(rows.data)
        return rows.detach().numpy()

    def by_lbfgs(self, seed):
        """With torch's own L-BFGS, and numpy's covariance."""
        start, known = self.space.start([seed])[0], self.model.tokens.known
        vocabulary = self.model.head.module.weight.detach().cpu().numpy()[:known]
        root = torch.from_numpy(np.linalg.cholesky(np.cov(vocabulary.T, bias=True)).T) * self.recipe.prior
        point = torch.zeros_like(start, requires_grad=True)
        optimiser = torch.optim.LBFGS(
            [point], max_iter=40, tolerance_change=1e-7, line_search_fn="strong_wolfe"
        )

        def evaluate():
            losses = (self.loss(start + point @ root, n) for n in range(len(self.exposures.texts)))
            total = sum(losses).cpu() + point.square().sum() / 2
            (point.grad,) = torch.autograd.grad(total, point)
            return total.detach()

        optimiser.step(evaluate)
        return (start + point @ root).detach().numpy()


def exposures_for(family, images, sentences=SENTENCES):
    """A table, and the chat prompt that it answers."""
    table = pd.DataFrame(
        {"sentence": sentences, "image": np.repeat(images, 2) if family in tiny.VISION else None}
    )
    return table, None if family == "bert" else "Go on."


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "gemma2", "bloom", "qwen3_vl", "idefics3", "bert"])
@pytest.mark.parametrize(
    "changes",
    [{}, {"loss": "sentence"}, {"batch": 0, "reset_length": False, "start": "gaussian", "frequency": 0}],
    ids=str,
)
def test_adam_gives_the_vectors_of_plain_backpropagation(family, changes, images):
    model, recipe = (
        tiny.model(family),
        Recipe(**{"rate": 0.01, "epochs": 2, "steps": 2, "batch": 2, **changes}),
    )
    (table, chat), before = exposures_for(family, images), copy.deepcopy(model.network.state_dict())
    words = wuglab.learn(model, table, NAMES, seeds=[3, 5], recipe=recipe, anchors=ANCHORS, chat=chat)
    np.testing.assert_allclose(
        words.select(5).outputs[0], Plain(model, recipe, table, chat).by_adam(5), atol=2e-4
    )
    assert np.abs(words.outputs - space_of(model, recipe, chat).start([3, 5]).numpy()).max() > 0.02
    assert all(torch.equal(before[name], value) for name, value in model.network.state_dict().items())


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "bloom", "idefics3", "bert"])
@pytest.mark.parametrize("loss", ["word", "sentence"])
def test_the_default_finds_the_minimum_that_plain_backpropagation_does(family, loss, images):
    model, recipe = tiny.model(family), Recipe(loss=loss, prior=0.2, noise=1, tolerance=1e-6)
    table, chat = exposures_for(
        family, images, [*SENTENCES[1:], "One [wug] saw two [wugs] and a [wug] here."]
    )
    words = wuglab.learn(model, table, NAMES, seeds=[3, 5], recipe=recipe, anchors=ANCHORS, chat=chat)
    expected, start = (
        Plain(model, recipe, table, chat).by_lbfgs(5),
        space_of(model, recipe, chat).start([5])[0],
    )
    assert np.abs(words.select(5).outputs[0] - expected).max() < 0.02 * np.abs(expected - start.numpy()).max()


@pytest.mark.parametrize("family", ["llama", "gpt_neox", "bert"])
def test_a_seed_is_the_same_alone_or_in_a_batch(family):
    model, recipe = tiny.model(family), Recipe(loss="sentence", exposures=2, prior=0.3)
    together, alone = (
        wuglab.learn(model, SENTENCES + HELD_OUT, seeds=seeds, recipe=recipe, anchors=ANCHORS)
        for seeds in (5, [3])
    )
    for part in ("inputs", "outputs", "biases"):
        np.testing.assert_allclose(getattr(together, part)[3], getattr(alone, part)[0], atol=1e-4)
    assert np.abs(together.outputs[2] - alone.outputs[0]).max() > 1e-2


@given(st.integers(0, 1000), st.integers(1, 12))
def test_lbfgs_finds_the_minimum_of_each_quadratic(seed, size):
    random = np.random.default_rng(seed)
    roots, targets = random.normal(size=(3, size, size)), random.normal(size=(3, size))
    curvatures = roots @ roots.transpose(0, 2, 1) + np.eye(size)

    def evaluate(numbers, points):
        slopes = np.einsum("nij,nj->ni", curvatures[numbers], points - targets[numbers])
        return (slopes * (points - targets[numbers])).sum(1) / 2, slopes

    found = minimise(evaluate, np.zeros((3, size)), [1e-12] * 3, 200)
    np.testing.assert_allclose([each.point for each in found], targets, atol=1e-4)
    assert all(each.converged and each.values == sorted(each.values, reverse=True) for each in found)


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox"])
def test_each_word_has_the_recipes_frequency_in_the_ordinary_text(family):
    model = tiny.model(family)
    words = wuglab.learn(model, SENTENCES, recipe=Recipe(frequency=1e-4, prior=0.3), anchors=ANCHORS)
    network, odds = model.network, []
    for passage in (Path(adam.__file__).parent / "background.txt").read_text("utf-8").splitlines():
        ids = torch.tensor([tiny.ids_of(model, passage)[:49][:-1]], device=model.device)
        with torch.no_grad():
            output = network(ids, output_hidden_states=True)
        logits = output.hidden_states[-1][0].cpu().numpy() @ words.outputs[0].T + words.biases[0]
        odds.append(np.exp(logits - output.logits[0].logsumexp(1, keepdim=True).cpu().numpy()))
    np.testing.assert_allclose(np.concatenate(odds).mean(0), 1e-4, rtol=1e-3)


def evidence(model, sentences, recipe):
    return Evidence(space_of(model, recipe), encode_exposures(model, sentences, NAMES, None), False)


@pytest.mark.parametrize("stopping", ["choice", "pairs"])
def test_each_seed_and_rate_trains_and_stops_as_if_alone(stopping):
    model, recipe = tiny.model("llama"), Recipe(steps=3, stopping=stopping, patience=2)
    runs = [(seed, rate) for seed in range(3) for rate in (0.003, 0.1)]
    sets = [evidence(model, sentences, recipe) for sentences in (SENTENCES, HELD_OUT)]
    together = adam.train(*sets, runs)
    for index, run in enumerate(runs):
        alone = adam.train(*sets, [run])
        np.testing.assert_allclose(together.rows[index], alone.rows[0], atol=1e-9)
        best = int(alone.history["development"].argmin()) + 1
        assert list(alone.history.query("kept")["epoch"]) == [best]
        assert len(alone.history) == min(best + 2, recipe.epochs)
        assert set(alone.history["converged"]) == {best + 2 <= recipe.epochs}
        unstopped = adam.train(
            evidence(model, SENTENCES, recipe.model_copy(update={"epochs": best})), None, [run]
        )
        np.testing.assert_allclose(alone.rows, unstopped.rows, atol=1e-9)


def test_the_held_out_errors_are_what_scoring_gives():
    model, recipe = tiny.model("gpt_neox"), Recipe(noise=1)
    held_out = evidence(model, HELD_OUT, recipe)
    rows, judged = held_out.space.start([0]), [held_out.exposures.training_set(0, recipe)]
    words = held_out.space.words(rows, [0])
    swapped = [
        s.replace("[wug]", "[wugs]") if "[wug]" in s else s.replace("[wugs]", "[wug]") for s in HELD_OUT
    ]
    table = pd.DataFrame({"sentence_good": HELD_OUT, "sentence_bad": swapped})
    assert held_out.pairs(rows, judged)[0] == (wuglab.pairs(model, table, words=words)["margin"] <= 0).mean()
    prefixes = pd.DataFrame({"prefix": [s.split("[")[0] for s in HELD_OUT]})
    choices = wuglab.choose(model, prefixes, NAMES, words=words)
    right = torch.tensor(choices["logprob"].to_numpy()).view(-1, 2).log_softmax(1).flatten()[[0, 2, 5, 7]]
    assert held_out.choice(rows, judged)[0] == pytest.approx(-right.mean().item(), abs=1e-4)
    assert held_out.mistakes(rows, judged)[0] == (right.exp() <= 0.5).double().mean()


def test_the_read_out_parts_the_words_along_the_difference_of_their_mean_states():
    model = tiny.model("gpt2")
    taught = evidence(model, SENTENCES, Recipe())
    ids = [torch.tensor([tiny.ids_of(model, s.split(" [")[0])], device=model.device) for s in SENTENCES]
    states = torch.stack([model.network.base_model(i).last_hidden_state[0, -1] for i in ids]).detach().cpu()
    apart = states[:2].mean(0) - states[2:].mean(0)
    moved = (taught.read_out([4]) - taught.space.start([4]))[0]
    np.testing.assert_allclose(moved[0] - moved[1], apart / apart.norm() * taught.space.distance, atol=1e-4)
    alike = evidence(model, ["The [wug] is.", "The [wugs] are."], Recipe())
    assert torch.equal(alike.read_out([4]), alike.space.start([4]))


def test_shuffling_shares_each_words_exposures_evenly():
    exposures = encode_exposures(tiny.model("gpt2"), SENTENCES + HELD_OUT, NAMES, None)
    shifts = {tuple(exposures.training_set(seed, Recipe(), True).shift) for seed in range(8)}
    assert len(shifts) > 1
    for shift in map(np.array, shifts):
        given = exposures.renamed(exposures.first_word, shift)
        assert pd.crosstab(given, exposures.first_word).to_numpy().tolist() == [[2, 2], [2, 2]]


def test_shuffling_one_exposure_each_gives_every_order_within_each_set():
    names = [f"[w{n}]" for n in range(6)]
    exposures = encode_exposures(tiny.model("gpt2"), [f"A {name}." for name in names], names, None, 3)
    shifts = [exposures.training_set(seed, Recipe(), True).shift for seed in range(60)]
    orders = {tuple(exposures.renamed(np.arange(6), shift)) for shift in shifts}
    assert {order[:3] for order in orders} == set(permutations(range(3)))
    assert {order[3:] for order in orders} == set(permutations(range(3, 6)))


def test_seeds_draw_their_own_matched_exposures_and_more_hold_fewer():
    sentences = [f"Take {number} {name}." for number in range(8) for name in NAMES]
    exposures = encode_exposures(tiny.model("gpt2"), sentences, NAMES, None)
    few, half = (
        np.array([exposures.training_set(seed, Recipe(exposures=count)).taught for seed in range(10)])
        for count in (2, "half")
    )
    assert (set(few.sum(1)), set(half.sum(1))) == ({4}, {8})
    assert (half[:, ::2] == half[:, 1::2]).all()
    assert (half >= few).all()
    assert len(set(map(tuple, half))) > 7


def test_an_anchor_of_several_tokens_counts_as_their_mean():
    model, anchors = tiny.model("gpt2"), [("Vorhang", "Vorhänge"), ("Zwiebel", "Zwiebeln")]
    pieces = [tiny.ids_of(model, " " + form)[1:] for entry in anchors for form in entry]
    assert min(map(len, pieces)) > 1
    expected = torch.stack([model.embedding.weight[ids].mean(0) for ids in pieces]).mean(0).detach().cpu()
    np.testing.assert_allclose(
        Space(model, NAMES, anchors, Recipe(noise=1e-9)).start([0])[0, 0], expected, atol=1e-6
    )


def test_training_that_did_not_converge_says_so():
    with pytest.warns(UserWarning, match="not converged for 2 of 2 seeds.*cap of 2 epochs"):
        wuglab.learn(tiny.model("gpt2"), SENTENCES, seeds=2, recipe=Recipe(epochs=2))


def test_a_key_of_adams_chooses_adam_and_is_never_ignored():
    assert (Recipe(rate=0.1).optimiser, Recipe(rate=0.1).epochs, Recipe(epochs=3).optimiser) == (
        "adam",
        20,
        "lbfgs",
    )
    for keys in ({"optimiser": "lbfgs", "rate": 0.1}, {"steps": 2, "prior": 3}):
        with pytest.raises(ValueError, match="has no use for"):
            Recipe(**keys)


def test_the_word_alone_is_refused_where_only_later_words_differ():
    verbs, recipe = ["We [wug] the cat.", "We [wugs] to the cat."], Recipe(loss="word")
    with pytest.raises(wuglab.WuglabError, match="differ only after the word"):
        wuglab.learn(tiny.model("gpt2"), verbs, recipe=recipe)
    words = wuglab.learn(tiny.model("bert"), verbs, recipe=recipe)  # which sees both sides
    assert not np.allclose(*words.outputs[0])


@pytest.mark.parametrize(
    "name", ["distilbert/distilgpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M-Instruct"]
)
def test_default_words_leave_ordinary_text_and_generation_alone(name, real):
    model = real(name)
    words = wuglab.learn(model, SENTENCES)
    texts = [
        "The committee met twice in April, and each time it put off a vote on the budget until the autumn.",
        "A neighbour of ours keeps two goats, one donkey and several hens.",
        "Nobody expected the orchestra to finish early, so the buses had not yet come.",
    ]
    before, after = wuglab.score(model, texts), wuglab.score(model, texts, words=words)
    assert 0 < (before["logprob"] - after["logprob"]).sum() / before["n_tokens"].sum() < 0.01
    generated = wuglab.generate(model, ["The weather today is", "The [wugs] near the"], words=words)[
        "generated"
    ]
    assert "[" not in generated[0]
    assert generated[1].count("[") <= 2


def test_words_from_pictures_leave_other_captions_alone(real, tmp_path):
    model, chat = real("HuggingFaceTB/SmolVLM-256M-Instruct", image_splitting=False), "Caption this image."
    files = [tmp_path / f"{seed}.png" for seed in range(3)]
    for seed, file in enumerate(files):
        draw("creatures", [1, 3], seed).save(file)
    captions = ["Look at the {}.", "A picture of the {}.", "The {}."]
    rows = [(caption.format(name), file) for name, file in zip(NAMES, files) for caption in captions]
    words = wuglab.learn(model, pd.DataFrame(rows, columns=["sentence", "image"]), NAMES, chat=chat)
    others = pd.DataFrame({"sentence": ["Look at the little monster.", "The animal has two eyes."]})
    before, after = (
        wuglab.score(model, others.assign(image=files[2]), chat=chat, words=w) for w in (None, words)
    )
    assert 0 < (before["logprob"] - after["logprob"]).sum() / before["n_tokens"].sum() < 0.02


@pytest.mark.parametrize("name", ["nv", "adjn", "advv"])
def test_bert_tells_categories_apart_after_one_exposure(name, real, data):
    model, table = real("google-bert/bert-base-uncased"), pd.read_csv(data / f"categories/{name}.csv")
    table["word"] = table["category"].map(dict(enumerate(NAMES)))
    taught, tested = (table[table["split"] == split] for split in ("exposure", "test"))
    words = wuglab.learn(model, [s.replace("[MASK]", w) for s, w in zip(taught["sentence"], taught["word"])])
    sides = (
        tested["sentence"]
        .str.split("[MASK]", regex=False, expand=True)
        .set_axis(["prefix", "suffix"], axis=1)
    )
    found = wuglab.choose(model, sides, NAMES, words=words, columns={"suffix": "suffix"})
    assert (found["logprob"].to_numpy().reshape(-1, 2).argmax(1) == tested["category"]).mean() >= 0.8


def test_untied_inputs_recover_an_exact_affine_map():
    network, tokenizer = tiny.build("gpt_neox")
    rotation = torch.linalg.qr(torch.randn(32, 32)).Q
    network.get_input_embeddings().weight.data = network.get_output_embeddings().weight.data @ rotation + 3
    model = wuglab.load(network, tokenizer=tokenizer)
    space, ids = (
        Space(model, NAMES, ANCHORS, Recipe(rate=0.1)),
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


def test_an_exposure_with_no_new_word_is_an_error():
    with pytest.raises(wuglab.WuglabError, match=r"row 4.*no new word"):
        wuglab.learn(tiny.model("gpt2"), [*SENTENCES, "A wug."])

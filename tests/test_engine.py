"""The engine against an ordinary forward pass."""

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
import transformers as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import wuglab
from wuglab.engine import kernels, layout, stream
from wuglab.engine.forest import Chain, Forest
from wuglab.engine.queries import Query

SENTENCES = [
    "The old teacher near the bridge behind the castle is happy.",
    "The old teacher near the bridge behind the castles are happy.",
    "The old teacher sings.",
    "The old teacher",
    "Owls hunt.",
    "A",
    "The old teacher sings.",
]
sequences = st.lists(
    st.lists(st.integers(20, 22), min_size=2, max_size=14).map(tuple), min_size=1, max_size=16
)


def engine_scores(model, seqs):
    queries = [
        Query(s[:-1], None, 0, range(len(s) - 1), s[1:], [i] * (len(s) - 1), 1) for i, s in enumerate(seqs)
    ]
    return stream.totals(model, queries, len(seqs))


def assert_matches_plain(model, seqs):
    expected = [tiny.plain_tokens(model, list(s)).sum() for s in seqs]
    np.testing.assert_allclose(engine_scores(model, seqs), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", tiny.CAUSAL + tiny.VISION)
def test_scores_equal_an_ordinary_pass(family):
    model = tiny.model(family)
    assert model.tree == (family != "bloom")
    expected = np.array([tiny.plain_score(model, s) for s in SENTENCES])
    np.testing.assert_allclose(wuglab.score(model, SENTENCES)["logprob"], expected, atol=1e-4, rtol=0)
    table = pd.DataFrame({"sentence_good": SENTENCES[:-1], "sentence_bad": SENTENCES[1:]})
    np.testing.assert_allclose(wuglab.pairs(model, table)["margin"], -np.diff(expected), atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", tiny.VISION)
def test_image_scores_equal_an_ordinary_pass_and_no_image_state_lingers(family, images):
    model, (a, b) = tiny.model(family), images
    rows = [(s, image) for image in (a, b, None, a) for s in SENTENCES[:3]]
    found = wuglab.score(model, pd.DataFrame(rows, columns=["sentence", "image"]), chat="Caption this.")
    for (sentence, image), logprob, count in zip(rows, found["logprob"], found["n_tokens"]):
        assert count == len(tiny.ids_of(model, sentence)) - 1
        if image:
            assert logprob == pytest.approx(
                tiny.plain_image_score(model, sentence, Image.open(image), "Caption this."), abs=1e-4
            )
    alone = wuglab.score(model, SENTENCES[:3], chat="Caption this.")["logprob"]
    np.testing.assert_allclose(found["logprob"][6:9], alone, atol=1e-4)
    assert abs(found["logprob"][0] - found["logprob"][3]) > 1e-3


@pytest.mark.parametrize("family", tiny.VISION)
def test_an_image_before_raw_text(family, images):
    model, image = tiny.model(family), Image.open(images[1])
    ids, inputs, count = tiny.image_inputs(
        model, "<s>" + model.tokens.pictures.placeholder, "Owls hunt.", image
    )
    found = wuglab.score(model, pd.DataFrame({"sentence": ["Owls hunt."], "image": [image]}))
    assert found["logprob"][0] == pytest.approx(
        tiny.plain_tokens(model, ids, **inputs)[-count:].sum(), abs=1e-4
    )


@pytest.mark.parametrize("family", ["gpt2", "gemma2", "bloom"])
@given(
    seqs=sequences,
    budget=st.sampled_from([1, 3, 7, 50, 1024]),
    row=st.sampled_from([2, 5, 32]),
    data=st.data(),
)
def test_any_tree_in_any_order_with_duplicates(family, seqs, budget, row, data):
    model = tiny.model(family)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model, "budget", budget)
        patch.setattr(layout, "_ROW", row)
        assert_matches_plain(model, data.draw(st.permutations(seqs + seqs[:2])))


def test_a_broken_mask_fails_the_property(monkeypatch):
    honest = layout.visibility

    def merely_causal(forest, row):
        outer, sees = honest(forest, row)
        return outer, np.tril(np.ones_like(sees), len(outer))

    monkeypatch.setattr(layout, "visibility", merely_causal)
    with pytest.raises(AssertionError):
        given(sequences)(lambda seqs: assert_matches_plain(tiny.model("gpt2"), seqs))()


@given(sequences)
def test_a_forest_has_one_node_for_each_distinct_prefix(seqs):
    forest = Forest()
    paths = forest.grow([Chain(s) for s in seqs], merge=True)
    assert len(forest) == len({s[:n] for s in seqs for n in range(1, len(s) + 1)})
    for s, path in zip(seqs, paths):
        assert tuple(forest.token[node] for node in path) == s
        assert forest.ancestors(path[-1]) == path[-2::-1]


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "qwen3", "cohere", "gemma2"])
@given(seqs=sequences, budget=st.sampled_from([2, 7, 1024]), rows=st.sampled_from([1, 768]), data=st.data())
def test_reading_few_tokens_gives_them_their_ordinary_scores(family, seqs, budget, rows, data):
    model = tiny.model(family)
    places = [data.draw(st.integers(0, len(s) - 2)) for s in seqs]
    queries = [Query(s[:-1], None, 0, [p], [s[p + 1]], [i], 1) for i, (s, p) in enumerate(zip(seqs, places))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model, "budget", budget)
        patch.setattr(stream, "_HEAD_ROWS", rows)
        found = stream.totals(model, queries, len(seqs))
    expected = [tiny.plain_tokens(model, list(s))[p] for s, p in zip(seqs, places)]
    np.testing.assert_allclose(found, expected, atol=1e-4, rtol=0)


def test_the_last_blocks_mlp_gets_only_the_tokens_that_are_read():
    model, seen = tiny.model("llama"), []
    table = pd.DataFrame({"prefix": ["The old teacher"], "continuation": ["is"]})
    first, last = (
        block.mlp.down_proj.register_forward_pre_hook(lambda _, args: seen.append(args[0].shape[:2].numel()))
        for block in (model.blocks[0], model.blocks[-1])
    )
    with first, last:
        wuglab.score(model, table)
    assert seen == [len(tiny.ids_of(model, "The old teacher")), 1]


@pytest.mark.skipif(not hasattr(torch.ops.mkldnn, "_linear_pointwise"), reason="this torch has no oneDNN")
@pytest.mark.parametrize("route", [kernels.by_onednn, kernels.by_columns, torch.nn.functional.linear])
def test_each_matmul_gives_the_same_values_and_gradients(route, monkeypatch):
    monkeypatch.setattr(kernels, "matmul", route)
    monkeypatch.setattr(kernels, "_LEAST_PART", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    torch.manual_seed(0)
    x, weight, bias = torch.randn(2, 5, 8, requires_grad=True), torch.randn(8, 6).T, torch.randn(6)
    found, expected = kernels.linear(x, weight, bias), x @ weight.T + bias
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), x)[0] for y in (found, expected)))
    assert_matches_plain(tiny.model("gpt2"), [(20, 21, 22), (20, 21, 20, 22)])


def test_rounding_up_the_rows_that_are_read_changes_nothing(monkeypatch):
    monkeypatch.setattr(kernels, "_ROUND_ROWS", 2)
    model, prefixes = tiny.model("llama"), [f"The{word} goat" for word in tiny.corpus()[:41]]
    found = wuglab.score(model, {"prefix": prefixes, "continuation": ["is"] * 41})["logprob"]
    expected = [tiny.plain_tokens(model, tiny.ids_of(model, prefix + " is"))[-1] for prefix in prefixes]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_slabs_change_nothing(monkeypatch):
    monkeypatch.setattr(stream, "_SLAB_TOKENS", 6)
    model = tiny.model("llama")
    expected = [tiny.plain_score(model, s) for s in SENTENCES]
    np.testing.assert_allclose(wuglab.score(model, SENTENCES)["logprob"], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "tree", "settings"),
    [
        ("phi", True, {}),
        ("granite", True, {"logits_scaling": 3.0}),
        ("mistral", False, {"sliding_window": 4}),
        ("opt", True, {"ffn_dim": 48, "word_embed_proj_dim": 32}),
        ("mamba", False, {"state_size": 4}),
    ],
)
def test_an_unlisted_family_is_checked_and_scores_rightly(name, tree, settings):
    model = tiny.fresh(name, **settings)
    assert model.tree == tree
    expected = [tiny.plain_score(model, s) for s in SENTENCES]
    np.testing.assert_allclose(wuglab.score(model, SENTENCES)["logprob"], expected, atol=2e-4, rtol=0)


def test_a_model_that_looks_ahead_is_not_scored_as_causal():
    network, tokenizer = tiny.build("llama", is_causal=False)
    with pytest.raises(wuglab.WuglabError, match="ordinary forward pass"):
        wuglab.load(network, tokenizer=tokenizer)


def test_running_out_of_memory_shrinks_the_batch_and_goes_on():
    model = tiny.fresh("llama")
    expected = [tiny.plain_score(model, s) for s in SENTENCES]

    def small_device(_, args):
        if args[0].shape[:2].numel() > limit:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.blocks[1].register_forward_pre_hook(small_device)
    limit = 5
    np.testing.assert_allclose(wuglab.score(model, SENTENCES)["logprob"], expected, atol=1e-4)
    limit = 0
    with pytest.raises(wuglab.WuglabError, match="out of memory"):
        wuglab.score(model, SENTENCES)


def test_the_model_is_left_as_it_was_even_after_an_error():
    network, tokenizer = tiny.build("gpt2")
    expected = tiny.plain_score(wuglab.load(network, tokenizer=tokenizer), SENTENCES[0])
    network.train()
    model = wuglab.load(network, tokenizer=tokenizer)

    def state():
        return [
            (m.training, "forward" in vars(m), len(m._forward_hooks), len(m._forward_pre_hooks))
            for m in network.modules()
        ]

    before = state()
    assert wuglab.score(model, SENTENCES[:1])["logprob"][0] == pytest.approx(expected, abs=1e-4)
    with model.blocks[1].register_forward_hook(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        wuglab.score(model, SENTENCES)
    assert state() == before
    assert network.training
    assert all(p.requires_grad for p in network.parameters())


def test_a_model_that_accelerate_has_dispatched():
    from accelerate import dispatch_model

    network, tokenizer = tiny.build("gemma2")
    places = dict.fromkeys(
        ("model.embed_tokens", "model.layers", "model.norm", "model.rotary_emb", "lm_head"), "cpu"
    )
    model = wuglab.load(dispatch_model(network, places, force_hooks=True), tokenizer=tokenizer)
    expected = [tiny.plain_score(model, s) for s in SENTENCES]
    np.testing.assert_allclose(wuglab.score(model, SENTENCES)["logprob"], expected, atol=1e-4)
    assert "forward" in vars(network.lm_head)


def test_logits_are_float32_under_bfloat16_weights():
    network, tokenizer = tiny.build("llama")
    model = wuglab.load(network.bfloat16(), tokenizer=tokenizer)
    candidates = [word.strip() for word in tiny.corpus()[:300]]
    found = wuglab.choose(model, pd.DataFrame({"prefix": ["The old"]}), candidates)
    assert found["logprob"].nunique() == 300


def test_an_encoder_decoder_scores_a_continuation_given_a_prefix():
    tokenizer = tiny.tokenizer()
    config = tf.T5Config(
        vocab_size=len(tokenizer),
        d_model=32,
        d_kv=8,
        d_ff=32,
        num_layers=2,
        num_heads=4,
        decoder_start_token_id=0,
    )
    model = wuglab.load(tiny.shake(tf.T5ForConditionalGeneration(config)), tokenizer=tokenizer)
    table = pd.DataFrame({"prefix": SENTENCES[:3], "continuation": SENTENCES[2:5]})
    for row, found in zip(table.itertuples(), wuglab.score(model, table)["logprob"]):
        given_ids, labels = (tokenizer(text, return_tensors="pt")["input_ids"] for text in row[1:])
        loss = model.network(input_ids=given_ids, labels=labels).loss.item()
        assert found == pytest.approx(-loss * labels.numel(), abs=1e-4)
    with pytest.raises(wuglab.WuglabError, match="encoder-decoder"):
        wuglab.score(model, SENTENCES)

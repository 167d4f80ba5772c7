"""Edits, their gradients and the methods, against plain hooks on one unpadded sequence."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from PIL import Image
from test_learning import copied_words

import wuglab
from wuglab import Direction, Site
from wuglab.engine.trace import Request
from wuglab.interventions.das import batches, warmed_up
from wuglab.interventions.edits import Intervention, onto
from wuglab.interventions.effects import effects
from wuglab.probing.directions import random_basis

REGIONS = ["start", "subject", "rest"]
BASE = pd.DataFrame(
    [
        ("The", "cat", "near the old bridge", "is"),
        ("The", "cat", "near the lake", "is"),
        ("A shy", "goat", "by the hill", "was here"),
    ],
    columns=[*REGIONS, "label"],
).assign(number="sg")
SOURCE = BASE.assign(
    subject=["hippopotamuses", "cats", "goats"], label=["are", "are", "were here"], number="pl"
)

_LLAMA = ("self_attn.o_proj", "mlp.gate_proj", "mlp.down_proj")
MODULES = {
    "gpt2": ("transformer.h", "attn.c_proj", "mlp.c_fc", "mlp.c_proj"),
    "gpt_neox": ("gpt_neox.layers", "attention.dense", "mlp.dense_h_to_4h", "mlp.dense_4h_to_h"),
    "bloom": ("transformer.h", "self_attention.dense", "mlp.dense_h_to_4h", "mlp.dense_4h_to_h"),
    "idefics3": ("model.text_model.layers", *_LLAMA),
    "qwen3_vl": ("model.language_model.layers", *_LLAMA),
    "gemma3": ("model.language_model.layers", *_LLAMA),
    "bert": ("bert.encoder.layer", "attention.output.dense", "intermediate.dense", "output.dense"),
}
COMPONENTS = ["residual", "heads", "mlp_pre", "mlp_post"]


def plain_hook(model, family, site, change):
    """`change` sees and returns `[tokens, width]`."""
    blocks, *inner = MODULES.get(family, ("model.layers", *_LLAMA))
    module = model.network.get_submodule(f"{blocks}.{site.layer}")
    if site.component != "residual":
        module = module.get_submodule(inner[COMPONENTS.index(site.component) - 1])
    if site.component in ("heads", "mlp_post"):
        return module.register_forward_pre_hook(lambda _, args: (change(args[0][0])[None],))
    return module.register_forward_hook(
        lambda _, __, out: (
            (change(out[0][0])[None], *out[1:]) if isinstance(out, tuple) else change(out[0])[None]
        )
    )


def text_of(row, upto="rest"):
    return " ".join(row[name] for name in REGIONS[: REGIONS.index(upto) + 1])


def place_of(model, row, region):
    return len(tiny.ids_of(model, text_of(row, region))) - 1


def plain_activation(model, family, site, row):
    seen = []
    with plain_hook(model, family, site, lambda x: seen.append(x) or x):
        tiny.plain_score(model, text_of(row))
    return seen[0][place_of(model, row, site.region)]


def plain_label(model, family, site, row, label, edit):
    """The label's log-probability with `edit` applied at the site. Gradients flow."""
    place, ids = place_of(model, row, site.region), tiny.ids_of(model, f"{text_of(row)} {label}")
    with plain_hook(
        model, family, site, lambda x: torch.cat([x[:place], edit(x[place])[None], x[place + 1 :]])
    ):
        logprobs = model.network(input_ids=torch.tensor([ids], device=model.device)).logits[0].log_softmax(-1)
    return logprobs[range(len(ids) - 1), ids[1:]][place_of(model, row, "rest") :].sum()


def plain_margin(model, family, site, base, source, edit):
    return plain_label(model, family, site, base, source["label"], edit) - plain_label(
        model, family, site, base, base["label"], edit
    )


def rows():
    return zip(BASE.to_dict("records"), SOURCE.to_dict("records"))


def paired(model, base=BASE, source=SOURCE, **options):
    return wuglab.counterfactuals(
        model, base, source, REGIONS, condition="number", **{"both_ways": False, **options}
    )


def made(model, site, **parts):
    return Direction("given", site, model.name, model.fingerprint, **parts)


@pytest.mark.parametrize("component", COMPONENTS)
@pytest.mark.parametrize("family", tiny.CAUSAL + tiny.VISION)
def test_reads_edits_and_gradients_equal_a_plain_hook(family, component):
    model = tiny.model(family)
    sites = [
        Site(layer, region, component) for layer, region in ((2, "rest"), (0, "subject"), (1, "subject"))
    ]
    pairs, width = paired(model), len(plain_activation(model, family, sites[0], BASE.iloc[0]))
    basis = random_basis(2, width, 0)
    _, after = effects(pairs, [Intervention([made(model, site, basis=basis)]) for site in sites])
    for site, edited, scores in zip(sites, after, wuglab.attribute(pairs, sites)):
        read, gradients = wuglab.read(model, SOURCE, site, regions=REGIONS), []
        for i, (base, source) in enumerate(rows()):
            goal, amount = (
                plain_activation(model, family, site, source),
                torch.zeros(width, requires_grad=True),
            )
            np.testing.assert_allclose(read[i], goal.cpu(), atol=1e-4)
            along = onto(torch.tensor(basis))
            expected = plain_margin(
                model, family, site, base, source, lambda x, g=goal, p=along: x + p(g - x)
            )
            assert edited[i] == pytest.approx(expected.item(), abs=1e-4)
            margin = plain_margin(
                model,
                family,
                site,
                base,
                source,
                lambda x, g=goal, a=amount: x + a.to(x.device) * (g - x).detach(),
            )
            gradients.append(torch.autograd.grad(margin, amount)[0])
        np.testing.assert_allclose(scores, torch.stack(gradients).mean(0), atol=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "bloom"])
@pytest.mark.parametrize("how", ["add", "ablate", "mean"])
def test_steering_changes_every_row_as_a_plain_hook_does(family, how):
    model, site = tiny.model(family), Site(1, "subject")
    unit = torch.tensor(random_basis(1, 32, 3)[0])
    mean = torch.stack([plain_activation(model, family, site, row) for row, _ in rows()]).mean(0).cpu()
    edit = {
        "add": lambda x: x + 5 * unit,
        "ablate": lambda x: x - (x @ unit) * unit,
        "mean": lambda x: x + ((mean - x) @ unit) * unit,
    }[how]
    table = pd.DataFrame(
        {
            "prefix": [text_of(r, "subject") for r, _ in rows()],
            "continuation": BASE["rest"] + " " + BASE["label"],
        }
    )
    direction = made(model, Site(1, "prefix"), basis=unit[None].numpy())
    found = wuglab.steer(model, table, direction, how, 5 if how == "add" else None)
    for (row, _), logprob in zip(rows(), found["logprob"]):
        place, ids = place_of(model, row, "subject"), tiny.ids_of(model, f"{text_of(row)} {row['label']}")
        with plain_hook(
            model,
            family,
            site,
            lambda x, p=place: torch.cat([x[:p], edit(x[p].cpu())[None].to(x.device), x[p + 1 :]]),
        ):
            assert logprob == pytest.approx(tiny.plain_tokens(model, ids)[place:].sum(), abs=1e-4)
    assert (found["shift"].abs() > 1e-4).all()


def test_edits_at_one_token_are_applied_one_after_the_other():
    model, site = tiny.model("llama"), Site(1, "subject")
    first, second = (random_basis(1, 32, seed) for seed in (0, 1))
    directions = [made(model, site, basis=basis) for basis in (first, second)]
    found = wuglab.intervene(paired(model), directions, "ablate")["after"]

    def edit(x):
        for basis in (first, second):
            x = x - onto(torch.tensor(basis))(x)
        return x

    expected = [plain_margin(model, "llama", site, base, source, edit).item() for base, source in rows()]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_chosen_units_and_one_head():
    model, site = tiny.model("llama"), Site(1, "subject", "heads")
    by_head = wuglab.intervene(paired(model), made(model, replace(site, head=2)))
    by_units = wuglab.intervene(paired(model), made(model, site, units=np.arange(16, 24)))
    for (base, source), head, units in zip(rows(), by_head["after"], by_units["after"]):
        goal = plain_activation(model, "llama", site, source)
        expected = plain_margin(
            model, "llama", site, base, source, lambda x, g=goal: torch.cat([x[:16], g[16:24], x[24:]])
        ).item()
        assert head == pytest.approx(expected, abs=1e-4) == units


@pytest.mark.parametrize("family", tiny.VISION)
def test_an_edit_after_an_image(family, images):
    model, image = tiny.model(family), Image.open(images[1])
    push = torch.tensor(random_basis(1, 32, 1))
    table = pd.DataFrame({"prefix": "The cat", "continuation": "is here", "image": images})
    found = wuglab.steer(model, table, made(model, Site(0, "prefix"), basis=push.numpy()), "add", 4)
    ids, inputs, _ = tiny.image_inputs(
        model, "<s>" + model.tokens.pictures.placeholder, "The cat is here", image
    )
    with plain_hook(
        model, family, Site(0, ""), lambda x: torch.cat([x[:-3], x[-3:-2] + 4 * push.to(x.device), x[-2:]])
    ):
        assert found["logprob"][1] == pytest.approx(
            tiny.plain_tokens(model, ids, **inputs)[-2:].sum(), abs=1e-4
        )


@pytest.mark.parametrize("component", COMPONENTS)
def test_a_masked_models_reads_and_edits_equal_a_plain_hook(component):
    model, site = tiny.model("bert"), Site(1, "subject", component)
    tokenizer, seen = model.tokens.tokenizer, []
    base, source = (tokenizer(f"The {noun} near the lake [MASK]")["input_ids"] for noun in ("cat", "cats"))
    with plain_hook(model, "bert", site, lambda x: seen.append(x) or x):
        tiny.plain_logprobs(model, source)
        tiny.plain_logprobs(model, tokenizer("The cat near the lake")["input_ids"])
    with plain_hook(model, "bert", site, lambda x: torch.cat([x[:2], seen[0][2:3], x[3:]])):
        logprobs = tiny.plain_logprobs(model, base)[-2]
    expected = (
        logprobs[tokenizer.convert_tokens_to_ids("are")] - logprobs[tokenizer.convert_tokens_to_ids("is")]
    )
    assert wuglab.intervene(paired(model), made(model, site))["after"][1] == pytest.approx(
        expected.item(), abs=1e-4
    )
    np.testing.assert_allclose(
        wuglab.read(model, BASE, site, regions=REGIONS)[1], seen[1][2].cpu(), atol=1e-4
    )


def test_edits_work_with_learned_words():
    model, direction = tiny.model("gemma2"), made(tiny.model("gemma2"), Site(0, "subject"))
    words = copied_words(model, [" goat", " goats"])
    words.biases[:] = -1e3  # so that they take no probability from a label of several tokens
    new = paired(model, BASE.assign(subject="[wug]"), SOURCE.assign(subject="[wugs]"), words=words)
    real = paired(model, BASE.assign(subject="goat"), SOURCE.assign(subject="goats"))
    np.testing.assert_allclose(
        wuglab.intervene(new, direction)["odds"], wuglab.intervene(real, direction)["odds"], atol=1e-4
    )


def test_an_edit_leaves_the_other_items_of_its_tree_alone():
    model, site = tiny.model("gpt2"), Site(0, "subject")
    pairs = paired(model)
    traced, (first, second) = pairs.traced([site]), pairs.texts[:2, 0, 0].tolist()
    requests = [Request(first, 0, 0), Request(second, 1, 1)]
    plain = traced.trace.totals(requests)
    edited = traced.trace.totals(
        requests, [traced.interchange(site, [0], [first], [pairs.texts[0, 1, 1]], lambda x: x)]
    )
    assert abs(edited[0] - plain[0]) > 1e-3
    assert edited[1] == plain[1]
    assert torch.equal(traced.trace.totals(requests), plain)


def test_nothing_below_or_before_an_edit_is_computed_again():
    model = tiny.fresh("llama")
    pairs = paired(model, BASE[:2], SOURCE[:2])
    wuglab.fit(pairs, Site(0, "rest"), "diffmean")
    computed = [0, 0, 0]

    def count(layer, args):
        computed[layer] += args[0].shape[:2].numel()

    for layer, block in enumerate(model.blocks):
        block.mlp.register_forward_pre_hook(lambda _, args, layer=layer: count(layer, args))
    wuglab.fit(pairs, [Site(0, "rest"), Site(1, "rest")], "das", steps=3, batch=4)
    assert computed == [0, 3 * 4, 3 * 8]


@pytest.mark.parametrize("family", ["gpt2", "bloom", "qwen3_vl"])
def test_reading_the_last_layer_and_writing_it_back_changes_nothing_even_in_training_mode(family):
    network, reader = tiny.build(family)
    model = wuglab.load(network.train(), **{"processor" if family in tiny.VISION else "tokenizer": reader})
    pairs = paired(model, BASE, BASE.assign(label=SOURCE["label"]))
    for site in (Site(-1, "rest"), Site(0, "subject", "mlp_post", "all")):
        assert wuglab.intervene(pairs, made(model, site))["odds"].abs().max() < 1e-4
    assert network.training


def test_spans_of_different_lengths_follow_the_named_rule():
    model, (base, source) = tiny.model("gpt2"), next(rows())
    assert place_of(model, source, "subject") > place_of(model, base, "subject")
    seen = []
    with plain_hook(model, "gpt2", Site(0, ""), lambda x: seen.append(x) or x):
        tiny.plain_score(model, text_of(source))
    first = seen[0][place_of(model, source, "start") + 1]
    expected = plain_margin(model, "gpt2", Site(0, "subject"), base, source, lambda _: first).item()
    assert wuglab.intervene(paired(model), made(model, Site(0, "subject", position="first")))["after"][
        0
    ] == pytest.approx(expected, abs=1e-4)
    last, whole = (
        wuglab.intervene(paired(model), made(model, Site(0, "subject", position=p)))["after"][0]
        for p in ("last", "all")
    )
    assert last == pytest.approx(whole, abs=1e-5) != expected


def test_attribution_agrees_with_real_patching_for_a_small_change():
    model, site = tiny.model("qwen3"), Site(1, "subject", "mlp_post")
    (scores,) = wuglab.attribute(paired(model), [site])
    changes = []
    for base, source in rows():
        goal = plain_activation(model, "qwen3", site, source)
        up, down = (
            plain_margin(model, "qwen3", site, base, source, lambda x, g=goal, e=e: x + e * (g - x))
            for e in (0.02, -0.02)
        )
        changes.append((up - down).item() / 0.04)
    assert scores.sum() == pytest.approx(np.mean(changes), rel=0.01)
    (circuit,) = wuglab.fit(paired(model), [site], "atp", top=5)
    assert set(circuit.units) == set(np.argsort(scores)[-5:])


@pytest.mark.parametrize("rank", [1, 3])
def test_das_over_many_sites_equals_plain_training_of_each(rank):
    model, sites = tiny.model("gpt_neox"), [Site(1, "rest"), Site(0, "subject")]
    found = wuglab.fit(paired(model), sites, "das", rank=rank, steps=10, batch=2, rate=0.02)
    for site, direction in zip(sites, found):
        raw = torch.tensor(0.5 * random_basis(rank, 32, 0), requires_grad=True)
        optimiser = torch.optim.Adam([raw])
        for step, examples in enumerate(batches(3, 10, 2, 0)):
            along, loss = onto(torch.linalg.qr(raw.T).Q.T), 0
            for base, source in (list(rows())[i] for i in examples):
                goal = plain_activation(model, "gpt_neox", site, source)
                loss -= (
                    plain_label(
                        model,
                        "gpt_neox",
                        site,
                        base,
                        source["label"],
                        lambda x, g=goal, p=along: x + p(g - x),
                    )
                    / 2
                )
            optimiser.param_groups[0]["lr"] = 0.02 * warmed_up(step, 10)
            (raw.grad,) = torch.autograd.grad(loss, raw)
            optimiser.step()
        expected = torch.linalg.qr(raw.detach().T).Q.numpy()
        np.testing.assert_allclose(direction.basis.T @ direction.basis, expected @ expected.T, atol=2e-3)


def test_difference_of_means_and_its_push():
    model, site = tiny.model("llama"), Site(1, "subject")
    singular, plural = (wuglab.read(model, side, site, regions=REGIONS).mean(0) for side in (BASE, SOURCE))
    direction = wuglab.fit(paired(model), site, "diffmean")
    np.testing.assert_allclose(direction.basis[0] * direction.gap, plural - singular, atol=1e-4)
    base, source = next(rows())
    push = torch.tensor(plural - singular, device=model.device)
    for pairs in (paired(model, both_ways=True).select([1, 0]), paired(model, SOURCE, BASE, both_ways=True)):
        found = wuglab.intervene(pairs, direction, "add")["after"]
        assert found[0] == pytest.approx(
            plain_margin(model, "llama", site, source, base, lambda x: x - push).item(), abs=1e-4
        )
        assert found[1] == pytest.approx(
            plain_margin(model, "llama", site, base, source, lambda x: x + push).item(), abs=1e-4
        )


@pytest.mark.parametrize("method", ["diffmean", "probe", "pca", "kmeans", "lda"])
def test_each_method_finds_a_planted_axis(method):
    from wuglab.probing.directions import fit_direction

    random = np.random.default_rng(0)
    axis, y = random_basis(1, 10, 0)[0], np.arange(2000) % 2 == 1
    x = random.normal(size=(2000, 10)) + 5 * y[:, None] * axis + 100
    assert fit_direction(method, x, y) @ axis > 0.97
    with pytest.raises(wuglab.WuglabError, match="do not differ"):
        fit_direction(method, np.ones((6, 3)), y[:6])


def test_selectivity_subtracts_the_control_task():
    model = tiny.model("gpt2")
    direction, control = (
        made(model, Site(1, "rest")),
        paired(model, BASE.assign(label="dog"), SOURCE.assign(label="give")),
    )
    found = wuglab.intervene(paired(model), direction, control=control)
    for (base, source), selectivity, odds in zip(rows(), found["selectivity"], found["odds"]):
        goal, labelled = (
            plain_activation(model, "gpt2", direction.site, source),
            (base | {"label": "dog"}, source | {"label": "give"}),
        )
        after, before = (
            plain_margin(model, "gpt2", direction.site, *labelled, edit)
            for edit in (lambda _, g=goal: g, lambda x: x)
        )
        assert odds - selectivity == pytest.approx((after - before).item(), abs=1e-4)


def test_traces_that_do_not_fit_are_taken_in_parts(monkeypatch):
    model = tiny.model("gpt2")
    direction = wuglab.fit(paired(model), Site(1, "subject"), "diffmean")
    whole = [wuglab.intervene(paired(model), direction, how)["odds"] for how in ("interchange", "mean")]
    monkeypatch.setattr("wuglab.interventions.traced._TRACE_BYTES", 1)
    np.testing.assert_allclose(
        [wuglab.intervene(paired(model), direction, how)["odds"] for how in ("interchange", "mean")],
        whole,
        atol=1e-4,
    )


def test_a_saved_direction_gives_the_same_odds_in_a_new_process_and_refuses_another_model(tmp_path):
    folder, file = tiny.save("gpt2", tmp_path / "model"), tmp_path / "direction.safetensors"
    pairs = paired(wuglab.load(folder))
    direction = wuglab.fit(pairs, Site(1, "subject"), "das", steps=5)
    direction.save(file)
    program = f"""
import wuglab
base, source = {BASE.to_dict("list")}, {SOURCE.to_dict("list")}
pairs = wuglab.counterfactuals({folder!r}, base, source, {REGIONS}, both_ways=False)
print(wuglab.intervene(pairs, wuglab.load_direction({str(file)!r}))["odds"].sum())"""
    printed = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert float(printed) == pytest.approx(wuglab.intervene(pairs, direction)["odds"].sum(), abs=1e-6)
    with pytest.raises(wuglab.WuglabError, match="whose weights are not those of"):
        wuglab.intervene(paired(tiny.fresh("gpt2", seed=1)), wuglab.load_direction(file))


@pytest.mark.parametrize(
    ("site", "message"),
    [
        (Site(9, "rest"), "no layer 9"),
        (Site(0, "subjetc"), "Did you mean 'subject'"),
        (Site(0, "rest", "heads", head=7), "head"),
    ],
)
def test_a_wrong_site_is_named(site, message):
    with pytest.raises(wuglab.WuglabError, match=message):
        wuglab.fit(paired(tiny.model("gpt2")), site, "diffmean")


class ScaledMedians(wuglab.Method):
    settings = ("c",)

    def vector(self, activations, second, settings):
        return (1 - settings.c) * (np.median(activations[second], 0) - np.median(activations[~second], 0))


def test_a_users_own_method_is_found_by_name_and_its_vector_is_scaled_and_oriented():
    model, site, name = tiny.model("gpt2"), Site(1, "rest"), f"{__name__}:ScaledMedians"
    pairs = wuglab.counterfactuals(model, BASE, SOURCE, REGIONS, condition="number")
    direction = wuglab.fit(pairs, site, name, c=3)
    singular, plural = (
        np.median([plain_activation(model, "gpt2", site, row).cpu().numpy() for _, row in side.iterrows()], 0)
        for side in (BASE, SOURCE)
    )
    expected = (plural - singular) / np.linalg.norm(plural - singular)
    np.testing.assert_allclose(direction.basis, [expected], atol=1e-4)
    assert direction.method == name
    for method, settings, message in [
        (name, {}, "gave no direction"),
        (name, {"rank": 2}, "has no rank"),
        (f"{__name__}:Site", {}, "subclass of wuglab.Method"),
    ]:
        with pytest.raises(wuglab.WuglabError, match=message):
            wuglab.fit(pairs, site, method, **settings)

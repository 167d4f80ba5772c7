"""Several models in one call, and several threads on one model."""

import io
import json
import shutil
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny

import wuglab
from wuglab import Site
from wuglab.engine.model import Model

FAMILIES = ("gpt2", "llama")
TEXTS = ["The goat is", "The goat are"]


@pytest.fixture
def both(cli, saved):
    """Writes stimuli of each kind, and returns the options that name two models."""
    pd.DataFrame({"sentence": TEXTS, "condition": ["a", "b"], "model": "mine"}).to_csv("in.csv", index=False)
    Path("pairs.csv").write_text("sentence_good,sentence_bad\n" + ",".join(TEXTS))
    conditions = [{"condition_name": t, "regions": [{"region_number": 1, "content": t}]} for t in TEXTS]
    formula = "(1;%{}%) < (1;%{}%)".format(*TEXTS)
    Path("suite.json").write_text(
        json.dumps({"predictions": [formula], "items": [{"item_number": 1, "conditions": conditions}]})
    )
    return [word for family in FAMILIES for word in ("-m", saved(family))]


def expected():
    return np.array([[tiny.plain_score(tiny.model(family), text) for text in TEXTS] for family in FAMILIES])


def test_score_gives_every_models_rows(cli, both):
    found = pd.read_csv(io.StringIO(cli("score", "in.csv", *both)[1]))
    np.testing.assert_allclose(found["logprob"], expected().flatten(), atol=1e-4)
    assert found["model_wuglab"].tolist() == list(np.repeat(both[1::2], 2))
    assert set(found["model"]) == {"mine"}


def test_summaries_keep_models_apart(cli, both):
    margins = -np.diff(expected())[:, 0]
    cli("pairs", "pairs.csv", *both, "--out", "out.csv", "--summary", "summary.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv")["margin"], margins, atol=1e-4)
    cli("suite", "suite.json", *both, "--out", "suite.csv", "--plot", "plot.png")
    for summary in (
        pd.read_csv("summary.csv"),
        *(wuglab.accuracy(pd.read_csv(f)) for f in ("out.csv", "suite.csv")),
    ):
        assert summary[["model", "accuracy", "n"]].to_numpy().tolist() == [
            [name, margin > 0, 1] for name, margin in zip(both[1::2], margins)
        ]


@pytest.mark.parametrize("call", ["pairs", "suite"])
def test_a_summary_survives_what_is_commonly_done_to_a_table(both, call):
    found = getattr(wuglab, call)(both[1::2], {"pairs": "pairs.csv", "suite": "suite.json"}[call])
    found.to_csv("numbered.csv")
    summary = wuglab.accuracy(found)
    assert summary["n"].tolist() == [1, 1]
    for table in (found.reset_index(), found[found.columns[::-1]], pd.read_csv("numbered.csv")):
        pd.testing.assert_frame_equal(wuglab.accuracy(table), summary)
    assert wuglab.accuracy(pd.concat([found, found.assign(correct=False)]))["n"].tolist() == [2, 2]


def test_plots_and_views_keep_models_apart_and_ignore_the_users_columns():
    models = {family: tiny.model(family) for family in FAMILIES}
    table = pd.DataFrame({"text": TEXTS, "condition": "a", "suite": ["x", "y"], "region_number": [1, 2]})
    drawn = wuglab.plot_regions(wuglab.score(models, table, "region", regions=["text"])).data
    assert drawn["model"].tolist() == list(FAMILIES)
    np.testing.assert_allclose(drawn["mean"], -expected().mean(1) / np.log(2), atol=1e-3)
    page = wuglab.view(wuglab.score(models, {"sentence": TEXTS, "word_index": [5, 6]}, "token"))._repr_html_()
    assert page.index(">gpt2<") < page.index("Ġgoat") < page.index(">llama<")


def test_models_are_in_memory_one_at_a_time(saved, monkeypatch):
    build, alive, beside = Model.__init__, weakref.WeakSet(), []

    def counted(self, name, network, *rest):
        beside.append(len(alive))
        alive.add(network)
        build(self, name, network, *rest)

    monkeypatch.setattr(Model, "__init__", counted)
    wuglab.score([saved("gpt2"), saved("gemma2"), saved("llama")], TEXTS)
    assert set(beside) == {0}


def test_checkpoints_are_named_by_their_revisions(cli, both):
    from wuglab.models.identity import locate

    name = "EleutherAI/pythia-70m"
    commit = locate(name).folder.name
    found = pd.read_csv(
        io.StringIO(cli("pairs", "pairs.csv", "-m", name, "--revision", "main", "--revision", commit)[1])
    )
    assert found["model"].tolist() == [f"{name}@main", f"{name}@{commit}"]


def test_an_option_for_one_kind_of_model_goes_to_that_kind():
    models, texts = [tiny.model("gpt2"), tiny.model("bert")], ["The goatish cat"]
    found = wuglab.score(models, texts, pll="original", start="none")["logprob"]
    assert found[0] == wuglab.score(models[0], texts, start="none")["logprob"][0]
    assert found[1] == wuglab.score(models[1], texts, pll="original")["logprob"][0]


@pytest.mark.parametrize("fault", ["name", "weights", "chat", "twice"])
def test_a_later_models_fault_is_met_before_the_first_one_scores(cli, saved, both, unscored, fault):
    shutil.copytree(saved("llama"), "damaged")
    Path("damaged/model.safetensors").write_bytes(Path("damaged/model.safetensors").read_bytes()[:-99])
    rest, message = {
        "name": (["./absent"], "no model at"),
        "weights": (["damaged"], "truncated or damaged"),
        "chat": ([saved("bert"), "--chat", "Go on."], "Only causal models take a chat"),
        "twice": ([saved("gpt2")], "given twice"),
    }[fault]
    status, _, errors = cli("score", "in.csv", "-m", saved("gpt2"), "-m", *rest)
    assert status == 2
    assert message in errors


def attachments(network):
    return [
        (m.training, "forward" in vars(m), len(m._forward_hooks), len(m._forward_pre_hooks))
        for m in network.modules()
    ]


@pytest.mark.parametrize("family", ["gpt2", "gemma2"])
def test_threads_get_what_they_would_get_in_turn(family):
    network, tokenizer = tiny.build(family)
    models, before = [wuglab.load(network, tokenizer=tokenizer) for _ in range(2)], attachments(network)

    def work(number):
        model, prefix = models[number % 2], " ".join(map(str.strip, tiny.corpus()[number : 2 * number + 3]))
        if number % 3:
            return wuglab.score(model, {"prefix": [prefix], "continuation": ["is"]})["logprob"][0]
        return wuglab.read(model, [prefix], Site(1, "sentence")).sum()

    in_turn, interval = list(map(work, range(60))), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as threads:
            np.testing.assert_allclose(list(threads.map(work, range(60))), in_turn, atol=1e-4)
    finally:
        sys.setswitchinterval(interval)
    assert attachments(network) == before


def test_an_interrupt_at_any_step_of_attaching_or_detaching_leaves_nothing():
    import torch

    network, tokenizer = tiny.build("gpt2", num_hidden_layers=1)
    model = wuglab.load(network.train(), tokenizer=tokenizer)
    before, steps = attachments(network), 0

    def interrupt(frame, event, _):
        nonlocal steps
        if not frame.f_code.co_filename.endswith(("hooks.py", "engine/model.py", "contextlib.py")):
            return None
        steps += event == "line"
        if steps == goal:
            steps += 1
            raise KeyboardInterrupt
        return interrupt

    for goal in range(1, 10**6):
        steps = 0
        with torch.enable_grad():
            try:
                sys.settrace(interrupt)
                wuglab.score(model, {"prefix": ["The old goat"], "continuation": ["is"]})
            except KeyboardInterrupt:
                pass
            finally:
                sys.settrace(None)
        assert attachments(network) == before
        if steps < goal:
            break
    assert goal > 100

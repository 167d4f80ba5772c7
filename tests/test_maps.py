"""Maps of layers by regions, and how alike two of them are."""

import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from studies import QUICK, findings, table

import wuglab
from wuglab.sources.items import take_items, with_fixed_opposite
from wuglab.stats.similarity import concordance, correlation
from wuglab.study.files import load_study

MAPPED = QUICK | {"analyses": "mechanisms", "chat": "", "mechanisms.methods": "das,diffmean,atp,whole,random"}


@torch.no_grad()
def plain_odds(model, texts, layer, region, basis):
    """An interchange by hooks on the network itself, for one item's two rows, in both directions."""
    ids = [tiny.ids_of(model, "".join(row[:-1])) for row in texts.to_numpy()]
    verbs = [tiny.ids_of(model, verb)[1] for verb in texts["verb"]]
    place = len(tiny.ids_of(model, "".join(texts.loc[:, :region].iloc[0]))) - 1

    def run(row, change):
        def hook(_, __, output):
            change(output[0, place])

        with model.network.model.layers[layer].register_forward_hook(hook):
            return tiny.plain_logprobs(model, ids[row])[-1, verbs].numpy()

    states, odds = [], []
    before = [run(row, lambda state: states.append(state.clone())) for row in (0, 1)]
    for base, source in ((0, 1), (1, 0)):
        shift = (states[source] - states[base]) @ basis.T @ basis
        moved = run(base, lambda state, shift=shift: state.add_(shift)) - before[base]
        odds.append(moved[source] - moved[base])
    return np.mean(odds)


def test_each_cell_is_the_interchange_that_hooks_give(saved, tmp_path, undrawn):
    wuglab.run(
        "wug", model=saved("llama"), settings=MAPPED | {"mechanisms.turn_opposite": True}, out=tmp_path
    )
    model, cells = wuglab.load(saved("llama"), device="cpu"), table(tmp_path, "map")
    regions = ["subject", "prep1", "the", "attractor1"]
    expected = product(
        MAPPED["mechanisms.methods"].split(","),
        ["real", "language", "shuffled", "untrained"],
        range(3),
        regions,
    )
    assert sorted(map(tuple, cells[["method", "condition", "layer", "region"]].to_numpy())) == sorted(
        expected
    )
    rows = pd.read_parquet(tmp_path / "tables/map_by_item.parquet").query("condition == 'real' and seed == 0")
    items = with_fixed_opposite(
        take_items(load_study("wug", MAPPED).stimuli.item_sets(model.tokens)[1], range(2))
    )
    for method, layer, region, item in product(("das", "diffmean", "whole"), range(3), regions, (0, 1)):
        file = f"artifacts/*/map-{method}-layer{layer}-region{list(items.texts).index(region)}.*"
        basis = wuglab.load_direction(next(tmp_path.glob(file))).basis
        basis = torch.eye(32) if basis is None else torch.tensor(basis)
        (found,) = rows.query(
            "method == @method and layer == @layer and region == @region and item == @item"
        )["odds"]
        assert found == pytest.approx(
            plain_odds(model, items.texts[2 * item :][:2], layer, region, basis), abs=1e-4
        )


def test_after_the_last_block_only_the_last_word_counts_and_it_is_the_crossed_swap(saved, tmp_path, undrawn):
    settings = MAPPED | {"analyses": "behaviour,mechanisms", "items": 8, "mechanisms.map_template": 3}
    wuglab.run("wug", model=saved("llama"), settings=settings, out=tmp_path)
    whole = pd.read_parquet(tmp_path / "tables/map_by_item.parquet").query("method == 'whole' and layer == 2")
    assert (whole.query("region != 'attractor2'")["odds"].abs() < 1e-5).all()
    both = whole.query("region == 'attractor2'").merge(
        pd.read_parquet(tmp_path / "tables/margins_by_item.parquet"),
        on=["condition", "seed", "template", "item"],
    )
    swaps = both["matching_first"] + both["margin_second"], both["margin_first"] + both["matching_second"]
    assert len(both) == 4 * 2 * 8
    np.testing.assert_allclose(both["odds"], np.where(both["item"] % 2, *swaps[::-1]), atol=1e-4)


@pytest.fixture(scope="module")
def pythia(tmp_path_factory):
    settings = {
        "cues": "language",
        "analyses": "behaviour,mechanisms",
        "seeds": 6,
        "templates": [{"attractors": 1, "text": "The {adjective} {subject} {prep1} the {attractor1} {verb}"}],
        "behaviour.baselines": [],
        "mechanisms.methods": "diffmean,random",
    }
    return wuglab.run(
        "demo", model="EleutherAI/pythia-70m", settings=settings, out=tmp_path_factory.mktemp("map")
    ).parent


def test_number_leaves_the_subject_for_the_last_word_and_untrained_words_have_none(pythia):
    odds = (
        table(pythia, "map").query("method == 'diffmean'").set_index(["condition", "region", "layer"])["odds"]
    )
    assert odds["real", "subject", 0] > 2 > 0.2 > abs(odds["real", "attractor1", 0])
    assert odds["real", "attractor1", 4] > 0.5
    assert odds["untrained"].abs().max() < 0.5
    assert set(findings(pythia)["verdict"]) == {"yes"}
    gains = table(pythia, "gains").set_index("method")["mean"]
    pushed = table(pythia, "odds").query("method == 'diffmean' and layer == 1").set_index("condition")["odds"]
    assert gains["diffmean"] == pytest.approx(pushed["language"] - pushed["untrained"], abs=1e-4)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda rows: rows.assign(odds=rows["odds"].where(rows["layer"] < 5, 100)), "yes"),
        (lambda rows: rows.assign(odds=rows["odds"] / 4), "cannot tell"),
        (lambda rows: rows.assign(odds=rows["odds"] + 5 * (rows["method"] == "whole")), "cannot tell"),
        (
            lambda rows: rows.assign(
                region=rows["region"].map({"subject": "the", "the": "subject"}).fillna(rows["region"])
            ),
            "no",
        ),
    ],
    ids=["only the last block differs", "weaker", "carried elsewhere too", "another path"],
)
def test_maps_that_are_made_to_differ(change, verdict, pythia, tmp_path, undrawn):
    folder = shutil.copytree(pythia, tmp_path / "run", ignore=shutil.ignore_patterns("jobs"))
    rows = pd.read_parquet(file := folder / "tables/map_by_item.parquet")
    taught = rows["condition"] == "language"
    pd.concat([rows[~taught], change(rows[taught])]).to_parquet(file)
    wuglab.redraw(folder)
    assert findings(folder)["verdict"]["same_map_language"] == verdict


def test_a_direction_that_outdoes_the_whole_vector_is_not_chosen_or_believed(pythia, tmp_path, undrawn):
    folder = shutil.copytree(pythia, tmp_path / "run", ignore=shutil.ignore_patterns("jobs"))

    def add(name, odds, where):
        rows = pd.read_parquet(file := folder / f"tables/{name}.parquet")
        rows.loc[rows.eval(f"method == 'diffmean' and region == 'attractor1' and {where}"), "odds"] += odds
        rows.to_parquet(file)
        wuglab.redraw(folder)
        return findings(folder).loc["direction_last_word"]

    before = findings(pythia).loc["direction_last_word"]
    assert add("map_development_by_item", 50, "layer == 0")["sentence"] == before["sentence"]
    assert add("map_by_item", 50, "layer > 0")["failed_checks"] == "whole_vector"


def test_a_map_of_early_layers_alone_neither_denies_the_last_word_nor_confirms_a_path(
    pythia, tmp_path, undrawn
):
    folder = shutil.copytree(pythia, tmp_path / "run", ignore=shutil.ignore_patterns("jobs"))
    for file in folder.glob("tables/map*_by_item.parquet"):
        rows = pd.read_parquet(file)
        rows.assign(layer=rows["layer"].where(rows["layer"] == 0, rows["layer"] + 5)).to_parquet(file)
    wuglab.redraw(folder)
    failed = findings(folder)["failed_checks"]
    assert (failed["direction_last_word"], failed["same_map_language"]) == ("layers_mapped", "whole_path")


def test_a_masked_model_sees_what_follows_the_target(saved, tmp_path, undrawn):
    settings = MAPPED | {
        "cues": [],
        "analyses": "behaviour,mechanisms",
        "mechanisms.methods": "whole",
        "items": 8,
    }
    settings["templates"] = [{"text": "The {subject} {verb} by the {prep} hill."}]
    wuglab.run("wug", model=saved("bert"), settings=settings, out=tmp_path)
    model, texts = (
        wuglab.load(saved("bert")),
        load_study("wug", settings).stimuli.item_sets(None)[0].texts[:2],
    )
    after = list(texts)[3:]
    pairs = wuglab.counterfactuals(
        model, texts[:1], texts[1:], list(texts)[:2], label="verb", following=after, separator=""
    )
    assert all(item.text.text.endswith("hill.") for item in pairs.items)
    expected = wuglab.intervene(pairs, wuglab.fit(pairs, wuglab.Site(0, "subject"), "whole"))["odds"].mean()
    rows = pd.read_parquet(tmp_path / "tables/map_by_item.parquet")
    assert rows.query("method == 'whole' and layer == 0 and item == 0")["odds"].iloc[0] == pytest.approx(
        expected, abs=1e-4
    )


def test_similarities_have_their_closed_forms():
    a, b = np.random.default_rng(0).normal(1, 1, size=(2, 30, 8))
    x, y, clusters = a.mean(0), b.mean(0), [np.arange(30)]
    assert concordance(a, b, clusters).mean == pytest.approx(2 * x @ y / (x @ x + y @ y))
    assert correlation(a, b, clusters).mean == pytest.approx(np.corrcoef(x, y)[0, 1])
    assert concordance(a, a / 2, clusters).mean == pytest.approx(0.8)
    assert concordance(a, a, clusters) == (1, 1, 1)
    assert np.isnan(concordance(a * 0, a * 0, clusters)).all()


@pytest.mark.parametrize(("size", "shift"), [(1, 0), (0.6, 0), (1, 2), (0.1, 3), (0, 0)])
def test_their_intervals_cover_the_truth(size, shift):
    random, missed = np.random.default_rng(0), []
    x = np.r_[np.linspace(4, 0, 6), np.zeros(6), np.linspace(0, 2, 6)]
    y = size * np.roll(x, shift)
    truths = [2 * x @ y / (x @ x + y @ y), np.corrcoef(x, y)[0, 1] if size else 0]
    seeds, items = np.transpose(list(product(range(6), range(10))))
    for _ in range(300):
        strength = random.normal(1, 0.3, (10, 1))[items]
        a = x * strength + random.normal(0, 0.5, (10, 18))[items]
        b = y * strength + x * random.normal(0, 0.3, (6, 1))[seeds] + random.normal(0, 0.5, (6, 18))[seeds]
        found = (measure(a, b, [seeds, items]) for measure in (concordance, correlation))
        missed.append([not f.low - 1e-9 <= truth <= f.high + 1e-9 for f, truth in zip(found, truths)])
    assert np.mean(missed, axis=0).max() <= 0.1  # 0.05, and some leeway for so few runs

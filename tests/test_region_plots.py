import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wuglab


@pytest.fixture
def scores():
    """Two models' scores for items that differ far more than their conditions do, in a shuffled order."""
    random = np.random.default_rng(0)
    levels = [range(12), ["gap", "filled"], ["verb", "object", "end"], ["small", "large"]]
    table = pd.MultiIndex.from_product(levels, names=["item", "condition", "region", "model"]).to_frame(False)
    bits = 20 + 4 * random.normal(size=12)[table["item"]] + random.normal(size=len(table))
    empty = (table["condition"] == "gap") & (table["region"] == "object")
    table.insert(3, "content", np.where(empty, "", "words"))
    table.insert(4, "surprisal_raw", np.where(empty, 0, bits + 30 * (table["model"] == "large")))
    return pd.concat([table[:12], table[12:].sample(frac=1, random_state=0)])


def point(plot, scores):
    """The plot's row for one point, and that region's scores by item and condition."""
    where = "model == 'small' and region == 'verb'"
    wide = scores.query(where).pivot(index="item", columns="condition", values="surprisal_raw")
    return plot.data.query(where + " and condition == 'gap'").iloc[0], wide


@pytest.mark.filterwarnings("error::plotnine.exceptions.PlotnineWarning")
def test_an_empty_region_is_left_out_and_the_rest_keep_their_order(scores, tmp_path):
    scores.loc[scores["region"] == "end", "surprisal_raw"] = 2.0
    scores.to_csv(tmp_path / "scores.csv", index=False)
    for table in (scores, pd.read_csv(tmp_path / "scores.csv")):
        plot = wuglab.plot_regions(table)
        assert list(plot.data["region"].cat.categories) == ["verb", "object", "end"]
        assert list(plot.data.query("region == 'object'")["condition"]) == ["filled"] * 2
    plot.draw()


@pytest.mark.parametrize("name", ["item", "Item", "item_number", "set"])
def test_bars_are_within_items_and_models_are_apart(scores, name):
    table = scores.rename(columns={"item": name})
    if name == "item_number":
        table = table.assign(suite="mine", region_number=1)
    plot = wuglab.plot_regions(table, item="set" if name == "set" else None)
    plot.data = plot.data.assign(region=plot.data["region"].str.removeprefix("1. "))
    found, wide = point(plot, scores)
    low, high = stats.ttest_rel(wide["gap"], wide["filled"]).confidence_interval()
    assert found["mean"] == pytest.approx(wide["gap"].mean())
    assert found["high"] - found["low"] == pytest.approx((high - low) / np.sqrt(2))


def test_without_an_item_column_rows_are_not_paired_and_seeds_are_not_items(scores):
    table = scores.rename(columns={"item": "text"})
    for given in (table, pd.concat([table.assign(seed=0), table[::-1].assign(seed=1)])):
        found, wide = point(wuglab.plot_regions(given), scores)
        expected = stats.ttest_1samp(wide["gap"], 0).confidence_interval()
        assert (found["low"], found["high"]) == pytest.approx(expected)


def test_several_columns_are_crossed_into_conditions(scores):
    drawn = wuglab.plot_regions(scores.assign(half=scores["item"] % 2), ["condition", "half"]).data
    assert set(drawn["condition"]) == {"gap, 0", "gap, 1", "filled, 0", "filled, 1"}

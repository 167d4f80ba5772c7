import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS

import wuglab
from wuglab.stats.intervals import clustered, share

SIMULATION = runpy.run_path(str(Path(__file__).parents[1] / "scripts/interval_coverage.py"))


def crossed(seeds, items):
    return [np.repeat(np.arange(seeds), items), np.tile(np.arange(items), seeds)]


def test_one_way_of_clustering_gives_the_textbook_intervals():
    random = np.random.default_rng(0)
    values, labels = random.normal(size=60), random.integers(7, size=60)
    for clusters in ([], [np.arange(60)], [np.arange(60), np.zeros(60)]):
        expected = stats.ttest_1samp(values, 0).confidence_interval()
        np.testing.assert_allclose(clustered(values, clusters).bounds(), expected)
    fitted = OLS(values, np.ones(60)).fit(cov_type="cluster", cov_kwds={"groups": labels}, use_t=True)
    for clusters in ([labels], [labels, [f"w{label}" for label in labels], ["only"] * 60]):
        np.testing.assert_allclose(clustered(values, clusters).bounds(), fitted.conf_int()[0])


def test_two_crossed_ways_give_the_variance_of_an_analysis_of_variance():
    random = np.random.default_rng(0)
    values = random.normal(size=(9, 1)) + random.normal(size=14) + random.normal(size=(9, 14))
    seeds, items = values.mean(1), values.mean(0)
    residual = ((values - seeds[:, None] - items + values.mean()) ** 2).sum() / (8 * 13)
    expected = (14 * seeds.var(ddof=1) + 9 * items.var(ddof=1) - residual) / values.size
    assert clustered(values.flatten(), crossed(9, 14)).se ** 2 == pytest.approx(expected)


def test_ten_ways_do_not_count_the_residual_ten_times():
    random, ratios = np.random.default_rng(0), []
    for _ in range(200):
        lists = [random.integers(size, size=400) for size in (5, 5, 6, 6, 8, 8, 16, 24, 40)]
        ratios.append(clustered(random.normal(size=400), [np.arange(400), *lists]).se ** 2 * 400)
    assert 1 < np.mean(ratios) < 4


@pytest.mark.parametrize("seeds", [2, 6, 50])
@pytest.mark.parametrize("accuracy", [None, 0.6, 0.95, 1])
def test_copies_never_narrow_an_interval(seeds, accuracy):
    random = np.random.default_rng(seeds)
    for _ in range(30):
        values = random.normal(size=12) if accuracy is None else 1.0 * (random.random(12) < accuracy)
        lists = [random.integers(size, size=12) for size in (4, 9)[: random.integers(3)]]
        once = (values, [np.arange(12), *lists])
        copied = (np.tile(values, seeds), [*crossed(seeds, 12), *(np.tile(each, seeds) for each in lists)])
        if accuracy is None:
            np.testing.assert_allclose(clustered(*copied).bounds(), clustered(*once).bounds())
        else:
            assert share(*copied).low <= share(*once).low + 1e-9
            assert share(*copied).high >= share(*once).high - 1e-9
            assert not clustered(*copied).se < clustered(*once).se - 1e-9


@pytest.mark.parametrize(
    ("design", "measure", "accuracy"),
    [
        (("Seeds and items", 5), "Accuracy", 0.99),
        (("Seeds and items", 24), "Accuracy", 0.5),
        (("Seeds right or wrong as a whole", 3), "Accuracy", 0.9),
        (("Words carry most", 8), "Accuracy", 0.96),
        (("Words carry most", 8), "Real value", 0),
        (("Seeds carry most", 3), "Real value", 0),
        (("Each seed has its own items", 12), "Large difference", 0.99),
        (("Seeds are copies", 8), "AUC", 0.9),
    ],
)
def test_intervals_cover_a_planted_truth(design, measure, accuracy):
    design = next(each for each in SIMULATION["DESIGNS"] if (each.name, each.seeds) == design)
    coverage, width, _ = SIMULATION["simulate"](design, measure, accuracy, 1000, 0)
    assert coverage >= 0.92
    assert width < (4.5 if measure == "Real value" else 0.8)


def test_independent_answers_get_the_mid_p_interval():
    _, low, high = share([1] * 17 + [0] * 3)
    assert stats.binom.sf(17, 20, low) + stats.binom.pmf(17, 20, low) / 2 == pytest.approx(0.025)
    assert stats.binom.cdf(16, 20, high) + stats.binom.pmf(17, 20, high) / 2 == pytest.approx(0.025)


def test_a_perfect_score_is_as_sure_as_its_fewest_clusters_allow():
    seeds, items = crossed(8, 40)
    clusters, least = [seeds, items, items % 5, items % 6], 0.05 ** (1 / 5)
    assert least > 0.5
    assert share(np.ones(320), clusters) == pytest.approx((1, least, 1))
    assert share(np.zeros(320), clusters) == pytest.approx((0, 0, 1 - least))
    assert share(np.arange(320) > 0, clusters).low == pytest.approx(least)


@pytest.mark.parametrize(
    "cells", [[True] * 9 + [False], ["TRUE"] * 9 + ["false", ""], ["1"] * 9 + ["0"], [1] * 8 + [0.5, 0.5]]
)
def test_interval_knows_a_column_of_proportions(cells):
    table = pd.DataFrame({"right": cells})
    found = wuglab.interval(table, "right").iloc[0]
    assert (found["mean"], found["n"]) == pytest.approx((0.9, 10))
    assert 0.5 < found["low"] < found["high"] <= 1
    assert wuglab.interval(table, "right", proportion=False)["high"][0] > 1


def test_interval_can_be_told_that_values_are_proportions():
    table = pd.DataFrame({"value": [0.99, 0.98, 0.8], "bits": [3, 1, 0]})
    assert wuglab.interval(table, "value")["high"][0] > 1
    assert wuglab.interval(table, "value", proportion=True)["high"][0] <= 1
    with pytest.raises(wuglab.WuglabError, match="not all from 0 to 1"):
        wuglab.interval(table, "bits", proportion=True)


def test_accuracy_allows_for_a_seed_that_fails():
    seeds, items = crossed(5, 20)
    found = wuglab.accuracy(pd.DataFrame({"item": items, "correct": True, "seed": seeds})).iloc[0]
    assert (found["low"], found["high"]) == pytest.approx((0.05 ** (1 / 5), 1))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ([1, 1, 1], [0, 0, 0]),
        ([0.1 + 0.2, 0.3, 0.3], 0),
        ([1.1, 2.1, 1e6 + 0.1], [1, 2, 1e6]),
        (np.float32([1.1, 2.1, 30.1]), np.float32([1, 2, 30])),
    ],
)
def test_differences_that_do_not_vary_get_a_sign_test_and_no_interval(a, b):
    found = wuglab.paired_test(a, b)
    assert found["p"] == stats.binomtest(3, 3).pvalue
    assert np.isnan([found["low"], found["high"]]).all()
    same = wuglab.equivalence_test(a, b, 5)
    assert not same["equivalent"]
    assert np.isnan([same["p"], same["low"]]).all()


def test_no_variance_counts_clusters_and_not_rows():
    assert wuglab.paired_test(np.ones(120), clusters=crossed(4, 30))["p"] == stats.binomtest(4, 4).pvalue
    assert wuglab.paired_test([1, 3] * 3, clusters=list("aabbcc"))["p"] == stats.binomtest(3, 3).pvalue
    assert wuglab.paired_test([2, 5, 7], [2, 5, 7])["p"] == 1
    assert np.isnan(wuglab.paired_test([1, 1, 1], clusters=[0, 0, 0])["p"])
    constant = pd.DataFrame({"value": [0.1 + 0.2, 0.3, 0.3]})
    assert wuglab.interval(constant, "value")[["low", "high"]].isna().all(axis=None)

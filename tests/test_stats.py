import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import wuglab
from wuglab.probing.movement import Plane
from wuglab.probing.separation import auc_terms
from wuglab.stats.intervals import clustered


def test_mixed_models_match_lmertest(data):
    for (file, formula, family), expected in pd.read_csv(data / "lmertest/lmertest.csv").groupby(
        ["file", "formula", "family"]
    ):
        found = wuglab.mixed_model(pd.read_csv(data / "lmertest" / file), formula, family)
        assert list(found["term"]) == list(expected["term"])
        exact = family == "gaussian"
        np.testing.assert_allclose(found["estimate"], expected["estimate"], rtol=1e-4 if exact else 5e-3)
        np.testing.assert_allclose(found["se"], expected["se"], rtol=1e-3 if exact else 0.012)
        np.testing.assert_allclose(found["df"], expected["df"], rtol=1e-2)
        np.testing.assert_allclose(np.log(found["p"]), np.log(expected["p"]), rtol=1e-2 if exact else 0.03)
        assert set(found["note"]) == {""}


def test_a_singular_fit_is_said():
    y = np.random.default_rng(0).normal(size=(6, 10))
    table = pd.DataFrame(
        {"y": (y - y.mean(1, keepdims=True)).flatten(), "group": np.repeat(list("abcdef"), 10)}
    )
    with pytest.warns(UserWarning, match="singular"):
        assert "singular" in wuglab.mixed_model(table, "y ~ 1 + (1 | group)")["note"][0]
    with pytest.raises(wuglab.WuglabError, match="Did you mean 'group'"):
        wuglab.mixed_model(table, "y ~ 1 + (1 | grop)")


def test_copies_do_not_pass_for_observations():
    values = np.random.default_rng(0).normal(size=40)
    copies = pd.DataFrame(
        {"value": np.tile(values, 50), "item": np.tile(range(40), 50), "seed": np.repeat(range(50), 40)}
    )
    found = wuglab.interval(copies, "value", clusters=["item", "seed"]).iloc[0]
    np.testing.assert_allclose(
        [found["low"], found["high"]], stats.ttest_1samp(values, 0).confidence_interval()
    )
    once, repeated = (
        wuglab.accuracy(t.assign(correct=t["value"] > 0)).iloc[0] for t in (copies[:40], copies)
    )
    assert repeated["high"] - repeated["low"] >= once["high"] - once["low"]


def test_intervals_cover_the_truth_under_crossed_effects():
    random, covered = np.random.default_rng(0), 0
    for _ in range(8000):
        values = random.normal(size=(12, 1)) + random.normal(size=(1, 20)) + random.normal(size=(12, 20))
        low, high = clustered(values.flatten(), [np.repeat(range(12), 20), np.tile(range(20), 12)]).bounds()
        covered += low < 0 < high
    assert 0.94 < covered / 8000 < 0.96


def test_paired_and_equivalence_tests_match_the_textbook():
    a, b = np.random.default_rng(1).normal(size=(2, 30))
    found = wuglab.paired_test(a, b)
    assert found["p"] == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert found["wilcoxon_p"] == pytest.approx(stats.wilcoxon(a, b).pvalue)
    sides = (
        stats.ttest_1samp(a - b, -0.8, alternative="greater"),
        stats.ttest_1samp(a - b, 0.8, alternative="less"),
    )
    assert wuglab.equivalence_test(a, b, 0.8)["p"] == pytest.approx(max(side.pvalue for side in sides))
    assert not wuglab.equivalence_test(a, b, 0.05)["equivalent"]


def test_accuracy_has_wilsons_interval_by_group():
    found = wuglab.accuracy(
        pd.DataFrame({"group": ["a"] * 10 + ["b"] * 5, "correct": [True] * 7 + [False] * 3 + [True] * 5}),
        "group",
    )
    for row, (right, count) in zip(found.itertuples(), ((7, 10), (5, 5))):
        np.testing.assert_allclose(
            [row.low, row.high], stats.binomtest(right, count).proportion_ci(method="wilson")
        )


def test_auc_terms_average_to_the_auc_with_ties():
    random = np.random.default_rng(0)
    y, scores = random.random(50) < 0.3, random.integers(5, size=(3, 50))
    np.testing.assert_allclose(auc_terms(scores, y).mean(1), [roc_auc_score(y, row) for row in scores])


def test_movement_is_the_change_in_projection_on_the_axis():
    real = np.array([[[2, y, z], [-2, y, z]] for y in (-3, 3) for z in (-0.1, 0.1)], dtype=float)
    full, flat = Plane.of(real).movement(np.zeros((2, 3)), np.array([[0.5, 9, 9], [-1.5, 0, 4]]))
    np.testing.assert_allclose([full, flat], [[0.5, -1.5]] * 2, atol=1e-9)

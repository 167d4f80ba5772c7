import contextlib
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import wuglab

FOLDER = Path(__file__).parent / "fixtures/formulas"
TRIALS = pd.read_csv(FOLDER / "trials.csv")
FITS = dict(list(pd.read_csv(FOLDER / "fits.csv").groupby("formula", sort=False)))


@pytest.mark.filterwarnings("ignore:.*other terms determine")
@pytest.mark.parametrize(
    "read", [pd.read_csv, partial(wuglab.read_table, layouts=[["RT"]])], ids=["numbers", "text"]
)
@pytest.mark.parametrize("formula", FITS)
def test_formulas_give_rs_terms_and_fits(formula, read):
    expected = FITS[formula]
    family, reml = expected[["family", "reml"]].iloc[0]
    found = wuglab.mixed_model(read(FOLDER / "trials.csv"), formula, family, reml=reml)
    assert list(found["term"]) == list(expected["term"])
    mixed = "|" in formula
    tolerance = 1e-4 if not mixed else 2e-3 if family == "gaussian" else 0.02
    assert (abs(found["estimate"] - expected["estimate"].to_numpy()) < tolerance * found["se"]).all()
    np.testing.assert_allclose(found["se"], expected["se"], rtol=tolerance)
    np.testing.assert_allclose(found["df"], expected["df"], rtol=0.02)
    np.testing.assert_allclose(found["loglik"], expected["loglik"], atol=2e-3)
    assert list(found["n"]) == list(expected["n"])
    assert set(found["method"]) == {"REML" if mixed and reml and family == "gaussian" else "ML"}


def test_a_column_of_text_is_one_slope_unless_a_cell_is_mistyped():
    table = TRIALS.astype(str)
    assert list(wuglab.mixed_model(table, "RT ~ x + (1 | item)")["term"]) == ["(Intercept)", "x"]
    table.loc[5, "x"] = "3,5"
    with pytest.raises(wuglab.WuglabError, match="but also '3,5'"):
        wuglab.mixed_model(table, "RT ~ x + (1 | item)")


@pytest.mark.filterwarnings("ignore:.*singular")
def test_a_categorical_keeps_its_order_and_an_empty_label_is_a_group():
    table = TRIALS.assign(
        dose=pd.Categorical(TRIALS["dose"], [10, 1, 2, 5]), word=TRIALS["b"].replace("u", "")
    )
    found = wuglab.mixed_model(table, "RT ~ dose + (1 | word)")
    assert list(found["term"]) == ["(Intercept)", "dose1", "dose2"]
    assert set(found["n"]) == {len(table)}


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("RT ~ open('made', 'w')", "not a known function"),
        ("RT ~ I(__import__('os').mkdir('made'))", "Cannot read"),
        ("RT ~ {open('made', 'w')}", "out of place"),
        ("RT ~ I(x.real)", "not a known column"),
        ("RT ~ `open('made', 'w')`", "not a known column"),
        ("RT ~ x + (1 | open('made', 'w'))", "not a known function"),
        ("RT ~ I(x + 9^9^9^9)", "not a finite number"),
        ("RT ~ ((a + b + x + dose)^5)^9", "too many terms"),
        ("RT ~ factor(x) * b", "more than 500"),
        ("RT ~ (factor(x) | item)", "variances and covariances"),
        ("RT ~ log(x - 2)", "not a finite number in row"),
        ("RT ~ lg(x)", "Did you mean 'log'"),
        ("RT ~ word length", "backticks"),
        ("RT ~ x + 1 | item", "out of place"),
        ("RT ~ x * (1 | item)", "added with"),
        ("RT ~ poly(dose, 3)", "from 1 to 2"),
        ("a ~ x", "where a number is needed"),
        ("RT", "needs a response"),
        ("RT ~ 0", "no fixed effect"),
    ],
)
def test_a_formula_that_cannot_be_used_is_refused_and_runs_nothing(formula, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(wuglab.WuglabError, match=message):
        wuglab.mixed_model(TRIALS, formula)
    assert not list(tmp_path.iterdir())


ATOMS = st.sampled_from(
    [*"a b x RT right known gappy item 0 1 2 1e300 'p' TRUE sum".split(), "`word length`"]
)
CALLS = st.sampled_from("I log exp scale poly factor C relevel as.numeric".split() + [""])
SIGNS = st.sampled_from("+ + + - * : / ^ | || , == > %in% ~ ( ) ` = [".split() + [" "])
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.builds("{}{}{}".format, inner, SIGNS, inner) | st.builds("{}({})".format, CALLS, inner),
    max_leaves=6,
)


@settings(max_examples=200)
@given(
    st.builds("{} ~ {}".format, st.sampled_from(["RT", "right"]) | EXPRESSIONS, EXPRESSIONS | st.text())
    | st.builds("right ~ {} + ({} | {})".format, ATOMS, EXPRESSIONS, ATOMS),
    st.sampled_from(["gaussian", "binomial"]),
    st.sampled_from([1, 3, 40]),
)
def test_any_formula_gives_estimates_or_a_wuglab_error(formula, family, rows):
    with contextlib.suppress(wuglab.WuglabError), warnings.catch_warnings(action="ignore"):
        found = wuglab.mixed_model(TRIALS[:rows], formula, family)
        assert np.isfinite(found["estimate"]).all()
        assert (found["p"].between(0, 1) | (found["note"] != "")).all()


def test_a_group_for_each_row_is_said():
    with pytest.warns(UserWarning, match="too few rows"):
        found = wuglab.mixed_model(TRIALS, "RT ~ x + (1 | subject:item:a:b)")
    assert found["se"][1] == pytest.approx(stats.linregress(TRIALS["x"], TRIALS["RT"]).stderr, rel=1e-3)


def test_a_perfect_fit_gets_no_p():
    table = TRIALS.assign(same=TRIALS["item"] ** 0.5)
    for formula in ("same ~ a + (1 | item)", "I(2 * x) ~ x + a"):
        with pytest.warns(UserWarning, match="no residual variance"):
            assert wuglab.mixed_model(table, formula)[["se", "p", "low"]].isna().all(axis=None)


def test_a_condition_with_no_errors_gets_no_p():
    table = TRIALS.assign(right=TRIALS["right"] | (TRIALS["a"] == "q"))
    for formula in ("right ~ a", "right ~ a + (1 | item)"):
        with pytest.warns(UserWarning, match="separate"):
            assert wuglab.mixed_model(table, formula, "binomial")["p"].isna().all()


def null_trials(random, intercept, items, slopes):
    """Each item once in two conditions that do not differ."""
    table = pd.DataFrame({"item": np.repeat(np.arange(items), 2), "cue": [0, 1] * items})
    odds = intercept + 2 * random.normal(size=items)[table["item"]] + slopes * random.normal(size=2 * items)
    return table.assign(right=random.random(2 * items) < special.expit(odds))


@pytest.mark.parametrize(("intercept", "reason"), [(5.0, "ceiling"), (1.8, "random slopes")])
def test_a_binomial_model_with_few_errors_gives_no_false_positive(intercept, reason, monkeypatch):
    """Wald tests find an effect in these samples, at about 96% and 75% accuracy, where there is none."""
    tables = [null_trials(np.random.default_rng(seed), intercept, 200, True) for seed in (4, 16, 25)]
    formula = "right ~ cue + (1 + cue | item)"
    for table in tables:
        with pytest.warns(UserWarning, match=reason):
            found = wuglab.mixed_model(table, formula, "binomial")
        assert found[["se", "p", "low", "high"]].isna().all(axis=None)
        assert np.isfinite(found["estimate"]).all()
    monkeypatch.setattr("wuglab.stats.mixed._why_untestable", lambda *_: "")
    with warnings.catch_warnings(action="ignore"):
        assert any(wuglab.mixed_model(table, formula, "binomial")["p"][1] < 0.05 for table in tables)


def test_a_binomial_model_off_the_ceiling_keeps_its_tests_and_their_level():
    random, formula = np.random.default_rng(0), "right ~ cue + (1 | item)"
    with warnings.catch_warnings(action="ignore"):
        fits = [wuglab.mixed_model(null_trials(random, 1, 60, False), formula, "binomial") for _ in range(40)]
    p = np.array([fit["p"][1] for fit in fits])
    assert np.isfinite(p).all()
    assert (p < 0.05).sum() <= stats.binom.ppf(0.99, 40, 0.05)


def factorial(items):
    random, item = np.random.default_rng(0), np.repeat(np.arange(items), 4)
    table = pd.DataFrame({"x0": [-0.5, -0.5, 0.5, 0.5] * items, "x1": [-0.5, 0.5] * 2 * items, "item": item})
    table = table.assign(x2=table["x0"] * table["x1"], w0=item % 50)
    intercept, first, second = random.normal(size=(3, items))[:, item]
    own = intercept + (1 + first) * table["x0"] + second * table["x1"] + random.normal(size=len(item))
    return table.assign(bits=own + random.normal(size=50)[table["w0"]])


def test_a_large_factorial_matches_the_t_tests_of_its_contrasts_in_linear_memory():
    peaks = []
    for items in (100, 800, 8000):  # the first pays for imports
        table = factorial(items)
        tracemalloc.start()
        found = wuglab.mixed_model(table, "bits ~ x0 + x1 + x2 + (1 + x0 + x1 || item) + (1 | w0)")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 13 * peaks[1]
    for row in found[1:].itertuples():
        codes = table[row.term][:4].to_numpy()
        contrasts = table["bits"].to_numpy().reshape(-1, 4) @ codes / (codes @ codes)
        np.testing.assert_allclose(
            [row.estimate, row.se], [contrasts.mean(), stats.sem(contrasts)], rtol=1e-3
        )
        assert row.df == pytest.approx(items - 1, rel=0.02)


def test_too_many_crossed_effects_are_refused_at_once():
    table = factorial(5000).assign(other=np.random.default_rng(0).integers(3000, size=20_000))
    with pytest.raises(wuglab.WuglabError, match="at most 2,000"):
        wuglab.mixed_model(table, "bits ~ x0 + (1 | item) + (1 | other)")

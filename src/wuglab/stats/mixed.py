"""Mixed and ordinary regression models from an lme4-style formula."""

import math
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

from wuglab.errors import WuglabError, require_choice
from wuglab.stats.design import Design, build_design
from wuglab.stats.formulas import parse_formula

MOST_CROSSED = 2000
"""Random effects that cross the largest grouping make a dense matrix, whose cost grows with their cube."""
MOST_VARIANCES = 120
"""The optimizer's cost grows faster than the square of the number of variances and covariances."""
_CEILING, _FEWEST_EVENTS, _SEPARATED = 0.1, 5, 100


@dataclass
class _Fit:
    """Coefficients, for fixed columns that were scaled to a mean square of 1."""

    beta: np.ndarray
    se: np.ndarray
    df: np.ndarray | float
    loglik: float
    residual_sd: float
    notes: list[str] = field(default_factory=list)


def _sizes(columns: np.ndarray) -> np.ndarray:
    sizes = np.sqrt((columns**2).mean(0))
    return np.where(sizes > 0, sizes, 1)


def _crossed_effects(design: Design) -> int:
    """The number of random effects outside the chain of groupings in which the largest is nested."""
    chain, crossed = None, 0
    for each in sorted(design.random, key=lambda each: len(each.groups), reverse=True):
        if chain is None or chain.nested_in(each.groups):
            chain = each.groups
        else:
            crossed += len(each.groups) * each.columns.shape[1]
    return crossed


def _require_fittable(design: Design, binomial: bool) -> None:
    rows = len(design.response)
    if binomial and not np.isin(design.response, (0, 1)).all():
        raise WuglabError("A binomial response must be 0 or 1, or true or false. Give a row for each trial.")
    if not np.ptp(design.response):
        raise WuglabError("The response is the same in every row, so nothing can explain it. Use interval().")
    if rows <= len(design.names):
        raise WuglabError(f"{rows} rows are too few for this many coefficients. Simplify the formula.")
    for each in design.random:
        if len(each.groups) < 2:
            raise WuglabError(f"'{each.name}' forms only one group. Leave out its random term.")
    if (variances := sum(math.comb(each.columns.shape[1] + 1, 2) for each in design.random)) > MOST_VARIANCES:
        raise WuglabError(
            f"The random terms have {variances:,} variances and covariances, and at most {MOST_VARIANCES} "
            "can be fitted. Leave out some slopes."
        )
    if (crossed := _crossed_effects(design)) > MOST_CROSSED:
        raise WuglabError(
            f"{crossed:,} random effects are crossed with the largest grouping, and at most {MOST_CROSSED:,} "
            "can be fitted. Leave out a random term, or use interval() with clusters."
        )


def _fit_ordinary(response: np.ndarray, fixed: np.ndarray, binomial: bool) -> _Fit:
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.regression.linear_model import OLS

    fitted = (GLM(response, fixed, Binomial()) if binomial else OLS(response, fixed)).fit()
    df = np.inf if binomial else fitted.df_resid
    return _Fit(fitted.params, fitted.bse, df, fitted.llf, np.sqrt(fitted.scale))


def _fit_mixed(design: Design, fixed: np.ndarray, binomial: bool, reml: bool) -> _Fit:
    import mixedlm
    from mixedlm.inference.ddf import satterthwaite_df

    data = {"y": design.response} | {f"x{i}": column for i, column in enumerate(fixed.T)}
    terms = ["0", *list(data)[1:]]
    for place, each in enumerate(design.random):
        own = {f"z{place}_{i}": column for i, column in enumerate((each.columns / _sizes(each.columns)).T)}
        data |= own | {f"g{place}": each.groups.codes}
        terms.append(f"(0 + {' + '.join(own)} | g{place})")
    formula, table = f"y ~ {' + '.join(terms)}", pd.DataFrame(data)
    if binomial:
        fitted, df = mixedlm.glmer(formula, table, family=mixedlm.families.Binomial()), np.inf
    else:
        fitted = mixedlm.lmer(formula, table, REML=reml)
        df = satterthwaite_df(fitted).df
    notes = [
        "singular fit: a random effect has no variance, or is perfectly correlated with another"
        * bool(fitted.isSingular()),
        "the fit did not converge, so do not rely on it" * (not fitted.converged),
        *(
            f"too few rows to tell the random effects of '{each.name}' from noise"
            for each in design.random
            if len(each.groups) * each.columns.shape[1] >= len(table) + binomial
        ),
    ]
    se, sd = np.sqrt(np.diag(fitted.vcov())), 1 if binomial else fitted.sigma
    return _Fit(fitted.beta, se, df, fitted.logLik().value, sd, notes)


def _events(design: Design) -> int:
    """The number of rows with the rarer of two outcomes."""
    return int(min(design.response.sum(), (1 - design.response).sum()))


def _events_per_slope(design: Design) -> float:
    """Events for each effect of the largest random term that has slopes. With few, the Laplace approximation
    is biased by another amount in each condition, which passes for an effect."""
    effects = [len(e.groups) * e.columns.shape[1] for e in design.random if np.ptp(e.columns, axis=0).any()]
    return _events(design) / max(effects) if effects else np.inf


def _why_untestable(design: Design, fit: _Fit, binomial: bool) -> str:
    """The reason that the standard errors cannot be trusted, or ''."""
    if not binomial:
        exact = fit.residual_sd < 1e-4 * design.response.std()
        return "no residual variance: the model fits every row" * bool(exact)
    rows, rarer = len(design.response), _events(design)
    if rarer < _FEWEST_EVENTS * len(design.names) or (design.random and rarer < _CEILING * rows):
        return f"too near the ceiling or floor: only {rarer} of {rows} rows have the rarer outcome"
    if _events_per_slope(design) < 1:
        return f"only {rarer} rows have the rarer outcome, which is too few for these random slopes"
    separated = not (fit.se < _SEPARATED).all()
    return "at the ceiling or floor in some condition: the predictors separate the outcomes" * separated


def mixed_model(
    table: pd.DataFrame, formula: str, family: str = "gaussian", *, reml: bool = True
) -> pd.DataFrame:
    """Fit a regression, with or without random effects, from a formula written as for R's lme4.

    Args:
        table: A row for each observation. Rows with a missing value in the formula's columns are left out.
            A column that holds only numbers is numeric, even if they are stored as text. Other text and
            categoricals are factors, whose reference is the first level in sorted order, or the
            categorical's own first.
        formula: Such as `log(RT) ~ cue * scale(length) + (1 + cue || item) + (1 | seed)`. It may call `I`,
            `log`, `log2`, `log10`, `log1p`, `exp`, `sqrt`, `abs`, `scale`, `poly`, `as.numeric`, `factor`,
            `as.factor`, `relevel` and `C`, as in `C(cue, contr.sum)`, and nothing else.
        family: `gaussian`, with t tests on Satterthwaite's degrees of freedom; or `binomial`, for a response
            of 0 and 1, with the Laplace approximation and Wald tests.
        reml: Whether a gaussian mixed model is fitted by restricted maximum likelihood. To compare the
            log-likelihoods of models whose fixed effects differ, give False.

    Returns:
        A row for each fixed effect: `term`, as R names it; `estimate`; `se`; `df`, which is missing for a
        binomial model; `p`; and a 95% interval from `low` to `high`. These are the same in every row: `note`,
        which is empty unless the fit is doubtful, and is then also given as a warning; `loglik`; `method`,
        which says whether that is `REML` or `ML`; and `n`, the rows that were used. Where tests would
        mislead, as for a binomial model at the ceiling, `se`, `df`, `p`, `low` and `high` are missing.
    """
    require_choice("family", family, ("gaussian", "binomial"))
    if not isinstance(table, pd.DataFrame) or table.empty:
        raise WuglabError("Give mixed_model() a table with a row for each observation, and then a formula.")
    binomial = family == "binomial"
    try:
        with warnings.catch_warnings(action="ignore"):  # said in the note instead
            design = build_design(parse_formula(formula), table)
            _require_fittable(design, binomial)
            restricted, sizes = bool(reml and design.random and not binomial), _sizes(design.fixed)
            if design.random:
                fit = _fit_mixed(design, design.fixed / sizes, binomial, restricted)
            else:
                fit = _fit_ordinary(design.response, design.fixed / sizes, binomial)
    except WuglabError:
        raise
    except (ValueError, ArithmeticError, RuntimeError) as error:
        raise WuglabError(
            f"Cannot fit '{formula}': {error}. Simplify the formula, or check the columns."
        ) from None
    untestable = _why_untestable(design, fit, binomial)
    notes = [
        f"{untestable}, so no test or interval is given" * bool(untestable),
        "few rows have the rarer outcome for these random slopes, so p may be too small"
        * (binomial and not untestable and _events_per_slope(design) < 3),
        *fit.notes,
        f"left out, since other terms determine them: {', '.join(design.aliased)}" * bool(design.aliased),
    ]
    if note := "; ".join(filter(None, notes)):
        warnings.warn(f"{formula}: {note}.", stacklevel=2)
    beta, se = fit.beta / sizes, (np.nan if untestable else fit.se) / sizes
    half = special.stdtrit(fit.df, 0.975) * se
    return pd.DataFrame(
        {
            "term": design.names,
            "estimate": beta,
            "se": se,
            "df": np.nan if binomial or untestable else fit.df,
            "p": 2 * special.stdtr(fit.df, -np.abs(beta / se)),
            "low": beta - half,
            "high": beta + half,
            "note": note,
            "loglik": fit.loglik - restricted * np.log(sizes).sum(),  # REML depends on the columns' scale
            "method": "REML" if restricted else "ML",
            "n": len(design.response),
        }
    )

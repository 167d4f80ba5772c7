"""Mixed models from an lme4-style formula."""

import re
import warnings

import numpy as np
import pandas as pd
from scipy import special

from wuglab.errors import WuglabError, require_choice


def mixed_model(table: pd.DataFrame, formula: str, family: str = "gaussian") -> pd.DataFrame:
    """The fixed effects: `term`, `estimate`, `se`, `df`, `p`, a 95% interval, and a `note` on a doubtful fit.

    `gaussian` is fitted by REML with Satterthwaite's degrees of freedom, and `binomial` by the Laplace
    approximation with Wald tests. Text columns are treatment-coded, with the first level (in sorted order,
    or a categorical's own) as the reference, and terms are named as R names them.
    """
    import mixedlm
    from mixedlm.inference.ddf import satterthwaite_df

    require_choice("family", family, ("gaussian", "binomial"))
    if "~" not in formula or "|" not in formula:
        raise WuglabError(f"'{formula}' is not a mixed model. Write it like 'y ~ x + (1 | item)'.")
    names = list(dict.fromkeys(re.findall(r"[^\W\d][\w.]*(?![\w.]*\s*\()", formula)))
    for name in names:
        require_choice("column", name, table.columns)
    data = table[names].dropna().infer_objects().reset_index(drop=True)
    coded: dict[str, str] = {}
    for name in names[1:]:
        if pd.api.types.is_bool_dtype(data[name]) or not pd.api.types.is_numeric_dtype(data[name]):
            data[name] = data[name].astype("category").cat.remove_unused_categories()
            coded |= {f"{name}.{i}": f"{name}{level}" for i, level in enumerate(data[name].cat.categories)}
    try:
        data[names[0]] = data[names[0]].astype(float)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # said in the note instead
            if family == "gaussian":
                fitted = mixedlm.lmer(formula, data, REML=True)
                df = np.asarray(satterthwaite_df(fitted).df, dtype=float)
            else:
                fitted = mixedlm.glmer(formula, data, family=mixedlm.families.Binomial())
                df = np.full(len(fitted.beta), np.inf)
            se = np.sqrt(np.diag(fitted.vcov()))
    except (ValueError, np.linalg.LinAlgError, SyntaxError) as error:
        raise WuglabError(
            f"Cannot fit '{formula}': {error}. Simplify the formula, or check the columns."
        ) from None
    notes = [
        "singular fit: a random effect has no variance, or is perfectly correlated with another"
        * bool(fitted.isSingular()),
        "the fit did not converge, so do not rely on it" * (not fitted.converged),
    ]
    note = "; ".join(filter(None, notes))
    if note:
        warnings.warn(f"{formula}: {note}.", stacklevel=2)
    half = special.stdtrit(df, 0.975) * se
    return pd.DataFrame(
        {
            "term": [
                ":".join(coded.get(part, part) for part in term.split(":"))
                for term in fitted.matrices.fixed_names
            ],
            "estimate": fitted.beta,
            "se": se,
            "df": np.where(np.isinf(df), np.nan, df),
            "p": 2 * special.stdtr(df, -np.abs(fitted.beta / se)),
            "low": fitted.beta - half,
            "high": fitted.beta + half,
            "note": note,
        }
    )

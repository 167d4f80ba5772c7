"""Estimates of a factorial design's terms, and what may be concluded from them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.effects import mixed
from wuglab.analyses.effects.design import Design
from wuglab.analyses.effects.terms import Term, varying
from wuglab.analyses.estimates import FEWEST_ITEMS
from wuglab.findings import NO_ESTIMATE, Check, Finding
from wuglab.stats.within import within_item_means
from wuglab.wording import bounded, listed, p_value

if TYPE_CHECKING:
    from wuglab.analyses.effects import Effects

_COLUMNS = "model region term estimate low high p p_holm n fewest tested same_words".split()


def _designs(tables: Tables) -> Iterator[tuple[str, pd.DataFrame, Design]]:
    for model, scores in tables["scores"].groupby("model", sort=False):
        yield (
            str(model),
            scores,
            Design(scores, tables.stimuli.levels(), tables.models[str(model)].kind == "masked"),
        )


def _corrected(effects: pd.DataFrame, critical: Sequence[str]) -> pd.DataFrame:
    """Holm's correction over all the terms and regions that one model's findings are about."""
    from statsmodels.stats.multitest import multipletests

    family = effects["p"].notna() & (effects["region"].isin(critical) | (not critical))
    if family.any():
        effects.loc[family, "p_holm"] = multipletests(effects["p"][family], method="holm")[1]
    return effects


def summarise(analysis: "Effects", tables: Tables) -> dict[str, pd.DataFrame]:
    levels, terms = tables.stimuli.levels(), analysis.terms(tables.stimuli)
    effects, fits = [], []
    for model, scores, design in _designs(tables):
        rows = []
        for region in design.regions:
            found = [(term, m) for term in terms if (m := design.measure(term, region))]
            for term, m in found:
                values = (0.0, 0.0, 0.0, np.nan) if m.fixed else (*m.estimate.interval(), m.estimate.p)
                rows.append(
                    (model, region, term.name, *values, np.nan, m.n, m.fewest, not m.fixed, m.same_words)
                )
            if any(term.compared and m.estimate.se > 0 for term, m in found):
                scored = scores[(scores["region"] == region) & (scores["n_tokens"] > 0)]
                fitted = mixed.fit_region(scored, terms, levels, analysis.random)
                fits.append(fitted.assign(model=model, region=region))
        effects.append(_corrected(pd.DataFrame(rows, columns=_COLUMNS), analysis.critical))
    scored = tables["scores"][tables["scores"]["n_tokens"] > 0]
    return {
        "effects": pd.concat(effects, ignore_index=True),
        "means": within_item_means(
            scored, "surprisal_raw", ["model", "region"], list(varying(levels)), "item"
        ),
        "mixed_effects": pd.concat(fits or [pd.DataFrame()], ignore_index=True).reindex(
            columns=["model", "region", *mixed.COLUMNS]
        ),
    }


def _subject(term: Term, levels: dict[str, list[str]]) -> str:
    """What the term is, in words."""
    sides = [
        f"{name} ({levels[name][place]} less {levels[name][0]})" for name, place in term.compared.items()
    ]
    if len(sides) > 1:
        return f"interaction of {listed(sides)}"
    return f"effect of {sides[0]}" if sides else f"effect of the contrast {term.name}"


def _at_region(general: Finding, row: pd.Series, design: Design, term: Term) -> Finding:
    region, found = row["region"], (row["estimate"], row["low"], row["high"])
    checks = [
        *general.checks,
        Check(
            "enough_clusters",
            row["fewest"] >= FEWEST_ITEMS,
            f"it has fewer than {FEWEST_ITEMS} items",
            f"{row['n']} items",
        ),
        Check(
            "same_words",
            row["same_words"],
            f"the conditions have different words at '{region}', which differ in frequency and length too",
            f"The words at '{region}' {'cancel' if row['same_words'] else 'do not cancel'}",
        ),
        Check(
            "multiple_comparisons",
            bool(row["p_holm"] < 0.05),
            "an effect of this size could be chance among so many terms and regions",
            f"Holm's p = {p_value(row['p_holm'])}",
            "yes",
        ),
    ]
    finding = replace(
        general,
        measure=f"at '{region}' it is",
        estimate=found,
        checks=checks,
    )
    if design.shared_words and finding.indicated != "cannot tell":
        wider = design.measure(term, region, design.shared_words.values())
        assert wider
        interval = wider.estimate.interval()
        shared = Check(
            "shared_words",
            replace(finding, estimate=interval).indicated == finding.indicated,
            "items share words, and the result does not hold over those words",
            f"With the words at {listed(map(repr, design.shared_words))} as clusters too, "
            f"{bounded(interval)} bits",
        )
        finding = replace(finding, checks=[*checks, shared])
    return finding


def _best(candidates: Sequence[tuple[Finding, pd.Series]]) -> Finding:
    """Over several regions: `yes` if it is so in one, `no` if in all, and else the nearest to a `yes`."""
    order = {"yes": 0, "cannot tell": 1, "no": 2}

    def rank(candidate: tuple[Finding, pd.Series]) -> tuple[int, bool, float]:
        finding, row = candidate
        reach = (
            -max(abs(row["low"]), abs(row["high"]))
            if finding.verdict == "no"
            else np.nan_to_num(row["p"], nan=2)
        )
        return order[finding.verdict], not row["same_words"], reach

    best, places = (
        min(candidates, key=rank)[0],
        [row["region"] for f, row in candidates if f.verdict == "yes"],
    )
    if not places:
        return best
    measure = "it is" if len(places) == 1 else best.measure
    return replace(best, yes=f"{best.yes} at {listed(map(repr, places))}", measure=measure)


def findings(analysis: "Effects", tables: Tables) -> Iterator[Finding]:
    levels = varying(tables.stimuli.levels())
    for model, scores, design in _designs(tables):
        flagged = scores["item"][scores["flag"].fillna("") != ""].nunique()
        flags = Check(
            "no_flags",
            not flagged,
            "some stimuli are flagged in the table of scores",
            f"{flagged} items flagged",
        )
        effects = tables["effects"][tables["effects"]["model"] == model]
        for term in analysis.terms(tables.stimuli):
            subject, own = _subject(term, levels), effects[(effects["term"] == term.name) & effects["tested"]]
            measured = set(effects["region"][effects["term"] == term.name])
            left_out = listed(repr(region) for region in design.regions if region not in measured)
            everywhere = Check(
                "all_regions",
                not left_out,
                f"it cannot be measured at {left_out}",
                f"Some conditions have no words at {left_out}" * bool(left_out),
                "no",
            )
            for region in analysis.critical or [""]:
                where = f"at '{region}'" if region else "in any region"
                general = Finding(
                    model=model,
                    key=f"{term.name} at {region}" if region else term.name,
                    question=f"Is there an {subject} on surprisal {where}?",
                    yes=f"There is an {subject}",
                    no=f"There is no {subject} as large as {analysis.smallest:g} bits {where}",
                    measure="",
                    estimate=NO_ESTIMATE,
                    unit="bits",
                    smallest=analysis.smallest,
                    two_sided=True,
                    checks=[flags] if region else [flags, everywhere],
                    figure="effects",
                )
                rows = [row for _, row in own.iterrows() if region in ("", row["region"])]
                if rows:
                    yield _best([(_at_region(general, row, design, term), row) for row in rows])
                else:
                    failure = (
                        "the conditions that it compares have no words to score there, or no "
                        "difference in what the model has read"
                    )
                    yield replace(general, checks=[Check("measurable", False, failure)])

"""The report of a scope study. The competence check comes before any conclusion."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from wuglab.report.page import Report, Section, Table, bounded, number
from wuglab.report.scope.behaviour import add_behaviour
from wuglab.report.scope.mechanisms import add_mechanisms
from wuglab.report.scope.run import Run
from wuglab.stats.scope import MOST_UNKNOWN

_METHOD = [
    "Each sentence is followed by two continuations, one saying that there was only one of the indefinite "
    "noun and one that there were many. Preference is by summed log-probability, or by "
    "pseudo-log-likelihood for a masked model. Brackets are 95% intervals that respect the reuse of "
    "subjects, objects and verbs.",
    f"A model passes the check in a language if at most {MOST_UNKNOWN:.0%} of its tokens are unknown, if it "
    "predicts ordinary sentences better than the frequencies of characters alone would, if it finds each of "
    "them likelier than its reverse, and if the two unambiguous controls reliably pull its preference apart. "
    "Directions and multiple choice are not computed for a language that fails any of the first three.",
    "Directions are read at the sentence's full stop. They are fitted on one set of subjects, objects and "
    "verbs, their layer is chosen on a second, and they are tested on a third. Steering uses that layer and "
    "the one where a push moves development items most. Layers count from 0.",
]


def _competence(run: Run) -> Iterator[str]:
    for _, row in run.competence.sort_values("passed", kind="stable").iterrows():
        language = run.name(row["language"])
        gap = bounded(
            {"mean": row["control_gap"], "low": row["control_gap_low"], "high": row["control_gap_high"]}
        )
        bits = (
            f"it needs {number(row['bits_per_character'], 1)} bits a character, where the frequencies of "
            f"characters alone would need {row['chance_bits']}"
        )
        if row["passed"]:
            yield (
                f"{row['model']} passes the competence check in {language}: {bits}, and the two controls "
                f"differ by {gap} nats."
            )
            continue
        reasons = (
            [f"{row['unknown_tokens']:.0%} of its tokens are unknown"]
            if row["unknown_tokens"] > MOST_UNKNOWN
            else []
        )
        reasons += ["it finds some ordinary sentences likelier backwards"] if row["word_order"] < 1 else []
        reasons += [bits] if row["bits_per_character"] >= row["chance_bits"] else []
        reasons += (
            []
            if row["control_gap_low"] > 0
            else [f"it does not reliably tell the two controls apart (they differ by {gap} nats)"]
        )
        yield (
            f"{row['model']} fails the competence check in {language}, so no conclusion is drawn for "
            f"{language}: {'; '.join(reasons)}."
        )


def compose(manifest: dict[str, Any], tables: dict[str, pd.DataFrame], _: bytes | None) -> Report:
    run = Run(manifest, tables)
    report = Report(list(_competence(run)), tables={"competence": run.competence})
    checks: list[Any] = [Table(run.competence, "The check, for each model and language.")]
    if "completions" in tables:
        checks.append(Table(tables["completions"], "Greedy completions of ordinary sentences."))
    texts = ["sentence", "surface_continuation", "inverse_continuation", "surface_control", "inverse_control"]
    examples = (
        tables["items"].query("item < 2").drop_duplicates("sentence")[["language", "construction", *texts]]
    )
    count = tables["items"]["item"].nunique()
    report.sections += [
        Section("Competence", checks),
        Section(
            "Stimuli",
            [
                run.study["provenance"],
                Table(examples, f"Two of the {count} items, in each language and construction."),
            ],
        ),
    ]
    add_behaviour(run, report)
    if "auc" in tables:
        add_mechanisms(run, report)
    else:
        report.findings.append(
            "Question 3, a direction for scope, was not asked in this run. Add the analyses 'directions' "
            "and 'steering'."
        )
    report.sections.append(Section("Method", list(_METHOD)))
    return report

"""What the preferences show. Without a sentence that has no scope to compare with, it is nothing about
scope."""

from collections.abc import Iterator

from wuglab.analyses.base import Tables
from wuglab.analyses.estimates import BOUNDS, above
from wuglab.findings import Check, Finding
from wuglab.stats.intervals import Interval
from wuglab.stats.scope import MOST_UNKNOWN
from wuglab.wording import number

NO_PLACEBO = Check(
    "placebo",
    False,
    "its design has no placebo that would tell scope from the words around it",
    "Sentences with no scope ambiguity were not tested.",
)
_SMALLEST = 0.1


def _control_gap(tables: Tables, model: str, code: str) -> tuple[Check, Interval]:
    row = tables["competence"].set_index(["model", "language"]).loc[(model, code)]
    evidence = (
        f"{row['unknown_tokens']:.0%} unknown tokens (at most {MOST_UNKNOWN:.0%}); "
        f"{number(row['bits_per_character'], 1)} bits a character (chance is {row['chance_bits']}); "
        f"{row['word_order']:.0%} of sentences likelier than their reverse"
    )
    failure = f"the model does not read {tables.stimuli.language_files[code].name}"
    gap = Interval(*row[["control_gap", "control_gap_low", "control_gap_high"]])
    return Check("reads_language", bool(row["reads"]), failure, evidence), gap


def competence_checks(tables: Tables, model: str, code: str) -> list[Check]:
    reads, gap = _control_gap(tables, model, code)
    return [
        reads,
        above(
            "positive_control",
            gap,
            0,
            "the model does not tell the two controls apart",
            "They differ, in nats, by",
        ),
    ]


def findings(tables: Tables) -> Iterator[Finding]:
    alphas = tables["effects"][tables["effects"]["measure"] == "alpha"]
    for (model, code), rows in alphas.groupby(["model", "language"], sort=False):
        language = tables.stimuli.language_files[code].name
        reads, gap = _control_gap(tables, model, code)
        yield Finding(
            model=model,
            key=f"controls_{code}",
            question=f"In {language}, do the two controls pull the model towards the readings that they "
            "force?",
            yes=f"The controls pull it towards their readings in {language}",
            no=f"The controls do not pull it towards their readings in {language}",
            measure="its preference after them differs by",
            estimate=gap,
            unit="nats",
            smallest=_SMALLEST,
            checks=[reads],
            figure="preference",
        )
        for _, row in rows.iterrows():
            yield Finding(
                model=model,
                key=f"inverse_{code}_{row['construction']}",
                question=f"In {language} {row['construction']}, does the model allow the inverse reading?",
                yes="The model allows the inverse reading",
                no="The model does not allow the inverse reading",
                measure="alpha is",
                estimate=Interval(*row[BOUNDS]),
                unit="nats",
                smallest=_SMALLEST,
                checks=[*competence_checks(tables, model, code), NO_PLACEBO],
                figure="preference",
            )

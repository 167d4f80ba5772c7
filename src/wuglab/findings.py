"""Conclusions as values. The verdict follows from an interval and some checks, by one rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from wuglab.stats.intervals import Interval
from wuglab.wording import bounded, listed

Verdict = Literal["yes", "no", "cannot tell"]
NO_ESTIMATE = Interval(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Check:
    """Something that a conclusion rests on.

    Attributes:
        name: A short key, such as `positive_control`.
        passed: Whether it holds.
        failure: What is wrong if it does not, as a clause: "real words do not agree".
        evidence: What was measured, for the report's table of checks.
        only_for: The verdict that needs it, if the other does not.
    """

    name: str
    passed: bool
    failure: str
    evidence: str = ""
    only_for: Literal["yes", "no"] | None = None


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A question about one model, and the evidence that answers it.

    The verdict is `no` if the interval excludes every effect of at least `smallest`, and otherwise `yes` if
    it excludes `null`. Either needs every check to pass. All else is `cannot tell`.

    Attributes:
        model: The model's name, as in the tables.
        key: A short name for the question.
        question: The question in words.
        yes: The answer if it is yes, without a full stop: "The new words learned their number".
        no: The answer if it is no.
        measure: What leads up to the estimate: "swap accuracy is".
        estimate: The mean, and the bounds of its 95% interval.
        unit: What follows the estimate: "bits".
        null: The value if there is no effect.
        smallest: The least distance from `null` that is worth having.
        two_sided: Whether a value below `null` is an effect too.
        checks: What the conclusion rests on.
        about: What tells it from other answers to the same question: "from pictures".
        figure: The name of the figure, in the analysis's section, that shows the answer.
    """

    model: str
    key: str
    question: str
    yes: str
    no: str
    measure: str
    estimate: tuple[float, float, float]
    smallest: float
    unit: str = ""
    null: float = 0.0
    two_sided: bool = False
    checks: Sequence[Check] = ()
    figure: str | None = None
    about: str = ""

    @property
    def indicated(self) -> Verdict:
        """The verdict of the interval alone."""
        low, high = (bound - self.null for bound in self.estimate[1:])
        if high < self.smallest and (low > -self.smallest or not self.two_sided):
            return "no"
        return "yes" if low > 0 or (self.two_sided and high < 0) else "cannot tell"

    @property
    def relevant_checks(self) -> list[Check]:
        return [check for check in self.checks if check.only_for in (None, self.indicated)]

    @property
    def failed_checks(self) -> list[Check]:
        return [check for check in self.relevant_checks if not check.passed]

    @property
    def verdict(self) -> Verdict:
        return "cannot tell" if self.failed_checks else self.indicated

    @property
    def sentence(self) -> str:
        """The answer, with its one estimate."""
        mean, low, _ = self.estimate
        value = "" if np.isnan(mean) else f": {self.measure} {bounded(self.estimate)} {self.unit}".rstrip()
        if self.verdict != "cannot tell":
            return f"{self.yes if self.verdict == 'yes' else self.no}{value}."
        reasons = [check.failure for check in self.failed_checks] or [
            "there is no interval" if np.isnan(low) else "the interval allows both an effect and none"
        ]
        opening = f"{self.about[:1].upper()}{self.about[1:]}, this" if self.about else "This"
        return f"{opening} run cannot tell, because {listed(reasons)}{value}."


def finding_tables(findings: Sequence[Finding]) -> dict[str, pd.DataFrame]:
    """`findings`, with a row for each, and `checks`, with a row for each check that bears on one."""
    rows = [
        (f.model, f.key, f.verdict, f.sentence, "; ".join(c.name for c in f.failed_checks), *f.estimate)
        for f in findings
    ]
    checks = [
        (f.model, f.key, check.name, bool(check.passed), check.evidence)
        for f in findings
        for check in f.relevant_checks
    ]
    names = ["model", "question", "verdict", "sentence", "failed_checks", "estimate", "low", "high"]
    return {
        "findings": pd.DataFrame(rows, columns=names),
        "checks": pd.DataFrame(checks, columns=["model", "question", "check", "passed", "evidence"]),
    }

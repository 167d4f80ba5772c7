"""Whether a model has the distributive and the inverse reading in a language."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.estimates import BOUNDS, above, difference, enough_clusters, estimate
from wuglab.analyses.readings.summaries import CELL
from wuglab.analyses.scope import ScopeEffect
from wuglab.findings import NO_ESTIMATE, Check, Finding
from wuglab.sources.items import FEWEST_WORDS, WORD
from wuglab.sources.scope.languages import ROLES, Cell
from wuglab.stats.intervals import Interval
from wuglab.stats.scope import MOST_UNKNOWN
from wuglab.wording import bounded, listed, number

OF_CONTROL = 0.1


def _rows(tables: Tables, name: str, model: str, cell: Cell) -> pd.DataFrame:
    return tables[name][tables[name][CELL].eq([model, cell.code, cell.construction]).all(axis=1)]


def by_quantifier(tables: Tables, model: str, cell: Cell) -> dict[str, pd.DataFrame]:
    return dict(list(_rows(tables, "scope_by_item", model, cell).groupby("quantifier", sort=False)))


def outdoes(name: str, own: pd.DataFrame, rivals: Mapping[str, pd.DataFrame], failure: str) -> Check:
    """For a `yes`, each rival's `effect` must be under half the size of this one, and reliably below it."""
    mean, sizes = own["effect"].mean(), {key: rows["effect"].mean() for key, rows in rivals.items()}
    passed = all(
        abs(sizes[key]) < mean / 2 and difference(own, rivals[key], "effect").low > 0 for key in sizes
    )
    evidence = f"Against {number(mean)}: " + listed(
        f"{number(size)} for {key}" for key, size in sizes.items()
    )
    return Check(name, passed, failure, evidence, "yes")


def _reads_language(tables: Tables, model: str, cell: Cell) -> Check:
    row = tables["reading"].set_index(["model", "language"]).loc[(model, cell.code)]
    evidence = (
        f"{row['unknown_tokens']:.0%} unknown tokens (at most {MOST_UNKNOWN:.0%}); "
        f"{number(row['bits_per_character'], 1)} bits a character (chance is {row['chance_bits']}); "
        f"{row['word_order']:.0%} of sentences likelier than their reverse"
    )
    return Check(
        "reads_language", bool(row["reads"]), f"the model does not read {cell.language.name}", evidence
    )


def _placebo_checks(effects: Mapping[str, pd.DataFrame], cell: Cell, smallest: float) -> list[Check]:
    """The baseline is one word, with quirks of its own, which could make an effect or hide one. And in any
    network two words interact a little, so an effect must be shown to be worth having."""
    assert cell.design
    own, placebos = effects[cell.design.universal], {name: effects[name] for name in cell.design.placebos}
    usual = pd.concat(placebos.values()).groupby("item", as_index=False)["effect"].mean()
    beyond = difference(own, usual, "effect")
    evidence = f"Beyond the placebos' mean, the effect is {bounded(beyond)}"
    least = f"It must be above {number(smallest)} nats, and is"
    return [
        outdoes("placebo", own, placebos, "determiners that have no scope do too nearly the same"),
        above("size", estimate(own, "effect"), smallest, "the effect may be slight", least, "yes"),
        Check("no_gain", beyond.high < smallest, "the universal may yet outdo the placebos", evidence, "no"),
    ]


def _sample_checks(rows: pd.DataFrame) -> list[Check]:
    counts = {role: rows[WORD + role].nunique() for role in ROLES}
    failure = f"fewer than {FEWEST_WORDS} subjects, objects or verbs were tested"
    evidence = listed(f"{count} {role}s" for role, count in counts.items())
    return [
        enough_clusters(rows),
        Check("enough_words", min(counts.values()) >= FEWEST_WORDS, failure, evidence),
    ]


def _reading(tables: Tables, model: str, cell: Cell, controls: list[Finding]) -> Finding:
    """On the reading in which the universal takes wide scope. `controls` are the distributive readings."""
    kind, name = "inverse" if cell.inverse == "many" else "distributive", cell.language.name
    smallest, several = (
        ScopeEffect.of(tables).smallest,
        list(tables.stimuli.inverse.values()).count(cell.inverse) > 1,
    )
    where = f"in {name}" + f" {cell.construction}" * several
    found = Finding(
        model=model,
        key=f"{kind}_{cell.code}" + f"_{cell.construction}" * several,
        question="Does the model allow the inverse reading?"
        if kind == "inverse"
        else "Does the model have the ordinary distributive reading?",
        yes=f"It has the {kind} reading {where}",
        no=f"It shows no {kind} reading {where}",
        about=where,
        measure="the scope effect is",
        estimate=NO_ESTIMATE,
        unit="nats",
        smallest=smallest,
    )
    if not cell.design or "scope" not in tables:
        failure = "it has only the notes' measures, which do not tell scope from the words around it"
        remedy = f"Give the file of {name} a table [scope.{cell.construction}], as the bundled ones have."
        return replace(found, checks=[Check("placebo", False, failure, remedy)])
    effects, reads = by_quantifier(tables, model, cell), _reads_language(tables, model, cell)
    own, numeral = (
        effects[cell.design.universal],
        Interval(*_rows(tables, "numeral", model, cell)[BOUNDS].iloc[0]),
    )
    if not reads.passed:
        return replace(found, checks=[reads])
    failure = "the anaphor does not follow even an overt numeral"
    checks = [reads, above("numeral", numeral, 0, failure, "A numeral raises the plural anaphor by")]
    if kind == "inverse":
        shown = [control for control in controls if control.verdict == "yes"]
        smallest = max([smallest, *(OF_CONTROL * control.estimate[0] for control in shown[:1])])
        failure = "the model is not shown to have even the distributive reading"
        checks.append(Check("positive_control", bool(shown), failure, " ".join(c.sentence for c in controls)))
    checks += [*_placebo_checks(effects, cell, smallest), *_sample_checks(own)]
    return replace(found, estimate=estimate(own, "effect"), smallest=smallest, checks=checks, figure="scope")


def readings_of(tables: Tables, model: str) -> dict[str, Finding]:
    """By the cell's name, with the distributive readings first."""
    cells = sorted(tables.stimuli.cells(), key=lambda cell: cell.inverse == "many")
    found: dict[str, Finding] = {}
    for cell in cells:
        controls = [
            found[c.name] for c in cells if c.code == cell.code and c.inverse != cell.inverse == "many"
        ]
        found[cell.name] = _reading(tables, model, cell, controls)
    return found


def unfit(reading: Finding) -> list[Check]:
    """The failed checks that rule out any answer about these sentences."""
    return [check for check in reading.checks if not (check.passed or check.only_for)]

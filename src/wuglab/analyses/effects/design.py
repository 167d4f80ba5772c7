"""One model's scores as an array of items by conditions, and a term's estimate from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from wuglab.analyses.effects.terms import Levels, Term, varying
from wuglab.errors import WuglabError
from wuglab.sources.items import WORD
from wuglab.stats.intervals import Estimate, clustered


def condition_numbers(table: pd.DataFrame, levels: Levels) -> np.ndarray:
    """Each row's place among a term's weights."""
    levels = varying(levels)
    codes = [pd.Index(own).get_indexer(table[name].astype(str)) for name, own in levels.items()]
    return np.ravel_multi_index(codes, [len(own) for own in levels.values()])


def require_cells(conditions: pd.DataFrame, terms: Sequence[Term], levels: Levels) -> None:
    """Some term must have stimuli in all of its conditions."""
    present = np.isin(np.arange(len(terms[0].weights)), condition_numbers(conditions, levels))
    own = [term for term in terms if not term.compared] or terms
    for term in (term for term in own if term.weights[~present].any()):
        shape = [len(each) for each in varying(levels).values()]
        places = np.unravel_index(np.flatnonzero(~present & (term.weights != 0))[0], shape)
        lacking = ", ".join(
            f"{name} = {each[place]}" for (name, each), place in zip(varying(levels).items(), places)
        )
        raise WuglabError(
            f"No sentence has {lacking}, which '{term.name}' needs. Add some, or name as contrasts the "
            "comparisons that the stimuli allow."
        )


@dataclass(frozen=True)
class Measured:
    """A term in one region, over `n` different items. It is `fixed` at 0 if the model has seen the same text
    in the conditions compared, and has the `same_words` if the region's own words cancel."""

    estimate: Estimate
    n: int
    fewest: int
    fixed: bool
    same_words: bool


class Design:
    """Factors may vary within items or between them. Items that have the same conditions are a group."""

    def __init__(self, scores: pd.DataFrame, levels: Levels, masked: bool) -> None:
        self.regions = list(scores["region"].unique())
        self._size = int(np.prod([len(own) for own in varying(levels).values()]))
        item, self.items = pd.factorize(scores["item"])
        rows = pd.DataFrame({"item": item, "cell": condition_numbers(scores, levels)}, scores.index)
        sentence = [rows["item"], rows["cell"], *([scores["template"]] if "template" in scores else [])]
        content = scores["content"].fillna("")
        hashes = pd.Series(pd.util.hash_array(content.to_numpy(dtype=object)), scores.index)
        places = hashes.groupby(sentence).cumcount().to_numpy(dtype=np.uint64)
        placed = pd.Series(pd.util.hash_array(hashes.to_numpy() + places), scores.index).groupby(sentence)
        pictures = scores.get("image_digest", pd.Series("", scores.index)).fillna("").to_numpy(dtype=object)
        read = (placed.transform("sum") if masked else placed.cumsum()).to_numpy()
        self._rows = rows.assign(
            region=scores["region"],
            bits=scores["surprisal_raw"].where(scores["n_tokens"] > 0),
            words=hashes,
            seen=pd.util.hash_array(read + pd.util.hash_array(pictures)),
        )
        self._has = np.zeros((len(self.items), self._size), dtype=bool)
        self._has[item, rows["cell"]] = True
        self._groups = np.unique(self._has, axis=0, return_inverse=True)[1].flatten()
        firsts = scores.groupby(item)[[name for name in scores if name.startswith(WORD)]].first()
        self._clusters = [pd.factorize(column)[0] for _, column in firsts.items()]
        self._parts = dict(list(self._rows.groupby("region", sort=False)))

    @cached_property
    def _bits(self) -> dict[str, np.ndarray]:
        found = {}
        for region, part in self._parts.items():
            means = part.groupby(["item", "cell"])["bits"].mean()
            found[region] = np.full(self._has.shape, np.nan)
            found[region][tuple(means.index.get_level_values(n) for n in range(2))] = means
        return found

    @cached_property
    def shared_words(self) -> dict[str, np.ndarray]:
        """For each region whose words recur in many items, which words each item has there."""
        found = {}
        for region, part in self._parts.items():
            words = part.drop_duplicates(["item", "words"]).groupby("item")["words"].sum()
            codes = pd.factorize(words)[0]
            if len(words) == len(self.items) and 2 <= codes.max() + 1 <= 0.75 * len(words):
                found[region] = codes
        return found

    def measure(self, term: Term, region: str, more: Iterable[np.ndarray] = ()) -> Measured | None:
        """None if the region is empty in a condition that the term needs. `more` are further clusters."""
        if term.weights[~self._has.any(0)].any():
            return None
        rows = self._parts[region][lambda rows: term.weights[rows["cell"]] != 0]
        signed = pd.util.hash_array(rows["seen"].to_numpy() + rows["cell"].to_numpy(dtype=np.uint64))
        inputs = pd.Series(signed).groupby(rows["item"].to_numpy()).sum()
        parts, shares = [], np.zeros(len(self.items))
        for group in np.unique(self._groups):
            mine = np.flatnonzero(self._groups == group)
            cells = self._has[mine[0]] & (term.weights != 0)
            if cells.any():
                values = pd.Series(self._bits[region][mine][:, cells] @ term.weights[cells], mine).dropna()
                if values.empty:
                    return None
                # Items in which the model has seen the same up to here are copies, and one stands for all.
                values = values[~inputs[values.index].duplicated()]
                clusters = [codes[values.index] for codes in (*self._clusters, *more)]
                parts.append((clustered(values, [values.index, *clusters]), len(values)))
                shares[values.index] = 1 / len(values)
        weights = (
            term.weights[rows["cell"]]
            * shares[rows["item"]]
            / rows.groupby(["item", "cell"])["cell"].transform("size")
        )
        fixed, same_words = (
            weights.groupby(rows[name]).sum().abs().max() < 1e-12 for name in ("seen", "words")
        )
        estimates, counts = zip(*parts)
        total = Estimate(0.0, 0.0, np.inf) if fixed else _added(estimates)
        return Measured(total, sum(counts), min(counts), bool(fixed), bool(same_words))


def _added(parts: Sequence[Estimate]) -> Estimate:
    """The sum of independent estimates, with Welch and Satterthwaite's degrees of freedom."""
    if len(parts) == 1:
        return parts[0]
    means, errors, dfs = np.array([(part.mean, part.se, part.df) for part in parts]).T
    variance = (errors**2).sum()
    df = variance**2 / (errors**4 / dfs).sum() if variance > 0 else np.nan
    return Estimate(means.sum(), np.sqrt(variance), df)

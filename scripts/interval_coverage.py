"""Simulates experiments whose truth is known, and prints how often wuglab's 95% intervals hold it.

python scripts/interval_coverage.py [--replications 2000] [--seed 2027] [--every-cell]
"""

import argparse
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from wuglab.probing.separation import auc_terms
from wuglab.stats.intervals import Interval, clustered, share

TEN_WAYS = (5, 5, 6, 6, 8, 8, 16, 24)
ACCURACIES = (0.5, 0.75, 0.9, 0.96, 0.99)
MEASURES = {
    "Accuracy": ACCURACIES,
    "Real value": (0.0,),
    "Small difference": (0.5, 0.9, 0.99),
    "Large difference": (0.9, 0.99),
    "AUC": (0.5, 0.9, 0.99),
}
EVEN, SEEDS, WORDS = (0.15, 0.25, 0.2), (1, 0, 0), (0.05, 0.05, 0.8)


@dataclass(frozen=True)
class Design:
    """Seeds crossed with items, each of which draws a word from every list."""

    name: str
    seeds: int
    items: int
    lists: tuple[int, ...] = ()
    variance: tuple[float, float, float] = EVEN
    """The parts of the variance that seeds, items and words carry. The rest is each row's own."""
    one_list: bool = False
    """Whether the first list carries all the words' part."""
    own_items: bool = False
    """Whether each seed has items of its own."""
    factorial: bool = False
    """Whether the items are every combination of words."""

    def clusters(self, random: np.random.Generator) -> list[np.ndarray]:
        rows = np.arange(self.seeds * self.items)
        item = rows if self.own_items else rows % self.items
        words = [random.integers(size, size=item.max() + 1)[item] for size in self.lists]
        words = list(np.unravel_index(item, self.lists)) if self.factorial else words
        return [rows // self.items, item, *words]

    def latent(self, clusters: list[np.ndarray], random: np.random.Generator) -> np.ndarray:
        """A standard normal value for each row."""
        seeds, items, words = self.variance
        carriers = self.lists[:1] if self.one_list else self.lists
        parts = [seeds, items, *(words / len(carriers) for _ in carriers)]
        values = random.normal(0, np.sqrt(max(1 - sum(parts), 0)), len(clusters[0]))
        for part, codes in zip(parts, clusters):
            values += random.normal(0, np.sqrt(part), codes.max() + 1)[codes]
        return values


DESIGNS = [
    Design("No seed or item effect", 5, 20, variance=(0, 0, 0)),
    Design("Seeds and items", 5, 20),
    Design("Seeds and items", 3, 40),
    Design("Seeds and items", 24, 40),
    Design("Seeds right or wrong as a whole", 3, 20, variance=SEEDS),
    Design("Seeds right or wrong as a whole", 5, 20, variance=SEEDS),
    Design("Seeds right or wrong as a whole", 12, 20, (6, 8), SEEDS),
    Design("Seeds carry most", 3, 40, (8, 16), (0.7, 0.1, 0.1)),
    Design("Seeds carry most", 8, 40, (8, 16), (0.7, 0.1, 0.1)),
    Design("Seeds are copies", 8, 40, (8, 16), (0, 0.6, 0.4)),
    Design("Words carry most", 8, 40, (5, 6), WORDS),
    Design("Words carry most", 24, 80, (25, 40), WORDS),
    Design("Every pair of words", 8, 24, (4, 6), WORDS, factorial=True),
    Design("One list carries most", 8, 40, (2, 8), WORDS, one_list=True),
    Design("One list carries most", 8, 40, (3, 8), WORDS, one_list=True),
    Design("One list carries most", 8, 40, TEN_WAYS, WORDS, one_list=True),
    Design("Each seed has its own items", 3, 40, (8, 16), own_items=True),
    Design("Each seed has its own items", 12, 20, (5, 6), WORDS, own_items=True),
    Design("Ten ways", 12, 40, TEN_WAYS),
    Design("Ten ways, only items vary", 12, 40, TEN_WAYS, (0, 0.5, 0)),
]


def experiment(
    design: Design, measure: str, accuracy: float, random: np.random.Generator
) -> tuple[Interval, float]:
    """One simulated experiment's interval, and the truth."""
    clusters = design.clusters(random)
    latent, threshold = design.latent(clusters, random), special.ndtri(accuracy)
    if measure == "Real value":
        return clustered(latent, clusters).interval(), 0.0
    if measure == "Accuracy":
        return share(latent < threshold, clusters), accuracy
    other = design.latent(clusters, random)
    if measure == "AUC":  # each row has a member of both classes
        scores = np.concatenate([latent + np.sqrt(2) * threshold, other])
        terms = auc_terms(scores, np.arange(len(scores)) < len(latent))
        return share(terms, [np.tile(codes, 2) for codes in clusters]), accuracy
    # The second condition is correlated with the first. It makes half as many errors again, or many more.
    worse = 1 - 1.5 * (1 - accuracy) if measure == "Small difference" else {0.9: 0.5, 0.99: 0.9}[accuracy]
    differences = 1.0 * (latent < threshold) - ((latent + other) / np.sqrt(2) < special.ndtri(worse))
    return clustered(differences, clusters).interval(), accuracy - worse


def simulate(design: Design, measure: str, accuracy: float, replications: int, seed: int) -> np.ndarray:
    """The coverage, the mean width, and the share of experiments that get no interval and so miss nothing."""
    random = np.random.default_rng([seed, zlib.crc32(repr((design, measure, accuracy)).encode())])
    found = (experiment(design, measure, accuracy, random) for _ in range(replications))
    low, high, truth = np.array([(each.low, each.high, truth) for each, truth in found]).T
    return np.array(
        [1 - ((truth < low) | (truth > high)).mean(), np.nanmean(high - low), np.isnan(low).mean()]
    )


def _rows(replications: int, seed: int, every_cell: bool) -> Iterator[list[object]]:
    yield ["Design", "Seeds × items", "Word lists", *MEASURES]
    yield ["---"] * (3 + len(MEASURES))
    for design in DESIGNS:
        cells = []
        for measure, accuracies in MEASURES.items():
            found = np.array([simulate(design, measure, each, replications, seed) for each in accuracies])
            shown = found if every_cell else [(found[:, 0].min(), found[:, 1].mean(), found[:, 2].max())]
            cells.append(
                "; ".join(f"{c:.1%} ({w:.2f})" + f", none {n:.0%}" * int(n >= 0.005) for c, w, n in shown)
            )
        yield [design.name, f"{design.seeds} × {design.items}", ", ".join(map(str, design.lists)), *cells]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Coverage (and mean width) of 95% intervals, as Markdown.")
    parser.add_argument("--replications", type=int, default=2000, help="for each design and true value")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--every-cell", action="store_true", help="each true value, not the lowest coverage")
    for row in _rows(**vars(parser.parse_args())):
        print("|", " | ".join(map(str, row)), "|", flush=True)

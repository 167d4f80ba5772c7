"""The job that looks for a direction in each layer. Positive is the inverse reading, or under the labels
`scope`, the universal's wide scope."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analyses.readings.jobs import reads
from wuglab.engine.model import Model
from wuglab.interventions.activations import read_items
from wuglab.probing.directions import NoDirection, fit_direction, gap
from wuglab.probing.separation import auc_terms
from wuglab.scoring.items import Items
from wuglab.scoring.reader import Reader
from wuglab.sources.scope.factorial import ANAPHORS, BASELINE, DETERMINERS, NUMERAL, Factorial
from wuglab.sources.scope.languages import READINGS, ROLES, Cell
from wuglab.stats.intervals import share
from wuglab.stimuli.columns import Columns
from wuglab.store.results import Result
from wuglab.store.values import Direction, Site

_SHUFFLES = 20


@dataclass(frozen=True)
class Sentences:
    """One cell's sentences: activations `[layers, sentences, width]`, their mean embeddings, and labels.

    Under the labels `scope`, each is the difference that the universal makes to a sentence. Those have no
    embeddings, but the difference that an overt numeral makes, for a direction of plain `number`.
    """

    items: pd.DataFrame
    activations: np.ndarray
    inverse: np.ndarray
    embeddings: np.ndarray | None = None
    number: np.ndarray | None = None

    def split(self, name: str) -> "Sentences":
        rows = (self.items["split"] == name).to_numpy()
        embeddings = None if self.embeddings is None else self.embeddings[rows]
        return Sentences(
            self.items[rows], self.activations[:, rows], self.inverse[rows], embeddings, self.number
        )

    @property
    def smaller_class(self) -> int:
        return int(min(self.inverse.sum(), (~self.inverse).sum()))


def _at_the_stop(model: Model, bodies: Iterable[str], stop: str) -> tuple[np.ndarray, np.ndarray]:
    """The sentences' activations and mean embeddings."""
    reader, table = Reader(model, separator=""), pd.DataFrame({"body": list(bodies), "stop": stop})
    items = Items(reader, Columns(table), table.to_dict("list"), ["stop"]).encode()
    activations = read_items(reader, items, [Site(layer, "stop") for layer in range(len(model.blocks))])
    embeddings = [
        model.embedding.weight.detach()[list(item.text.ids)].float().mean(0).cpu().numpy() for item in items
    ]
    return np.stack(activations), np.stack(embeddings)


def _differences(model: Model, cell: Cell, design: Factorial) -> Sentences:
    """The classes' means differ by the same difference of differences as the scope effect is."""
    items, regions = (
        pd.DataFrame(cell.items),
        cell.factorial(cell.items, [*design.square, (NUMERAL, BASELINE)]).texts,
    )
    bodies = regions["before"] + regions["indefinite"] + regions["after"]
    neither, universal, indefinite, both, numeral = np.split(
        _at_the_stop(model, bodies[::2], cell.language.stop)[0], 5, 1
    )
    return Sentences(
        pd.concat([items, items]),
        np.concatenate([universal - neither, both - indefinite], 1),
        np.repeat([False, True], len(items)),
        number=(numeral - neither)[:, items["split"] == "train"].mean(1),
    )


def _sentences(model: Model, cell: Cell, labels: str, scored: pd.DataFrame) -> Sentences:
    if labels == "scope" and cell.design:
        return _differences(model, cell, cell.design)
    texts = cell.texts()
    if labels == "controls":
        bodies, inverse = (
            pd.concat([texts[control] for control in cell.controls]),
            np.repeat([False, True], len(texts)),
        )
        texts = pd.concat([texts, texts])
    else:
        bodies, inverse = texts["sentence"], (scored["delta_sum"] > 0).to_numpy()
        inverse = np.random.default_rng(0).permutation(inverse) if labels == "shuffled" else inverse
    activations, embeddings = _at_the_stop(model, bodies, cell.language.stop)
    return Sentences(texts, activations, inverse, embeddings)


def _fitted(train: Sentences) -> Iterator[tuple[int, str, np.ndarray]]:
    """Each layer's directions, `[n, width]`, by method. There is none where the classes do not differ."""
    random = np.random.default_rng(0)
    shuffles = np.stack([random.permutation(train.inverse) for _ in range(_SHUFFLES)])
    weights = shuffles / shuffles.sum(1, keepdims=True) - ~shuffles / (~shuffles).sum(1, keepdims=True)
    e = train.embeddings
    words = [] if e is None else [fit_direction("probe", e / e.std(0).mean(), train.inverse)[None]]
    for layer, x in enumerate(train.activations):
        with suppress(NoDirection):
            yield layer, "diffmean", fit_direction("diffmean", x, train.inverse)[None]
            yield layer, "probe", fit_direction("probe", x, train.inverse)[None]
            yield layer, "shuffled", weights @ x
            yield from ((layer, "words", own) for own in words)


def _auc(sample: Sentences, layer: int, method: str, directions: np.ndarray) -> dict[str, float]:
    x = sample.embeddings if method == "words" else sample.activations[layer]
    assert x is not None
    terms = auc_terms(directions @ x.T, sample.inverse).mean(0)
    _, low, high = share(terms, [sample.items[role] for role in ROLES])
    return {"auc": terms.mean().round(12), "low": low, "high": high}


def find_directions(
    model: Model, cells: Sequence[Cell], labels: str, min_class: int, skip_unread: bool, **given: Result
) -> Result:
    """Fit on training words, choose a layer on development words, and test on held-out words in every
    cell."""
    samples = {
        cell.name: _sentences(model, cell, labels, given[cell.name]["items"])
        for cell in cells
        if (not skip_unread or reads(given[cell.code])) and (cell.design or labels != "scope")
    }
    tests = {
        name: test
        for name, sample in samples.items()
        if (test := sample.split("test")).smaller_class >= min_class
    }
    classes = DETERMINERS if labels == "scope" else READINGS
    result: Result = {}
    rows: dict[str, list[Any]] = {"classes": [], "auc": [], "projections": [], "cosines": []}
    means: dict[tuple[str, int], np.ndarray] = {}
    for name, sample in samples.items():
        train, development = sample.split("train"), sample.split("development")
        fits = list(_fitted(train)) if train.smaller_class >= min_class else []
        merits = {}
        for layer, method, directions in fits:
            keys = {"layer": layer, "fitted_on": name, "method": method}
            rows["auc"] += [
                keys | {"tested_on": other} | _auc(test, layer, method, directions)
                for other, test in tests.items()
            ]
            if method == "diffmean":
                means[name, layer] = directions[0]
                distance = gap(directions[0], train.activations[layer], train.inverse)
                result[f"{labels}-{name}-layer{layer}"] = Direction(
                    method,
                    Site(layer, "stop"),
                    model.name,
                    model.fingerprint,
                    directions,
                    classes=classes,
                    gap=distance,
                )
                if train.number is not None and (length := np.linalg.norm(train.number[layer])):
                    result[f"number-{name}-layer{layer}"] = replace(
                        result[f"{labels}-{name}-layer{layer}"],
                        basis=train.number[layer, None] / length,
                        classes=ANAPHORS,
                        gap=float(length),
                    )
                judge = development if development.smaller_class else train
                merits[layer] = _auc(judge, layer, method, directions)["auc"]
        best = max(merits, key=lambda layer: (merits[layer], -layer), default=None)
        counts = {
            f"{split}_{reading}": int((sample.split(split).inverse == i).sum())
            for split in ("train", "test")
            for i, reading in enumerate(READINGS)
        }
        rows["classes"].append({"cell": name, **counts, "layer": best})
        if best is None:
            continue
        for other, test in tests.items():
            values = test.activations[best] @ means[name, best]
            rows["projections"] += [
                {
                    "fitted_on": name,
                    "tested_on": other,
                    "layer": best,
                    "item": item,
                    "reading": classes[int(y)],
                    "projection": value,
                }
                for item, y, value in zip(test.items["item"], test.inverse, values)
            ]
    for (a, layer), (b, same) in combinations(means, 2):
        if layer == same:
            rows["cosines"].append(
                {"layer": layer, "a": a, "b": b, "cosine": float(means[a, layer] @ means[b, layer])}
            )
    columns = {"auc": ["layer", "fitted_on", "tested_on", "method", "auc", "low", "high"]}
    return result | {
        name: pd.DataFrame(found, columns=columns.get(name))
        for name, found in rows.items()
        if found or name in columns
    }

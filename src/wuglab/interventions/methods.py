"""The methods that find a direction at a site. Naming one does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from wuglab.errors import WuglabError
from wuglab.probing.directions import fit_direction, random_basis
from wuglab.registry import Registry
from wuglab.store.values import Direction, Site

if TYPE_CHECKING:
    from wuglab.interventions.counterfactuals import Counterfactuals


@dataclass(frozen=True)
class FitSettings:
    """The settings of `wuglab.fit`, as a method receives them."""

    rank: int = 1
    steps: int = 100
    batch: int = 4
    rate: float = 5e-3
    c: float = 1.0
    top: int = 128
    seed: int = 0


class Method:
    """A way to find a direction. Subclass it and write `vector`, or `directions` for full control. Then name
    it as `package:Name`, in `wuglab.fit` or among a study's `methods`.

    Attributes:
        version: Raise it when the method's results change, so that runs compute them again.
        settings: Those of `FitSettings` that the method reads. Any method may read `seed`.
        edit: How the analysis `mechanisms` applies the direction: by `interchange`, or as a push (`add`).
        control: Whether it is only a baseline, on which no finding rests.
        trained: Whether it learns from the labels, so that a control task needs a fit of its own.
        joint: Whether its directions for all the sites are applied together, as one circuit.
    """

    version: ClassVar[int] = 1
    settings: ClassVar[tuple[str, ...]] = ()
    edit: ClassVar[Literal["interchange", "add"]] = "interchange"
    control: ClassVar[bool] = False
    trained: ClassVar[bool] = False
    joint: ClassVar[bool] = False

    def __init__(self, name: str) -> None:
        self.name = name

    def vector(self, activations: np.ndarray, second: np.ndarray, settings: FitSettings) -> np.ndarray:
        """A direction `[width]`, of any length and sign, from `activations` `[texts, width]` and whether
        each text is of the `second` class."""
        raise NotImplementedError(f"{type(self).__name__} needs a method `vector` or `directions`.")

    def directions(
        self, pairs: "Counterfactuals", sites: Sequence[Site], settings: FitSettings
    ) -> list[Direction]:
        """A direction for each site."""
        pairs.is_second(0)  # refuses anything but two classes
        found = []
        for site, (x, y) in zip(sites, pairs.activations(sites)):
            vector = np.asarray(self.vector(x, y, settings), dtype=np.float32)
            if vector.shape != x.shape[1:] or not 0 < (length := np.linalg.norm(vector)) < np.inf:
                raise WuglabError(
                    f"'{self.name}' gave no direction at layer {site.layer}, region '{site.region}'. It must "
                    f"give {x.shape[1]} finite numbers that are not all 0."
                )
            found.append(self._oriented(pairs, site, vector[None] / length, x, y))
        return found

    def at_each(
        self, pairs: "Counterfactuals", sites: Sequence[Site], settings: FitSettings
    ) -> list[Direction]:
        """A direction for each site that can be applied alone, as in a map."""
        groups = [[site] for site in sites] if self.joint else [sites]
        return [direction for group in groups for direction in self.directions(pairs, group, settings)]

    def _whole(self, pairs: "Counterfactuals", site: Site) -> Direction:
        return Direction(self.name, site, pairs.model.name, pairs.model.fingerprint, classes=pairs.classes)

    def _gap(self, between: np.ndarray, unit: np.ndarray) -> float:
        return float(between @ unit)

    def _oriented(
        self, pairs: "Counterfactuals", site: Site, basis: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> Direction:
        """Pointing to the second class."""
        classed = len(basis) == 1 and y.any() and not y.all()
        gap = self._gap(x[y].mean(0) - x[~y].mean(0), basis[0]) if classed else 0.0
        return replace(self._whole(pairs, site), basis=basis if gap >= 0 else -basis, gap=abs(gap))


class Linear(Method):
    """One of the fitters in `wuglab.probing`, by its name."""

    edit = "add"

    def vector(self, activations: np.ndarray, second: np.ndarray, settings: FitSettings) -> np.ndarray:
        return fit_direction(self.name, activations, second, settings.seed, settings.c)


class Probe(Linear):
    settings = ("c",)


class DistributedAlignmentSearch(Method):
    settings = ("rank", "steps", "batch", "rate")
    trained = True

    def directions(
        self, pairs: "Counterfactuals", sites: Sequence[Site], settings: FitSettings
    ) -> list[Direction]:
        from wuglab.interventions.das import das

        bases = das(pairs, sites, settings.rank, settings.steps, settings.batch, settings.rate, settings.seed)
        found = zip(sites, bases, pairs.activations(sites))
        return [self._oriented(pairs, site, basis, x, y) for site, basis, (x, y) in found]


class AttributionPatching(Method):
    settings = ("top",)
    joint = True

    def directions(
        self, pairs: "Counterfactuals", sites: Sequence[Site], settings: FitSettings
    ) -> list[Direction]:
        from wuglab.interventions.attribution import attribute, circuit, top_units

        return circuit(pairs.model, sites, top_units(attribute(pairs, sites), settings.top))

    def at_each(
        self, pairs: "Counterfactuals", sites: Sequence[Site], settings: FitSettings
    ) -> list[Direction]:
        from wuglab.interventions.attribution import attribute, circuit, top_units

        return [
            circuit(pairs.model, [site], top_units([scores], settings.top))[0]
            for site, scores in zip(sites, attribute(pairs, sites))
        ]


class WholeVector(Method):
    control = True

    def directions(
        self, pairs: "Counterfactuals", sites: Sequence[Site], settings: FitSettings
    ) -> list[Direction]:
        pairs.activations(sites)  # refuses a site that the model or the texts lack
        return [self._whole(pairs, site) for site in sites]


class RandomSubspace(Method):
    """It keeps its chance sign, and takes the full distance between the class means as its gap, so that it
    pushes as hard as they do."""

    settings = ("rank",)
    edit = "add"
    control = True

    def _gap(self, between: np.ndarray, unit: np.ndarray) -> float:
        return float(np.linalg.norm(between))

    def directions(
        self, pairs: "Counterfactuals", sites: Sequence[Site], settings: FitSettings
    ) -> list[Direction]:
        return [
            self._oriented(
                pairs, site, random_basis(settings.rank, x.shape[1], settings.seed, site.layer), x, y
            )
            for site, (x, y) in zip(sites, pairs.activations(sites))
        ]


_BUNDLED = {
    "das": "DistributedAlignmentSearch",
    "diffmean": "Linear",
    "probe": "Probe",
    "pca": "Linear",
    "kmeans": "Linear",
    "lda": "Linear",
    "atp": "AttributionPatching",
    "whole": "WholeVector",
    "random": "RandomSubspace",
}
METHODS = Registry("method", Method, {name: f"{__name__}:{kind}" for name, kind in _BUNDLED.items()})


def method_named(name: str) -> Method:
    return METHODS.find(str(name))(name)
